"""The detector: it learns a model for each group of numbers, and follows each group from tick to tick."""

import math
from collections.abc import Iterator

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import WEEK
from gateway.core.readings import NUMBER
from gateway.findings.alerts.numbers import grid
from gateway.findings.alerts.numbers.following import Course, Follower, key_of
from gateway.findings.alerts.numbers.model import GroupModel, learn_group
from gateway.findings.alerts.numbers.reach import EVERYDAY, PINNED, Standard
from gateway.findings.alerts.numbers.scoring import prepared
from gateway.findings.alerts.rounding import rounded_like
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble

# The known ticks that a sensor needs: a day's, if it reports by the hour.
_LEAST_TICKS = 20
# A number that has never once gone down in this many changes is a meter's total, which has no usual level.
_RISES_OF_A_TOTAL = 20
# A fault that has been open for this long leaves too little of the monitor's memory to learn from.
_LONG_WRONG = 3 * WEEK


class UnusualNumbers(Detector):
    """Holds numbers to a pinned baseline closely, and to the last weeks of everyday life loosely."""

    subject = "the usual range"

    def __init__(self) -> None:
        super().__init__()
        self._followers: list[Follower] = []
        self._courses: dict[str, Course] = {}  # by key

    def learn(self, lesson: Lesson) -> None:
        standard = PINNED if lesson.pinned else EVERYDAY
        names, sketches, first, last = [], [], math.inf, -math.inf
        paces: list[float] = []
        self.learning, self._followers = {}, []
        for name, outline in lesson.outlines.items():
            sensor = lesson.sensors[name]
            if sensor.role != "state" or not (outline.numbered if lesson.pinned else outline.measure):
                continue
            if (lacking := outline.lacking(standard.learning)) > 0:
                self.learning |= {name: lacking} if sensor.live else {}
                continue
            if _is_long_wrong(name, lesson):
                continue
            trace = lesson.trace(name)
            numbers = trace.numbers[trace.codes == NUMBER]
            if len(numbers) > _RISES_OF_A_TOTAL and (np.diff(numbers) >= 0).all():
                continue
            names.append(name)
            sketches.append(grid.sketch(trace, lesson))
            paces += filter(None, [grid.pace_of(trace)])
            read = trace.times[trace.codes == NUMBER]
            first, last = min(first, float(read[0])), max(last, float(read[-1]))
        if names:
            # A pinned baseline may end long before what it is compared with.
            until = min(math.nextafter(last, math.inf), lesson.until) if lesson.pinned else lesson.until
            periods = grid.listened(max(first, lesson.since), until, lesson.history.outages)
            ticking = grid.grid_for(
                paces, last, sum(stop - start for start, stop in periods), standard.least_step
            )
            ticks = np.concatenate([[], *(ticking.ticks(*period) for period in periods)])
            standard = standard.fitted(len(names), ticking.step, lesson.passing)
            for group in grid.grouped(names, sketches):
                if not lesson.budget.stopped and (
                    model := self._model(group, ticks, ticking.step, lesson, standard)
                ):
                    courses = [self._course(key_of(name), lesson) for name in model.names]
                    self._followers.append(Follower(model, ticking, standard, courses))
        self._courses = {
            key_of(name): course
            for follower in self._followers
            for name, course in zip(follower.model.names, follower.courses, strict=True)
        }

    def _course(self, key: str, lesson: Lesson) -> Course:
        return self._courses.get(key) or Course(recovered=lesson.ended.get(key, -math.inf))

    def _model(
        self, names: list[str], ticks: Floats, step: float, lesson: Lesson, standard: Standard
    ) -> GroupModel | None:
        values, hours = prepared(grid.samples(lesson, names, ticks), standard), grid.hours_of(lesson, ticks)
        for column, name in enumerate(names):
            if lesson.until < lesson.now:
                later = lesson.history.trace(name, max(lesson.until, lesson.now - WEEK), lesson.now)
                values[:, column] = rounded_like(
                    values[:, column], later.numbers[later.times >= lesson.until]
                )
            for first, last in lesson.faults.get(name, ()):
                values[np.searchsorted(ticks, first) : np.searchsorted(ticks, last), column] = np.nan
        enough = np.count_nonzero(~np.isnan(values), axis=0) >= _LEAST_TICKS
        for column in np.flatnonzero(~enough).tolist():
            self.learning[names[column]] = _LEAST_TICKS * step
        heard = ~np.isnan(values).all(axis=1)
        kept = [name for name, keep in zip(names, enough, strict=True) if keep]
        values = values[np.ix_(heard, enough)]
        return learn_group(kept, values, hours[heard], step, standard) if kept else None

    def judge(self, news: News) -> Iterator[Report]:
        for key, trouble in news.troubles.items():
            if trouble.kind == "unusual" and key not in self._courses:
                yield from _return_to_usual(trouble, news)
        for follower in self._followers:
            yield from follower.judge(news)
        self.outdated = any(follower.scorer.is_rounder for follower in self._followers)


def _is_long_wrong(name: str, lesson: Lesson) -> bool:
    faults = () if lesson.pinned else lesson.faults.get(name, ())
    return any(until == math.inf and since < lesson.now - _LONG_WRONG for since, until in faults)


def _return_to_usual(trouble: Trouble, news: News) -> Iterator[Recovery]:
    """With no model to go by, a fault is over at the first reading that is nearer to what was expected."""
    trace = news.traces.get(trouble.sensor)
    if trace is None or trouble.expected is None or not isinstance(trouble.state, float):
        yield Recovery(trouble.key, news.since)
    elif len(back := trace.times[abs(trace.numbers - trouble.expected) < abs(trace.numbers - trouble.state)]):
        yield Recovery(trouble.key, max(float(back[0]), news.since))
