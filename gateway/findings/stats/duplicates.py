"""Sensors that say the same thing, such as one temperature in two units."""

from collections.abc import Mapping

import numpy as np

from gateway.core.arrays import Ints
from gateway.core.readings import SensorInfo
from gateway.findings.stats import bits, meanings
from gateway.findings.stats.series import Series

# With fewer levels than this, one quantity in two units looks just like a lamp and its switch.
LEVELS = 3
LEVEL_SHARE = 0.02

# Dead bands let a few readings near an edge fall on different sides of it.
AGREEMENT = 0.995


def subjects(series: Series, pairs: Ints, sensors: Mapping[str, SensorInfo]) -> Ints:
    """By item: a number that restating sensors share. `pairs` are items that are known to go together."""
    first: dict[tuple[str, str], int] = {}
    quantities = [meanings.quantity_of(series.items[sensor]) for sensor in series.sensors]
    subject = np.array([first.setdefault(quantity, at) for at, quantity in enumerate(quantities)], np.int64)
    entities: dict[str, int] = {}  # one entity may be heard twice: on its own topic, and through a bridge
    for at, item in enumerate(series.items):
        if (info := sensors.get(meanings.sensor_of(item))) and info.entity_id and not _is_attribute(info):
            subject[subject == subject[at]] = subject[entities.setdefault(info.entity_id, at)]
    for one, other in np.unique(np.sort(series.sensors[pairs], axis=1), axis=0):
        if subject[one] != subject[other] and _move_as_one(series, one, other):
            subject[subject == subject[other]] = subject[one]
    return subject


def _is_attribute(sensor: SensorInfo) -> bool:
    """Whether it is one more field of an entity, such as a thermostat's action, and not its state."""
    return sensor.device.endswith(sensor.entity_id or "") and sensor.field not in ("", "state", sensor.device)


def _move_as_one(series: Series, *sensors: int) -> bool:
    """Two binnings of one number meet only along a staircase, which has fewer steps than they have bins."""
    labels = [series.labels.get(sensor, []) for sensor in sensors]
    if min(map(len, labels)) < LEVELS:
        return False
    one, other = (series.items[items[0]] for items in labels)
    numeric = meanings.is_numeric(one) and meanings.is_numeric(other)
    if not numeric and meanings.device_of(one) != meanings.device_of(other):
        return False
    table = np.array([bits.count(series.bitmaps[labels[1]] & bitmap) for bitmap in series.bitmaps[labels[0]]])
    least = LEVEL_SHARE * table.sum()
    table = table[table.sum(axis=1) > least][:, table.sum(axis=0) > least]
    staircase = np.sort(table, axis=None)[::-1][: sum(table.shape) - 1]
    return min(table.shape) >= LEVELS and bool(staircase.sum() >= AGREEMENT * table.sum())
