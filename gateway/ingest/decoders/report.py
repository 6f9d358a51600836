"""What a decoder makes of a payload."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class DeviceReport(NamedTuple):
    """What one message says of one device."""

    values: dict[Any, Any]  # by field; a map or a list holds further fields
    levels: tuple[str, ...] = ()  # what tells this device from the others on its topic
    units: Mapping[Any, str] = MappingProxyType({})  # by field
