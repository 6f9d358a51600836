"""Restart time, bytes written in a day, and QoS 1 on a slow disk."""

import asyncio
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.kit import Bench, Figure, timed
from benchmarks.kit.data import quest
from benchmarks.kit.stored import filled
from benchmarks.kit.traffic import FIELDS, readings, send
from gateway.config import Config
from gateway.config.service import Storage
from gateway.ingest import Pipeline
from gateway.service.state.keeper import keeping_state
from tests.harness import ITEMS, MESSAGES, Broker, Gateway
from tests.service.inside import Clocks

SYNC_SECONDS = 0.05
SLOW_DISK = f"""
import time
from gateway.cli.main import main
from gateway.store.database import Database
def slowed(write):
    return lambda *arguments, **options: (time.sleep({SYNC_SECONDS}), write(*arguments, **options))
Database.append, Database.fold = slowed(Database.append), slowed(Database.fold)
main()
"""


def run(bench: Bench) -> Iterator[Figure]:
    yield from _restart(bench.scratch)
    yield asyncio.run(_written_in_a_day(bench.scratch))
    for protocol in ("auto", "3.1.1"):
        yield _slow_disk(bench.scratch, protocol)


def _restart(scratch: Path) -> Iterator[Figure]:
    window = {"window": {"block_size": 10_000, "blocks": 100, "baseline_blocks": 0}}
    with filled(quest(1_000_000), scratch, ITEMS, window) as (_, gateway):
        seconds, _ = timed(gateway.start)
        status = gateway.call("status")
    assert status["window"]["transactions"] == 1_000_000
    yield Figure("Restart with 1,000,000 T10-like transactions", seconds, "s", at_most=5)
    yield Figure("Their size on disk", status["storage"]["bytes"] / 1e6, "MB")


async def _written_in_a_day(scratch: Path) -> Figure:
    """The daemon's own commits on a simulated clock: 200 numbers that each change every 30 s."""
    config, devices, hours = Config(storage=Storage(directory=scratch / "house")), 200 // FIELDS, 24
    clocks, process = Clocks(), psutil.Process()
    messages = readings(devices * hours * 120, devices)
    with mock.patch("gateway.service.state.intake.time", clocks):
        async with keeping_state(config, Pipeline(config)) as keeper:
            keeper.intake.listen()
            before, due = process.io_counters(), 0.0
            for number, message in enumerate(messages):
                clocks.elapsed = 1 + 30 * number / devices + random.uniform(0, 0.2)
                keeper.intake.receive(*message, False)
                if clocks.elapsed >= due:
                    due += config.storage.sync_every
                    keeper.pipeline.tick(keeper.now())
                    assert await keeper.committer.commit_patiently()
            after = process.io_counters()
    asked, written = (
        (getattr(after, n) - getattr(before, n)) * 24 / hours / 1e6 for n in ("write_chars", "write_bytes")
    )
    note = f"in whole pages, without the file system's own journal; the calls asked for {asked:.0f} MB"
    return Figure(
        "Written a day by a 200-sensor house, history included",
        max(asked, written),
        "MB",
        at_most=150,
        note=note,
    )


def _slow_disk(scratch: Path, protocol: str) -> Figure:
    """Batches fit a default Mosquitto's queue, so the broker drops none."""
    messages, rounds = readings(500), 2
    with (
        Broker(scratch) as broker,
        Gateway(
            tempfile.mkdtemp(dir=scratch), broker.port, MESSAGES, {"mqtt": {"protocol": protocol}}
        ) as gateway,
    ):
        gateway.start(program=("-c", SLOW_DISK))
        start = time.perf_counter()
        for turn in range(1, rounds + 1):
            send(broker.port, messages, qos=1)
            gateway.wait_for(durable=turn * len(messages) - 9)  # the last few wait for `sync_every`
        rate = rounds * len(messages) / (time.perf_counter() - start)
    return Figure(f"QoS 1 with a 50 ms sync, protocol {protocol}", rate, "messages/s", at_least=150)
