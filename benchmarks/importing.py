"""Whether a daemon with no configuration finds, in an imported week, the rules that `--file` finds in it."""

import csv
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import gateway
from benchmarks.kit import Bench, Figure, timed
from gateway.core.calendar import WEEK
from gateway.local.importing import import_recording
from tests.harness import Broker, Gateway

RECORDINGS = ("occupancy.csv", "appliances.csv", "building")
TOP = 10


def run(bench: Bench) -> Iterator[Figure]:
    for name in RECORDINGS:
        if source := bench.public(f"sensors/{name}"):
            yield from _compare(name, _last_week_ending_now(source, bench.scratch / name), bench.scratch)


def _compare(name: str, moved: Path, scratch: Path) -> Iterator[Figure]:
    with Broker(scratch) as broker, Gateway(tempfile.mkdtemp(dir=scratch), broker.port) as daemon:
        daemon.start()
        seconds, reply = timed(lambda: import_recording(daemon.client, moved))
        rules = daemon.call("rules", timeout=100)["rules"]
    recording = gateway.load(moved)
    wanted = set(_pairs(recording.call("rules", timeout=100)["rules"])[:TOP])
    note = f"of {len(wanted)}; {len(reply['learnt'])} sensors learnt bins; imported in {seconds:.1f} s"
    shared = len(wanted.intersection(_pairs(rules)[:TOP]))
    yield Figure(f"Top sensor pairs shared, {name}", shared, at_least=min(7, len(wanted)), note=note)
    with_repeats = [each for rule in rules[:TOP] for each in (rule, *rule.get("repeats", []))]
    yield Figure("  counting a rule's other rooms", len(wanted.intersection(_pairs(with_repeats))))
    shorter = _pairs(recording.call("rules", last="167h", timeout=100)["rules"])[:TOP]
    yield Figure("  shared by the file with itself, less its first hour", len(wanted.intersection(shorter)))


def _pairs(rules: list[dict[str, Any]]) -> list[frozenset[str]]:
    """Each condition's sensor with that of the head, best first."""
    pairs = (frozenset((sensor, rule["sensors"][-1])) for rule in rules for sensor in rule["sensors"][:-1])
    return list(dict.fromkeys(pairs))


def _last_week_ending_now(source: Path, target: Path) -> Path:
    """A copy in the same layout, with its times as Unix seconds."""
    tables = {
        path: _timed_rows(path) for path in (sorted(source.glob("*.csv")) if source.is_dir() else [source])
    }
    end = max(rows[-1][0] for _, rows in tables.values())
    shift = time.time() // 60 * 60 - end
    for path, (names, rows) in tables.items():
        copy = target / path.name if source.is_dir() else target
        copy.parent.mkdir(exist_ok=True)
        with copy.open("w", newline="") as file:
            kept = ([int(moment + shift), *cells] for moment, cells in rows if moment > end - WEEK)
            csv.writer(file).writerows([["time", *names], *kept])
    return target


def _timed_rows(path: Path) -> tuple[list[str], list[tuple[float, list[str]]]]:
    """The time is the first named column. A row may have an unnamed number before it."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    named = (row[-len(header) :] for row in rows)
    return header[1:], [(_seconds(moment), cells) for moment, *cells in named]


def _seconds(text: str) -> float:
    return float(text) if text.isdecimal() else datetime.fromisoformat(text).timestamp()
