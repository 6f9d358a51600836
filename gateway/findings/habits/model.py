"""The three kinds of habit, and how their occasions are counted, by the search and by the alerts alike."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from gateway.api.habits import Days, HabitKind
from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, DAYPARTS, HOUR, Calendar, is_weekend
from gateway.findings.habits.steps import BURST, Circumstance, Step, WhileIn, first_in
from gateway.findings.muting import finding_id
from gateway.findings.stats.days import LocalPeriod
from gateway.history import History

# Promises in the manual.
MACHINE_SECONDS, MACHINE_SHARE = 2.0, 0.9  # what is this prompt or punctual, this often, is automated
ACTIVITY_GAP = 1.0 * HOUR  # steps closer together are one activity, which only its first or last stands for

# Statistical level: what follows what and routines each get half of the risk of a false finding.
TESTED_KINDS = 2


class Occasions(NamedTuple):
    """Each time that a habit was put to the test, in order."""

    times: Floats  # of the cause, or when a routine was due
    decided: Floats  # when it was known whether it held
    held: Bools
    happened: Floats  # when the outcome came, where it held


@dataclass(frozen=True, eq=False, kw_only=True)
class LearntHabit:
    """What all habits have: their steps in order, and their occasions."""

    kind: ClassVar[HabitKind]
    steps: tuple[Step, ...]
    record: Occasions
    evidence: float = 0.0  # minus the logarithm of the p-value of its own test
    correction: float = 0.0  # what is taken off that for the number of tests
    automated: bool = False
    repeats: tuple["LearntHabit", ...] = ()  # told in the same line: other rooms, or the rest of a schedule

    @property
    def occasions(self) -> int:
        return len(self.record.times)

    @property
    def held(self) -> int:
        return int(np.count_nonzero(self.record.held))

    @property
    def share(self) -> float:
        return self.held / self.occasions

    @cached_property
    def sensors(self) -> list[str]:
        return [step.sensor.name for step in self.steps]

    @property
    def id(self) -> str:
        return finding_id("h", [self.kind, *(step.key for step in self.steps), *self._distinctions()])

    def _distinctions(self) -> list[str]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class Follows(LearntHabit):
    """After the first step, each of the others is taken in turn. Most have two steps."""

    kind = "follows"
    windows: tuple[float, ...]  # for each later step, the seconds that it may take after the one before
    chance: float  # how often it holds at the same times on other days
    condition: Circumstance | None = None
    rooms: tuple[str, ...] = ()  # its own and those of its repeats, if it has any

    @property
    def cause(self) -> Step:
        return self.steps[0]

    @property
    def outcome(self) -> Step:
        return self.steps[-1]

    @property
    def within(self) -> float:
        return sum(self.windows)

    @cached_property
    def delays(self) -> Floats:
        """From the first step to the last, on the occasions on which it held."""
        return (self.record.happened - self.record.times)[self.record.held]

    @cached_property
    def delay(self) -> float:
        return float(np.median(self.delays))


@dataclass(frozen=True, eq=False, kw_only=True)
class Routine(LearntHabit):
    """A step that is taken at about the same local time. Its occasions are days."""

    kind = "routine"
    at: float  # seconds after local midnight
    leeway: float  # to either side
    days: Days
    setting: float | None = None  # the value that a set-point is given
    rank: int = 0  # how many of the step's routines come earlier in the same part of the day

    def _distinctions(self) -> list[str]:
        daypart = DAYPARTS[int(self.at * len(DAYPARTS) // DAY)]
        return [self.days, daypart, str(self.rank)] if self.rank else [self.days, daypart]


@dataclass(frozen=True, eq=False, kw_only=True)
class UsualLength(LearntHabit):
    """How long a state lasts, or a load runs. Its occasions are spells, and those within `limit` hold."""

    kind = "duration"
    usual: float
    longest: float
    limit: float
    spread: float  # the upper quartile of the lengths over the lower
    rest: float | None  # the usual time from one spell to the next, if there is one
    a_day: float  # how many spells there are
    ongoing: float | None  # the length so far of a spell that has passed `limit` and has not ended


def follow_occasions(
    cause: Step,
    outcome: Step,
    window: float,
    condition: Circumstance | None,
    calendar: Calendar,
    patience: float = 1.0,
) -> Occasions:
    """An occasion is a cause with no other shortly before it, at a moment when the outcome is possible.

    It holds if the outcome comes in time. It fails only if the outcome's sensor had a reading throughout.
    """
    times = cause.onsets[first_in(cause.onsets, max(window, BURST))]
    if condition:
        times = times[condition.holds(times, calendar.local(times))]
    waits, deadlines = outcome.waits(times), times + patience * window
    held = waits <= patience * window
    counted = held | (~np.isnan(waits) & outcome.is_known(times, deadlines))
    decided = np.where(held, times + waits, deadlines) + (outcome.pause or 0) * outcome.is_end
    decided = np.maximum(decided, times + cause.settling)
    return Occasions(times[counted], decided[counted], held[counted], (times + waits)[counted])


def routine_occasions(
    step: Step, at: float, leeway: float, days: Days, period: LocalPeriod, patience: float = 1.0
) -> Occasions:
    """An occasion is a day. It fails only if the sensor had a reading while the step was due."""
    due = np.array([period.calendar.moment(day, at) for day in period.days[on_days(days, period)].tolist()])
    first, last = due - patience * leeway, due + patience * leeway
    # One who is patient asks only whether the step was taken, and not whether it began an activity.
    taken = activities(step) if patience == 1 else step.onsets
    happened = np.append(taken, math.inf)[np.searchsorted(taken, first)]
    held = happened <= last
    counted = (held & period.covers(happened)) | (period.covers(first) & step.is_known(first, last))
    return Occasions(due[counted], (last + step.settling)[counted], held[counted], happened[counted])


def activities(step: Step) -> Floats:
    """The onsets that begin an activity, or for an end, those that finish one."""
    times = step.onsets
    return times[first_in(-times[::-1], ACTIVITY_GAP)[::-1] if step.is_end else first_in(times, ACTIVITY_GAP)]


def on_days(days: Days, period: LocalPeriod) -> Bools:
    """Which of the period's days are of this kind."""
    chosen: Bools = (is_weekend(period.days) == (days == "weekends")) | (days == "all")
    return chosen


