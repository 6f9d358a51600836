"""The page as one file: every answer that it could ask for, compressed into the document."""

import base64
import gzip
import json
import math
from typing import NamedTuple, TypedDict

import numpy as np

from gateway.api.history import SensorSeries
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY
from gateway.web.document import document
from gateway.web.facts import SECTIONS, Facts, Findings

# The readings may take this much of the file, so that it can be mailed. Past it, the busiest are thinned.
_SERIES_BYTES = 1_900_000
# Tried in turn, as the points a sensor. Each is cut so that all sensors together stay within _MOST_POINTS.
_POINTS = (50_000, 12_000, 4_000, 1_500, 500, 100)
_MOST_POINTS = 3_000_000
# A number keeps this many digits of the range that it moves in, which is finer than any screen.
_DIGITS_OF_RANGE = 3
_TICKS_A_SECOND = 10
# A lull is longer than a quiet weekend, and than this many of the usual gaps between changes.
_SHORTEST_LULL, _GAPS_A_LULL = 3 * DAY, 20


class PackedSeries(TypedDict):
    """A series as steps from one row to the next, which compress well. `unpackSeries` undoes it."""

    name: str
    thinned: bool
    until: float
    ticks: list[int]
    ticks_a_second: int
    decimals: int
    steps: list[int | str | None]  # a word, or None for unknown, stands as it is


class ReportFile(NamedTuple):
    """The file's text, and whether every search behind it was complete."""

    html: str
    complete: bool


def report(facts: Facts, title: str, made: float) -> ReportFile:
    present = facts.present()
    sections: dict[str, Findings] = {section: facts.findings(section) for section in SECTIONS}
    narrowed = {name: facts.narrowing.get(name) for name in ("where", "last", "since", "until")}
    readings, series = _readings(facts, [sensor["name"] for sensor in present["sensors"]])
    answers = {
        "present": {**present, "lulls": _lulls(series)},
        "made": made,
        "narrowed": narrowed,
        **sections,
    }
    packed = " ".join(base64.b64encode(part).decode() for part in (_zipped(answers), readings))
    complete = all(
        each["complete"] for each in (present["alerts"], *(each["reply"] for each in sections.values()))
    )
    return ReportFile(document(title, packed).html, complete)


def _readings(facts: Facts, names: list[str]) -> tuple[bytes, list[PackedSeries]]:
    for points in dict.fromkeys(min(each, _MOST_POINTS // max(len(names), 1)) for each in _POINTS):
        # A sensor at a time, so that no answer is large.
        series = [_packed(each) for name in names for each in facts.series([name], points)["series"]]
        if len(zipped := _zipped(series)) <= _SERIES_BYTES:
            break
    return zipped, series


def _lulls(series: list[PackedSeries]) -> list[list[float]]:
    """Long stretches without any change. A recording cannot tell an outage from an empty house."""
    times = np.unique(np.concatenate([[], *(np.cumsum(each["ticks"]) for each in series)])) / _TICKS_A_SECOND
    gaps = np.diff(times)
    shortest = max(_SHORTEST_LULL, _GAPS_A_LULL * np.median(gaps)) if len(gaps) else math.inf
    return [[float(times[at]), float(times[at + 1])] for at in np.flatnonzero(gaps > shortest)]


def _zipped(data: object) -> bytes:
    return gzip.compress(json.dumps(data, separators=(",", ":")).encode(), compresslevel=6, mtime=0)


def _packed(series: SensorSeries) -> PackedSeries:
    values = np.array(series["values"], object)
    is_number = np.array([isinstance(value, int | float) for value in series["values"]], np.bool_)
    numbers = values[is_number].astype(np.float64)
    decimals = _decimals(numbers)
    scaled = np.rint(numbers * 10.0**decimals)
    values[is_number] = list(map(int, np.diff(scaled, prepend=0).tolist()))
    ticks = np.rint(np.array(series["times"]) * _TICKS_A_SECOND).astype(np.int64)
    return PackedSeries(
        name=series["name"],
        thinned=series["thinned"],
        until=series["until"],
        ticks=np.diff(ticks, prepend=0).tolist(),
        ticks_a_second=_TICKS_A_SECOND,
        decimals=decimals,
        steps=values.tolist(),
    )


def _decimals(numbers: Floats) -> int:
    if not len(numbers):
        return 0
    low, high = np.quantile(numbers, (0.01, 0.99))
    reach = float(high - low) or float(np.abs(numbers).max()) or 1.0
    finest = min(max(_DIGITS_OF_RANGE - 1 - math.floor(math.log10(reach)), 0), 12)
    return next((fewer for fewer in range(finest) if (np.round(numbers, fewer) == numbers).all()), finest)
