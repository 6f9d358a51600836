"""One sensor as plain data, and back."""

import math
from operator import attrgetter
from typing import Any

from gateway.core.calendar import HOUR
from gateway.sensors.health import KEPT
from gateway.sensors.origin import Origin
from gateway.sensors.policy import SensorPolicy, judge
from gateway.sensors.sensor import Sensor

# What any report may change. Format 1 wrote the first six.
READING = ("anchor", "value", "seen", "changed", "heard", "serial", "discrete")
_OTHERS = ("first", "absence", "seeded", "live", "unavailable")
reading_of = attrgetter(*READING)
# Format 1 kept the longest gaps. They were a beat if they were this alike, and it was kept for this long.
_FORMAT_1_ALIKE, _FORMAT_1_WATCHED = 0.7, 2 * HOUR


def record_of(sensor: Sensor) -> dict[str, Any]:
    return {
        **dict(zip(READING, reading_of(sensor), strict=True)),
        **{name: getattr(sensor, name) for name in _OTHERS},
        "last_label": sensor.last_item and sensor.last_item.attributes["label"],
        "origin": sensor.origin.said(),
        "labels": sensor.spelling.labels,
        "beat": sensor.beat.saved(),
        "spells": sensor.spells.entries,
        "flaps": sensor.flaps.entries,
        "flaps_now": sensor.flaps.count,
        "flaps_since": sensor.flaps.since,
    }


def origin_from(said: dict[str, Any] | list[Any]) -> Origin:
    if isinstance(said, list):  # format 1
        device, field, presence, event, labels = said
        return Origin(device, field, presence, "event" if event else None, labels)
    return Origin(**said)._replace(also=tuple(said.get("also", ())))


def source_of(record: dict[str, Any]) -> str:
    return origin_from(record["origin"]).name


def revive(policy: SensorPolicy, record: dict[str, Any]) -> None:
    """Under today's rules and lists, so that what has since become a secret or noise does not come back."""
    if "beat" not in record:
        record = _from_format_1(record)
    origin = origin_from(record["origin"])
    role = judge(policy.namer, origin, True if record["value"] is None else record["value"]).role
    if role is None:
        return
    if record["live"]:
        sensor = policy.enrol(origin, role, record["first"])
    else:
        sensor = policy.list_imported(origin, role)
    sensor.spelling.labels, sensor.absence = record["labels"], record["absence"]
    label, anchor = record["last_label"], record["anchor"]
    numeric = isinstance(anchor, int | float) and not isinstance(anchor, bool) and not math.isnan(anchor)
    if numeric and not isinstance(record["value"], str | bool):
        sensor.take(anchor)
    last = sensor.meaning.word(label) if label in sensor.spelling.labels.values() else sensor.item
    sensor.last_item, sensor.last_number, sensor.discrete = last, math.nan, True
    sensor.take(record["value"])
    sensor.last_item = sensor.item or last
    for name in ("seen", "changed", "heard", "serial", "discrete", *_OTHERS):
        setattr(sensor, name, record[name])
    sensor.beat.restore(record["beat"])
    sensor.spells.restore(record["spells"])
    sensor.flaps.restore(record["flaps"])
    sensor.flaps.count, sensor.flaps.since = record["flaps_now"], record["flaps_since"]
    # The history may lack the value, as format 1 had none. If it has it, it drops this row.
    if sensor.absence:
        sensor.writer.add_other(max(sensor.seen, sensor.changed), sensor.absence)
    elif sensor.item and sensor.live and not sensor.is_event:
        sensor.write(sensor.changed)


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    gaps = [gap for gap, _ in record["gaps"]]
    steady = record["periodic"] and len(gaps) == KEPT and gaps[-1] >= _FORMAT_1_ALIKE * gaps[1]
    beats = steady and record["seen"] - record["first"] >= _FORMAT_1_WATCHED
    missing: dict[str, Any] = {
        "absence": None,
        "seeded": -math.inf,
        "live": True,
        "unavailable": False,
        "labels": {},
        "last_label": None,
    }
    return record | missing | {"beat": [gaps[1] if beats else None, beats, beats, []]}
