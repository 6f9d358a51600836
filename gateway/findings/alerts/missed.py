"""Habits, routines and rules that stop holding."""

from collections.abc import Iterator
from dataclasses import replace

from gateway.core.calendar import DAY, WEEK
from gateway.findings.alerts.occasions import occasions_of, wait_for
from gateway.findings.alerts.promises import FoundHabits, Promise
from gateway.findings.alerts.trouble import Detector, Lesson, News, Period, Recovery, Report, Trouble
from gateway.findings.habits import Follows, Routine
from gateway.findings.habits.sentences import action, circumstance
from gateway.wording import alerts as wording

# Habits are tested against other days, so they need a few.
_LEARNING = 4 * DAY
# Habits that first fail at the same cause, or routines on the same day, fail for one reason.
_NEARBY = {"follows": 5.0, "routine": float(DAY)}
# A search among more sensors than this is split, so that its cost grows only with their number.
_SEARCHED_TOGETHER = 200
# The search is the costly part of a lesson, so it waits until this share of the period is new.
_NEW_SHARE = 1 / 8


class MissedHabits(Detector):
    """Learns the sensors' habits, and counts the misses of each."""

    subject = "habits and routines"

    def __init__(self) -> None:
        super().__init__()
        self._promises: dict[str, Promise] = {}
        self._found: list[FoundHabits] = []
        self._names: list[str] = []  # those among which they were sought
        self._searched: Period = (0.0, 0.0)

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
        self._search_if_due(names, lesson)
        for found in self._found:
            self._promises |= found.promises(lesson)
        # A habit that is broken now is judged by what it was before, or it would soon be no habit.
        for key, trouble in lesson.troubles.items():
            involved = [name for name in (trouble.sensor, *trouble.company) if name in lesson.outlines]
            if trouble.kind == "missed" and not lesson.pinned:
                since = min(lesson.since, trouble.since - 2 * WEEK)
                sensors = {name: lesson.sensors[name] for name in involved}
                earlier = replace(lesson, sensors=sensors, since=since, until=trouble.since)
                if promise := FoundHabits.among(list(earlier.outlines), earlier).promises(earlier).get(key):
                    self._promises[key] = promise

    def _search_if_due(self, names: list[str], lesson: Lesson) -> None:
        since, until = self._searched
        new = max(since - lesson.since, 0) + abs(lesson.until - until)  # an import adds to the past
        if names == self._names and new < _NEW_SHARE * (lesson.until - lesson.since) and not lesson.pinned:
            return
        groups = (
            names[first : first + _SEARCHED_TOGETHER] for first in range(0, len(names), _SEARCHED_TOGETHER)
        )
        self._found = [FoundHabits.among(group, lesson) for group in groups]
        self._names = [] if lesson.budget.stopped else names
        self._searched = lesson.since, lesson.until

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
