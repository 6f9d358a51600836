"""A sensor and its state in Home Assistant's terms, and what may be switched."""

import re
from typing import NamedTuple

from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.core.readings import SensorInfo

# One trigger, condition or action, as Home Assistant's YAML has it.
Clause = dict[str, object]

_ENTITY_ID = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+")
_SWITCHES = ("light", "switch", "fan", "input_boolean", "humidifier")
_TWO_STATE = (*_SWITCHES, "binary_sensor")
# Home Assistant's words for a binary sensor's two states, whatever its class.
_ON = {"on", "true", "1", "open", "detected", "wet", "occupied", "home", "moving", "running", "unlocked"}
_OFF = {"off", "false", "0", "closed", "clear", "dry", "away", "not moving", "not running", "locked"}
_WINDOW_COVERINGS = ("awning", "blind", "curtain", "shade", "shutter")
_COVER_ACTIONS = {
    "open": "open_cover",
    "opening": "open_cover",
    "closed": "close_cover",
    "closing": "close_cover",
}
_GUARDED_DOMAINS = {"lock": "a lock", "alarm_control_panel": "an alarm", "siren": "an alarm"}
# A plain relay is often wired to one of these, and only its name says so.
_GUARDED_NAMES = {
    "a lock": re.compile(
        r"\b(door ?|smart ?|un|dead)?(lock|bolt)s?\b|\b(strike|latch|buzzer|door ?opener)\b"
    ),
    "an alarm": re.compile(r"alarm|siren|\b(dis)?arm(ed)?\b|\bsecurity\b"),
    "a garage door or gate": re.compile(r"garage(?!.*\b(light|lamp|fan|heater)s?\b)|\bgates?\b"),
}


class UnsafeError(GatewayError):
    """A pattern in the data is no reason to open a house or to disarm it."""

    def __init__(self, sensor: SensorInfo, what: str) -> None:
        reason = "The gateway writes no automation for locks, alarms or garage doors"
        super().__init__(
            "bad_request", f"{sensor.name} seems to be {what}. {reason}: a mistake costs too much."
        )


class Entity(NamedTuple):
    """A sensor that Home Assistant knows."""

    id: str
    sensor: SensorInfo

    @property
    def domain(self) -> str:
        return self.id.partition(".")[0]

    def state(self, item: Item) -> str:
        label = str(item.attributes["label"])
        if self.domain not in _TWO_STATE:
            return label
        for word in (self.sensor.words.get(label, label), label):
            if word in _ON or word in _OFF:
                return "on" if word in _ON else "off"
        raise GatewayError("bad_request", f"It is not known whether {item.name} is on or off for {self.id}.")


def entity_of(sensor: SensorInfo) -> Entity:
    if not _ENTITY_ID.fullmatch(sensor.entity_id or ""):
        sources = "discovery messages, statestream or a Home Assistant export"
        raise GatewayError(
            "bad_request",
            f"No Home Assistant entity is known for {sensor.name}. Entities come from {sources}.",
        )
    if sensor.role == "event":
        raise GatewayError("bad_request", f"{sensor.name} sends events, and only states can be automated.")
    return Entity(str(sensor.entity_id), sensor)


def action(sensor: SensorInfo, item: Item) -> Clause:
    """What puts the sensor in that state, or a GatewayError that says why nothing may."""
    _refuse_if_guarded(sensor)
    entity = entity_of(sensor)
    if entity.domain in _SWITCHES:
        service = f"turn_{entity.state(item)}"
    elif entity.domain == "cover" and entity.state(item) in _COVER_ACTIONS:
        service = _COVER_ACTIONS[entity.state(item)]
    else:
        switchable = "lights, switches, fans, humidifiers, toggles and blinds"
        raise GatewayError(
            "bad_request", f"{entity.id} cannot be switched. Automations are for {switchable}."
        )
    return {"action": f"{entity.domain}.{service}", "target": {"entity_id": entity.id}}


def _refuse_if_guarded(sensor: SensorInfo) -> None:
    domain = (sensor.entity_id or "").partition(".")[0]
    if domain in _GUARDED_DOMAINS:
        raise UnsafeError(sensor, _GUARDED_DOMAINS[domain])
    if domain == "cover" and sensor.device_class not in _WINDOW_COVERINGS:
        raise UnsafeError(sensor, "a garage door, or another cover that is not known to be a blind")
    if domain not in ("light", "fan", "cover", "sensor", "binary_sensor"):
        for name in filter(None, (sensor.name, sensor.entity_id, sensor.title)):
            words = re.sub(r"[\W_]+", " ", name.lower())
            if what := next((what for what, names in _GUARDED_NAMES.items() if names.search(words)), None):
                raise UnsafeError(sensor, what)
