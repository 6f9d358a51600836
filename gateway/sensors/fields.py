"""What is known of a field: what its name says, from fields.toml, and what its source says."""

import fnmatch
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from gateway.core.readings import Nature, Role, SensorInfo
from gateway.core.text import lowered_words
from gateway.sensors.values import Scale

_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_CHANNEL = re.compile(
    r"[._:]\d+(?=\.|$|_[cf]$)|(?<=[a-z]{4})\d+(?=\.|$)|_(?:l\d|ch\d|left|right|center|top|bottom)$"
)
_SEPARATORS = re.compile(r"[^\w.]+")

LEAST_UNIX_TIME = 1e9  # September 2001

LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@lru_cache(maxsize=1024)
def _words(field: str) -> str:
    lowered = lowered_words(_UNIT.sub("", field))
    return _CHANNEL.sub("", _SEPARATORS.sub("_", lowered)).strip("_")


class Names:
    """Globs over the last words of a field's name. Test a name with `in`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._globs = list(patterns)

    @classmethod
    def anywhere(cls, patterns: Iterable[str]) -> "Names":
        """Globs that may also have further words after them."""
        return cls(pattern + rest for pattern in patterns for rest in ("", "_*"))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Compiled on first use, since a short command needs few of the lists."""
        globs = "|".join(fnmatch.translate(glob.lower()) for glob in self._globs) or "(?!)"
        return re.compile(rf"(?:^|[._])(?:{globs})")

    def __contains__(self, field: str) -> bool:
        return self._pattern.search(_words(field)) is not None


class Quantity(NamedTuple):
    """A kind of number, such as a temperature. fields.toml explains the fields."""

    scale: Scale
    valid: tuple[float, float]
    missing: tuple[float, ...]
    suspect: tuple[float, ...]
    suspect_below: float
    unit: str | None
    device_class: str | None


def _quantity(entry: dict[str, Any]) -> Quantity:
    model: dict[str, Any] = next(
        (each for each in LISTS["quantities"] if entry.get("like") in each["names"]), {}
    )
    numbers = model | entry
    edges = {edge for first, last, step in numbers.get("steps", ()) for edge in range(first, last + 1, step)}
    return Quantity(
        Scale.built_in(sorted(edges)),
        tuple(numbers.get("valid", (-math.inf, math.inf))),
        tuple(numbers.get("missing", ())),
        tuple(numbers.get("suspect", ())),
        numbers.get("suspect_below", -math.inf),
        entry.get("unit"),
        entry.get("device_class"),
    )


class Battery(NamedTuple):
    """What a battery's readings mean."""

    unit: str | None
    words: Mapping[str, str]  # "low" for each label that means it


_QUANTITIES = [(entry, Names(entry["names"]), _quantity(entry)) for entry in LISTS["quantities"]]
_BY_UNIT = {unit: quantity for entry, _, quantity in _QUANTITIES for unit in entry.get("units", ())}
_BY_CLASS = {quantity.device_class: quantity for _, _, quantity in _QUANTITIES if quantity.device_class}
_ANY_NUMBER = _quantity({})
_CLASSES = {name: Names(names) for name, names in LISTS["classes"].items()}
_LEVEL = Battery("%", {"on": "low", "low": "low"})
_BATTERIES = [
    (Names(LISTS["battery_volts"]), Battery("V", {})),
    (Names(LISTS["battery_millivolts"]), Battery("mV", {})),
    (Names(LISTS["battery_is_low"]), Battery(None, dict.fromkeys(("on", "1", "low"), "low"))),
    (Names(LISTS["battery_is_ok"]), Battery(None, dict.fromkeys(("off", "0"), "low"))),
    (Names(LISTS["battery_levels"]), _LEVEL),
]
_READINGS, _TIMES, _DURATIONS = Names(LISTS["readings"]), Names(["time"]), Names(["?*_time"])
_NATURES: list[tuple[Names, Nature]] = [
    (_READINGS, "reading"),
    *((names, "battery") for names, _ in _BATTERIES),
    (Names(LISTS["counters"]), "counter"),
    (Names(LISTS["diagnostics"]), "setting"),
    (Names(LISTS["events"]), "event"),
]


def nature_of(field: str, value: object = None) -> Nature:
    """`value` tells a `cycle_time` of 46 from a `sent_time` that is a date."""
    if field in _TIMES and not (field in _DURATIONS and _could_be_a_duration(value)):
        return "reading" if field in _READINGS else "setting"
    return next((nature for names, nature in _NATURES if field in names), "reading")


