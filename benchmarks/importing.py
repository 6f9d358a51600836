"""Whether a daemon with no configuration finds, in an imported week, the rules that `--file` finds in it."""

import csv
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import product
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
            moved = _last_week_ending_now(source, bench.scratch / name)
            with (
                Broker(bench.scratch) as broker,
                Gateway(tempfile.mkdtemp(dir=bench.scratch), broker.port) as daemon,
            ):
                daemon.start()
                seconds, reply = timed(lambda: import_recording(daemon.client, moved))  # noqa: B023
                imported = _top_pairs(daemon.client)
            from_file = _top_pairs(gateway.load(moved))
            note = f"of {len(from_file)}; {len(reply['learnt'])} learnt bins; imported in {seconds:.1f} s"
            print(*map(sorted,imported),"--",*map(sorted,from_file),sep="\n")
            shared = len(set(imported) & set(from_file))
            yield Figure(
                f"Top sensor pairs shared, {name}", shared, at_least=min(7, len(from_file)), note=note
            )


def _top_pairs(source: Any) -> list[frozenset[str]]:
    sensor_of = {
        item["name"]: item["attributes"]["sensor"] for item in source.call("items")["items"]
    }
    rules = source.call("rules", limit=200, timeout=100)["rules"]
    pairs = (
        frozenset(sensor_of[item] for item in pair)
        for rule in rules
        for pair in product(rule["if"], rule["then"])
    )
    return list(dict.fromkeys(pairs))[:TOP]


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
