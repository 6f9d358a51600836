"""The discovery messages that make a subject appear in Home Assistant, as entities."""

import json
import re
from typing import get_args

from gateway.api.alerts import VerdictState
from gateway.config.service import ORIGIN, Publish
from gateway.service.mqtt.connection import Publication
from gateway.service.publish.topics import Subject, availability, event_topic, state_topic

# Each entity that a subject may have: its component, and what follows the subject's name in its id.
_ANY_MEMBER, _EVENTS = ("binary_sensor", ""), ("event", "")
_NEWEST, _VERDICT = ("sensor", ""), ("sensor", "_verdict")

# Home Assistant reads "None" as unknown, and refuses a state of more than 255 characters.
_ON_IF_ANY = "{{ 'None' if value_json.error else 'ON' if value_json.total else 'OFF' }}"
_NEWEST_SENTENCE = (
    "{{ (value_json.alerts[0].sentence if value_json.alerts else 'None' if not value_json.overall "
    "else 'All is well.' if value_json.overall.state == 'well' else value_json.overall.sentence) "
    "| truncate(255, leeway=0) }}"
)
_VERDICT_STATE = "{{ value_json.overall.state if value_json.overall else 'None' }}"
# As an attribute, the origin marks an entity as a gateway's, whatever its owner renames it to.
_ONLY_ORIGIN = "{{ {'origin': value_json.origin} | tojson }}"
_ORIGIN_AND_SENTENCE = (
    "{{ {'origin': value_json.origin, 'sentence': value_json.overall.sentence if value_json.overall else ''} "
    "| tojson }}"
)


def discovery(settings: Publish, subject: Subject) -> list[Publication]:
    """A binary sensor that is on while the subject has members, and its events. Alerts have more."""
    state = state_topic(settings.prefix, subject.name)
    reads_state = {"state_topic": state, "json_attributes_topic": state}
    entities: dict[tuple[str, str], dict[str, object]] = {
        _ANY_MEMBER: {
            "name": subject.title,
            **reads_state,
            "value_template": _ON_IF_ANY,
            **({"device_class": "problem"} if subject.is_trouble else {}),
        },
        _EVENTS: {
            "name": f"{subject.title} change",
            "state_topic": event_topic(settings.prefix, subject.name),
            "event_types": subject.event_types,
        },
    }
    if subject.has_sentences:
        entities[_NEWEST] = {
            "name": "Latest alert",
            **reads_state,
            "value_template": _NEWEST_SENTENCE,
            "json_attributes_template": _ONLY_ORIGIN,
        }
        entities[_VERDICT] = {
            "name": "Verdict",
            **reads_state,
            "device_class": "enum",
            "options": get_args(VerdictState),
            "value_template": _VERDICT_STATE,
            "json_attributes_template": _ORIGIN_AND_SENTENCE,
        }
    return [
        _message(settings, subject.name + suffix, component, fields)
        for (component, suffix), fields in entities.items()
    ]


def removal(settings: Publish, name: str) -> list[Publication]:
    return [
        Publication(_topic(settings, name + suffix, component), "")
        for component, suffix in (_ANY_MEMBER, _EVENTS, _NEWEST, _VERDICT)
    ]


def _message(settings: Publish, name: str, component: str, fields: dict[str, object]) -> Publication:
    node = _identifier(settings.prefix)
    # Stated, the entity's id tells a gateway what to leave out of statestream.
    object_id = settings.object_id(str(fields["name"]))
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
