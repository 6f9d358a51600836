"""Sensors that have gone offline or fallen silent."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.api.alerts import AlertKind
from gateway.core.arrays import Bools
from gateway.core.calendar import MINUTE
from gateway.core.readings import NUMBER, OFFLINE, SILENT, Trace
from gateway.findings.alerts.patience import PastAbsence, Patience
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

_KINDS: dict[int, AlertKind] = {OFFLINE: "offline", SILENT: "silent"}
# Long enough to hear from all the devices behind a bridge, and to pass over a quick reconnection.
_LEAST_WAIT = {OFFLINE: 5.0, SILENT: 2.0 * MINUTE}
# Home Assistant makes its entities unavailable for up to this long whenever it restarts.
_RESTART = 5.0 * MINUTE
# Devices that drop out within this many seconds have one cause. Silence is noticed at each one's own pace.
_NEARBY = {OFFLINE: 2.0 * MINUTE, SILENT: 30.0 * MINUTE}


class TimeAway(NamedTuple):
    """A time in which a sensor is away. `until` is None while it lasts."""

    since: float
    until: float | None
    code: int
    sensor: str


class Links(Detector):
    """The sensor policy decides who is away. This decides when that is worth an alert."""

    def __init__(self) -> None:
        super().__init__()
        self._patience = Patience()
        self._pinned = False

    def learn(self, lesson: Lesson) -> None:
        self._patience, self._pinned = Patience(), lesson.pinned
        names = (name for name, outline in lesson.outlines.items() if outline.was_away)
        self._note([each for name in names for each in _absences(name, lesson.trace(name))])

    def _note(self, absences: list[TimeAway]) -> None:
        over = ((each.until, each.since, each.sensor, each.code) for each in absences if each.until)
        for until, since, sensor, code in sorted(over):
            self._patience.add(sensor, code, PastAbsence(until, until - since))

    def judge(self, news: News) -> Iterator[Report]:
        absences: list[TimeAway] = []
        for name, trace in news.traces.items():
            absences += _absences(name, trace)
            if _key(name) in news.troubles and (heard := np.flatnonzero(_is_reading(trace))).size:
                yield Recovery(_key(name), max(float(trace.times[heard[0]]), news.since))
        self._note([] if self._pinned else absences)
        absences.sort(key=lambda each: each.since)
        starts = [each.since for each in absences]
        by_device: dict[str, list[TimeAway]] = {}
        for absence in absences:
            by_device.setdefault(_device(absence, news), []).append(absence)
        told: set[TimeAway] = set()  # named in an earlier one's sentence
        for absence in absences:
            key, noticed = _key(absence.sensor), self._due(absence, news)
            known = key in news.troubles and absence.since <= news.since
            if known or noticed >= (absence.until or news.until):
                continue
            own = fellows = _away_with(absence, noticed, by_device[_device(absence, news)])
            if absence not in told:
                nearby = absences[bisect_left(starts, absence.since) : bisect_right(starts, noticed)]
                told.update(fellows := _away_with(absence, noticed, nearby))
            yield _trouble(absence, noticed, fellows, own, news)
            if absence.until:
                yield Recovery(key, absence.until)

    def _due(self, absence: TimeAway, news: News) -> float:
        """The wait begins afresh after a time in which nobody was listening."""
        allowance = self._patience.allowance(absence.sensor, absence.code, absence.since)
        sensor = news.sensors[absence.sensor]
        relayed = sensor.on_change and sensor.entity_id
        wait = max(allowance, _LEAST_WAIT[absence.code], _RESTART if relayed else 0.0)
        due = absence.since + wait
        for first, last in news.history.outages:
            if first <= due < last + wait and absence.since <= last:
                due = last + wait
        return max(due, news.since)


def _key(name: str) -> str:
    return f"link {name}"


def _is_reading(trace: Trace) -> Bools:
    return trace.codes >= NUMBER


def _absences(name: str, trace: Trace) -> list[TimeAway]:
    """Each runs from a row that says so to the next reading."""
    if not len(trace.codes) or trace.codes.min() > SILENT:
        return []
    found: list[TimeAway] = []
    readings = trace.times[_is_reading(trace)]
    for row in np.flatnonzero(trace.codes <= SILENT).tolist():
        since = float(trace.times[row])
        if not found or (found[-1].until or np.inf) <= since:
            back = np.searchsorted(readings, since, "right")
            until = float(readings[back]) if back < len(readings) else None
            found.append(TimeAway(since, until, int(trace.codes[row]), name))
    return found


def _device(absence: TimeAway, news: News) -> str:
    return news.sensors[absence.sensor].device or absence.sensor


def _away_with(absence: TimeAway, moment: float, others: list[TimeAway]) -> list[TimeAway]:
    """It, and those that left at about the same time and are away at that moment."""
    near = (each for each in others if abs(each.since - absence.since) < _NEARBY[absence.code])
    return [
        absence,
        *(each for each in near if each != absence and each.since <= moment < (each.until or np.inf)),
    ]


def _trouble(
    absence: TimeAway, noticed: float, fellows: list[TimeAway], own: list[TimeAway], news: News
) -> Trouble:
    """`own` are the fellows on its own device."""
    kind, since = _KINDS[absence.code], news.clock(absence.since)
    sentence, alone = (
        wording.away(kind, [news.sensors[each.sensor] for each in group], since) for group in (fellows, own)
    )
    return Trouble(
        key=_key(absence.sensor),
        kind=kind,
        sensor=absence.sensor,
        since=absence.since,
        noticed=noticed,
        sentence=sentence,
        alone=alone,
        company=[each.sensor for each in fellows[1:]],
        nearby=_NEARBY[absence.code],
    )
