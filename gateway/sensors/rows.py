"""Sensors as the rows of the `sensors` reply."""

from typing import Any

import numpy as np

from gateway.api.status import SensorRow
from gateway.core.arrays import Floats
from gateway.core.health import FLAP_PERIOD
from gateway.core.readings import OFFLINE, SILENT, SensorInfo, Trace
from gateway.sensors.health import KEPT, Largest
from gateway.sensors.labelling import label
from gateway.sensors.sensor import Sensor
from gateway.sensors.values import as_written

_ABSENCES = {SILENT: "silent", OFFLINE: "offline"}


def described(info: SensorInfo) -> dict[str, Any]:
    """The columns that say what a sensor is."""
    return {
        name: getattr(info, name)
        for name in ("unit", "title", "room", "device", "device_class", "live", "role")
    } | {"words": dict(info.words)}


def row_of(sensor: Sensor, now: float) -> SensorRow:
    item = None if sensor.absence else sensor.item
    return {
        "name": sensor.meaning.name,
        "value": sensor.value if item else None,
        "label": str(item.attributes["label"]) if item else None,
        "health": _health(sensor, now),
        "last_seen": sensor.seen if sensor.heard else None,
        "last_changed": sensor.changed if sensor.heard else None,
        **described(sensor.meaning.info),  # type: ignore[typeddict-item]
        **({"note": sensor.origin.note} if sensor.origin.note else {}),
    }


def _health(sensor: Sensor, now: float) -> str:
    if not sensor.live:
        return "ok"
    if sensor.absence:
        return _ABSENCES[sensor.absence]
    if sensor.item is None:
        return "offline" if sensor.unavailable else "unknown"
    still, watched = sensor.seen - sensor.changed, sensor.changed - sensor.first
    measured = sensor.word is None and not sensor.discrete
    if measured and sensor.spells.is_stuck(still, watched, float(sensor.value or 0)):
        return "stuck"
    return "flapping" if sensor.flaps.is_flapping(now) else "ok"


def recall(sensor: Sensor, trace: Trace, last_report: float) -> None:
    """Leave a new sensor as the readings of this trace would have left it."""
    present = np.flatnonzero(~np.isin(trace.codes, list(_ABSENCES)))
    if not len(present):
        return
    moved = trace.times[present]
    sensor.take(as_written(trace.value(present[-1])))
    sensor.last_item = sensor.item
    sensor.discrete = bool(np.isin(trace.numbers[~np.isnan(trace.numbers)], (0, 1)).all())
    sensor.first, sensor.changed, sensor.seen = float(moved[0]), float(moved[-1]), last_report
    sensor.heard = True
    sensor.absence = int(trace.codes[-1]) if trace.codes[-1] in _ABSENCES else None
    if sensor.is_event:
        return
    _recall_largest(sensor.spells, np.diff(moved), moved[1:])
    states = label(sensor.meaning, trace)
    if sensor.item and states.codes[-1] >= 0:
        sensor.item = states.items[states.codes[-1]]  # which the dead band may have held
    periods, flaps = np.unique(states.times[states.codes >= 0][1:] // FLAP_PERIOD, return_counts=True)
    _recall_largest(sensor.flaps, flaps[:-1].astype(np.float64), (periods[:-1] + 1) * FLAP_PERIOD)
    if len(flaps):
        sensor.flaps.since, sensor.flaps.count = float(periods[-1] * FLAP_PERIOD), int(flaps[-1])


def _recall_largest(largest: Largest, amounts: Floats, times: Floats) -> None:
    rows = np.argpartition(amounts, -KEPT)[-KEPT:] if len(amounts) > KEPT else slice(None)
    largest.restore(list(zip(amounts[rows].tolist(), times[rows].tolist(), strict=True)))
