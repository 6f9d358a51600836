"""What a rule says once its room is taken away. A sensor with no stated room is in its device."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gateway.core.arrays import Ints
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.findings.series import meanings
from gateway.findings.series.series import Series
from gateway.wording.readings import title

_SAYS_NOTHING = {"", "value", "state"}  # as a field's name
_WORDS = re.compile(r"[^\W_]+")
_HIGH, _LOW = "high", "low"
_OPPOSITE = {_HIGH: _LOW, _LOW: _HIGH}
_ACTIVE = {"on", "true", "1", "open"}


class Pattern(NamedTuple):
    """Rules with the same pattern state one fact."""

    readings: tuple[tuple[str, str], ...]  # what each sensor measures, and how it stands
    between_rooms: bool


def rooms_of(items: Sequence[Item], sensors: Mapping[str, SensorInfo]) -> list[str]:
    rooms = (_info(item, sensors).room or meanings.device_of(item) for item in items if item.kind != "clock")
    return list(dict.fromkeys(rooms))


def pattern_of(series: Series, rule: Ints, sensors: Mapping[str, SensorInfo]) -> Pattern | None:
    """None unless the rule stays in one room, or says that one quantity goes the same way in several."""
    items = [series.items[at] for at in rule]
    readings = sorted((_measured(series.items[at], sensors), _standing(series, at)) for at in rule)
    measured = {what for what, _ in readings}
    between_rooms = len(rooms_of(items, sensors)) > 1
    if measured <= _SAYS_NOTHING:
        return None
    if between_rooms:
        alike = len(measured) == 1 and all(map(meanings.is_numeric, items))
        opposed = {_HIGH, _LOW} <= {standing for _, standing in readings}
        return Pattern(((measured.pop(), ""),), between_rooms) if alike and not opposed else None
    if len(readings) == 2 and all(standing in _OPPOSITE for _, standing in readings):
        # "Lit when busy" and "empty when dark" are one fact.
        readings = min(readings, sorted((what, _OPPOSITE[standing]) for what, standing in readings))
    return Pattern(tuple(readings), between_rooms)


def _info(item: Item, sensors: Mapping[str, SensorInfo]) -> SensorInfo:
    name = meanings.sensor_of(item)
    return sensors.get(name) or SensorInfo(name)


def _measured(item: Item, sensors: Mapping[str, SensorInfo]) -> str:
    sensor = _info(item, sensors)
    domain = (sensor.entity_id or "").partition(".")[0]
    # Home Assistant gives a lamp or a fan no class: its domain says what it is.
    measured = sensor.device_class or (domain if domain in ("light", "fan") else meanings.field_of(item))
    if measured in _SAYS_NOTHING and sensor.room:
        # A light and a heater both have a "state". Only the rest of their names tells them apart.
        own = _WORDS.findall(title(sensor).casefold())
        return " ".join(word for word in own if word not in _WORDS.findall(sensor.room.casefold()))
    return measured


def _standing(series: Series, at: int) -> str:
    """High, low or a word. Each room has its own bins, so their edges are left out."""
    item = series.items[at]
    label = meanings.label_of(item)
    if meanings.is_resting(item):
        return _LOW
    if meanings.is_numeric(item):
        return _HIGH if series.heights[at] > 0 else _LOW
    return _HIGH if label.lower() in _ACTIVE else label
