"""What a decoder makes of a payload."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gateway.sensors.policy import LONG_NAME, MAX_SENSOR_NAME
from gateway.sensors.problems import RejectedError


def short_enough(name: str) -> str:
    """For a name that many fields may start with: each would be a copy of it."""
    if len(name) > MAX_SENSOR_NAME:
        raise RejectedError(LONG_NAME)
    return name


class DecodedDevice(NamedTuple):
    """What one message says of one device."""

    values: dict[Any, Any]  # by field; a map or a list holds further fields
    levels: tuple[str, ...] = ()  # what tells this device from the others on its topic
    units: Mapping[Any, str] = MappingProxyType({})  # by field
