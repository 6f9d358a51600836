"""What the monitor costs the daemon, for simulated sensors with four weeks of stored history."""

import asyncio
import gc
import sys
import threading
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import uvloop

from benchmarks.kit import Bench, Figure
from gateway.config import Config
from gateway.core.calendar import DAY, MINUTE
from gateway.core.readings import SensorInfo, Trace
from gateway.findings.alerts.monitor import TRAINING_PERIOD
from gateway.findings.muting import Muted
from gateway.history.history import KeptHistory
from gateway.service import alert_records
from gateway.service.alerts import Alerting
from gateway.service.system.process import SWITCH_INTERVAL
from gateway.store import Store
from tests.findings.alerts.sites import CALENDAR, numbers, pulses, trace_of

MEASURED_SECONDS = 25
REPORTS_EVERY = 5 * MINUTE
VISITS_A_DAY = 20
HEARTBEAT = 0.002


class Cost(NamedTuple):
    training: float  # processor seconds
    share: float  # of a core, with one training a day
    stall: float  # seconds


def run(bench: Bench) -> Iterator[Figure]:
    sys.setswitchinterval(SWITCH_INTERVAL)
    costs = {}
    for count in (200, 2000):
        with closing(_stored_site(bench.scratch / str(count), count)) as site:
            gc.collect()
            gc.freeze()  # as the daemon does once it has loaded
            cost = costs[count] = uvloop.run(_cost(site))
            usual = count == 200
            yield Figure(
                f"A training, {count:,} sensors", cost.training, "s", note="processor time, every 1 to 4 days"
            )
            yield Figure(
                f"Share of a core, {count:,} sensors", 100 * cost.share, "%", at_most=1 if usual else None
            )
            yield Figure(f"Longest loop stall, {count:,} sensors", 1000 * cost.stall, "ms", at_most=50)
            if usual:
                yield Figure(
                    "Peak memory, 200 sensors", uvloop.run(_peak_memory(site)) / 1e6, "MB", at_most=40
                )
    yield Figure(
        "Share of a core, 2,000 against 200",
        costs[2000].share / costs[200].share,
        "x",
        at_most=15,
        note="it looks less often as a look costs more",
    )
    yield Figure("A training, 2,000 against 200", costs[2000].training / costs[200].training, "x", at_most=15)


class Site:
    """Stands in for the daemon, over a real store."""

    config, calendar = Config(), CALENDAR

    def __init__(self, store: Store, names: list[str], start: float) -> None:
        self._store, self._start = store, start
        self._sensors = {name: SensorInfo(name) for name in names}
        self._numbers = {
            name: float(last.numbers[-1])
            for name in names
            if not (last := store.archive.read(name, np.inf, np.inf)).words
        }
        self._random = np.random.default_rng(0)

    def open_history(self) -> KeptHistory:
        return KeptHistory(self._store.archive, self._sensors, None, time.time(), [(self._start, np.inf)])

    async def report(self) -> None:
        """Each number reports every ten seconds, and the loop gets a turn after each."""
        while True:
            for name, value in self._numbers.items():
                self._store.archive.add(name, trace_of([(time.time(), value + self._random.normal(0, 0.1))]))
                await asyncio.sleep(10 / len(self._numbers))

    def stored(self, prefix: str) -> dict[str, bytes]:
        return {alert_records.JUDGED_KEY: alert_records.encode_time(time.time())}

    def now(self) -> float:
        return time.time()

    def sources(self) -> list:
        return []

    def sensor_rows(self) -> list:
        return []

    def is_renaming(self) -> bool:
        return False

    def muted(self) -> Muted:
        return Muted()

    def commit_soon(self) -> None:
        pass

    def close(self) -> None:
        self._store.close()


def _rooms(count: int, start: float, end: float) -> Iterator[tuple[str, Trace]]:
    """Each room has three numbers with a daily swing, a motion sensor, and a light that follows it."""
    random, times = np.random.default_rng(0), np.arange(start, end, REPORTS_EVERY)
    for room in range(count // 5):
        swing = np.sin(2 * np.pi * times / DAY + random.uniform())
        for size, field in enumerate(("temperature", "humidity", "co2"), 1):
            values = 20 * size + size * swing + random.normal(0, 0.3, len(times))
            yield f"room{room}.{field}", numbers(times, values.round(1))
        visits = np.sort(random.uniform(start, end - 10 * MINUTE, int(VISITS_A_DAY * TRAINING_PERIOD / DAY)))
        yield f"room{room}.motion", pulses(visits, 30, start=start)
        yield f"room{room}.light", pulses(visits + 1, 120, start=start)


def _stored_site(directory: Path, count: int) -> Site:
    start, names = time.time() - TRAINING_PERIOD, []
    with closing(Store(directory)) as store:
        for name, trace in _rooms(count, start, start + TRAINING_PERIOD):
            names.append(name)
            store.archive.add(name, trace)
        store.rewrite(None)
        store.commit([], {}, first_kept=1, readings=store.archive.take_changes())
    return Site(Store(directory), names, start)


async def _first_training(part: Alerting) -> None:
    status, waiting = {}, {}
    part.add_status(waiting)
    while status.get("alerts", waiting["alerts"]) == waiting["alerts"]:
        await asyncio.sleep(0.05)
        part.add_status(status)
        assert not part.warnings(), part.warnings()


async def _stop(*tasks: asyncio.Task) -> None:
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def _monitors_seconds() -> float:
    [thread] = [each for each in threading.enumerate() if each.name.startswith("monitor")]
    return time.clock_gettime(time.pthread_getcpuclockid(thread.ident))


async def _cost(site: Site) -> Cost:
    stall = 0.0

    async def beat() -> None:
        nonlocal stall
        while True:
            before = time.perf_counter()
            await asyncio.sleep(HEARTBEAT)
            stall = max(stall, time.perf_counter() - before - HEARTBEAT)

    part = Alerting(site)
    tasks = [asyncio.create_task(work) for work in (part.run(), beat(), site.report())]
    await _first_training(part)
    training = _monitors_seconds()
    await asyncio.sleep(MEASURED_SECONDS)
    judging = _monitors_seconds() - training
    await _stop(*tasks)
    return Cost(training, judging / MEASURED_SECONDS + training / DAY, stall)


async def _peak_memory(site: Site) -> int:
    """What Python and NumPy have allocated at the height of a training."""
    tracemalloc.start()
    part = Alerting(site)
    running = asyncio.create_task(part.run())
    await _first_training(part)
    await _stop(running)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak
