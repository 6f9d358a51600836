"""A habit or rule as a Home Assistant automation. It is only ever printed."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from gateway.api.habits import Days
from gateway.core.calendar import DAYPARTS, MINUTE, WEEKDAYS
from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.core.states import is_active
from gateway.core.text import printable
from gateway.core.units import conversion
from gateway.findings.habits import Follows, LearntHabit, Routine, Step
from gateway.findings.habits.steps import Circumstance, Hours, KindOfDay
from gateway.findings.stats.days import HOURS_A_DAY
from gateway.wording.readings import time_of_day

# One trigger, condition or action, as Home Assistant's YAML has it.
Clause = dict[str, object]

_ENTITY_ID = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+")
_SWITCHES = ("light", "switch", "fan", "input_boolean", "humidifier")
_TWO_STATE = (*_SWITCHES, "binary_sensor")
# Their states are whatever text the device sends, and the gateway has one label for several spellings.
_FREE_TEXT = ("sensor", "select", "input_select", "text", "input_text")
_SPELLINGS = {"on": ("on", "true"), "off": ("off", "false"), "closed": ("closed", "close")}
# A bin includes its lower edge, and Home Assistant's `above` does not, so it is set lower by this share.
_JUST_UNDER = 1e-6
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

# A shorter delay is only the time that a person takes to reach the switch, and nobody wants it kept.
_DELAY_WORTH_KEEPING = MINUTE
_WORKING_DAYS = 5
_HOURS_A_DAYPART = HOURS_A_DAY // len(DAYPARTS)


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

    @property
    def attribute(self) -> str:
        """The attribute that the sensor reads, such as a thermostat's `hvac_action`. Empty for its state."""
        return self.sensor.field if self.sensor.device == self.id else ""

    @property
    def address(self) -> Clause:
        return {"entity_id": self.id} | ({"attribute": self.attribute} if self.attribute else {})

    @property
    def has_two_states(self) -> bool:
        return self.domain in _TWO_STATE and not self.attribute

    def state(self, item: Item) -> str:
        """Home Assistant's word for an item: `unlocked` where the lock itself says UNLOCK."""
        label = str(item.attributes["label"])
        if not self.has_two_states:
            return self.sensor.words.get(label, label) if self.domain in ("lock", "cover", "valve") else label
        active = is_active(label, self.sensor.words)
        if active is None:
            raise GatewayError(
                "bad_request", f"It is not known whether {item.name} is on or off for {self.id}."
            )
        return "on" if active else "off"

    def states(self, item: Item) -> str | list[str]:
        """The same, in every spelling that the entity might have."""
        state = self.state(item)
        if self.domain not in _FREE_TEXT or (self.sensor.device == self.id and state not in _SPELLINGS):
            return state
        words = _SPELLINGS.get(state, (state,))
        spellings = (each for word in words for each in (word, word.lower(), word.upper(), word.capitalize()))
        return list(dict.fromkeys(spellings))

    def in_its_unit(self, number: float) -> float:
        """The history keeps a sensor's first unit, though the entity may have changed to another."""
        unit, sent = self.sensor.unit, self.sensor.sent_unit
        convert = conversion(unit, sent) if unit and sent else None
        return float(convert(number)) if convert else number


def entity_of(sensor: SensorInfo) -> Entity:
    if not _ENTITY_ID.fullmatch(sensor.entity_id or ""):
        way_out = f'Give it in a [[sensors]] rule: match = "{sensor.name}" and entity_id = "..."'
        raise GatewayError(
            "bad_request", f"No Home Assistant entity is known for certain for {sensor.name}. {way_out}."
        )
    if sensor.role == "event":
        raise GatewayError("bad_request", f"{sensor.name} sends events, and only states can be automated.")
    return Entity(str(sensor.entity_id), sensor)


def action(sensor: SensorInfo, item: Item) -> Clause:
    """What puts the sensor in that state, or a GatewayError that says why nothing may."""
    _refuse_if_guarded(sensor)
    entity = entity_of(sensor)
    if entity.attribute:
        raise GatewayError("bad_request", f"{sensor.name} is an attribute, and cannot be switched.")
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


