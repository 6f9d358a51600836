"""The history of a simulated 200-sensor house over 35 days: memory, disk, start, reading and importing."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.kit import Bench, Figure, best_time, timed
from benchmarks.kit.daemon import longest_stall, peak_megabytes
from benchmarks.kit.house import house, room_traces, topic_of
from benchmarks.kit.traffic import send
from gateway.config import Config
from gateway.core.calendar import WEEK
from gateway.ingest import Pipeline
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.keeper import HISTORY
from gateway.store import Store
from tests.harness import Broker, Gateway

MILLION = 1_000_000
# Long enough for the monitor to learn from the history.
SETTLING_SECONDS = 15


def run(bench: Bench) -> Iterator[Figure]:
    path = _million_readings(bench.scratch)
    # This comes first, so that any compiling of kernels is over before a start is timed.
    with (
        Broker(bench.scratch) as broker,
        Gateway(tempfile.mkdtemp(dir=bench.scratch), broker.port) as gateway,
    ):
        yield from _import(gateway.start(), path, "an empty daemon")
    with house(bench.scratch) as (broker, gateway, reports):
        yield from _reading(gateway.state)
        yield Figure("Ready with 35 days and a full window", timed(gateway.start)[0], "s", at_most=3)
        send(broker.port, reports * SETTLING_SECONDS, rate=len(reports))
        yield Figure(
            "Its RSS", psutil.Process(gateway.process.pid).memory_info().rss / 1e6, "MB", at_most=260
        )
        yield Figure("Its peak RSS", peak_megabytes(gateway), "MB")
        yield Figure("Its size on disk", gateway.call("status")["storage"]["bytes"] / 1e6, "MB", at_most=400)
        yield from _queries(gateway)
        yield from _import(gateway, path, "that house")
        yield Figure("Its peak RSS during that import", peak_megabytes(gateway), "MB")


def _reading(directory: Path) -> Iterator[Figure]:
    with closing(Store(directory)) as store:
        stored = {
            key.removeprefix(HISTORY): value for key, value in store.state.items() if key.startswith(HISTORY)
        }
        history = HistoryKeeper(Config(), Pipeline(Config()), store, stored).open(time.time())
        seconds, rows = timed(lambda: sum(len(history.trace(name).times) for name in history.sensors))
        yield Figure("Reading every sensor's 35 days", seconds, "s", note=f"{rows:,} rows")
        seconds, _ = timed(lambda: [history.states(name) for name in history.sensors])
        yield Figure("The same, as changes of item", seconds, "s")
        seconds, _ = best_time(lambda: [history.trace(name, history.end - 60) for name in history.sensors])
        yield Figure("Reading every sensor's last minute", seconds * 1000, "ms")


def _queries(gateway: Gateway) -> Iterator[Figure]:
    asked = {"sensors": [f"{topic_of(7)}.temperature"], "since": time.time() - WEEK}
    seconds, reply = best_time(lambda: gateway.call("history", **asked))
    note = f"{len(reply['series'][0]['times']):,} rows, over the socket"
    yield Figure("A week of one sensor", seconds * 1000, "ms", at_most=50, note=note)
    seconds, _ = best_time(lambda: gateway.call("history", sensors=["house/room[12].*"], points=800))
    yield Figure("35 days of ten sensors, thinned to 800 points", seconds * 1000, "ms")
    seconds, _ = best_time(lambda: gateway.call("sensors", at="yesterday 03:00"))
    yield Figure("Every sensor at one moment", seconds * 1000, "ms")


def _million_readings(scratch: Path) -> Path:
    """A long CSV of 50 sensors over the last week."""
    end, lines = time.time(), []
    for room in range(10):
        for field, trace in room_traces(room, end, days=9.5).items():
            values = (
                trace.numbers.tolist() if not trace.words else np.array(trace.words)[trace.codes].tolist()
            )
            lines += [
                (at, f"annex/room{room}.{field}", value)
                for at, value in zip(trace.times.tolist(), values, strict=True)
            ]
    assert len(lines) >= MILLION
    path = scratch / "million.csv"
    path.write_text(
        "time,sensor,value\n"
        + "".join(f"{at},{name},{value}\n" for at, name, value in sorted(lines)[-MILLION:])
    )
    return path


def _import(gateway: Gateway, path: Path, into: str) -> Iterator[Figure]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "gateway", "import", path, "--socket", gateway.socket]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as importing:
        stall = longest_stall(gateway, lambda: importing.poll() is None)
    assert importing.returncode == 0
    note = f"the whole command; the longest loop stall was {stall * 1000:.0f} ms"
    yield Figure(
        f"Importing a million readings into {into}", time.perf_counter() - start, "s", at_most=10, note=note
    )
