"""Default rules and changes: time at the usual size and ten times that, false alarms, and detection."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.data import fimi, sensors
from gateway.core.items import Batch
from gateway.mining.budget import Budget
from gateway.queries import Engine, QueryData
from gateway.window import Window
from tests.findings.streams import DAY, UNRELATED, about, background, noisy, slow, window_of

RUNS = 10
WEEK = 7 * DAY


def run(bench: Bench) -> Iterator[Figure]:
    for days, count in [(7, 20), (7, 200), (70, 20)]:
        window = window_of(sensors(2 * days * DAY, count=count))
        for method in ("rules", "changes"):
            seconds, _ = best_time(partial(_ask, window, method, last=f"{days}d"))
            yield Figure(f"{method}, {count} simulated sensors, {days} days", seconds, "s")
    yield _timed_rules("1,000 simulated sensors, 7 days", sensors(WEEK, count=1000))
    if path := bench.public("fimi/building.dat"):
        yield _timed_rules("building.dat", fimi(path), at_most=2)
    yield from _false_alarms()
    yield from _detections()


def _ask(window: Window, method: str, **params: object) -> dict:
    with window.snapshot() as snapshot:
        return Engine().prepare(method, params).run(QueryData(snapshot), Budget())


def _timed_rules(name: str, batch: Batch, at_most: float | None = None) -> Figure:
    seconds, _ = best_time(partial(_ask, window_of(batch), "rules"))
    return Figure(f"rules, {name}", seconds, "s", at_most=at_most)


def _false_alarms() -> Iterator[Figure]:
    for name, simulate in UNRELATED.items():
        rules = changes = 0
        for seed in range(RUNS):
            window = window_of(simulate(np.random.default_rng(seed), WEEK + DAY))
            rules += bool(_ask(window, "rules", last="7d")["rules"])
            changes += bool(_ask(window, "changes", last="1d")["changes"])
        for method, alarms in [("rules", rules), ("changes", changes)]:
            yield Figure(f"Runs with false {method}, {name}", 100 * alarms / RUNS, "%", at_most=10)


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
