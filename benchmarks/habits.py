"""Habits: false ones in real recordings with sensors shifted apart, and the time that a search takes."""

import math
import tracemalloc
from collections.abc import Iterator
from datetime import UTC
from functools import partial

import numpy as np

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.shifting import shifted_history
from gateway.config import Config
from gateway.core.calendar import DAY, HOUR, Calendar
from gateway.core.items import Item
from gateway.core.readings import SensorInfo, States, Trace
from gateway.findings.habits import HabitSearch, LearntHabit
from gateway.history import History, MemoryHistory
from gateway.mining.budget import Budget
from gateway.recordings import open_recording

RUNS = 40
HOMES = [f"homes/{name}.history.csv" for name in ("kasteren-a", "kasteren-c", "mavlab")]
LONG = ["sensors/appliances.csv", "sensors/air-quality.csv"]
SENSORS_A_ROOM = 5


def run(bench: Bench) -> Iterator[Figure]:
    for name in HOMES + LONG:
        if path := bench.public(name):
            history = open_recording(path, Config(transactions={"timezone": "UTC"})).history()
            seconds, found = best_time(partial(_habits, history))
            yield Figure(f"habits, {path.name}", seconds, "s", at_most=1, note=f"{len(found)} habits")
            false = sum(bool(_habits(shifted_history(history, seed), "follows")) for seed in range(RUNS))
            yield Figure(f"Shifted runs of {RUNS} with a false link, {path.name}", false, at_most=RUNS / 20)
    usual = _busy_house(200, 35)
    seconds, found = best_time(partial(_habits, usual))
    yield Figure(
        "habits, 200 busy simulated sensors, 35 days", seconds, "s", at_most=5, note=f"{len(found)} habits"
    )
    tracemalloc.start()
    _habits(usual)
    yield Figure(
        "Its peak memory", tracemalloc.get_traced_memory()[1] / 1e6, "MB", at_most=Budget().memory / 1e6
    )
    tracemalloc.stop()
    longer, _ = best_time(partial(_habits, _busy_house(200, 350)))
    yield Figure("Ten times the days, against that", longer / seconds, "x", at_most=15)
    wider, _ = best_time(partial(_habits, _busy_house(2_000, 35)))
    yield Figure("Ten times the sensors, against that", wider / seconds, "x")


def _habits(history: History, kind: str | None = None) -> list[LearntHabit]:
    return HabitSearch(history, Calendar(UTC), -math.inf, math.inf, Budget()).listed(kind)


def _busy_house(sensors: int, days: int) -> History:
    """Rooms are visited 20 times a day, mostly by daylight, and each visit sets off most of their sensors."""
    random, states = np.random.default_rng(0), {}
    for room in range(sensors // SENSORS_A_ROOM):
        visits = random.integers(1, days, 20 * days) * DAY + random.normal(14 * HOUR, 4 * HOUR, 20 * days)
        for number in range(SENSORS_A_ROOM):
            name = f"room{room}/switch{number}"
            visits = visits + random.uniform(2, 40, len(visits))
            starts = np.sort(visits[random.random(len(visits)) < 0.9])
            stops = starts + np.minimum(
                random.exponential(60, len(starts)), np.diff(starts, append=math.inf) / 2
            )
            times = np.append(0.0, np.column_stack((starts, stops)))
            items = [
                Item(f"{name}={label}", {"sensor": name, "label": label}, "state") for label in ("off", "on")
            ]
            states[name] = States(times, np.arange(len(times), dtype=np.int32) % 2, items)
    traces = {
        name: Trace(each.times, each.times * np.nan, each.codes, ["off", "on"])
        for name, each in states.items()
    }
    infos = {name: SensorInfo(name, name) for name in states}
    return MemoryHistory(infos, traces, lambda sensor, _: states[sensor.name], (days + 1) * DAY)
