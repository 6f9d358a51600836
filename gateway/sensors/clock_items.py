"""The items that tell the local time of a snapshot."""

from datetime import datetime, tzinfo

from gateway.core.items import Item
from gateway.sensors.naming import Namer

_DAYPARTS = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
_SATURDAY = 5


class Clock:
    def __init__(self, namer: Namer, zone: tzinfo | None) -> None:
        self._zone = zone
        self._dayparts = [namer.state("clock", "daypart", label, "clock") for label in _DAYPARTS]
        self._days = [namer.state("clock", "day", label, "clock") for label in ("weekday", "weekend")]

    def at(self, now: float) -> tuple[Item, Item]:
        local = datetime.fromtimestamp(now, self._zone)
        return self._dayparts[local.hour // 6], self._days[local.weekday() >= _SATURDAY]
