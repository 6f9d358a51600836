"""What is done with the messages of one topic. A route is worked out once and then only followed."""

import math
from typing import Any, Protocol

from gateway.core.items import Item
from gateway.ingest.payloads import decode
from gateway.ingest.profile import Match, fill, presence_path
from gateway.ingest.ready_made import MAX_ITEMS, ReadyMade
from gateway.sensors.presence import Presence
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError


class Route(Protocol):
    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        """Take a message in, and return its transaction if it makes one."""


class Skip:
    def __init__(self, reason: str) -> None:
        self.reason = reason

    def follow(self, payload: bytes, retained: bool, now: float) -> None:
        raise SkippedError(self.reason)


class Availability:
    """A topic that says online or offline. Whatever else it says goes the other way."""

    def __init__(self, presence: Presence, match: Match, otherwise: Route) -> None:
        layout, profile, groups = match
        device = fill(layout.device, groups)
        self._presence, self._otherwise, self._resends = presence, otherwise, profile.resends
        self._path = presence_path(match, device)
        sleeps = profile.sleeps(device)
        self._meanings: dict[str, bool | None] = (
            dict.fromkeys(layout.online, None if sleeps else True)
            | dict.fromkeys(layout.offline, None if sleeps else False)
            | dict.fromkeys(layout.asleep)
        )

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        word = self._word(payload)
        if word not in self._meanings:
            return self._otherwise.follow(payload, retained, now)
        self._presence.say(self._path, self._meanings[word], math.inf if self._resends else now, retained)
        return None

    @staticmethod
    def _word(payload: bytes) -> str:
        try:
            data = decode(payload)
        except DroppedError:
            return ""
        if isinstance(data, dict) and len(data) == 1:
            data = data.get("state", data.get("status"))
        return str(data).lower() if isinstance(data, str | int) else ""


class ItemList:
    """The payload is the transaction."""

    def __init__(self, items: ReadyMade) -> None:
        self._items = items

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item]:
        if retained:
            raise SkippedError("a retained message, which was counted when it was sent")
        names: Any = decode(payload)
        if type(names) is not list or not {str, int}.issuperset(map(type, names)):
            raise RejectedError("not an array of strings or integers")
        if len(names) > MAX_ITEMS:
            raise RejectedError(f"more than {MAX_ITEMS:,} items")
        return list(filter(None, map(self._items.__getitem__, names)))
