"""Which of Home Assistant's entities and attributes are sensors, and what it says of them.

The WebSocket API, statestream, the recorder's database and exported files all go by these rules.
"""

import re
from collections.abc import Mapping
from typing import Any

from gateway.core.readings import Nature
from gateway.core.states import ALARM_CLASSES
from gateway.sensors.fields import Origin
from gateway.sensors.values import UNAVAILABLE, short_text

ENTITY_ID = re.compile(r"[a-z_]+\.[a-z0-9_]+")
COUNTING_STATE_CLASSES = ("total", "total_increasing")

# The state of these domains is the time that they last ran, or says nothing about the home.
NOT_SENSORS = frozenset(
    {"automation", "button", "input_button", "scene", "script", "update", "zone", "geo_location"}
    | {"conversation", "tts", "stt", "notify", "image", "date", "time", "datetime", "input_datetime"}
)
_THERMOSTAT = (
    *("hvac_action", "current_temperature", "current_humidity"),
    *("temperature", "target_temp_low", "target_temp_high"),
)
# The attributes that are sensors in their own right, by domain. No other attribute is ever kept.
_MEASURED_ATTRIBUTES = {
    **dict.fromkeys(("climate", "water_heater", "humidifier"), _THERMOSTAT),
    **dict.fromkeys(("cover", "valve"), ("current_position",)),
    "light": ("brightness",),
    "weather": ("temperature", "humidity", "pressure", "wind_speed", "cloud_coverage"),
    "sun": ("elevation",),
}
_FIXED_UNITS = {
    **dict.fromkeys(("humidity", "current_humidity", "cloud_coverage", "current_position"), "%"),
    "elevation": "°",
}
DESCRIBING_ATTRIBUTES = ("friendly_name", "unit_of_measurement", "device_class", "state_class")
USED_ATTRIBUTES = frozenset(
    {"mode", "origin", "event_type", "temperature_unit", "pressure_unit", "wind_speed_unit"}
).union(DESCRIBING_ATTRIBUTES, *_MEASURED_ATTRIBUTES.values())

# Device classes.
_COUNTING = ("energy", "reactive_energy", "water")
_ABOUT_THE_DEVICE = ("timestamp", "date", "uptime", "signal_strength", "firmware", "update")
# Devices file these under diagnostics, though they measure the world around the device.
_MEASURED = ALARM_CLASSES.union(
    ("current", "power", "power_factor", "frequency", "door", "garage_door", "window", "opening")
)


def domain_of(entity_id: str) -> str:
    return entity_id.partition(".")[0]


def measured_attributes(entity_id: str) -> tuple[str, ...]:
    return _MEASURED_ATTRIBUTES.get(domain_of(entity_id), ())


def holds_readings(entity_id: str, attribute: str = "") -> bool:
    """Whether an entity's state, or that attribute, is a reading. An event entity's state is only a time."""
    if attribute:
        return attribute in measured_attributes(entity_id)
    return domain_of(entity_id) not in (*NOT_SENSORS, "event")


def value_of(attribute: str, state: str, attributes: Mapping[str, Any]) -> Any:
    """The value of an attribute, or with "" that of the state."""
    if not attribute or state == UNAVAILABLE:
        return state
    return 0 if attribute == "brightness" and state == "off" else attributes.get(attribute)


def origin_of(
    entity_id: str, attribute: str, attributes: Mapping[str, Any], category: str | None = None
) -> Origin:
    """Describe one of an entity's measured attributes, or with "" its state.

    `category` is the registry's: "config", "diagnostic", or "" for neither. None means that it is not known.
    """
    title, nature = short_text(attributes.get("friendly_name")), _nature_of_entity(attributes, category)
    origin = Origin(entity_id, attribute, entity_id, path=entity_id, on_change=True, entity_id=entity_id)
    if attribute:
        return origin._replace(
            nature="setting" if nature == "setting" else "reading",
            title=title and f"{title} {attribute.replace('_', ' ')}",
            unit=short_text(attributes.get(f"{attribute}_unit")) or _FIXED_UNITS.get(attribute),
        )
    return origin._replace(
        nature="event" if domain_of(entity_id) == "event" and category != "config" else nature,
        secret=attributes.get("mode") == "password",
        title=title,
        unit=short_text(attributes.get("unit_of_measurement")),
        device_class=short_text(attributes.get("device_class")),
    )


def nature_of_class(device_class: str | None, unit: str | None, *, diagnostic: bool) -> Nature | None:
    """The nature of a read-only value. None leaves it to the field's name."""
    if device_class == "battery":
        return "battery" if diagnostic else None  # a house's battery is a reading, as its name will tell
    if device_class in _COUNTING or (device_class == "gas" and unit):
        return "counter"
    # A supply is measured in volts, and a button cell in millivolts.
    measured = device_class in _MEASURED or (device_class == "voltage" and unit == "V")
    return "setting" if device_class in _ABOUT_THE_DEVICE or (diagnostic and not measured) else "reading"


def _nature_of_entity(attributes: Mapping[str, Any], category: str | None) -> Nature | None:
    if category == "config":
        return "setting"
    device_class, unit = (short_text(attributes.get(key)) for key in ("device_class", "unit_of_measurement"))
    nature = nature_of_class(device_class, unit, diagnostic=category == "diagnostic")
    if nature != "setting" and attributes.get("state_class") in COUNTING_STATE_CLASSES:
        return "counter"
    # Only the registry says that an entity is no diagnostic. Any other is judged by its name.
    return None if nature == "reading" and category is None else nature
