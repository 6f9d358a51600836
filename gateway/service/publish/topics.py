"""What is published: a subject, its members, and the MQTT messages that announce them.

An event is the difference between a subject's members as they are and as they were last announced. So nothing
piles up while the broker is away, and a restart, which finds the announced members in the store, says only
what is new.
"""

import json
import logging
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import msgpack

from gateway.api.alerts import Overall
from gateway.api.declaration import Span
from gateway.config.service import ORIGIN
from gateway.service.mqtt.connection import Publication

log = logging.getLogger(__name__)

Member: TypeAlias = tuple[str, ...]  # an itemset's names, (sensor, trouble), or (an alert's id,)
Entry: TypeAlias = dict[str, object]  # a member as a payload lists it

# Past this, the oldest changes are announced as one.
MAX_UNANNOUNCED = 16
# A list stops at either limit. `total` always has the whole number.
MAX_LISTED = 50
# Home Assistant records at most 16,384 bytes of an entity's attributes, a few of them its own.
MAX_LISTED_BYTES = 14_000


class Posting(NamedTuple):
    """A subject's members at one time."""

    members: Mapping[Member, Any]  # each with the subject's own details of it, such as a count, or None
    window: Span | None = None
    error: str | None = None
    overall: Overall | None = None
    ended: Mapping[Member, Any] | None = None  # newer details of members that have gone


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
        latest = self.latest
        if posting.error != latest.error or posting.members.keys() != latest.members.keys():
            self.unannounced.append(posting)
        elif posting.overall and (posting.overall != latest.overall or posting.members != latest.members):
            if self.unannounced:  # only the newest wording matters
                posting = posting._replace(ended=self.unannounced.pop().ended)
            self.unannounced.append(posting)
        else:
            return
        self._on_post()

    def mark_announced(self, posting: Posting, encoded: bytes) -> None:
        self.announced, self.unsaved = posting, encoded
        if self.unannounced[0] is posting:  # a newer one may have taken its place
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


@dataclass(frozen=True)
class Subject:
    """A set whose members come and go. It has a retained state, and an event for each change."""

    name: str  # its topics are under <prefix>/<name>
    title: str
    listed_as: str  # the key of the list in its payloads
    event_types: tuple[str, ...]  # of members that came, that went and, with `has_grown`, that grew
    entry: Callable[[Member, Any], Entry]  # given a member and its details, or None for them
    details_go_stale: bool = False  # then only the event that brings a member has them
    is_trouble: bool = False
    has_sentences: bool = False  # each entry has a `sentence`, the newest comes first, and there is a verdict
    has_grown: Callable[[Any, Any], bool] | None = None  # given a member's details before and after

    def state(self, prefix: str, posting: Posting) -> Publication:
        verdict = {"overall": posting.overall} if self.has_sentences else {}
        listing = self._listing(self._later(posting.members.items()), taken=len(json.dumps(verdict)))
        payload = {
            "origin": ORIGIN,
            "total": len(posting.members),
            **listing,
            "error": posting.error,
            **verdict,
        }
        return Publication(state_topic(prefix, self.name), json.dumps(payload))

    def events(self, prefix: str, before: Posting, after: Posting) -> list[Publication]:
        """One for all that came, one for all that went, and one for all that grew."""
        came = [each for each in after.members.items() if each[0] not in before.members]
        last_known = {**before.members, **(after.ended or {})}
        went = list(
            self._later((each, last_known[each]) for each in before.members if each not in after.members)
        )
        grew = [
            (member, details)
            for member, details in after.members.items()
            if self.has_grown and member in before.members and self.has_grown(before.members[member], details)
        ]
        events = []
        for kind, members in zip(self.event_types, (came, went, grew), strict=False):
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

    def _listing(self, members: Iterable[tuple[Member, Any]], taken: int = 0) -> dict[str, object]:
        entries, room = [], MAX_LISTED_BYTES - taken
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
