"""The broker, the daemon and the house, running together and apart from any real gateway."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from gateway.client import AsyncClient
from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.config.service import Mqtt, Server, Storage
from gateway.demo.house import SENSOR_RULES
from gateway.demo.traffic import Traffic
from gateway.service.broker import embedded_broker
from gateway.service.daemon import Daemon
from gateway.service.mqtt import side_client

LOOPBACK = "127.0.0.1"
POLL = 0.05


def _config(folder: Path, port: int) -> Config:
    # Not Config(...), which would let GATEWAY_* variables point the demo at a real broker or real state.
    return Config.model_construct(
        mqtt=Mqtt(host=LOOPBACK, port=port),
        sensors=[SensorRule.model_validate(rule) for rule in SENSOR_RULES],
        server=Server(socket=folder / "socket"),
        storage=Storage(directory=folder / "state"),
    )


@asynccontextmanager
async def running_house() -> AsyncIterator[AsyncClient]:
    """Yield a client once the history is in the window and live messages have begun to arrive."""
    with TemporaryDirectory(prefix="gateway-demo-") as folder:
        async with embedded_broker(LOOPBACK) as port:
            config = _config(Path(folder), port)
            async with Daemon(config) as daemon, AsyncClient(config.server.socket) as client:
                traffic = Traffic(time.time())
                await daemon.add(traffic.past(daemon.pipeline, config.transactions.every))
                async with side_client(config.mqtt) as publisher:
                    live = asyncio.create_task(traffic.present(publisher))
                    try:
                        await _until_heard(client, live)
                        yield client
                    finally:
                        live.cancel()
                        await asyncio.wait([live])


async def _until_heard(client: AsyncClient, live: asyncio.Task[None]) -> None:
    before = (await client.status())["messages"]["received"]
    while (await client.status())["messages"]["received"] == before:
        if live.done():
            live.result()
        await asyncio.sleep(POLL)
