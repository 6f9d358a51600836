"""A daemon in the test's own process, on a clock that the test sets and with the test as its broker."""

import asyncio
import json
import math
from contextlib import asynccontextmanager

import pytest

from gateway.client import Client
from gateway.config import Config
from gateway.local.importing import import_recording
from gateway.service.daemon import Daemon
from gateway.service.mqtt.session import BrokerSession
from gateway.service.state.intake import Intake
from tests.harness import merged

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
START = 1_772_452_800  # noon on a Monday, in UTC


class Clocks:
    """Stands in for the `time` module. A change of `offset` is a step of the wall clock."""

    def __init__(self, now=START):
        self.elapsed, self.offset = 1.0, now - 1.0

    def monotonic(self):
        return self.elapsed

    def time(self):
        return self.elapsed + self.offset

    def run_to(self, moment):
        self.elapsed = moment - self.offset


class Inside:
    def __init__(self, daemon, clocks):
        self.daemon, self.clocks, self.keeper = daemon, clocks, daemon._keeper
        self.intake, self.socket = self.keeper.intake, daemon.config.server.socket

    def hear(self, topic, payload):
        self.intake.receive(
            topic, payload if isinstance(payload, bytes) else json.dumps(payload).encode(), False
        )

    def tick(self):
        self.daemon.pipeline.tick(self.keeper.now())
        self.intake.flush()

    def listen_until(self, end, readings=()):
        """Hear (time, device, field, value) readings, and take snapshots at the multiples of `every`."""
        every = int(self.daemon.config.transactions.every)
        ticks = [
            (time,) for time in range(math.ceil(self.clocks.time() / every) * every, int(end) + 1, every)
        ]
        self.intake.listen()
        for time, *reading in sorted([*readings, *ticks], key=lambda each: (each[0], len(each) == 1)):
            self.clocks.run_to(time)
            if reading:
                self.hear(reading[0], {reading[1]: reading[2]})
            else:
                self.daemon.pipeline.tick(self.keeper.now())
        self.clocks.run_to(end + 0.5)
        self.intake.flush()

    def part(self, kind):
        return next(part for part in self.daemon._parts if isinstance(part, kind))

    async def with_client(self, use):
        def work():
            with Client(self.socket) as client:
                return use(client)

        return await asyncio.to_thread(work)

    async def call(self, method, **params):
        return await self.with_client(lambda client: client.call(method, **params))

    async def import_file(self, path):
        return await self.with_client(lambda client: import_recording(client, path))

    async def history(self, **params):
        series = (await self.call("history", **params))["series"]
        return {each["name"]: list(zip(each["times"], each["values"], strict=True)) for each in series}

    async def window(self):
        """Each transaction's time and sorted items, the baseline's too."""
        rows = await self.with_client(lambda client: list(client.export(since=0)))
        return [(row["time"], sorted(row["items"])) for row in rows]


@pytest.fixture
def clocks(monkeypatch):
    clocks = Clocks()
    monkeypatch.setattr("gateway.service.state.intake.time", clocks)
    return clocks


@pytest.fixture
def inside(short_path, clocks, monkeypatch):
    """`async with inside(**sections) as gateway`. Entered again under one name, it finds its state."""
    monkeypatch.setattr(BrokerSession, "run", lambda *_: asyncio.Event().wait())
    monkeypatch.setattr(Intake, "take_snapshots", lambda _: asyncio.Event().wait())  # the test takes them

    @asynccontextmanager
    async def running(name="state", **sections):
        own = {
            "server": {"socket": short_path / f"{name}.sock"},
            "storage": {"directory": short_path / name},
            "transactions": {"every": 60, "timezone": "UTC"},
        }
        async with Daemon(Config(**merged(own, sections))) as daemon:
            yield Inside(daemon, clocks)
            daemon._keeper.intake.stop_listening()

    return running


def write_csv(path, readings):
    path.write_text("\n".join(["time,device,sensor,value", *(",".join(map(str, each)) for each in readings)]))
    return path
