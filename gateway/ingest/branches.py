"""Walks a payload's fields, and remembers which sensor each one turned out to be."""

from collections.abc import Mapping
from typing import Any

from gateway.core.items import Item
from gateway.ingest.decoders.wrappers import (
    VALUE_KEYS,
    is_labelled_secret,
    labels_for,
    opened_records,
    record_name,
    unit_beside,
)
from gateway.ingest.discovery.catalogue import Keys, short_text
from gateway.ingest.offers import FieldOffers
from gateway.ingest.payloads import MAX_DEPTH, TOO_DEEP, decode
from gateway.ingest.placeholders import lookup
from gateway.ingest.profile import TopicMatch, by_name
from gateway.ingest.topic_memory import TopicMemory
from gateway.sensors.held_value import SECRET
from gateway.sensors.origin import Origin, sensor_name
from gateway.sensors.policy import LONG_NAME, MAX_SENSOR_NAME, SensorPolicy
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.sensor import Sensor

# A meter has a few channels. A longer list is a waveform, a schedule or a table.
MAX_CHANNELS = 16
# Room for a site of 1,000 sensors in one message. Meeting this many new fields must not stall the loop.
MAX_FIELDS = 1_500

Found = list[tuple[Sensor, Any]]


class Branch:
    """One level of one device's payloads, with what each key there turned out to be."""

    __slots__ = (
        *("device", "presence", "path", "depth", "keys"),
        *("sensors", "labelled", "branches", "units", "device_item"),
    )

    def __init__(self, device: str, presence: str, path: str, keys: Keys | None, depth: int = 0) -> None:
        self.device, self.presence, self.path, self.depth = device, presence, path, depth
        self.keys = keys  # the way here from the top of the payload, if discovery could name one
        self.sensors: dict[Any, Sensor | None] = {}  # None is left out
        self.labelled: dict[Any, Sensor | None] = {}  # the same, for values that each message may label anew
        self.branches: dict[Any, Branch] = {}
        self.units: Mapping[str, str] = {}  # those that the message in hand gives
        self.device_item: Item | None = None

    def field(self, key: Any) -> str:
        return sensor_name(self.path, "" if key is BARE else str(key))

    def keys_to(self, key: Any) -> Keys | None:
        return self.keys if self.keys is None or key is BARE else (*self.keys, str(key))


# The key of a value that stands alone in its payload. Its branch's path is its field.
BARE = object()


class FieldWalker:
    """Pairs the values of one topic's messages with their sensors."""

    def __init__(
        self, policy: SensorPolicy, match: TopicMatch, memory: TopicMemory, offers: FieldOffers
    ) -> None:
        self._policy, self._match, self._memory, self._offers = policy, match, memory, offers
        self.left_out: DroppedError | None = None  # why the last new field was not taken
        self.has_events = False

    def collect(self, branch: Branch, values: dict[Any, Any], found: Found, now: float, room: int) -> int:
        """Add the readings to `found`, and return how many more fields the message may have."""
        room -= len(values)
        if room < 0:
            raise RejectedError(f"more than {MAX_FIELDS:,} fields")
        known = branch.sensors
        for key, value in values.items():
            kind = type(value)
            if kind is dict:
                inner = branch.branches.get(key) or self._branch(branch, key)
                if not VALUE_KEYS.isdisjoint(value) and record_name(value):
                    value, inner.units = opened_records([value])
                room = self.collect(inner, value, found, now, room)
            elif kind is list:
                room = self._collect_list(branch, key, value, found, now, room)
            else:
                sensor = known[key] if key in known else self._meet(branch, key, values, now)
                # An empty event only resets the one before.
                if sensor and (value or not (sensor.is_event and value in ("", None))):
                    found.append((sensor, value))
        return room

    def _collect_list(
        self, branch: Branch, key: Any, listed: list[Any], found: Found, now: float, room: int
    ) -> int:
        named = bool(listed and record_name(listed[0]))
        if not named and len(listed) > MAX_CHANNELS:
            return room
        inner = branch.branches.get(key) or self._branch(branch, key)
        if named:
            values, inner.units = opened_records(listed)
            return self.collect(inner, values, found, now, room)
        return self.collect(inner, dict(enumerate(listed)), found, now, room)

    def _branch(self, parent: Branch, key: Any) -> Branch:
        path = parent.field(key)
        if parent.depth + 1 >= MAX_DEPTH:
            raise RejectedError(TOO_DEEP)
        if len(path) > MAX_SENSOR_NAME:
            raise RejectedError(LONG_NAME)
        branch = Branch(parent.device, parent.presence, path, parent.keys_to(key), parent.depth + 1)
        parent.branches[key] = branch
        self._policy.cached += 1
        return branch

    def _meet(self, branch: Branch, key: Any, values: dict[Any, Any], now: float) -> Sensor | None:
        if not labels_for(values, key):
            return self._offer(branch, branch.sensors, key, values, now)
        if is_labelled_secret(values, key):
            self.left_out = SkippedError(SECRET)
            return None
        return (
            branch.labelled[key]
            if key in branch.labelled
            else self._offer(branch, branch.labelled, key, values, now)
        )

    def _offer(
        self, branch: Branch, known: dict[Any, Sensor | None], key: Any, values: dict[Any, Any], now: float
    ) -> Sensor | None:
        """Offer a new field. One whose value settles nothing is offered again next time."""
        field = branch.field(key)
        path = self._match.topic if key is BARE else f"{self._match.topic}/{field}"
        unit = self._unit(branch, key, values)
        origin = Origin(device=branch.device, field=field, presence=branch.presence, path=path, unit=unit)
        try:
            sensor = known[key] = self._offers.offer(origin, branch.keys_to(key), values[key], now)
        except DroppedError as error:
            self.left_out = error
            if isinstance(error, RejectedError):
                self._policy.site.problems.note(sensor_name(branch.device, field), error.kind, str(error))
            return None
        self._policy.cached += 1
        if sensor is None:
            self.left_out = SkippedError(self._policy.why_left_out)
        else:
            self.has_events |= sensor.is_event
        return sensor

    def _unit(self, branch: Branch, key: Any, values: dict[Any, Any]) -> str | None:
        unit = branch.units.get(key) or (unit_beside(values) if key in VALUE_KEYS else None)
        unit_key = by_name(self._match.profile.unit_keys, branch.field(key))
        if unit_key and self._memory.payload:
            unit = lookup(decode(self._memory.payload), unit_key)
        text = short_text(unit)
        return f"°{text}" if text in ("C", "F") else text
