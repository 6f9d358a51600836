"""What is done with the messages of one topic. A route is worked out once and then only followed."""

import math
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from gateway.core.items import Item
from gateway.ingest.discovery.catalogue import Keys, OnlineSignal
from gateway.ingest.payloads import decode
from gateway.ingest.placeholders import fill
from gateway.ingest.profile import TopicMatch, presence_path
from gateway.ingest.ready_made import MAX_ITEMS, ItemMaker
from gateway.ingest.topic_memory import TopicMemory
from gateway.sensors.presence import Presence
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError

_WORD_KEYS = ("state", "status", "value")


class Route(Protocol):
    """The way of one topic's messages."""

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        """Take a message in, and return its transaction if it makes one."""


@runtime_checkable
class Revisitable(Protocol):
    """A route for which discovery may change what the last message meant."""

    def revisit(self, now: float) -> None:
        """Read the topic's last message again, as a state of unknown age."""


class Skip:
    """A topic that is not read. It has a memory if discovery could yet say otherwise."""

    def __init__(self, reason: str, memory: TopicMemory | None = None) -> None:
        self.reason, self._memory = reason, memory

    def follow(self, payload: bytes, retained: bool, now: float) -> None:
        if self._memory:
            self._memory.note(payload, now)
        raise SkippedError(self.reason)


class Availability:
    """A topic that says online or offline. Whatever else it says goes the other way."""

    def __init__(self, presence: Presence, match: TopicMatch, memory: TopicMemory, otherwise: Route) -> None:
        layout, profile = match.layout, match.profile
        device = fill(layout.device, match.groups)
        self._presence, self._memory, self._otherwise = presence, memory, otherwise
        self._path, self._resends = presence_path(match, device), profile.resends
        self._wrapped = layout.decoder == "wrapped"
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
        self._memory.note(payload, now)
        self._presence.say(self._path, self._meanings[word], math.inf if self._resends else now, retained)
        return None

    def revisit(self, now: float) -> None:
        if self._word(self._memory.payload) not in self._meanings and isinstance(
            self._otherwise, Revisitable
        ):
            self._otherwise.revisit(now)

    def _word(self, payload: bytes) -> str:
        data = _decoded(payload)
        if isinstance(data, dict) and (len(data) == 1 or self._wrapped):
            data = next((data[key] for key in _WORD_KEYS if key in data), None)
        return _word_at(data, ())


class SignalledAvailability:
    """A topic that discovery names for availability. It may carry readings as well."""

    def __init__(
        self, presence: Presence, prefix: str, signals: list[OnlineSignal], memory: TopicMemory, also: Route
    ) -> None:
        self._presence, self._prefix, self._signals = presence, prefix, signals
        self._memory, self._also = memory, also

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        if not self._say(payload, retained, now):
            return self._also.follow(payload, retained, now)
        self._memory.note(payload, now)
        with suppress(SkippedError):
            return self._also.follow(payload, retained, now)
        return None

    def revisit(self, now: float) -> None:
        self._say(self._memory.payload, True, self._memory.time)
        if isinstance(self._also, Revisitable):
            self._also.revisit(now)

    def _say(self, payload: bytes, retained: bool, now: float) -> bool:
        data, said = _decoded(payload), False
        for signal in self._signals:
            if (word := _word_at(data, signal.keys)) in (signal.online, signal.offline):
                self._presence.say(self._prefix + signal.path, word == signal.online, now, retained)
                said = True
        return said


def _decoded(payload: bytes) -> Any:
    try:
        return decode(payload)
    except DroppedError:
        return None


def _word_at(data: Any, keys: Keys) -> str:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return str(data).lower() if isinstance(data, str | int) else ""


class ItemList:
    """The payload is the transaction."""

    def __init__(self, items: ItemMaker) -> None:
        self._items = items

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item]:
        if retained:
            raise SkippedError("a retained message, which was counted when it was sent")
        names: Any = decode(payload)
        if type(names) is not list or not {str, int}.issuperset(map(type, names)):
            raise RejectedError("not an array of strings or integers")
        if len(names) > MAX_ITEMS:
            raise RejectedError(f"more than {MAX_ITEMS:,} items")
        return list(filter(None, map(self._items, names)))
