"""States that last too long, sensors that have gone quiet, and numbers that are stuck."""

import math
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from gateway.api.alerts import AlertKind
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.readings import NUMBER, Trace
from gateway.findings.alerts.activity import Activity, Clocks, Stopwatch
from gateway.findings.alerts.lengths import TimedSpells, spells_of
from gateway.findings.alerts.rounding import grains_of
from gateway.findings.alerts.stillness import Stillness
from gateway.findings.alerts.timing import LEARNING, Timing, learn_timing
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

# A number's own noise is known sooner than people's ways.
_LEARNING_NUMBERS = DAY
_NEARBY: dict[AlertKind, float] = {"too_long": 30.0, "quiet": 12.0 * HOUR, "stuck": 30.0 * MINUTE}


class LongSpells(Detector):
    """Times each sensor's spells. For states, the time in which the place is empty does not count."""

    subject = "how long states last"

    def __init__(self) -> None:
        super().__init__()
        self._timings: dict[str, Timing] = {}
        self._switches: list[str] = []
        self._activity = Activity()
        self._stillness = Stillness()

    def learn(self, lesson: Lesson) -> None:
        self._timings, self.learning = {}, {}
        listening = Stopwatch(lesson.history.outages)
        changes = {}
        for name, outline in lesson.outlines.items():
            sensor = lesson.sensors[name]
            if sensor.role == "battery":
                continue
            if sensor.role == "state" and outline.measure:
                self._learn(name, lesson, Clocks.always(listening), measure=True)
            else:
                whole = lesson.history.trace(name, lesson.since, lesson.now)
                changes[name] = spells_of(whole, lesson.now, listening, sensor.role == "event").starts
        self._switches, self._activity = list(changes), Activity()
        self._stillness.learn(lesson, changes, self._activity.add(list(changes.values())), listening)
        clocks = self._activity.clocks(lesson.now, lesson.history.outages)
        for name in changes:
            self._learn(name, lesson, clocks, measure=False)

    def _learn(self, name: str, lesson: Lesson, clocks: Clocks, measure: bool) -> None:
        sensor = lesson.sensors[name]
        lacking = lesson.outlines[name].lacking(_LEARNING_NUMBERS if measure else LEARNING)
        if lacking > 0 and not lesson.pinned:
            if sensor.live and not measure:
                self.learning[name] = lacking
            return
        if timing := learn_timing(sensor, lesson, clocks, measure):
            self._timings[name] = timing

    def judge(self, news: News) -> Iterator[Report]:
        last = self._activity.last or -math.inf  # not `news.since`, for a row may be stored a moment late
        heard = [
            trace.times[trace.codes >= NUMBER]
            for name in self._switches
            if (trace := news.traces.get(name)) and len(trace.times) and trace.times[-1] > last
        ]
        listening = Stopwatch(news.history.outages)
        yield from self._stillness.judge(news, self._activity.add(heard), listening)
        clocks = cache(partial(self._activity.clocks, news.until, news.history.outages))  # seldom needed
        for name, trace in news.traces.items():
            timing, trouble = self._timings.get(name), news.troubles.get(_key(name))
            if trouble and (ended := _end_of(trouble, trace, news)) is not None:
                yield Recovery(trouble.key, ended)
            if timing and news.until > timing.next_look:
                yield from _long_spells(
                    name, timing, news, Clocks.always(listening) if timing.measure else clocks()
                )


def _key(name: str) -> str:
    return f"spell {name}"


def _end_of(trouble: Trouble, trace: Trace, news: News) -> float | None:
    """The first reading that differs. Losing the sensor for a while ends nothing."""
    events = news.sensors[trouble.sensor].role == "event"
    for row in np.flatnonzero((trace.times > trouble.since) & (trace.codes >= NUMBER)).tolist():
        if events or trace.value(row) != trouble.state:
            return max(float(trace.times[row]), news.since)
    return None


def _long_spells(name: str, timing: Timing, news: News, clocks: Clocks) -> Iterator[Report]:
    trace, trouble = news.trace(name, timing.begun), news.troubles.get(_key(name))
    spells = spells_of(trace, news.until, clocks.lived, news.sensors[name].role == "event")
    if not len(spells.rows):
        return
    ends = np.append(spells.starts[1:], math.inf)
    for spell in np.flatnonzero((spells.lengths > timing.least_limit) & (ends > news.since)).tolist():
        value, since, end = trace.value(spells.rows[spell]), float(spells.starts[spell]), float(ends[spell])
        limit, kind, longest = timing.limit(value)
        if spells.lengths[spell] <= limit or (
            timing.measure and _has_lost_decimals(name, since, timing, news)
        ):
            continue
        due = _reaches(limit, trace, spells, spell, clocks.lived)
        if kind == "quiet" and limit >= DAY:  # a machine that stops is missed whether people are about or not
            due = timing.rests.evident_at(since, due, timing.entered_daily, clocks)
        noticed = max(due, news.since)
        if not (trouble and since <= trouble.noticed) and noticed < min(end, news.until):
            yield Trouble(
                key=_key(name),
                kind=kind,
                sensor=name,
                since=since,
                noticed=noticed,
                sentence=wording.long_spell(
                    kind,
                    news.sensors[name],
                    value,
                    news.clock(since),
                    longest if longest < limit else None,
                    timing.other_than(value),
                ),
                state=value,
                nearby=_NEARBY[kind],
            )
            if end < math.inf:
                yield Recovery(_key(name), end)
        if end < math.inf:
            timing.rests.add(since, end, clocks)
            for known in filter(None, [timing.overall, timing.by_state.get(value)]):
                known.add(float(spells.lengths[spell]))
    timing.begun = float(spells.starts[-1])
    left = timing.limit(trace.value(spells.rows[-1])).seconds - spells.lengths[-1]
    timing.next_look = news.until + min(timing.least_limit, max(left, 0))


def _has_lost_decimals(name: str, since: float, timing: Timing, news: News) -> bool:
    """A number that went from one round reading to another is still only because it has been rounded."""
    step = news.history.trace(name, math.nextafter(since, -math.inf), math.nextafter(since, math.inf))
    return bool((grains_of(step.numbers) > timing.grain).all())


def _reaches(limit: float, trace: Trace, spells: TimedSpells, spell: int, stopwatch: Stopwatch) -> float:
    first = spells.rows[spell]
    elapsed = np.cumsum(spells.counted[first:])
    rows_in = min(int(np.searchsorted(elapsed, limit, "right")), len(elapsed) - 1)
    before = elapsed[rows_in - 1] if rows_in else 0.0
    return round(stopwatch.after(float(trace.times[first + rows_in]), limit - before), 3)
