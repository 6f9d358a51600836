"""A whole place in which nothing changes, as when its people are on holiday."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, WEEK
from gateway.findings.alerts.activity import EMPTY_AFTER, Stopwatch
from gateway.findings.alerts.lengths import DAILY, LEAST_MARGIN, Lengths
from gateway.findings.alerts.trouble import Lesson, News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

_KEY = "stillness"
# A place is lived in if it has more changes a day than this.
_LIVELY = 4
# An empty house should be told as such before its routines are missed, which takes longer than this.
_WEEKEND = 2.0 * DAY


class Stillness:
    """Times the gaps between one change of state and the next, whichever sensors they come from."""

    def __init__(self) -> None:
        self._gaps: Lengths | None = None
        self._busiest: list[str] = []
        self._lively = False

    def learn(
        self, lesson: Lesson, changes: Mapping[str, Floats], times: Floats, listening: Stopwatch
    ) -> None:
        times = times[(times >= lesson.since) & (times < lesson.until)]
        self._busiest = sorted(changes, key=lambda name: -len(changes[name]))
        self._gaps = None
        if lesson.until - lesson.since >= WEEK:
            gaps = np.diff(listening.read(times))
            self._lively = len(times) * DAY > _LIVELY * (lesson.until - lesson.since)
            normal = [since for periods in lesson.normal.values() for since, _ in periods]
            vouched = float(gaps[np.isin(times[:-1], normal)].max(initial=0))
            self._gaps = Lengths.of(times[:-1], gaps, vouched, lesson.pinned)

    def _limit(self, gaps: Lengths) -> float:
        if not self._lively:  # its few doings are routines, which may be skipped now and then
            return max(gaps.too_long, DAY)
        limit = gaps.too_still(every_day=gaps.longest <= DAILY)
        return max(min(limit, max(_WEEKEND, LEAST_MARGIN * gaps.longest)), DAY)

    def judge(self, news: News, times: Floats, listening: Stopwatch) -> Iterator[Report]:
        """`times` has the last change before the period, and those in it."""
        trouble = news.troubles.get(_KEY)
        if trouble and len(later := times[times > trouble.since]):
            yield Recovery(_KEY, max(float(later[0]), news.since))
        names = [name for name in self._busiest if name in news.sensors]
        if not (self._gaps and names and len(times)):
            return
        ends = np.append(times[1:], news.until)
        limit = self._limit(self._gaps)
        for row in np.flatnonzero(ends - times > DAY).tolist():
            since, end = float(times[row]), float(ends[row])
            noticed = max(round(listening.after(since, limit), 3), news.since)
            if (
                noticed >= end
                or (trouble and since <= trouble.noticed)
                or _is_explained(news, names, noticed)
            ):
                continue
            sensors = [news.sensors[name] for name in names]
            yield Trouble(
                key=_KEY,
                kind="quiet",
                sensor=names[0],
                since=since,
                noticed=noticed,
                sentence=wording.still_place(sensors, news.clock(since), self._gaps.longest),
                company=names[1:],
                nearby=EMPTY_AFTER,
            )
            if end < news.until:
                yield Recovery(_KEY, end)


def _is_explained(news: News, names: list[str], moment: float) -> bool:
    """Sensors that are offline cannot be heard to change."""
    traces = (news.traces[name].between(moment, math.nextafter(moment, math.inf)) for name in names)
    return not any(len(trace.codes) and trace.value(-1) is not None for trace in traces)