def wait_for(habit: Follows | Routine, patience: float = 1.0) -> float:
    """The most seconds from an occasion until it is decided."""
    allowed = habit.leeway if isinstance(habit, Routine) else habit.within
    return patience * allowed + max(step.settling for step in habit.steps)


def occasions_of(
    habit: Follows | Routine,
    history: History,
    calendar: Calendar,
    since: float,
    until: float,
    patience: float = 1.0,
) -> Occasions:
    """Test a habit on any stretch of the history, and give the occasions that are decided within it.

    The outcome is given `patience` times as long as the habit says.
    """
    first = max(since, history.start) - 2 * wait_for(habit, patience) - ACTIVITY_GAP
    end = min(until, history.end)
    steps = [step.read(history, first, math.nextafter(end, math.inf)) for step in habit.steps]
    if isinstance(habit, Routine):
        period = LocalPeriod(first, max(first, end), calendar)
        found = routine_occasions(steps[0], habit.at, habit.leeway, habit.days, period, patience)
    else:
        condition = habit.condition
        if isinstance(condition, WhileIn):
            condition = WhileIn(condition.step.read(history, first, end))
        found = follow_occasions(steps[0], steps[-1], habit.within, condition, calendar, patience)
    wanted = (found.decided >= since) & (found.decided < until) & (found.decided <= end)
    return Occasions(found.times[wanted], found.decided[wanted], found.held[wanted], found.happened[wanted])
