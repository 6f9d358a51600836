"""The discovery messages that make a subject appear in Home Assistant."""

import json
import re

from gateway.config.watches import ORIGIN, Publish
from gateway.service.mqtt.connection import Publication
from gateway.service.publishing.subject import Subject, availability, event_topic, state_topic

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
