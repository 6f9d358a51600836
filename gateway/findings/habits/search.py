"""Looks for all three kinds of habit in a period of the history."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from gateway.api.habits import HabitKind
from gateway.core.calendar import HOUR, Calendar
from gateway.core.items import Item
from gateway.findings.habits.follows import find_follows, find_link
from gateway.findings.habits.model import Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.ranking import ranked
from gateway.findings.habits.repeats import by_room, by_schedule, chained
from gateway.findings.habits.routines import find_routines, usual_length
from gateway.findings.habits.steps import Step, steps_of
from gateway.findings.relations import Relations
from gateway.findings.roles import Roles, find_roles, sampled
from gateway.findings.stats.days import LocalPeriod
from gateway.findings.stats.meanings import is_middling, label_of, sensor_of
from gateway.history import History
from gateway.mining.budget import Budget

# Promise in the manual: on fewer days, like weather alone makes the air pass an edge at like times.
_DAYS_FOR_AIR = 10
# Resource limit: the steps may take this share of a query's memory. The rest is for the tests.
_SHARE_FOR_STEPS = 0.5

SomeHabit = TypeVar("SomeHabit", bound=LearntHabit)


class HabitFilter(Protocol):
    """Picks some habits. It is asked before repeats are taken out, so that what is asked for is not lost."""

    def __call__(self, habits: Sequence[SomeHabit], /) -> list[SomeHabit]: ...


class HabitSearch:
    """One search, whose parts are worked out when they are first asked for."""

    def __init__(
        self,
        history: History,
        calendar: Calendar,
        since: float,
        until: float,
        budget: Budget,
        sensors: Iterable[str] | None = None,
        roles: Roles | None = None,
    ) -> None:
        """A caller that knows the sensors' `roles` saves finding them again."""
        start = max(since, history.start)
        self.period = LocalPeriod(start, max(min(until, history.end), start), calendar)
        names = sorted(history.sensors if sensors is None else sensors)
        names = [name for name in names if history.sensors[name].makes_items]
        self.relations = Relations(history.sensors, roles or find_roles(history, since, until, names))
        self.steps: list[Step] = []
        self.left_out: list[str] = []  # sensors that change too often to fit in the budget
        self._history, self._budget = history, budget
        room = _SHARE_FOR_STEPS * budget.memory
        entities: set[str | None] = set()  # a device and Home Assistant may both tell of one entity
        for name in names:
            sensor = history.sensors[name]
            if sensor.entity_id in entities or budget.stopped:
                continue
            steps = steps_of(history, name, since, until, self.relations.on_above(name))
            if (size := sum(step.nbytes for step in steps)) > room:
                self.left_out.append(name)
            else:
                self.steps += steps
                room -= size
                entities |= {sensor.entity_id} if sensor.entity_id and steps else set()

    @cached_property
    def links(self) -> list[Follows]:
        """Every pair of steps that is more than chance and worth telling, before repeats are taken out."""
        found = find_follows(self.steps, self.period, self._budget, self._may_link)
        return list(filter(self._is_sequence, found))

    @cached_property
    def routines(self) -> list[Routine]:
        """Every sensor's routines, whether or not they follow from another's."""
        found = find_routines(self._indoors, self.period, self._budget, self.relations.is_set_point)
        return [self._with_setting(each) for each in found if not self._is_daily_swing(each)]

    @cached_property
    def durations(self) -> list[UsualLength]:
        return list(filter(None, map(usual_length, self._indoors)))

    def listed(self, kind: HabitKind | None = None, wanted: HabitFilter = list) -> list[LearntHabit]:
        """The habits that `wanted` lets through, each fact once, best first."""
        habits: list[LearntHabit] = []
        if kind in (None, "follows"):
            habits += by_room(chained(wanted(self.links), self.period), self.relations)
        if kind in (None, "routine"):
            habits += by_schedule(wanted(self.routines), self.links, self.relations)
        if kind in (None, "duration"):
            habits += wanted(self.durations)
        return ranked(habits)

    def link(self, cause: Item, outcome: Item) -> Follows | None:
        """The habit in which entering one state leads to the other, tested as if among all the sensors."""
        first, then = (self._step_into(item) for item in (cause, outcome))
        if first is None or then is None or not self._may_link(first, then):
            return None
        link = find_link(first, then, self.period, steps=2 * len(self._history.sensors))
        return link if link and self._is_sequence(link) else None

    def _step_into(self, item: Item) -> Step | None:
        """A bin in the middle has none, since passing its edge may lead beyond it."""
        wanted = sensor_of(item), label_of(item)
        found = (step for step in self.steps if (step.sensor.name, label_of(step.item)) == wanted)
        return None if is_middling(item) else next(found, None)

    def find(self, habit_id: str) -> LearntHabit | None:
        """The habit of this id, even if the list tells it as a part of another."""
        listed = (each for line in self.listed() for each in (line, *line.repeats))
        return next((each for each in (*listed, *self.links, *self.routines) if each.id == habit_id), None)

    @cached_property
    def _indoors(self) -> list[Step]:
        """Daylight and weather may be a habit's cause or condition, but that the sun rises is no habit."""
        return [step for step in self.steps if not self.relations.is_outdoors(step.sensor.name)]

    def _may_link(self, cause: Step, outcome: Step) -> bool:
        relations, first, then = self.relations, cause.sensor.name, outcome.sensor.name
        is_expected = relations.is_obvious(first, then) or relations.are_alike(first, then)
        if is_expected or relations.is_weather(then):
            return False
        if not (relations.is_level(first) and relations.is_level(then)):
            return True
        if relations.is_set_point(first):
            return relations.governs(first, then)
        # The air changes so slowly that the moment at which it passes an edge says nothing.
        if relations.is_air(first) or relations.is_set_point(then):
            return False
        return not relations.is_air(then) or not relations.are_apart(first, then)

    def _is_sequence(self, link: Follows) -> bool:
        """Two levels that pass their edges at once only move together, and one device only repeats itself."""
        has_state_and_number = (link.cause.edge is None) != (link.outcome.edge is None)
        repeats_itself = has_state_and_number and link.cause.sensor.device == link.outcome.sensor.device != ""
        return link.delay > 0 or not (repeats_itself or all(map(self.relations.is_smooth, link.sensors)))

    def _is_daily_swing(self, routine: Routine) -> bool:
        """Every room warms up and cools down each day. Only a timer or a shower does so on time."""
        is_on_time = routine.leeway < HOUR and routine.held >= _DAYS_FOR_AIR
        return self.relations.is_air(routine.sensors[0]) and not is_on_time

    def _with_setting(self, routine: Routine) -> Routine:
        name = routine.sensors[0]
        if not self.relations.is_set_point(name) or routine.steps[0].edge is None:
            return routine
        trace = self._history.trace(name, self.period.start, math.nextafter(self.period.end, math.inf))
        settings = sampled(trace, routine.record.happened[routine.record.held])
        return replace(routine, setting=float(np.quantile(settings, 0.5, method="lower")))
