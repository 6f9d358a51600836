"""Counts by block, turned into one shaded strip a sensor."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gateway.api.mining import Block, ItemRow
from gateway.core.arrays import Ints
from gateway.core.text import printable
from gateway.wording.overview import block_times
from gateway.wording.sentences import level, local_time

SHADES = 24
NO_READING = -1
MOST_TICKS = 7
MOST_LABELS = 32  # of one sensor; the commonest


class Track(NamedTuple):
    sensor: str
    items: list[ItemRow]  # from the palest to the darkest


def tracks_of(items: Iterable[ItemRow], first: Sequence[str]) -> list[Track]:
    """A track a sensor. Those that have an item among `first` lead, in that order."""
    by_sensor: dict[str, list[ItemRow]] = {}
    sensor_of = {}
    for item in items:
        attributes = item["attributes"]
        sensor_of[item["name"]] = sensor = str(attributes.get("sensor", item["name"]))
        if attributes.get("device") != "clock" and attributes.get("moment") != "transition":
            by_sensor.setdefault(sensor, []).append(item)
    leading = [sensor_of[name] for name in first if sensor_of.get(name) in by_sensor]
    # Basket items have no labels and may number thousands, so they keep their order: commonest first.
    labelled = [sensor for sensor, found in by_sensor.items() if "label" in found[0]["attributes"]]
    order = dict.fromkeys([*leading, *sorted(labelled), *by_sensor])
    return [Track(sensor, sorted(by_sensor[sensor][:MOST_LABELS], key=_darkness)) for sensor in order]


def _darkness(item: ItemRow) -> tuple[float, bool, int]:
    """Bins darken as they rise. Other labels darken as they get rarer, but `on` is always darkest."""
    low = item["attributes"].get("low")
    is_on = item["attributes"].get("label") == "on"
    return low if isinstance(low, int | float) else -math.inf, is_on, -item["count"]


def strip(track: Track, counts_by_name: Mapping[str, Ints], columns: Sequence[Block]) -> dict[str, Any]:
    """For each column: a shade, the commonest label, and the percentage of transactions that had it."""
    counts = np.array([counts_by_name[item["name"]] for item in track.items])
    totals = np.array([column["transactions"] for column in columns])
    labels = [printable(level(str(item["attributes"].get("label", "present")))) for item in track.items]
    if len(labels) > 1 and not any("moment" in item["attributes"] for item in track.items):
        known = counts.sum(axis=0)
        darkness = np.linspace(0, 1, len(labels)) @ counts / np.maximum(known, 1)
        key = f"{labels[0]} → {labels[-1]}"
    else:  # events and basket items, whose absence is a reading too
        known = totals
        darkness = counts.sum(axis=0) / np.maximum(totals, 1)
        darkness /= darkness.max(initial=0) or 1
        key = f"how often {labels[0]}" if len(labels) == 1 else "how often"
    return {
        "sensor": printable(track.sensor),
        "labels": labels,
        "key": key,
        "shade": np.where(known > 0, np.ceil(darkness * (SHADES - 1) - 1e-9), NO_READING)
        .astype(int)
        .tolist(),
        "label": counts.argmax(axis=0).tolist(),
        "share": np.rint(100 * counts.max(axis=0) / np.maximum(totals, 1)).astype(int).tolist(),
    }


def column_name(column: Block) -> str:
    if column["start"]:
        return f"from {local_time(column['start'])}"
    return f"transactions {column['first']:,} to {column['last']:,}"


def ticks(columns: Sequence[Block]) -> dict[int, str]:
    """Labels for the axis, by column: where days begin, or else at even steps."""
    times = block_times(columns)
    starts = {position: column["start"] for position, column in enumerate(columns) if column["start"]}
    if not starts:
        named = {position: f"{column['first']:,}" for position, column in enumerate(columns)}
    else:
        days = (times[-1] - times[0]) / 86_400
        style = "%H:%M" if days < 2 else "%a %d" if days < 14 else "%d %b" if days < 300 else "%b %Y"
        named = {position: time.strftime(style, time.localtime(start)) for position, start in starts.items()}
    fresh = [(position, name) for (_, before), (position, name) in pairwise(named.items()) if name != before]
    # A label at the very edge would be cut off.
    inner = [(position, name) for position, name in fresh if 0.05 < position / len(columns) < 0.95]
    return dict(inner[:: max(1, math.ceil(len(inner) / MOST_TICKS))])
