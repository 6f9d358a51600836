"""Sensors that say the same thing, such as one temperature in two units."""

import re
from collections.abc import Mapping

import numpy as np

from gateway.core.arrays import Ints
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.findings.stats import bits, meanings
from gateway.findings.stats.series import Series

# Tuned on the public recordings.
_LEVELS = 3  # with fewer, one quantity in two units looks just like a lamp and its switch
_LEVEL_SHARE = 0.02  # a rarer level does not count
_AGREEMENT = 0.995  # dead bands let a few readings near an edge fall on different sides of it

_SAME_QUANTITY = {
    "temp": "temperature",
    "tempc": "temperature",
    "tempf": "temperature",
    "tempk": "temperature",
    "tc": "temperature",
    "tf": "temperature",
    "hum": "humidity",
    "rh": "humidity",
    "ah": "humidity",
    "lux": "illuminance",
    "batt": "battery",
    "current": "power",
}
_MEASURED = {*_SAME_QUANTITY.values(), "pressure", "rain", "wind"}
_UNITS = re.compile(
    r"c|f|k|deg|celsius|fahrenheit|kelvin|lux|lx|pct|percent|percentage|raw|ratio|relative|absolute"
    r"|pa|hpa|inhg|mbar|psi|v|mv|w|kw|apparent|reactive|active|mm|in|mph|kmh|ppm"
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def subjects(series: Series, pairs: Ints, sensors: Mapping[str, SensorInfo]) -> Ints:
    """By item: its subject, a number that duplicate sensors share. `pairs` are items that go together."""
    first: dict[tuple[str, str], int] = {}
    quantities = [_quantity_of(series.items[sensor]) for sensor in series.sensors]
    subject = np.array([first.setdefault(quantity, at) for at, quantity in enumerate(quantities)], np.int64)
    entities: dict[str, int] = {}  # one entity may be heard twice: on its own topic, and through a bridge
    for at, item in enumerate(series.items):
        if (info := sensors.get(meanings.sensor_of(item))) and info.entity_id and not _is_attribute(info):
            subject[subject == subject[at]] = subject[entities.setdefault(info.entity_id, at)]
    for one, other in np.unique(np.sort(series.sensors[pairs], axis=1), axis=0):
        if subject[one] != subject[other] and _move_as_one(series, one, other):
            subject[subject == subject[other]] = subject[one]
    return subject


def _quantity_of(item: Item) -> tuple[str, str]:
    """What a device's sensors for one quantity share, such as its fields `tempc` and `temperature_F`."""
    device, field = meanings.device_of(item), meanings.field_of(item)
    words = [_SAME_QUANTITY.get(word.lower(), word.lower()) for word in _WORDS.findall(field)]
    if _MEASURED.isdisjoint(words):
        return device, meanings.sensor_of(item)  # `relay_c` and `relay_f` are not one relay in two units
    place = "" if device == field else device  # a table's column is its own device
    return place, " ".join(dict.fromkeys(word for word in words if not _UNITS.fullmatch(word)))


def _is_attribute(sensor: SensorInfo) -> bool:
    """Whether it is one more field of an entity, such as a thermostat's action, and not its state."""
    return sensor.device.endswith(sensor.entity_id or "") and sensor.field not in ("", "state", sensor.device)


def _move_as_one(series: Series, *sensors: int) -> bool:
    """Two binnings of one number meet only along a staircase, which has fewer steps than they have bins."""
    labels = [series.labels.get(sensor, []) for sensor in sensors]
    if min(map(len, labels)) < _LEVELS:
        return False
    one, other = (series.items[items[0]] for items in labels)
    numeric = meanings.is_numeric(one) and meanings.is_numeric(other)
    if not numeric and meanings.device_of(one) != meanings.device_of(other):
        return False
    table = np.array([bits.count(series.bitmaps[labels[1]] & bitmap) for bitmap in series.bitmaps[labels[0]]])
    least = _LEVEL_SHARE * table.sum()
    table = table[table.sum(axis=1) > least][:, table.sum(axis=0) > least]
    staircase = np.sort(table, axis=None)[::-1][: sum(table.shape) - 1]
    return min(table.shape) >= _LEVELS and bool(staircase.sum() >= _AGREEMENT * table.sum())
