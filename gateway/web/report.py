"""The page as one file: every answer that it could ask for, compressed into the document."""

import base64
import gzip
import math
from itertools import repeat
from typing import Any, NamedTuple, TypedDict

import numpy as np
import orjson

from gateway.api.history import SensorSeries
from gateway.core.arrays import Floats
from gateway.web.document import document
from gateway.web.facts import SECTIONS, Facts, Present, Reply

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
# Promises in the manual: of the open alerts and then the newest, this many have their expected bands,
# and this many have what `why` finds.
_MOST_WITH_EVIDENCE, _MOST_EXPLAINED = 40, 5
_POINTS_A_BAND = 300
_LARGEST = 2.0**52  # a browser adds whole numbers exactly up to here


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
    sections: dict[str, Reply] = {section: facts.findings(section) for section in SECTIONS}
    narrowed = {name: facts.narrowing.get(name) for name in ("where", "last", "since", "until")}
    everything = facts.series(["*"], points=1)
    readings = _readings(facts, [each["name"] for each in everything["series"]])
    alerts = [alert["id"] for alert in (*present["verdict"]["open"], *present["alerts"])]
    answers = {
        "present": present,
        **sections,
        "verdicts": [(names, facts.verdict(list(names))) for names in _places(present)],
        "evidence": {each: _evidence(facts, each, present) for each in alerts[:_MOST_WITH_EVIDENCE]},
        "why": {each: facts.ask("why", id=each) for each in alerts[:_MOST_EXPLAINED]},
        "outages": everything["outages"],
        "made": made,
        "narrowed": narrowed,
    }
    packed = " ".join(base64.b64encode(part).decode() for part in (_zipped(answers), readings))
    complete = all(reply["complete"] for reply in sections.values())
    return ReportFile(document(title, packed, _summary(present, sections, narrowed)).html, complete)


def _places(present: Present) -> list[tuple[str, ...]]:
    """The sensors of each room, of each device, and each by itself."""
    places: dict[tuple[str, object], list[str]] = {}
    for sensor in present["sensors"]:
        for kind in ("room", "device", "name"):
            places.setdefault((kind, sensor.get(kind)), []).append(sensor["name"])
    return list(dict.fromkeys(tuple(names) for (_, place), names in places.items() if place))


def _evidence(facts: Facts, alert_id: str, present: Present) -> list[Reply]:
    """The file has the readings anyway, so they are kept only for a meter, whose evidence is its rate."""
    meters = {sensor["name"] for sensor in present["sensors"] if sensor.get("role") == "total"}
    entries = facts.ask("alerts", id=alert_id)["alerts"][0]["evidence"]
    return [entry if entry["sensor"] in meters else _band_only(entry) for entry in entries]


def _band_only(entry: Reply) -> Reply:
    stride = math.ceil(len(entry["times"]) / _POINTS_A_BAND)
    edges = [key for key in ("low", "high") if entry[key]]
    band = {key: _shortened(entry[key][::stride]) for key in ("times", *edges) if edges}
    return {**entry, "times": None, "values": None, "expected": None, **band}


def _shortened(numbers: list[float | None]) -> list[float | None]:
    array = np.array(numbers, np.float64)
    rounded: list[float | None] = array.round(_decimals(array[~np.isnan(array)])).tolist()
    return rounded  # NaN is written as null


def _summary(present: Present, sections: dict[str, Reply], narrowed: dict[str, Any]) -> dict[str, list[str]]:
    overall, still_open = present["verdict"]["overall"], present["verdict"]["open"]
    return {
        "Narrowed to": [f"{name}: {value}" for name, value in narrowed.items() if value],
        "How things stand": [
            *([overall["sentence"]] if overall else []),
            *(alert["sentence"] for alert in still_open[1:]),
            *present["warnings"],
        ],
        "In short": present["digest"],
        **{
            name.capitalize(): [each["sentence"] for each in reply[name][:_SUMMARISED]]
            for name, reply in sections.items()
        },
    }


def _readings(facts: Facts, names: list[str]) -> bytes:
    points = max(_MOST_POINTS // max(len(names), 1), _LEAST_POINTS_A_SENSOR)
    while True:
        # A sensor at a time, so that no answer is large.
        series = [_packed(each) for name in names for each in facts.series([name], points)["series"]]
        zipped = _zipped(series)
        if len(zipped) <= _SERIES_BYTES or points == _LEAST_POINTS_A_SENSOR:
            return zipped
        longest = min(points, max((len(each["ticks"]) for each in series), default=0))
        points = max(int(longest * _AIM * _SERIES_BYTES / len(zipped)), _LEAST_POINTS_A_SENSOR)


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
    spread = float(high - low) or float(np.abs(numbers).max()) or 1.0
    finest = min(max(_DIGITS_OF_RANGE - 1 - math.floor(math.log10(spread)), 0), 12)
    if (largest := float(np.abs(numbers).max())) * 10.0**finest > _LARGEST:
        return math.floor(math.log10(_LARGEST / largest))
    return next((fewer for fewer in range(finest) if (np.round(numbers, fewer) == numbers).all()), finest)
