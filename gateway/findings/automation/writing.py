"""The triggers, conditions and actions that would do what a habit or rule says."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from gateway.api.habits import Days
from gateway.core.calendar import DAY, DAYPARTS, HOUR, MINUTE, WEEKDAYS
from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.core.text import printable
from gateway.findings.automation.entities import Clause, UnsafeError, action, entity_of
from gateway.findings.habits import Follows, LearntHabit, Routine, Step
from gateway.findings.habits.conditions import Circumstance, Hours, KindOfDay
from gateway.wording.readings import time_of_day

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
