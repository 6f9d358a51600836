"""What is published: a subject, its members, and the MQTT messages that announce them.

Announcements are differences between the two. So nothing piles up while the broker is away, and a restart,
which finds the announced members in the store, says only what is new.
"""

import json
import logging
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import msgpack

from gateway.api.declaration import Span
from gateway.config.service import ORIGIN, Publish
from gateway.service.mqtt.connection import Publication

log = logging.getLogger(__name__)

Member: TypeAlias = tuple[str, ...]  # an itemset's names, (sensor, trouble), or (an alert's id,)

# Past this, the oldest changes are announced as one.
MAX_UNANNOUNCED = 16


class Posting(NamedTuple):
    """A subject's members at one time."""

    members: Mapping[Member, Any]  # each with the subject's own details of it, such as a count, or None
    window: Span | None = None
    error: str | None = None


class AnnouncedState:
    """What has been said of a subject, and the postings that wait to be."""

    def __init__(
        self,
        name: str,
        stored: bytes | None,
        on_post: Callable[[], None],
        is_known: Callable[[Member], bool] = lambda member: True,
    ) -> None:
        self.announced = Posting(_decode(stored, name, is_known) if stored else {})
        self.unannounced: deque[Posting] = deque(maxlen=MAX_UNANNOUNCED)
        # Stored from the start, so that the subject's retained topics can be cleared once it is gone.
        self.unsaved: bytes | None = encode(self.announced)
        self._on_post = on_post

    @property
    def latest(self) -> Posting:
        return self.unannounced[-1] if self.unannounced else self.announced

    def post(self, posting: Posting) -> None:
        if posting.error != self.latest.error or posting.members.keys() != self.latest.members.keys():
            self.unannounced.append(posting)
            self._on_post()

    def mark_announced(self, posting: Posting, encoded: bytes) -> None:
        self.announced, self.unsaved = posting, encoded
        if self.unannounced[0] is posting:  # newer ones may have pushed it out
            self.unannounced.popleft()


def encode(posting: Posting) -> bytes:
    record = {"members": list(posting.members), "details": list(posting.members.values())}
    return zlib.compress(msgpack.packb(record))


def _decode(stored: bytes, name: str, is_known: Callable[[Member], bool]) -> dict[Member, Any]:
    try:
        record = msgpack.unpackb(zlib.decompress(stored), use_list=False)
    except zlib.error:  # which checks the contents too
        log.warning("The stored state of %s is damaged, so all of it will be announced again", name)
        return {}
    if "details" in record:
        return dict(zip(record["members"], record["details"], strict=True))
    # Store format 1 may name secrets that have since been erased. An event that they left would show them.
    return dict.fromkeys(filter(is_known, record["members"]))


# A list stops at either limit. `total` always has the whole number.
MAX_LISTED = 50
# Home Assistant records at most 16,384 bytes of an entity's attributes, a few of them its own.
MAX_LISTED_BYTES = 14_000

Entry = dict[str, object]


@dataclass(frozen=True)
class Subject:
    """A set whose members come and go. It has a retained state, and an event for each change."""

    name: str  # its topics are under <prefix>/<name>
    title: str
    listed_as: str  # the key of the list in its payloads
    event_types: tuple[str, str]  # of members that came, and that went
    entry: Callable[[Member, Any], Entry]  # given a member and its details, or None for them
    details_go_stale: bool = False  # then only the event that brings a member has them
    is_trouble: bool = False
    has_sentences: bool = False  # each entry has a `sentence`, and the newest comes first

    def state(self, prefix: str, posting: Posting) -> Publication:
        listing = self._listing(self._later(posting.members.items()))
        payload = {"origin": ORIGIN, "total": len(posting.members), **listing, "error": posting.error}
        return Publication(state_topic(prefix, self.name), json.dumps(payload))

    def events(self, prefix: str, before: Posting, after: Posting) -> list[Publication]:
        """One for all that came, and one for all that went."""
        came = [each for each in after.members.items() if each[0] not in before.members]
        went = list(self._later(each for each in before.members.items() if each[0] not in after.members))
        events = []
        for kind, members in zip(self.event_types, (came, went), strict=True):
            if members:
                event = {
                    "origin": ORIGIN,
                    "event_type": kind,
                    "total": len(members),
                    **self._listing(members),
                }
                if after.window:
                    event["window"] = after.window
                events.append(Publication(event_topic(prefix, self.name), json.dumps(event), retain=False))
        return events

    def _later(self, members: Iterable[tuple[Member, Any]]) -> Iterable[tuple[Member, Any]]:
        return ((member, None) for member, _ in members) if self.details_go_stale else members

    def _listing(self, members: Iterable[tuple[Member, Any]]) -> dict[str, object]:
        entries, room = [], MAX_LISTED_BYTES
        for member, details in islice(members, MAX_LISTED):
            entry = self.entry(member, details)
            if (size := len(json.dumps(entry))) <= room:
                entries.append(entry)
                room -= size
        return {self.listed_as: entries}


