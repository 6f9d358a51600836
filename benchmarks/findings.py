"""Default rules and changes: time at two sizes, false rules on real data, and detection."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.data import fimi, sensors
from benchmarks.kit.shifting import shifted_history, shifted_transactions
from gateway.config import Config
from gateway.core.calendar import DAY as SECONDS_A_DAY
from gateway.core.items import Batch
from gateway.history import History
from gateway.history.history import NO_HISTORY
from gateway.local.offline import Offline
from gateway.mining.budget import Budget
from gateway.queries import Engine
from gateway.recordings import open_recording
from gateway.window import Window
from tests.findings.streams import DAY, about, background, noisy, query_data, slow, window_of

RUNS = 10
WEEK = 7 * DAY
SHIFTED_RUNS = 20
EVERY_RULE = 1_000
# For each real recording, two sensors that are plainly linked (model-labelled).
STRONG = {
    "homes/kasteren-a.history.csv": {"flush", "bathroom_door"},
    "homes/kasteren-c.history.csv": {"flush_downstairs", "toilet_door"},
    "homes/mavlab.history.csv": {"e9", "d9"},
    "sensors/air-quality.csv": {"PT08.S1(CO)", "PT08.S5(O3)"},
    "sensors/appliances.csv": {"T6", "T_out"},
    "sensors/occupancy.csv": {"Occupancy", "Light"},
    "sensors/building": {"pir", "light"},
}
TOO_SHORT_TO_SHIFT = ("sensors/occupancy.csv", "sensors/building")  # they have fewer days than sensors


def run(bench: Bench) -> Iterator[Figure]:
    for days, count in [(7, 20), (7, 200), (70, 20)]:
        window = window_of(sensors(2 * days * DAY, count=count))
        for method in ("rules", "changes"):
            seconds, _ = best_time(partial(_ask, window, method, last=f"{days}d"))
            yield Figure(f"{method}, {count} simulated sensors, {days} days", seconds, "s")
    yield _timed_rules("1,000 simulated sensors, 7 days", sensors(WEEK, count=1000))
    if path := bench.public("fimi/building.dat"):
        yield _timed_rules("building.dat", fimi(path), at_most=2)
    for name, strong in STRONG.items():
        if path := bench.public(name):
            yield from _unshifted(path.name, path, strong)
            if name not in TOO_SHORT_TO_SHIFT:
                yield from _shifted_runs(path.name, path)
    if path := bench.public("sensors/appliances.csv"):
        for days in (4, 7):
            yield from _shifted_runs(f"{days} days of {path.name}", path, days)
    yield from _detections()


def _ask(window: Window, method: str, history: History = NO_HISTORY, **params: object) -> dict:
    with window.snapshot() as snapshot:
        data = query_data(snapshot, open_history=lambda: history)
        return Engine().prepare(method, params).run(data, Budget())


def _timed_rules(name: str, batch: Batch, at_most: float | None = None) -> Figure:
    seconds, _ = best_time(partial(_ask, window_of(batch), "rules"))
    return Figure(f"rules, {name}", seconds, "s", at_most=at_most)


def _shifted_runs(name: str, path: Path, days: int | None = None) -> Iterator[Figure]:
    """Any rule between sensors that were each moved to other days is false. `days` cuts each run short."""
    recording = open_recording(path, Config(transactions={"timezone": "UTC"}))
    batches, history = list(recording.batches()), recording.history()
    false_runs = 0
    for seed in range(SHIFTED_RUNS):
        batch = shifted_transactions(batches, seed)
        if days:
            batch = batch.slice(0, int(np.searchsorted(batch.times, batch.times[0] + days * SECONDS_A_DAY)))
        false_runs += bool(_links(window_of(batch), shifted_history(history, seed)))
    yield Figure(f"Shifted runs of {SHIFTED_RUNS} with a rule between sensors, {name}", false_runs, at_most=1)


def _unshifted(name: str, path: Path, strong: set[str]) -> Iterator[Figure]:
    """`strong` has the endings of the names of two sensors that are plainly linked."""
    links = Offline(path, Config(transactions={"timezone": "UTC"}), {}).call("rules", limit=EVERY_RULE)[
        "rules"
    ]
    links = [rule for rule in links if len(rule["sensors"]) > 1]
    told = [{name for each in (rule, *rule.get("repeats", ())) for name in each["sensors"]} for rule in links]
    found = any(all(any(name.endswith(ending) for name in names) for ending in strong) for names in told)
    yield Figure(f"Rules between sensors, {name} unshifted", len(links))
    yield Figure(f"The rule on {' and '.join(sorted(strong))} is among them", found, at_least=1)


def _links(window: Window, history: History) -> list[dict]:
    rules = _ask(window, "rules", history, limit=EVERY_RULE)["rules"]
    return [rule for rule in rules if len(rule["sensors"]) > 1]


def _detections() -> Iterator[Figure]:
    """Three rules are planted among 20 unrelated sensors, and one breaks on the last day."""
    today = np.arange(WEEK + DAY) >= WEEK
    for hold in (20, 200, 2000):
        found = first = 0
        for seed in range(RUNS):
            random = np.random.default_rng(seed)
            a, b, c, d, e, stray = (slow(random, WEEK + DAY, hold) for _ in range(6))
            planted = {"a": a, "b": b, "c": c, "d": d, "e": e, "and": b & c, "xor": d ^ e}
            planted["copy"] = np.where(today, stray, noisy(random, a, 0.05))
            window = window_of(background(random, WEEK + DAY) | planted)
            top = about(_ask(window, "rules"))[:10]
            found += sum(rule in top for rule in [{"a", "copy"}, {"b", "c", "and"}, {"d", "e", "xor"}])
            first += about(_ask(window, "changes", last="1d"))[:1] == [{"a", "copy"}]
        yield Figure(f"Planted rules in the top ten, held {hold:,} ticks", 100 * found / RUNS / 3, "%")
        yield Figure(f"Broken rule is the first change, held {hold:,} ticks", 100 * first / RUNS, "%")
