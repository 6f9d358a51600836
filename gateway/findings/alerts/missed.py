"""Habits, routines and rules that stop holding."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from gateway.core.arrays import Bools, Ints
from gateway.core.calendar import DAY, WEEK
from gateway.findings.alerts.occasions import HabitRecord, occasions_of, wait_for
from gateway.findings.alerts.triggers import unbinned
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble
from gateway.findings.habits import Follows, HabitSearch, Routine
from gateway.findings.habits.conditions import WhileIn
from gateway.findings.habits.sentences import action, circumstance
from gateway.wording import alerts as wording

# Habits are tested against other days, so they need a few.
_LEARNING = 4 * DAY
# Only what can be counted on is missed.
_LEAST_OCCASIONS, _LEAST_SHARE = {"follows": 15, "routine": 7}, 0.8
# Misses in a row are reported once they are this unlikely. A routine is tested only once a day.
_UNLIKELY = {"follows": 1e-4, "routine": 1e-3}
_LEAST_MISSES = {"follows": 3, "routine": 2}
# The alert ends once the habit has held too many times in a row for chance.
_NO_FLUKE, _MOST_HOLDS = 0.02, 4
# Habits that first fail at the same cause, or routines on the same day, fail for one reason.
_NEARBY = {"follows": 5.0, "routine": float(DAY)}
# A search among more sensors than this is split, so that its cost grows only with their number.
_SEARCHED_TOGETHER = 200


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


class MissedHabits(Detector):
    """Learns the sensors' habits, and counts the misses of each."""

    subject = "habits and routines"

    def __init__(self) -> None:
        super().__init__()
        self._promises: dict[str, Promise] = {}

    def learn(self, lesson: Lesson) -> None:
        names, self.learning, self._promises = [], {}, {}
        for name, outline in lesson.outlines.items():
            sensor = lesson.sensors[name]
            if sensor.role == "battery":
                continue
            if lesson.pinned and outline.numbered and not outline.measure:
                continue  # a switch that is written as 0 and 1 is then held to its relations, as a number
            if (lacking := outline.lacking(_LEARNING)) <= 0:
                names.append(name)
            elif sensor.live and not outline.measure:
                self.learning[name] = lacking
        for first in range(0, len(names), _SEARCHED_TOGETHER):
            self._promises |= _promises(lesson, names[first : first + _SEARCHED_TOGETHER])
        # A habit that is broken now is judged by what it was before, or it would soon be no habit.
        for key, trouble in lesson.troubles.items():
            involved = [name for name in (trouble.sensor, *trouble.company) if name in lesson.outlines]
            if trouble.kind == "missed" and not lesson.pinned:
                since = min(lesson.since, trouble.since - 2 * WEEK)
                sensors = {name: lesson.sensors[name] for name in involved}
                earlier = replace(lesson, sensors=sensors, since=since, until=trouble.since)
                if promise := _promises(earlier, list(earlier.outlines)).get(key):
                    self._promises[key] = promise

    def judge(self, news: News) -> Iterator[Report]:
        for key, trouble in news.troubles.items():
            if trouble.kind == "missed" and key not in self._promises:
                yield Recovery(key, news.since)
        for key, promise in self._promises.items():
            if not all(name in news.sensors for name in promise.sensors):
                continue
            broken = key in news.troubles
            if not broken and promise.misses >= promise.misses_needed:  # found so in an imported past
                broken = True
                yield _trouble(key, promise, news.since, news)
            if not _may_be_due(promise.habit, news):
                continue
            for time, decided, held in zip(
                *(each.tolist() for each in occasions_of(promise.habit, news)), strict=True
            ):
                promise.note(time, held)
                if broken and promise.holds >= promise.holds_needed:
                    broken = False
                    yield Recovery(key, decided)
                elif not broken and promise.misses >= promise.misses_needed:
                    broken = True
                    yield _trouble(key, promise, decided, news)


def _may_be_due(habit: Follows | Routine, news: News) -> bool:
    """A quick look, since most calls cover a few seconds in which nothing falls due."""
    since = news.since - wait_for(habit)
    if isinstance(habit, Routine):
        local = since + news.calendar.offset(since)
        return (habit.at - local) % DAY <= news.until - news.since
    times = news.traces[habit.cause.sensor.name].times
    return bool(len(times) and times[-1] >= since)


def _promises(lesson: Lesson, names: list[str]) -> dict[str, Promise]:
    past, names = unbinned(lesson, names)
    budget = copy(lesson.budget)  # it shares the flag that stops it, and has a progress of its own
    budget.progress = np.zeros(1)
    search = HabitSearch(past, lesson.calendar, lesson.since, lesson.until, budget, names)
    found = {}
    # Of two steps that often share a time, the one that is sometimes earlier is the cause.
    leading = {link.steps for link in search.links if link.delays[link.outcomes].any()}
    links = (
        link for link in search.links if link.delays[link.outcomes].any() or link.steps[::-1] not in leading
    )
    habits: list[Follows | Routine] = [*links, *search.routines]
    for habit in filter(_can_be_missed, habits):
        known = occasions_of(habit, replace(lesson, since=search.period.start, until=lesson.now))
        if promise := _promise(habit, known, lesson.until):
            found[habit.id] = promise
    return found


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


def _trouble(key: str, promise: Promise, noticed: float, news: News) -> Trouble:
    habit, since = promise.habit, news.clock(promise.first_miss)
    tally = promise.misses, since, promise.held, promise.occasions
    if isinstance(habit, Routine):
        sentence = wording.missed_routine(action(habit.steps[0]), habit.at, *tally)
    else:
        cause = " ".join([action(habit.cause), *([circumstance(habit.condition)] if habit.condition else [])])
        sentence = wording.missed_habit(cause, action(habit.outcome), habit.within, *tally)
    return Trouble(
        key=key,
        kind="missed",
        sensor=promise.sensors[0],
        since=promise.first_miss,
        noticed=noticed,
        sentence=sentence,
        company=promise.sensors[1:],
        blame=1.0,  # it says more than that the sensor is quiet
        nearby=_NEARBY[habit.kind],
    )