def _could_be_a_duration(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < LEAST_UNIX_TIME


def battery_of(field: str) -> Battery:
    return next((battery for names, battery in _BATTERIES if field in names), _LEVEL)


def is_diagnostic(field: str) -> bool:
    return nature_of(field) in ("setting", "battery")


def is_quantity(field: str) -> bool:
    return quantity_of(field) is not _ANY_NUMBER


@lru_cache(maxsize=4096)
def quantity_of(field: str, unit: str | None = None, device_class: str | None = None) -> Quantity:
    """By the name, unless a stated unit says otherwise. A class serves where the name says nothing."""
    named = next((quantity for _, names, quantity in _QUANTITIES if field in names), _ANY_NUMBER)
    if named is _ANY_NUMBER:
        named = _BY_CLASS.get(device_class or "", named)
    if unit in _BY_UNIT and unit != named.unit and (named is _ANY_NUMBER or named.device_class):
        return _BY_UNIT[unit]
    return named


def two_state_class(field: str) -> str | None:
    return next((name for name, names in _CLASSES.items() if field in names), None)


_NATURE_OF_ROLE: dict[Role, Nature] = {"event": "event", "battery": "battery", "total": "counter"}
_NOTHING: Mapping[str, str] = MappingProxyType({})


def sensor_name(device: str, field: str) -> str:
    return f"{device}.{field}" if device and field else device or field


class Origin(NamedTuple):
    """Where a sensor comes from, before any alias, and whatever its source knows. Empty is "not said"."""

    device: str
    field: str
    presence: str = ""  # the path under which its device says that it is online
    nature: Nature | None = None  # outranks the name lists
    labels: Mapping[str, str] = _NOTHING  # new labels for words and numbers: "closed" for "on", "on" for "1"
    path: str = ""  # the topic and the payload's keys, joined by "/"
    family: str = ""  # the profile's name, which tells namesakes apart
    also: tuple[str, ...] = ()  # further presence paths. It is offline if any of them is
    on_change: bool = False  # it speaks only when its value changes, and so never falls silent
    secret: bool = False  # its device says that it is a password
    expires: float | None = None  # the seconds for which its device says that a value holds
    unit: str | None = None
    device_class: str | None = None
    title: str | None = None
    room: str | None = None
    entity_id: str | None = None  # as Home Assistant itself has given it
    likely_ids: tuple[str, ...] = ()  # the entity ids that its discovery message may have led to
    unique_id: str | None = None  # the same in discovery and in Home Assistant's registry
    relayed_as: tuple[str, ...] = ()  # the attributes and entities that show its value, perhaps converted
    history_unit: str | None = None  # the unit of its past, to which its readings are converted
    words: Mapping[str, str] = _NOTHING  # the owner's word for a label
    note: str | None = None  # for the owner, beside the sensor in the list

    @classmethod
    def of(cls, info: SensorInfo) -> "Origin":
        """For a sensor that is known only from an imported history."""
        shared: dict[str, Any] = {name: getattr(info, name) for name in cls._fields if hasattr(info, name)}
        return cls(**shared)._replace(nature=info.nature or _NATURE_OF_ROLE.get(info.role))

    @property
    def name(self) -> str:
        return sensor_name(self.device, self.field)

    @property
    def subject(self) -> str:
        """The part of its name that says what it measures."""
        return subject_of(self.device, self.field)

    @property
    def is_relayed(self) -> bool:
        """Whether it is an entity as Home Assistant passes it on, and not a device's own report."""
        return self.device == self.entity_id

    @property
    def entity_keys(self) -> list[str]:
        """What a device's own sensor shares with Home Assistant's copy of it. No topic starts with "#"."""
        ids = (self.unique_id, self.name) if self.is_relayed else (self.unique_id, self.entity_id)
        return [f"#{each}" for each in (*ids, *self.likely_ids, *self.relayed_as) if each]

    def said(self) -> dict[str, Any]:
        """The fields that are not empty, as plain data."""
        said = {name: each for name, each in zip(self._fields, self, strict=True) if each}
        return {"device": self.device, "field": self.field} | said

    def under(self, declared: "Origin | None") -> "Origin":
        """This origin, wherever the declaration says nothing."""
        if declared is None:
            return self
        merged: list[Any] = [said or own for own, said in zip(self, declared, strict=True)]
        return Origin(*merged)


def subject_of(device: str, field: str) -> str:
    # {"value": 21.5} on hall/temperature is a temperature.
    if field in ("", "value") or (field in ("state", "val", "v") and is_quantity(device)):
        return device
    return field.removesuffix(".value")
