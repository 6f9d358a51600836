"""Home Assistant's MQTT discovery: a message for each entity, or one for a whole device."""

from typing import Any

from gateway.ingest.discovery.catalogue import Claim, short_text
from gateway.ingest.discovery.entities import DiscoveredEntity
from gateway.sensors.problems import RejectedError, SkippedError

# Only the options that are read here.
_WRITTEN_OUT = {
    "act_t": "action_topic",
    "act_tpl": "action_template",
    "avty": "availability",
    "avty_mode": "availability_mode",
    "avty_t": "availability_topic",
    "avty_tpl": "availability_template",
    "bri_stat_t": "brightness_state_topic",
    "bri_val_tpl": "brightness_value_template",
    "cmps": "components",
    "curr_temp_t": "current_temperature_topic",
    "curr_temp_tpl": "current_temperature_template",
    "def_ent_id": "default_entity_id",
    "dev": "device",
    "dev_cla": "device_class",
    "ent_cat": "entity_category",
    "exp_aft": "expire_after",
    "fan_mode_stat_t": "fan_mode_state_topic",
    "fan_mode_stat_tpl": "fan_mode_state_template",
    "ids": "identifiers",
    "mode_stat_t": "mode_state_topic",
    "mode_stat_tpl": "mode_state_template",
    "o": "origin",
    "obj_id": "object_id",
    "p": "platform",
    "pct_stat_t": "percentage_state_topic",
    "pct_val_tpl": "percentage_value_template",
    "pl_avail": "payload_available",
    "pl_not_avail": "payload_not_available",
    "pl_off": "payload_off",
    "pl_on": "payload_on",
    "pos_t": "position_topic",
    "pos_tpl": "position_template",
    "pr_mode_stat_t": "preset_mode_state_topic",
    "pr_mode_val_tpl": "preset_mode_value_template",
    "sa": "suggested_area",
    "stat_cla": "state_class",
    "stat_off": "state_off",
    "stat_on": "state_on",
    "stat_t": "state_topic",
    "stat_tpl": "state_template",
    "stat_val_tpl": "state_value_template",
    "t": "topic",
    "temp_stat_t": "temperature_state_topic",
    "temp_stat_tpl": "temperature_state_template",
    "tilt_status_t": "tilt_status_topic",
    "tilt_status_tpl": "tilt_status_template",
    "unit_of_meas": "unit_of_measurement",
    "val_tpl": "value_template",
}
# What the entities of a whole-device message take from it.
_INHERITED = (
    *("~", "origin", "state_topic", "payload_available", "payload_not_available"),
    *("availability", "availability_mode", "availability_topic", "availability_template"),
)
_DEVICE_FACTS = ("name", "suggested_area")
# Entities that wait for their device's name are kept whole, so there is a limit to them, and to devices.
_MAX_REMEMBERED = 5_000
_LARGEST_REMEMBERED = 4_096

Options = dict[str, Any]


class EntityConfigs:
    """Reads discovery messages. A device may give its name and room in only one of its entities' messages."""

    def __init__(self) -> None:
        self._devices: dict[str, Options] = {}  # by identifier
        self._unnamed: dict[str, tuple[str, str, Options]] = {}  # by topic: identifier, component, options
        self._waiting: dict[str, set[str]] = {}  # those topics, by identifier

    def read(self, topic: str, component: str, data: Any, size: int) -> dict[str, list[Claim]]:
        """The claims of this topic, and of the others that it completes."""
        self.forget(topic)
        if not isinstance(data, dict):
            raise SkippedError("not a discovery message")
        options = _written_out(data)
        device = _written_out(options.get("device"))
        identifier = _identifier(device)
        facts = {key: text for key in _DEVICE_FACTS if (text := short_text(device.get(key)))}
        known = self._devices.get(identifier, {})
        claims = {topic: _claims(component, options, known | facts)}
        if identifier and known | facts != known and (known or len(self._devices) < _MAX_REMEMBERED):
            self._devices[identifier] = known | facts
            for other in self._waiting.get(identifier, ()):
                claims[other] = _claims(*self._unnamed[other][1:], known | facts)
        has_room = size <= _LARGEST_REMEMBERED and len(self._unnamed) < _MAX_REMEMBERED
        if identifier and "name" not in facts and has_room:
            self._unnamed[topic] = identifier, component, options
            self._waiting.setdefault(identifier, set()).add(topic)
        return claims

    def forget(self, topic: str) -> None:
        if topic in self._unnamed:
            identifier = self._unnamed.pop(topic)[0]
            self._waiting[identifier].remove(topic)
            if not self._waiting[identifier]:
                del self._waiting[identifier]


def _claims(component: str, options: Options, device: Options) -> list[Claim]:
    if component != "device":
        return list(DiscoveredEntity(component, options, device).claims())
    components = options.get("components")
    if not isinstance(components, dict):
        raise RejectedError("a device's discovery message with no components")
    shared = {key: options[key] for key in _INHERITED if key in options}
    # A component that gives only its platform is being removed.
    entities = (shared | own for own in map(_written_out, components.values()) if len(own) > 1)
    return [
        claim
        for entity in entities
        for claim in DiscoveredEntity(short_text(entity.get("platform")) or "", entity, device).claims()
    ]


def _written_out(options: Any) -> Options:
    written = _renamed(options)
    if listed := written.get("availability"):
        written["availability"] = list(map(_renamed, listed if isinstance(listed, list) else [listed]))
    return written


def _renamed(options: Any) -> Options:
    return (
        {_WRITTEN_OUT.get(key) or key: options[key] for key in options} if isinstance(options, dict) else {}
    )


def _identifier(device: Options) -> str:
    given = device.get("identifiers")
    return short_text(given[0] if isinstance(given, list) and given else given) or ""
