"""The page as one file: every answer that it could ask for, compressed into the document."""

import base64
import gzip
import math
from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple, TypedDict

import numpy as np
import orjson

from gateway.api.history import SensorSeries
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY
from gateway.web.document import document
from gateway.web.facts import SECTIONS, Facts, Findings, Present

# The readings may take this much of the file, so that it can be mailed. Past it, the busiest are thinned.
_SERIES_BYTES = 1_750_000
# A point seldom takes less than a byte, so more than this could never fit.
_MOST_POINTS = 2_500_000
_LEAST_POINTS_A_SENSOR = 100
# Thinner points take more bytes each, so a second try aims below the limit.
_AIM = 0.75
# A number keeps this many digits of the range that it moves in, which is finer than any screen.
_DIGITS_OF_RANGE = 3
_TICKS_A_SECOND = 10
_SUMMARISED = 20
_LARGEST = 2.0**52  # a browser adds whole numbers exactly up to here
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
    return ReportFile(document(title, packed, _summary(present, sections, narrowed)).html, complete)


def _summary(
    present: Present, sections: dict[str, Findings], narrowed: dict[str, Any]
) -> dict[str, list[str]]:
    still_open = [alert["sentence"] for alert in present["alerts"]["alerts"] if not alert["cleared"]]
    summary = {
        "Narrowed to": [f"{name}: {value}" for name, value in narrowed.items() if value],
        "Needs attention": [*present["warnings"], *still_open] or ["No alert is open."],
    }
    for name, findings in sections.items():
        reply: Mapping[str, Any] = findings["reply"]
        summary[name.capitalize()] = [each["sentence"] for each in reply[name][:_SUMMARISED]]
    return summary


def _readings(facts: Facts, names: list[str]) -> tuple[bytes, list[PackedSeries]]:
    points = max(_MOST_POINTS // max(len(names), 1), _LEAST_POINTS_A_SENSOR)
    while True:
        # A sensor at a time, so that no answer is large.
        series = [_packed(each) for name in names for each in facts.series([name], points)["series"]]
        zipped = _zipped(series)
        if len(zipped) <= _SERIES_BYTES or points == _LEAST_POINTS_A_SENSOR:
            return zipped, series
        longest = min(points, max((len(each["ticks"]) for each in series), default=0))
        points = max(int(longest * _AIM * _SERIES_BYTES / len(zipped)), _LEAST_POINTS_A_SENSOR)


def _lulls(series: list[PackedSeries]) -> list[list[float]]:
    """Long stretches without any change. A recording cannot tell an outage from an empty house."""
    times = np.unique(np.concatenate([[], *(np.cumsum(each["ticks"]) for each in series)])) / _TICKS_A_SECOND
    gaps = np.diff(times)
    shortest = max(_SHORTEST_LULL, _GAPS_A_LULL * np.median(gaps)) if len(gaps) else math.inf
    return [[float(times[at]), float(times[at + 1])] for at in np.flatnonzero(gaps > shortest)]


def _zipped(data: object) -> bytes:
    return gzip.compress(orjson.dumps(data), compresslevel=6, mtime=0)


def _packed(series: SensorSeries) -> PackedSeries:
    values = np.array(series["values"], object)
    is_number = np.fromiter(map(isinstance, series["values"], repeat(float)), np.bool_, len(values))
    numbers = values[is_number].astype(np.float64)
    decimals = _decimals(numbers)
    scaled = np.rint(numbers * 10.0**decimals)
    values[is_number] = np.diff(scaled, prepend=0).astype(np.int64).tolist()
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
    if (largest := float(np.abs(numbers).max())) * 10.0**finest > _LARGEST:
        return math.floor(math.log10(_LARGEST / largest))
    return next((fewer for fewer in range(finest) if (np.round(numbers, fewer) == numbers).all()), finest)