class Automation(NamedTuple):
    """An automation's three parts."""

    triggers: list[Clause]
    conditions: list[Clause]
    actions: list[Clause]

    def as_yaml(self, finding: str, sentence: str) -> str:
        """An entry for automations.yaml, under its evidence."""
        claim = re.split(r"[:.] | \(", sentence, maxsplit=1)[0]  # the sentence without its figures
        entry = {"id": f"gateway_{finding}", "alias": claim, "description": sentence}
        body = yaml.safe_dump([entry | self._asdict() | {"mode": "restart"}], sort_keys=False, width=1_000)
        return f"# {printable(sentence)}\n# Read it before you add it to automations.yaml.\n{body}"


def for_habit(habit: LearntHabit) -> Automation:
    if isinstance(habit, Routine):
        trigger: Clause = {"trigger": "time", "at": f"{time_of_day(habit.at)}:00"}
        return Automation([trigger], _on_days(habit.days), _actions(habit.steps))
    if isinstance(habit, Follows):
        actions = _actions(habit.steps[1:])
        trigger, delay = _trigger(*_entered(habit.cause)), habit.delay
        if habit.cause.is_end and (pause := round(habit.cause.pause or 0)):
            # A washing machine pauses within its programme, and has only finished once it stays idle.
            trigger["for"], delay = {"seconds": pause}, delay - pause
        if delay >= _DELAY_WORTH_KEEPING and len(habit.steps) == 2:
            actions.insert(0, {"delay": {"seconds": round(delay)}})
        return Automation([trigger], _circumstance(habit.condition), actions)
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
            test = _test(sensor_of(item), item, *_range_of(item))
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


def _range_of(item: Item) -> tuple[float | None, float | None]:
    low, high = (item.attributes.get(edge) for edge in ("low", "high"))
    return None if low is None else float(low), None if high is None else float(high)


def _entered(step: Step) -> tuple[Entity, Clause]:
    if step.edge is None:
        return _test(step.sensor, step.item, *_range_of(step.item))
    low, high = (step.edge, None) if step.kind == "rises" else (None, step.edge)
    return _test(step.sensor, step.item, low, high)


def _test(sensor: SensorInfo, item: Item, low: float | None, high: float | None) -> tuple[Entity, Clause]:
    """An entity, and its state or the range of its number. One value is a range too, as 1 may read "1.0"."""
    entity = entity_of(sensor)
    if entity.has_two_states or (low is None and high is None):
        return entity, {"state": entity.states(item)}
    test: Clause = {}
    if low is not None:
        test["above"] = _nudged(entity.in_its_unit(low), -1)
    if high is not None:
        test["below"] = _nudged(entity.in_its_unit(high), +1) if low == high else entity.in_its_unit(high)
    return entity, test


def _nudged(edge: float, direction: int) -> float:
    return float(f"{edge + direction * _JUST_UNDER * (abs(edge) or 1):.12g}")


def _trigger(entity: Entity, test: Clause) -> Clause:
    if "state" in test:
        trigger: Clause = {"trigger": "state", **entity.address, "to": test["state"]}
        # Coming back online is no change.
        return trigger if entity.attribute else trigger | {"not_from": ["unknown", "unavailable"]}
    return {"trigger": "numeric_state", **entity.address, **test}


def _condition(entity: Entity, test: Clause) -> Clause:
    return {"condition": "state" if "state" in test else "numeric_state", **entity.address, **test}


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
    return first, [_between(Hours(first, (first + _HOURS_A_DAYPART) % HOURS_A_DAY))]


def _between(hours: Hours) -> Clause:
    return {"condition": "time", "after": f"{hours.first:02}:00:00", "before": f"{hours.stop:02}:00:00"}


def _on_days(days: Days) -> list[Clause]:
    names = [name[:3] for name in WEEKDAYS]
    chosen = names[:_WORKING_DAYS] if days == "weekdays" else names[_WORKING_DAYS:]
    return [] if days == "all" else [{"condition": "time", "weekday": chosen}]
