"""Puts a learnt habit to the test on any stretch of the history."""

import math
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, MINUTE, is_weekend
from gateway.core.readings import NUMBER, Trace
from gateway.findings.alerts.triggers import labels_of
from gateway.findings.alerts.trouble import Stretch
from gateway.findings.habits import Follows, Routine, Step
from gateway.findings.habits.steps import BURST, WhileIn, first_in

# A step that is merely late has not been missed: it is given this many times as long as it usually may take.
_PATIENCE = 2
_LEAST_WAIT, _LEAST_LEEWAY = 10.0, 30.0 * MINUTE


class HabitRecord(NamedTuple):
    """When a habit should have held, when that was known, and whether it did."""

    times: Floats
    decided: Floats
    held: Bools


class StepTrack(NamedTuple):
    """Whether a sensor is in a step's state. Row 0 starts at minus infinity, and is unknown."""

    times: Floats
    known: Bools
    inside: Bools
    entered: Bools

    @classmethod
    def of(cls, step: Step, stretch: Stretch, since: float) -> "StepTrack":
        trace = stretch.trace(step.sensor.name, since)
        known = np.append(False, trace.codes >= NUMBER)
        inside = np.append(False, _is_inside(step, trace))
        if step.kind == "event":
            return cls(np.append(-math.inf, trace.times), np.ones_like(known), np.zeros_like(inside), inside)
        entered = inside & np.append(False, (known & ~inside)[:-1])
        return cls(np.append(-math.inf, trace.times), known, inside, entered)

    def rows(self, moments: Floats) -> Ints:
        """Those in force just before the moments."""
        return np.searchsorted(self.times, moments) - 1

    def enters(self, first: Floats, last: Floats) -> Bools:
        entries = self.times[self.entered]
        return np.searchsorted(entries, last, "right") > np.searchsorted(entries, first)

    def is_known(self, first: Floats, last: Floats) -> Bools:
        lapses = np.cumsum(~self.known)
        known: Bools = self.known[self.rows(first)] & (lapses[self.rows(first)] == lapses[self.rows(last)])
        return known


def _is_inside(step: Step, trace: Trace) -> Bools:
    if step.edge is None:
        same: Bools = labels_of(trace) == step.item.attributes["label"]
        return same
    return trace.numbers >= step.edge if step.kind == "rises" else trace.numbers < step.edge


def wait_for(habit: Follows | Routine) -> float:
    """The seconds from an occasion until it is decided."""
    if isinstance(habit, Routine):
        return max(_PATIENCE * habit.leeway, _LEAST_LEEWAY)
    return max(_PATIENCE * habit.within, BURST if habit.cause.kind == "ends" else _LEAST_WAIT)


def occasions_of(habit: Follows | Routine, stretch: Stretch) -> HabitRecord:
    """Those that are decided within the stretch."""
    wait = wait_for(habit)
    if isinstance(habit, Routine):
        times = _due(habit, stretch, wait)
        first, outcome = times - wait, StepTrack.of(habit.steps[0], stretch, stretch.since - 2 * wait)
        possible = np.ones(len(times), bool)
    else:
        times = first = _causes(habit, stretch, wait)
        outcome = StepTrack.of(habit.outcome, stretch, stretch.since - wait - 1)
        possible = ~outcome.inside[outcome.rows(times)]
    decided = times + wait
    possible &= (decided >= stretch.since) & (decided < stretch.until) & outcome.is_known(first, decided)
    for began, ended in stretch.history.outages:
        possible &= (decided <= began) | (first > ended)
    held = outcome.enters(first, decided)
    if isinstance(habit, Routine):
        for row in np.flatnonzero(possible & ~held).tolist():
            possible[row] = not _is_place_empty(stretch, float(decided[row]), habit.steps[0].sensor.name)
    return HabitRecord(times[possible], decided[possible], held[possible])


def _is_place_empty(stretch: Stretch, moment: float, apart_from: str) -> bool:
    """Other sensors have states, and none has changed for a day. Nobody is there to keep a routine."""
    empty = False
    for name, sensor in stretch.sensors.items():
        if name != apart_from and sensor.role != "battery":
            trace = stretch.history.trace(name, moment - DAY, moment)
            worded = trace.times[trace.codes >= 0]
            if len(worded) and worded[-1] >= moment - DAY:
                return False
            empty = empty or len(worded) > 0
    return empty


def _due(routine: Routine, stretch: Stretch, wait: float) -> Floats:
    first, last = stretch.calendar.days(np.array([stretch.since - wait - DAY, stretch.until]))
    days = np.arange(first, last + 1)
    if routine.days != "all":
        days = days[is_weekend(days) == (routine.days == "weekends")]
    return np.array([stretch.calendar.moment(day, routine.at) for day in days.tolist()])


def _causes(habit: Follows, stretch: Stretch, wait: float) -> Floats:
    apart = max(BURST, habit.within)
    since = stretch.since - wait - apart - 1
    cause = StepTrack.of(habit.cause, stretch, since)
    lasting = np.diff(cause.times, append=math.inf) >= BURST
    times = cause.times[cause.entered & (lasting | (habit.cause.kind != "ends"))]
    times = times[first_in(times, apart)]
    if isinstance(habit.condition, WhileIn):
        circumstance = StepTrack.of(habit.condition.step, stretch, since)
        return times[circumstance.inside[circumstance.rows(times)]]
    return times[habit.condition.holds(times, stretch.calendar)] if habit.condition else times
