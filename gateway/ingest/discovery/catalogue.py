"""Everything that has been said about each topic's fields, in whatever order."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

from paho.mqtt.matcher import MQTTMatcher

from gateway.core.readings import Nature
from gateway.sensors.problems import RejectedError

# A resource limit. A Zigbee device makes about 20 claims, so this is several times the largest site.
MAX_CLAIMS = 100_000
_SHARE_KEPT = 0.8  # making room frees the rest, so that it is seldom needed

Keys = tuple[str, ...]  # the way to a value in a payload; none for the whole payload

# Most fields that can be set are settings. These are controls in daily use, and so are readings.
CONTROLS = re.compile(
    r"(state|brightness|color_temp|position|tilt|system_mode|running_state|preset|fan_(mode|speed)|alarm"
    r"|(occupied|current)_(heating|cooling)_setpoint|target_temperature|pi_heating_demand|local_temperature)"
)


class Authority(IntEnum):
    """Who is believed first."""

    OWN = 0  # the entity is a gateway's
    ENTITY = 1  # the value is an entity's state
    DETAIL = 2  # it is one of an entity's details, such as a thermostat's temperature
    DEVICE_LIST = 3  # but first on a field's nature: only the list says what can be set
    SIGNAL = 4  # it is only known to say whether something is online


class OnlineSignal(NamedTuple):
    """How a topic says that something is online."""

    path: str  # the presence path that it speaks for
    keys: Keys
    online: str
    offline: str


class FieldDescription(NamedTuple):
    """What one source says of one field. `Origin` explains the names. None is "not said"."""

    authority: Authority = Authority.ENTITY
    nature: Nature | None = None
    unit: str | None = None
    device_class: str | None = None
    title: str | None = None
    room: str | None = None
    likely_ids: tuple[str, ...] | None = None
    unique_id: str | None = None
    relayed_as: tuple[str, ...] | None = None
    words: tuple[tuple[str, str], ...] | None = None
    also: tuple[str, ...] | None = None  # the presence paths of its availability topics
    expires: float | None = None
    signal: OnlineSignal | None = None
    secret: bool | None = None
    listed: bool | None = None  # a device list has described it


_Votes = dict[FieldDescription, int]  # how many sources give each description


class Claim(NamedTuple):
    """A description, and what it is of."""

    subject: str  # a topic, or what `entity_subject` gives
    keys: Keys
    description: FieldDescription


def entity_subject(entity_id: str) -> str:
    """No topic has a "#" in it, so entities and topics cannot be confused."""
    return f"#{entity_id}"


class DescriptionCatalogue:
    """Claims by the topic that made them, and by what they are about."""

    def __init__(self) -> None:
        self._by_source: dict[str, frozenset[Claim]] = {}
        self._by_subject: dict[str, dict[Keys, _Votes]] = {}
        self._size = self._shrink_above = 0
        # The subjects with a "+" in them. A Bluetooth sensor's entity listens to every receiver in this way.
        self._filters = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._deferred: dict[str, dict[str, Callable[[], Iterable[Claim]]]] = {}  # by subject, then source

    def defer(self, source: str, subject: str, claims: Callable[[], Iterable[Claim]]) -> None:
        """Like `replace`, but the claims are worked out only when somebody asks about their subject."""
        self._deferred.setdefault(subject, {})[source] = claims

    def cancel_deferred(self, source: str, subject: str) -> None:
        waiting = self._deferred.pop(subject, {})
        if others := {each: claims for each, claims in waiting.items() if each != source}:
            self._deferred[subject] = others

    def _fields(self, subject: str) -> dict[Keys, _Votes]:
        for source, claims in self._deferred.pop(subject, {}).items():
            with suppress(RejectedError):  # past the limit, its readings are judged by their names
                self.replace(source, claims())
        if subject not in self._by_subject and "/" in subject:
            subject = min(self._filters.iter_match(subject), default=subject)  # type: ignore[no-untyped-call]
        return self._by_subject.get(subject, {})

    def replace(self, source: str, claims: Iterable[Claim]) -> dict[str, set[Keys]]:
        """Take what a source now says in place of what it said, and return the fields that changed."""
        listed = list(islice(claims, MAX_CLAIMS + 1))
        new, old = frozenset(listed), self._by_source.get(source, frozenset())
        if self._size + len(listed) - len(old) > MAX_CLAIMS:
            raise RejectedError(f"descriptions of more than {MAX_CLAIMS:,} fields")
        self._size += len(new) - len(old)
        self._by_source[source] = new
        if not new:
            del self._by_source[source]
        changed: dict[str, set[Keys]] = {}
        for claim in (*filter(self._add, new - old), *filter(self._remove, old - new)):
            changed.setdefault(claim.subject, set()).add(claim.keys)
        return changed

    def shrink(self, most: int, in_use: Callable[[], set[str]]) -> int:
        """Beyond `most` claims, forget the oldest sources that describe no sensor and no secret.

        Return how many went. Their messages are retained, so they are read again at the next connection.
        """
        if self._size <= max(most, self._shrink_above):
            return 0
        subjects, forgotten = in_use(), 0
        for source, claims in list(self._by_source.items()):
            if self._size <= _SHARE_KEPT * most:
                break
            if not any(claim.subject in subjects or claim.description.secret for claim in claims):
                self.replace(source, [])
                forgotten += 1
        self._shrink_above = int(self._size / _SHARE_KEPT)  # so that a vain pass is not repeated at once
        return forgotten

    def _add(self, claim: Claim) -> bool:
        if "+" in claim.subject:
            self._filters[claim.subject] = claim.subject
        said = self._by_subject.setdefault(claim.subject, {}).setdefault(claim.keys, {})
        said[claim.description] = said.get(claim.description, 0) + 1
        return said[claim.description] == 1

    def _remove(self, claim: Claim) -> bool:
        fields = self._by_subject[claim.subject]
        said = fields[claim.keys]
        said[claim.description] -= 1
        if said[claim.description]:
            return False
        del said[claim.description]
        if not said:
            del fields[claim.keys]
        if not fields:
            del self._by_subject[claim.subject]
            if "+" in claim.subject:
                del self._filters[claim.subject]  # type: ignore[no-untyped-call]
        return True

    def has_readings(self, subject: str) -> bool:
        return any(each.nature in ("reading", "event", "battery", "counter") for each in self._all(subject))

    def signals(self, subject: str) -> list[OnlineSignal]:
        return sorted(each.signal for each in self._all(subject) if each.signal)

    def _all(self, subject: str) -> Iterable[FieldDescription]:
        return (each for said in self._fields(subject).values() for each in said)

    def describe(self, subject: str, keys: Keys) -> FieldDescription | None:
        """All that is said of a field. One that nobody names is a setting if it lies within a setting."""
        fields = self._fields(subject)
        if keys in fields:
            return _merged(fields[keys])
        around = (_merged(fields[keys[:end]]) for end in range(1, len(keys)) if keys[:end] in fields)
        return next((FieldDescription(nature="setting") for each in around if each.nature == "setting"), None)


def _merged(descriptions: Iterable[FieldDescription]) -> FieldDescription:
    ranked = sorted(descriptions, key=lambda each: (each.authority, repr(each)))
    if len(ranked) == 1:
        return ranked[0]
    columns = zip(*ranked, strict=True)
    said: list[Any] = [next((value for value in column if value is not None), None) for column in columns]
    relayed_as = tuple(name for each in ranked for name in each.relayed_as or ())
    merged = FieldDescription(*said)._replace(relayed_as=relayed_as or None)
    listed = (each.nature for each in ranked if each.listed and each.nature)
    # The list has no word for a counter.
    return merged if merged.nature == "counter" else merged._replace(nature=next(listed, merged.nature))
