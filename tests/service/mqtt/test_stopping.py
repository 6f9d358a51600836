"""A stop can come at any moment, and must end everything."""

import asyncio
import logging

import aiomqtt
import pytest

from gateway.config import load_config
from gateway.config.service import Mqtt
from gateway.service.daemon import Daemon
from gateway.service.mqtt.client import side_client
from tests.harness import ITEMS, PATIENCE


@pytest.mark.parametrize("call", ["subscribe", "unsubscribe", "publish"])
async def test_a_cancellation_that_comes_with_the_reply_is_not_lost(broker, call):
    async with side_client(Mqtt(host=broker.host, port=broker.port)) as client:
        on_reply = getattr(client._client, f"on_{call}")
        setattr(client._client, f"on_{call}", lambda *reply: (on_reply(*reply), task.cancel()))
        task = asyncio.create_task(getattr(client, call)("a", **{"qos": 1} if call == "publish" else {}))
        await asyncio.wait([task])
    assert task.cancelled()


@pytest.mark.parametrize("event", ["client_connect", "on_connect", "on_subscribe", "on_publish"])
async def test_a_stop_during_any_exchange_with_the_broker_leaves_nothing_behind(
    mosquitto, make_gateway, monkeypatch, caplog, event
):
    config = load_config(make_gateway(mosquitto.port, ITEMS, publish={"enabled": True}).config)
    loop, happened = asyncio.get_running_loop(), asyncio.Event()
    on_event = getattr(aiomqtt.Client, f"_{event}")
    monkeypatch.setattr(
        aiomqtt.Client,
        f"_{event}",
        lambda *arguments: (loop.call_soon_threadsafe(happened.set), on_event(*arguments)),
    )
    async with asyncio.timeout(PATIENCE), Daemon(config):
        await happened.wait()
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]