def availability(prefix: str, *, online: bool) -> Publication:
    return Publication(f"{prefix}/availability", "online" if online else "offline")


def state_topic(prefix: str, name: str) -> str:
    return f"{prefix}/{name}/state"


def event_topic(prefix: str, name: str) -> str:
    return f"{prefix}/{name}/event"


_COMPONENTS = ("binary_sensor", "event", "sensor")
# Home Assistant reads "None" as unknown, and refuses a state of more than 255 characters.
_ANY_MEMBER = "{{ 'None' if value_json.error else 'ON' if value_json.total else 'OFF' }}"
_NEWEST_SENTENCE = (
    "{{{{ value_json.{listed}[0].sentence | truncate(255, leeway=0) "
    "if value_json.{listed} else 'All is well.' }}}}"
)
# As an attribute, this marks the entity as a gateway's in statestream, whatever its owner renames it to.
_ONLY_ORIGIN = "{{ {'origin': value_json.origin} | tojson }}"


def discovery(settings: Publish, subject: Subject) -> list[Publication]:
    """A binary sensor that is on while the subject has members, its events, and its newest sentence."""
    state = state_topic(settings.prefix, subject.name)
    reads_state = {"state_topic": state, "json_attributes_topic": state}
    entities: dict[str, dict[str, object]] = {
        "binary_sensor": {
            "name": subject.title,
            **reads_state,
            "value_template": _ANY_MEMBER,
            **({"device_class": "problem"} if subject.is_trouble else {}),
        },
        "event": {
            "name": f"{subject.title} change",
            "state_topic": event_topic(settings.prefix, subject.name),
            "event_types": subject.event_types,
        },
    }
    if subject.has_sentences:
        entities["sensor"] = {
            "name": f"Latest {subject.title.lower().removesuffix('s')}",
            **reads_state,
            "value_template": _NEWEST_SENTENCE.format(listed=subject.listed_as),
            "json_attributes_template": _ONLY_ORIGIN,
        }
    return [_message(settings, subject.name, component, fields) for component, fields in entities.items()]


def removal(settings: Publish, name: str) -> list[Publication]:
    return [Publication(_topic(settings, name, component), "") for component in _COMPONENTS]


def _message(settings: Publish, name: str, component: str, fields: dict[str, object]) -> Publication:
    node = _identifier(settings.prefix)
    # The id that Home Assistant would choose. Stated, it tells a gateway what to leave out of statestream.
    object_id = "_".join(re.findall("[a-z0-9]+", f"{settings.prefix} {fields['name']}".lower()))
    common = {
        "origin": {"name": ORIGIN},
        "unique_id": f"{node}_{_identifier(name)}",
        "default_entity_id": f"{component}.{object_id}",
        "availability_topic": availability(settings.prefix, online=True).topic,
        "device": {"identifiers": [f"{ORIGIN}_{node}"], "name": settings.prefix, "model": ORIGIN},
    }
    return Publication(_topic(settings, name, component), json.dumps(common | fields))


def _topic(settings: Publish, name: str, component: str) -> str:
    return (
        f"{settings.discovery_prefix}/{component}/{_identifier(settings.prefix)}/{_identifier(name)}/config"
    )


def _identifier(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text, flags=re.ASCII)
