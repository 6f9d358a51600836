"""Sensors that change state far more often than they do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import DAY, HOUR, WEEK
from gateway.core.health import FLAP_PERIOD, flapping_from
from gateway.core.readings import NUMBER, Trace
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble, senses_people
from gateway.wording import alerts as wording

_LEARNING = 3 * DAY
# A guest or a long bath keeps a motion sensor busy, and a few days have not shown a sensor's busiest hour.
_DOUBT = 2
# A loose contact comes and goes, so it must be calm for this long before the alert ends.
_CALM = HOUR
# From this share of the limit on, it is not calm.
_RESTLESS = 0.5
# Sensors that start within this many seconds of each other have one cause, such as a failing supply.
_NEARBY = 30.0


@dataclass
class Pace:
    """How fast one sensor may change, and how it has changed lately."""

    busiest: int  # the most changes in a period that are usual
    limit: int  # this many are too many
    recent: Floats  # the times of its changes in the last period
    last_burst: float  # when it last changed too fast


class Flapping(Detector):
    """Counts each sensor's changes of state over a sliding period."""

    def __init__(self) -> None:
        super().__init__()
        self._paces: dict[str, Pace] = {}

    def learn(self, lesson: Lesson) -> None:
        self._paces = {}
        for name, outline in lesson.outlines.items():
            if lesson.sensors[name].role != "state" or outline.measure or outline.lacking(_LEARNING) > 0:
                continue
            times = _changes(lesson.trace(name))
            for since, until in lesson.faults.get(name, ()):
                times = times[(times < since) | (times >= until)]
            recent = _changes(lesson.history.trace(name, lesson.now - FLAP_PERIOD, lesson.now))
            busiest = int(_counts(times).max(initial=1))
            doubtful = senses_people(lesson.sensors[name]) or outline.lacking(WEEK) > 0
            limit = flapping_from(busiest) * (_DOUBT if doubtful else 1)
            self._paces[name] = Pace(busiest, limit, recent, lesson.now)

    def judge(self, news: News) -> Iterator[Report]:
        for name, trace in news.traces.items():
            key, pace = f"flapping {name}", self._paces.get(name)
            if pace is None or not (
                key in news.troubles or (len(trace.times) and trace.times[-1] >= news.since)
            ):
                if key in news.troubles:
                    yield Recovery(key, news.since)
                continue
            new = _changes(trace)
            times = np.concatenate([pace.recent, new[new >= news.since]])
            pace.recent = times[times > news.until - FLAP_PERIOD]
            limit, flapping = pace.limit, key in news.troubles
            counts = _counts(times)
            for row in np.flatnonzero((counts >= _RESTLESS * limit) & (times >= news.since)).tolist():
                time = float(times[row])
                if flapping and time > pace.last_burst + _CALM:
                    yield Recovery(key, pace.last_burst + _CALM)
                    flapping = False
                if not flapping:
                    if counts[row] < limit:
                        continue
                    since = float(times[row - limit + 1])
                    sentence = wording.flapping(
                        news.sensors[name], limit, news.clock(since), pace.busiest, FLAP_PERIOD
                    )
                    yield Trouble(
                        key=key,
                        kind="flapping",
                        sensor=name,
                        since=since,
                        noticed=time,
                        sentence=sentence,
                        nearby=_NEARBY,
                    )
                flapping, pace.last_burst = True, time
            if flapping and pace.last_burst + _CALM < news.until:
                yield Recovery(key, pace.last_burst + _CALM)


def _changes(trace: Trace) -> Floats:
    return trace.times[trace.codes >= NUMBER]


def _counts(times: Floats) -> Ints:
    """The changes in the period that ends with each one."""
    return np.arange(1, len(times) + 1) - np.searchsorted(times, times - FLAP_PERIOD, "right")
