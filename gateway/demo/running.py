"""The broker, the daemon and the house, running together and apart from any real gateway."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import aiomqtt

from gateway.api.status import Status
from gateway.client import AsyncClient, Client
from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.config.service import Mqtt, Server, Storage
from gateway.core.calendar import DAY
from gateway.demo.house import SENSOR_RULES, Devices, HouseMessage, simulate
from gateway.local.importing import import_recording
from gateway.service import tasks
from gateway.service.daemon import Daemon
from gateway.service.mqtt.broker import embedded_broker
from gateway.service.mqtt.client import side_client

LOOPBACK = "127.0.0.1"
POLL = 0.05
DAYS = 14  # the default window and its baseline
_ALERT_PATIENCE = 45.0


class HouseTraffic:
    """One run of the house, from two weeks before `now`."""

    def __init__(self, now: float) -> None:
        self._now = now
        self._reports = simulate(now - DAYS * DAY, now)
        self._latest: Devices = {}

    def record_past(self, path: Path) -> None:
        """Write what `gateway record` would have, had it been listening."""
        with path.open("w", encoding="utf-8") as file:
            for report in self._reports:
                if report.time >= self._now:
                    self._reports = chain([report], self._reports)
                    break
                self._latest[report.topic] = report.fields
                print(
                    json.dumps({"time": report.time, "topic": report.topic, "payload": report.fields}),
                    file=file,
                )
            # The recording runs right up to now, as if each device had just been asked.
            for topic, fields in self._latest.items():
                print(json.dumps({"time": self._now, "topic": topic, "payload": fields}), file=file)

    async def tell_states(self, client: aiomqtt.Client) -> int:
        """Every device says how it stands, as when a bridge starts. Returns how many spoke."""
        for topic, fields in self._latest.items():
            await _publish(client, HouseMessage(self._now, topic, fields))
        return len(self._latest)

    async def live(self, client: aiomqtt.Client) -> None:
        """Carry on in real time, until cancelled."""
        for report in self._reports:
            await asyncio.sleep(report.time - time.time())
            await _publish(client, report)


async def _publish(client: aiomqtt.Client, report: HouseMessage) -> None:
    await client.publish(report.topic, json.dumps(report.fields), qos=1)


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
    """Yield a client once the house is live and its past has been imported."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="gateway-")))
        config = _config(folder, await stack.enter_async_context(embedded_broker(LOOPBACK)))
        daemon = await stack.enter_async_context(Daemon(config))
        client = await stack.enter_async_context(AsyncClient(config.server.socket))
        publisher = await stack.enter_async_context(side_client(config.mqtt))
        await tasks.first_of(_until(client, lambda status: status["mqtt"]["connected"]), daemon.failure())
        traffic = HouseTraffic(time.time())
        await asyncio.to_thread(traffic.record_past, past := folder / "past.jsonl")
        spoken = await traffic.tell_states(publisher)
        await _until(client, lambda status: status["messages"]["received"] >= spoken)
        stack.push_async_callback(tasks.stop, asyncio.create_task(traffic.live(publisher)))
        await tasks.first_of(asyncio.to_thread(_import, client.path, past), daemon.failure())
        yield client


def _import(socket: Path, recording: Path) -> None:
    with Client(socket) as client:
        import_recording(client, recording)


async def until_alerted(client: AsyncClient, alerts: int) -> None:
    """The monitor takes a few seconds to learn from the imported past."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_ALERT_PATIENCE):
            await _until(client, lambda status: status["alerts"]["open"] >= alerts)


async def _until(client: AsyncClient, reached: Callable[[Status], bool]) -> None:
    while not reached(await client.status()):
        await asyncio.sleep(POLL)
