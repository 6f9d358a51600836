"""Commands as whole processes: `status`, long outputs in each format, and the report."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.kit import Bench, Figure, best_time, timed
from benchmarks.kit.daemon import holding
from benchmarks.kit.data import quest, sensors

MILLION = 1_000_000
BUILDING_ROWS, BUILDING_SENSORS = 11_000, 225


def run(bench: Bench) -> Iterator[Figure]:
    with holding(quest(MILLION), bench.scratch) as daemon:
        seconds, _ = best_time(partial(_gateway, "status", "--socket", daemon.socket), runs=10, patience=3)
        yield Figure("`gateway status`, whole process", seconds * 1000, "ms", at_most=150)
        yield from _in_each_format("`export`, 1,000,000 transactions", "export", "--socket", daemon.socket)
    with holding(sensors(BUILDING_ROWS, count=70), bench.scratch) as daemon:
        query = "mine", "--min-count", 1, "--max-size", 3, "--limit", MILLION, "--socket", daemon.socket
        yield from _in_each_format("`mine`, 1,000,000 itemsets", *query)

    if building := bench.public("sensors/building"):
        yield from _report("building/ from its files", bench.scratch, "--file", building, seconds_allowed=15)
    for rows in (BUILDING_ROWS, 10 * BUILDING_ROWS):
        with holding(sensors(rows, count=BUILDING_SENSORS), bench.scratch, blocks=168) as daemon:
            name = f"{BUILDING_SENSORS} simulated sensors, {rows:,} snapshots"
            yield from _report(name, bench.scratch, "--socket", daemon.socket)


def _in_each_format(name: str, *words: object) -> Iterator[Figure]:
    for form in ("table", "json", "csv"):
        seconds, _ = timed(partial(_gateway, *words, "--format", form))
        yield Figure(f"{name}, as {form}", seconds, "s")


def _report(
    name: str, folder: Path, *source: object, seconds_allowed: float | None = None
) -> Iterator[Figure]:
    page = folder / "report.html"
    seconds, _ = timed(partial(_gateway, "report", "--output", page, *source))
    yield Figure(f"Report, {name}: time", seconds, "s", at_most=seconds_allowed)
    yield Figure(f"Report, {name}: size", page.stat().st_size / 1e6, "MB", at_most=5)


def _gateway(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "gateway", *map(str, words)], stdout=subprocess.DEVNULL, check=True)
