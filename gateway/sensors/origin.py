"""What a source tells the policy about a field."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gateway.core.readings import Nature, SensorInfo
from gateway.sensors.fields import is_quantity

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
    entity_id: str | None = None
    words: Mapping[str, str] = _NOTHING  # the owner's word for a label
    note: str | None = None  # for the owner, beside the sensor in the list

    @classmethod
    def of(cls, info: SensorInfo) -> "Origin":
        """From a file's description of a series."""
        shared: dict[str, Any] = {name: getattr(info, name) for name in cls._fields if hasattr(info, name)}
        return cls(**shared)._replace(nature=info.nature or (None if info.role == "state" else info.role))

    @property
    def name(self) -> str:
        return sensor_name(self.device, self.field)

    @property
    def subject(self) -> str:
        """The part of its name that says what it measures."""
        return subject_of(self.device, self.field)

    def said(self) -> dict[str, Any]:
        """The fields that are not empty, as plain data."""
        plain = (
            (name, dict(each) if isinstance(each, Mapping) else each) for name, each in self._asdict().items()
        )
        return {name: each for name, each in plain if each or name in ("device", "field")}

    def under(self, declared: "Origin | None") -> "Origin":
        """This origin, wherever the declaration says nothing."""
        return self._replace(**declared.said()) if declared else self


def subject_of(device: str, field: str) -> str:
    # {"value": 21.5} on hall/temperature is a temperature.
    if field in ("", "value") or (field in ("state", "val", "v") and is_quantity(device)):
        return device
    return field.removesuffix(".value")
