"""Moves through a history: a lesson once a day, and between lessons the judging of what is new."""

import math
from collections import Counter
from collections.abc import Iterable

from gateway.core.calendar import DAY, WEEK, Calendar
from gateway.findings.alerts.batteries import Batteries
from gateway.findings.alerts.case import Case
from gateway.findings.alerts.casebook import Casebook
from gateway.findings.alerts.flapping import Flapping
from gateway.findings.alerts.links import Links
from gateway.findings.alerts.missed import MissedHabits
from gateway.findings.alerts.numbers import UnusualNumbers
from gateway.findings.alerts.spells import LongSpells
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.wording import alerts as wording

# Four of each weekday, and within the history that is kept by default.
MEMORY = 28 * DAY
_LESSON_EVERY = DAY
# Under a pinned baseline no lesson breaks up a long recording, so this bounds the memory that judging takes.
_LONGEST_STEP = 7 * DAY
_CLOCK_SLACK = 60.0


class Monitor:
    """To go on from an earlier monitor, give its `cases`, and its `judged` as the time to go on from."""

    def __init__(
        self,
        calendar: Calendar,
        baseline_until: float | None = None,
        cases: Iterable[Case] = (),
        judged: float | None = None,
    ) -> None:
        self.casebook = Casebook(cases, pinned=baseline_until is not None)
        self.judged = judged  # all that came before this time has been judged
        self.lessons = 0
        self._calendar = calendar
        self._baseline_until = baseline_until
        self._next_lesson = -math.inf
        self._lesson_time = 0.0
        self._taught: set[str] = set()  # the sensors that the last lesson knew of
        self._newcomers = 0
        self._detectors: list[Detector] = [
            Links(),
            Batteries(),
            Flapping(),
            LongSpells(),
            MissedHabits(),
            UnusualNumbers(),
        ]

    def advance(self, history: History, budget: Budget) -> None:
        """Judge all that is new. If the budget stops it, the next call goes on from there."""
        end = math.nextafter(history.end, math.inf)
        start = self.judged = history.start if self.judged is None else self.judged
        if start > end + _CLOCK_SLACK:  # the clock was wrong, and has been set back
            start = self.judged = history.end
            self.learn_again()
        while self.judged < end and not budget.stopped:
            self.judged = _past_long_outage(history, self.judged)
            if self.judged >= self._next_lesson:
                self._learn(history, self.judged, budget)
                continue
            until = min(self._next_lesson, self.judged + _LONGEST_STEP, end)
            self._judge(history, self.judged, until)
            self.judged = until
            if any(detector.outdated for detector in self._detectors):
                self._next_lesson = min(self._next_lesson, self._lesson_time + _LESSON_EVERY)
            budget.progress[0] = (until - start) / (end - start)

    def learn_again(self) -> None:
        """Take a lesson before judging any more, since the past has changed."""
        self._next_lesson = -math.inf

    def mark_normal(self, alert_id: str) -> None:
        self.casebook.mark_normal(self.casebook.cases[alert_id], self.judged or 0.0)
        self.learn_again()

    def learning(self) -> list[str]:
        """What cannot be judged yet."""
        now = self.judged or 0.0
        if self._baseline_until is not None and now < self._baseline_until:
            return [wording.awaiting_baseline(self._calendar.datetime(self._baseline_until))]
        pinned = self._baseline_until is not None
        sentences = [wording.newcomers(self._newcomers, pinned)] if self._newcomers else []
        for detector in self._detectors:
            if lacking := Counter(detector.learning.values()):
                lessons = math.ceil(max(lacking) / _LESSON_EVERY)
                left = self._lesson_time + lessons * _LESSON_EVERY - now
                sentences.append(
                    wording.learning(detector.subject, lacking.total(), None if pinned else left)
                )
        return sentences

    def _learn(self, history: History, now: float, budget: Budget) -> None:
        pin = self._baseline_until
        if pin is None:
            since, until, next_lesson = max(now - MEMORY, history.start), now, now + _LESSON_EVERY
        elif now < pin:  # the baseline is not whole yet, so only what needs no learning is judged
            since, until, next_lesson = now, now, pin
        else:
            since, until, next_lesson = history.start, pin, math.inf
        lesson = Lesson(
            history,
            self._calendar,
            dict(sorted(history.sensors.items())),
            min(since, until),
            until,
            self.casebook.troubles,
            now=now,
            pinned=pin is not None,
            faults=self.casebook.faults(since),
            normal=self.casebook.normal(),
            ended=self.casebook.ended(),
            passing=self.casebook.passing(now - WEEK),
            budget=budget,
        )
        for detector in self._detectors:
            if not budget.stopped:
                detector.learn(lesson)
        if not budget.stopped:
            self.lessons += 1
            self._taught = set(lesson.outlines)
            self._lesson_time, self._next_lesson = now, next_lesson

    def _judge(self, history: History, since: float, until: float) -> None:
        sensors = {name: sensor for name, sensor in sorted(history.sensors.items()) if sensor.live}
        traces = {name: history.trace(name, since, until) for name in sensors}
        troubles = self.casebook.troubles
        news = News(history, self._calendar, sensors, since, until, troubles, traces)
        reports: list[Report] = [
            Recovery(key, since) for key in troubles if troubles[key].sensor not in sensors
        ]
        for detector in self._detectors:
            reports += detector.judge(news)
        self.casebook.record(reports, until)
        self._newcomers = sum(
            sensor.role != "battery" and name not in self._taught and len(traces[name].times) > 0
            for name, sensor in sensors.items()
        )


def _past_long_outage(history: History, moment: float) -> float:
    """Months in which nobody listened are not worth going through day by day."""
    ends = (last for first, last in history.outages if first + _LONGEST_STEP <= moment < last)
    return min(max(ends, default=moment), max(history.end, moment))
