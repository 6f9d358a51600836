"""Home Assistant's entities, under the names that they have when statestream publishes them."""

import re
from collections.abc import Mapping
from typing import Any

from gateway.core.readings import SensorInfo
from gateway.sensors.fields import sensor_name

_ENTITY_ID = re.compile(r"[a-z_]+\.[a-z0-9_]+")
# Their state is the time that they last ran, or says nothing about the home.
NOT_SENSORS = frozenset(
    {"automation", "button", "event", "input_button", "scene", "script", "update", "zone"}
    | {"conversation", "tts", "stt"}
)
DESCRIBING_ATTRIBUTES = ("friendly_name", "unit_of_measurement", "device_class", "state_class")
_THERMOSTAT = ("hvac_action", "current_temperature", "current_humidity", "temperature")
# The attributes that are sensors in their own right, by domain.
MEASURED_ATTRIBUTES: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(("climate", "water_heater", "humidifier"), _THERMOSTAT),
    **dict.fromkeys(("cover", "valve"), ("current_position",)),
}


def domain_of(entity_id: str) -> str:
    return entity_id.partition(".")[0]


def describe_entity(
    entity_id: str, field: str, attributes: Mapping[str, Any] | None = None
) -> SensorInfo | None:
    """An entity's state, or with `field` one of its attributes. None if this is no entity id."""
    if not _ENTITY_ID.fullmatch(entity_id):
        return None
    said = {key: value for key, value in (attributes or {}).items() if isinstance(value, str)}
    title = said.get("friendly_name")
    if field:
        title, said = title and f"{title} {field.replace('_', ' ')}", {}
    is_counter = said.get("state_class", "").startswith("total")
    return SensorInfo(
        sensor_name(entity_id, field),
        entity_id,
        field,
        unit=said.get("unit_of_measurement"),
        device_class=said.get("device_class"),
        title=title,
        entity_id=entity_id,
        nature="setting" if domain_of(entity_id) in NOT_SENSORS else "counter" if is_counter else None,
        on_change=True,
    )
