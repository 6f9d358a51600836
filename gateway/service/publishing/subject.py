"""Something that is published, and the topics and payloads that announce it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from gateway.config.watches import ORIGIN
from gateway.service.mqtt.connection import Publication
from gateway.service.publishing.announced import Member, Posting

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
