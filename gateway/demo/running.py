"""The broker, the daemon and the house, running together and apart from any real gateway."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway.client import AsyncClient
from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.config.service import Mqtt, Server, Storage
from gateway.demo.house import SENSOR_RULES
from gateway.demo.traffic import Traffic
from gateway.service import tasks
from gateway.service.daemon import Daemon
from gateway.service.mqtt.broker import embedded_broker
from gateway.service.mqtt.clients import side_client
from gateway.store import Store

LOOPBACK = "127.0.0.1"
POLL = 0.05


def _config(folder: Path, port: int) -> Config:
    # Not Config(...), which would let GATEWAY_* variables point the demo at a real broker or real state.
    return Config.model_construct(
        mqtt=Mqtt(host=LOOPBACK, port=port, protocol="3.1.1"),
        sensors=[SensorRule.model_validate(rule) for rule in SENSOR_RULES],
        server=Server(socket=folder / "socket"),
        storage=Storage(directory=folder / "state"),
    )


@asynccontextmanager
async def running_house() -> AsyncIterator[AsyncClient]:
    """Yield a client once the history is in the window and live messages have begun to arrive."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="gateway-")))
        config = _config(folder, await stack.enter_async_context(embedded_broker(LOOPBACK)))
        daemon, traffic = Daemon(config), Traffic(time.time())
        # As after a restart, the daemon finds the history on disk and knows each sensor's habit.
        with closing(Store(config.storage.directory)) as store:
            store.commit([traffic.past(daemon.pipeline, config.transactions.every)], {}, first_kept=1)
        await stack.enter_async_context(daemon)
        client = await stack.enter_async_context(AsyncClient(config.server.socket))
        publisher = await stack.enter_async_context(side_client(config.mqtt))
        live = asyncio.create_task(traffic.present(publisher))
        stack.push_async_callback(tasks.stop, live)
        await tasks.first_of(_until_heard(client), asyncio.shield(live), daemon.failure())
        yield client


async def _until_heard(client: AsyncClient) -> None:
    before = (await client.status())["messages"]["received"]
    while (await client.status())["messages"]["received"] == before:
        await asyncio.sleep(POLL)
