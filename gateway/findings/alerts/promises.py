"""Which habits can be counted on, and how many misses show that one has stopped."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Ints
from gateway.findings.alerts.occasions import HabitRecord, occasions_of
from gateway.findings.alerts.triggers import unbinned
from gateway.findings.alerts.trouble import Lesson
from gateway.findings.habits import Follows, HabitSearch, Routine
from gateway.findings.habits.steps import WhileIn

# Only what can be counted on is missed.
_LEAST_OCCASIONS, _LEAST_SHARE = {"follows": 15, "routine": 7}, 0.8
# Misses in a row are reported once they are this unlikely. A routine is tested only once a day.
_UNLIKELY = {"follows": 1e-4, "routine": 1e-3}
_LEAST_MISSES = {"follows": 3, "routine": 2}
# The alert ends once the habit has held too many times in a row for chance.
_NO_FLUKE, _MOST_HOLDS = 0.02, 4


@dataclass
class Promise:
    """A habit that can be counted on, and how it has fared lately."""

    habit: Follows | Routine
    held: int
    occasions: int
    misses_needed: int
    misses: int = 0  # in a row
    holds: int = 0
    first_miss: float = 0.0

    @property
    def holds_needed(self) -> int:
        chance = self.habit.chance if isinstance(self.habit, Follows) else 0.0
        return min(math.ceil(math.log(_NO_FLUKE) / math.log(min(max(chance, _NO_FLUKE), 0.5))), _MOST_HOLDS)

    @property
    def sensors(self) -> list[str]:
        """The one that should have acted comes first."""
        condition = self.habit.condition if isinstance(self.habit, Follows) else None
        return [
            *reversed(self.habit.sensors),
            *([condition.step.sensor.name] if isinstance(condition, WhileIn) else []),
        ]

    def note(self, time: float, held: bool) -> None:
        if not (held or self.misses):
            self.first_miss = time
        self.misses, self.holds = (0, self.holds + 1) if held else (self.misses + 1, 0)


class FoundHabits(NamedTuple):
    """What one search found, and where the period that it searched began."""

    habits: list[Follows | Routine]
    since: float

    @classmethod
    def among(cls, names: list[str], lesson: Lesson) -> "FoundHabits":
        past, names = unbinned(lesson, names)
        budget = copy(lesson.budget)  # it shares the flag that stops it, and has a progress of its own
        budget.progress = np.zeros(1)
        search = HabitSearch(past, lesson.calendar, lesson.since, lesson.until, budget, names)
        # Of two steps that often share a time, the one that is sometimes earlier is the cause.
        leading = {link.steps for link in search.links if link.delays.any()}
        links = (link for link in search.links if link.delays.any() or link.steps[::-1] not in leading)
        habits: list[Follows | Routine] = [*links, *search.routines]
        return cls(list(filter(_can_be_missed, habits)), search.period.start)

    def promises(self, lesson: Lesson) -> dict[str, Promise]:
        """Those that have held often enough up to this lesson, by id."""
        stretch = replace(lesson, since=self.since, until=lesson.now)
        found = (_promise(habit, occasions_of(habit, stretch), lesson.until) for habit in self.habits)
        return {promise.habit.id: promise for promise in found if promise}


def _can_be_missed(habit: Follows | Routine) -> bool:
    """What a number does is judged as a number. One thing that is heard under two names has no habit."""
    entities = [step.sensor.entity_id for step in habit.steps if step.sensor.entity_id]
    return habit.steps[-1].edge is None and len(entities) == len(set(entities))


def _promise(habit: Follows | Routine, known: HabitRecord, until: float) -> Promise | None:
    """The misses that go on now may be a fault, and so may one earlier run of them. Neither is learnt."""
    learnt = known.held[known.decided < until]
    runs = np.sort(_runs_of_misses(learnt))
    held = int(learnt.sum())
    faulty = len(runs) > 0 and runs[-1] > _misses_needed(habit, held, int(runs[:-1].sum()))
    runs = runs[:-1] if faulty else runs
    occasions = held + int(runs.sum())
    if occasions < _LEAST_OCCASIONS[habit.kind] or held < _LEAST_SHARE * occasions:
        return None
    needed = max(_misses_needed(habit, held, occasions - held), int(runs.max(initial=0)) + 2)
    promise = Promise(habit, held, occasions, needed)
    for time, was_held in zip(known.times.tolist(), known.held.tolist(), strict=True):
        promise.note(time, was_held)
    return promise


def _runs_of_misses(held: Bools) -> Ints:
    """The length of each run that has ended."""
    runs = np.diff(np.flatnonzero(held), prepend=-1) - 1
    return runs[runs > 0]


def _misses_needed(habit: Follows | Routine, held: int, missed: int) -> int:
    miss_share = (missed + 1) / (held + missed + 2)
    return max(math.ceil(math.log(_UNLIKELY[habit.kind]) / math.log(miss_share)), _LEAST_MISSES[habit.kind])
