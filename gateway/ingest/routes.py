"""What is done with the messages of one topic. A route is worked out once and then only followed."""

import math
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from gateway.core.items import Item
from gateway.ingest.discovery.catalogue import Keys, OnlineSignal
from gateway.ingest.fields import TopicMemory
from gateway.ingest.payloads import decode
from gateway.ingest.profile import TopicMatch, fill, presence_path
from gateway.ingest.readings import ReadingRoute
from gateway.ingest.sparkplug import SparkplugNodes, parse
from gateway.sensors.items import MAX_ITEMS, ItemMaker
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.presence import Presence
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.registry import SensorRegistry
from gateway.sensors.sensor import Sensor

_WORD_KEYS = ("state", "status", "value")


class Route(Protocol):
    """What is done with one topic's messages."""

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
        is_announcement = self._word(self._memory.payload) in self._meanings
        if not is_announcement and isinstance(self._otherwise, Revisitable):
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


class HomeAssistantStatus:
    """Home Assistant's birth and will."""

    def __init__(self, policy: SensorPolicy) -> None:
        self._policy = policy

    def follow(self, payload: bytes, retained: bool, now: float) -> None:
        if (word := _word_at(_decoded(payload), ())) not in ("online", "offline"):
            raise SkippedError("neither online nor offline")
        self._policy.note_home_assistant(word == "online", now)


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


class SparkplugRoute:
    """Reads one kind of message from one node or device."""

    def __init__(
        self,
        match: TopicMatch,
        nodes: SparkplugNodes,
        presence: Presence,
        readings: ReadingRoute,
        rebirth: bool,
    ) -> None:
        self._nodes, self._presence, self._readings, self._rebirth = nodes, presence, readings, rebirth
        groups = match.groups
        self._kind, self._device = groups["kind"], groups["unit"] or ""
        self._node = f"{match.prefix}spBv1.0/{groups['group']}/{groups['node']}"
        self._path = presence_path(match, fill(match.layout.device, groups))

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        message = parse(payload)
        if self._kind == "DEATH":
            # A node's next birth does not bring its devices back: each has a birth of its own.
            devices = () if self._device else filter(None, self._nodes.death(self._node, message))
            for path in (self._path, *(f"{self._path}/{device}" for device in devices)):
                self._presence.say(path, False, now, retained)
            return None
        if self._kind == "DATA":
            report = self._nodes.data(self._node, self._device, message, now, self._rebirth)
            return self._readings.take([report], retained, now)
        report = self._nodes.birth(self._node, self._device, message)
        self._presence.say(self._path, True, now, retained)
        # A birth is taken in even if it has no reading, since a recording needs it for the names.
        with suppress(SkippedError):
            return self._readings.take([report], retained, now)
        return None


def _is_from_format_1(sensor: Sensor) -> bool:
    """Format 1 stored no path, and a sensor gets one as soon as a message reaches it."""
    return not sensor.origin.path


def format_1_sensors_by_topic(registry: SensorRegistry) -> dict[str, list[Sensor]]:
    """The names that have changed were all taken from a topic: that of a map, or that of a bare value."""
    by_topic: dict[str, list[Sensor]] = {}
    for sensor in filter(_is_from_format_1, registry):
        device, field = sensor.origin.device, sensor.origin.field
        for topic in (device, f"{device}/{field}"):
            by_topic.setdefault(topic, []).append(sensor)
    return by_topic


class FirstSinceUpgrade:
    """The route of one message. If it reaches none of the topic's old sensors, they have been renamed."""

    def __init__(self, route: Route, old: list[Sensor], registry: SensorRegistry) -> None:
        self._route, self._old, self._registry = route, old, registry

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        try:
            row = self._route.follow(payload, retained, now)
        except SkippedError:
            self._remove_renamed(now)
            raise
        self._remove_renamed(now)
        return row

    def _remove_renamed(self, now: float) -> None:
        listed = [sensor for sensor in self._old if self._registry.get(sensor.meaning.name) is sensor]
        if all(map(_is_from_format_1, listed)):
            for sensor in listed:
                self._registry.end(sensor, now)
