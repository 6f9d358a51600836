"""The MQTT topics and payloads that announce a board, and its Home Assistant entities."""

import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from gateway.config.watches import Publish
from gateway.service.watches.board import Member, Posting

HEALTH = "health"
# Home Assistant records at most 16 KB of attributes. `total` always has the whole number.
MAX_LISTED = 50

_HEALTH_EVENTS = ("troubled", "recovered")
_WATCH_EVENTS = ("entered", "left")
# Home Assistant reads "None" as unknown.
_ANY_MEMBER = "{{ 'None' if value_json.error else 'ON' if value_json.total else 'OFF' }}"


class Message(NamedTuple):
    topic: str
    payload: str  # empty clears a retained topic
    retain: bool = True


def availability(settings: Publish, *, online: bool) -> Message:
    return Message(f"{settings.prefix}/availability", "online" if online else "offline")


def introduction(settings: Publish, subject: str, posting: Posting) -> list[Message]:
    """What a broker that remembers nothing needs."""
    entities = _entities(settings, subject).items() if settings.home_assistant else ()
    discovery = [Message(topic, json.dumps(entity)) for topic, entity in entities]
    return [*discovery, _state(settings, subject, posting)]


def farewell(settings: Publish, subject: str) -> list[Message]:
    """Clear the topics of a subject that is no longer configured."""
    return [Message(message.topic, "") for message in introduction(settings, subject, Posting({}))]


def announcement(settings: Publish, subject: str, before: Posting, after: Posting) -> list[Message]:
    """The new state, then one event for all that came and one for all that went."""
    came = {member: count for member, count in after.members.items() if member not in before.members}
    went = {member: 0 for member in before.members if member not in after.members}
    messages = [_state(settings, subject, after)]
    for kind, members in zip(_event_types(subject), (came, went), strict=True):
        if members:
            event = {"event_type": kind, "total": len(members), **_listing(subject, members.items())}
            if after.window:
                event["window"] = after.window
            messages.append(Message(_topic(settings, subject, "event"), json.dumps(event), retain=False))
    return messages


def _state(settings: Publish, subject: str, posting: Posting) -> Message:
    # No counts: they change at every block, and this is published only when the members do.
    listing = _listing(subject, ((member, 0) for member in posting.members))
    state = {"total": len(posting.members), **listing, "error": posting.error}
    return Message(_topic(settings, subject, "state"), json.dumps(state))


def _listing(subject: str, members: Iterable[tuple[Member, int]]) -> dict[str, Any]:
    head = islice(members, MAX_LISTED)
    if subject == HEALTH:
        return {"sensors": [{"name": name, "health": health} for (name, health), _ in head]}
    return {"itemsets": [{"items": items} | ({"count": count} if count else {}) for items, count in head]}


def _entities(settings: Publish, subject: str) -> dict[str, dict[str, Any]]:
    """By discovery topic: a binary sensor that is on while the subject has members, and its events."""
    node, entity = re.sub(r"[^\w-]", "_", settings.prefix, flags=re.ASCII), subject.replace("/", "_")
    name = "Sensor health" if subject == HEALTH else subject.partition("/")[2]
    state = _topic(settings, subject, "state")
    common = {
        "unique_id": f"{node}_{entity}",
        "availability_topic": availability(settings, online=True).topic,
        "device": {"identifiers": [f"dss-gateway_{node}"], "name": settings.prefix, "model": "dss-gateway"},
        "origin": {"name": "dss-gateway"},
    }
    components: dict[str, dict[str, Any]] = {
        "binary_sensor": {
            "name": name,
            "state_topic": state,
            "value_template": _ANY_MEMBER,
            "json_attributes_topic": state,
            **({"device_class": "problem"} if subject == HEALTH else {}),
        },
        "event": {
            "name": f"{name} change",
            "state_topic": _topic(settings, subject, "event"),
            "event_types": _event_types(subject),
        },
    }
    return {
        f"{settings.discovery_prefix}/{component}/{node}/{entity}/config": {**common, **fields}
        for component, fields in components.items()
    }


def _event_types(subject: str) -> tuple[str, str]:
    return _HEALTH_EVENTS if subject == HEALTH else _WATCH_EVENTS


def _topic(settings: Publish, subject: str, leaf: str) -> str:
    return f"{settings.prefix}/{subject}/{leaf}"
