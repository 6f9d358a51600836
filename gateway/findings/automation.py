"""A habit or rule as a Home Assistant automation. It is only ever printed."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from gateway.api.habits import Days
from gateway.core.calendar import DAY, DAYPARTS, HOUR, MINUTE, WEEKDAYS
from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.core.text import printable
from gateway.findings.habits import Follows, LearntHabit, Routine, Step
from gateway.findings.habits.steps import Circumstance, Hours, KindOfDay
from gateway.wording.readings import time_of_day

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


# A shorter delay is only the time that a person takes to reach the switch, and nobody wants it kept.
_DELAY_WORTH_KEEPING = MINUTE
_WORKING_DAYS = 5
_HOURS_A_DAYPART = DAY // HOUR // len(DAYPARTS)


class Automation(NamedTuple):
    """An automation's three parts."""

    triggers: list[Clause]
    conditions: list[Clause]
    actions: list[Clause]

    def as_yaml(self, finding: str, sentence: str) -> str:
        """An entry for automations.yaml, under its evidence."""
        entry = {"id": f"gateway_{finding}", "alias": f"Gateway {finding}", "description": sentence}
        body = yaml.safe_dump([entry | self._asdict() | {"mode": "restart"}], sort_keys=False, width=1_000)
        return f"# {printable(sentence)}\n# Read it before you add it to automations.yaml.\n{body}"


def for_habit(habit: LearntHabit) -> Automation:
    if isinstance(habit, Routine):
        trigger: Clause = {"trigger": "time", "at": f"{time_of_day(habit.at)}:00"}
        return Automation([trigger], _on_days(habit.days), _actions(habit.steps))
    if isinstance(habit, Follows):
        actions = _actions(habit.steps[1:])
        if habit.delay >= _DELAY_WORTH_KEEPING and len(habit.steps) == 2:
            actions.insert(0, {"delay": {"seconds": round(habit.delay)}})
        return Automation([_trigger(*_entered(habit.cause))], _circumstance(habit.condition), actions)
    raise GatewayError("bad_request", "How long something lasts gives nothing to switch. Pick another habit.")


def for_rule(conditions: Sequence[Item], outcome: Item, sensors: Mapping[str, SensorInfo]) -> Automation:
    """It fires when any condition comes about while the others hold."""

    def sensor_of(item: Item) -> SensorInfo:
        name = str(item.attributes.get("sensor", item.name))
        return sensors.get(name) or SensorInfo(name)

    automation = Automation([], [], [action(sensor_of(outcome), outcome)])
    for item in conditions:
        if item.kind == "clock":
            start, holding = _clock(str(item.attributes["label"]))
            automation.triggers.append({"trigger": "time", "at": f"{start:02}:00:00"})
            automation.conditions.extend(holding)
        else:
            test = _test(sensor_of(item), item, item.attributes.get("low"), item.attributes.get("high"))
            automation.triggers.append(_trigger(*test))
            automation.conditions.append(_condition(*test))
    return automation


def _actions(steps: Sequence[Step]) -> list[Clause]:
    """In a chain, what people do along the way cannot be switched, and is passed over."""
    actions = []
    for step in steps[:-1]:
        try:
            actions.append(action(step.sensor, step.item))
        except UnsafeError:
            raise
        except GatewayError:
            continue
    return [*actions, action(steps[-1].sensor, steps[-1].item)]


def _entered(step: Step) -> tuple[str, Clause]:
    low, high = (step.edge, None) if step.kind == "rises" else (None, step.edge)
    return _test(step.sensor, step.item, low, high)


def _test(sensor: SensorInfo, item: Item, low: object, high: object) -> tuple[str, Clause]:
    """An entity, and its state or the range of its number."""
    entity = entity_of(sensor)
    if low == high or entity.domain not in ("sensor", "number", "input_number"):
        return entity.id, {"state": entity.state(item)}
    return entity.id, {key: edge for key, edge in (("above", low), ("below", high)) if edge is not None}


def _trigger(entity: str, test: Clause) -> Clause:
    if "state" in test:  # coming back online is no change
        return {
            "trigger": "state",
            "entity_id": entity,
            "to": test["state"],
            "not_from": ["unknown", "unavailable"],
        }
    return {"trigger": "numeric_state", "entity_id": entity, **test}


def _condition(entity: str, test: Clause) -> Clause:
    return {"condition": "state" if "state" in test else "numeric_state", "entity_id": entity, **test}


def _circumstance(condition: Circumstance | None) -> list[Clause]:
    if condition is None:
        return []
    if isinstance(condition, Hours):
        return [_between(condition)]
    return (
        _on_days(condition.days)
        if isinstance(condition, KindOfDay)
        else [_condition(*_entered(condition.step))]
    )


def _clock(label: str) -> tuple[int, list[Clause]]:
    """The hour at which a clock item starts to hold, and the condition that it does."""
    if label not in DAYPARTS:
        return 0, _on_days("weekends" if label == "weekend" else "weekdays")
    first = DAYPARTS.index(label) * _HOURS_A_DAYPART
    return first, [_between(Hours(first, (first + _HOURS_A_DAYPART) % 24))]


def _between(hours: Hours) -> Clause:
    return {"condition": "time", "after": f"{hours.first:02}:00:00", "before": f"{hours.stop:02}:00:00"}


def _on_days(days: Days) -> list[Clause]:
    names = [name[:3] for name in WEEKDAYS]
    chosen = names[:_WORKING_DAYS] if days == "weekdays" else names[_WORKING_DAYS:]
    return [] if days == "all" else [{"condition": "time", "weekday": chosen}]
