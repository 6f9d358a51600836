"""States that last too long, sensors that have gone quiet, and numbers that are stuck."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gateway.api.alerts import AlertKind
from gateway.core.arrays import Bools
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.core.health import stuck_after
from gateway.core.readings import NUMBER, Trace
from gateway.findings.alerts.activity import Activity, Stopwatch
from gateway.findings.alerts.lengths import Lengths, Spells, spells_of
from gateway.findings.alerts.stillness import Stillness
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble, is_measure
from gateway.wording import alerts as wording

# People keep weekly hours. A number's own noise is known sooner.
_LEARNING, _LEARNING_NUMBERS = WEEK, DAY
# A sensor whose rests are all shorter than this is driven by a machine, and is not said to be quiet.
_LEAST_QUIET = 6.0 * HOUR
_OF_PEOPLE = ("motion", "occupancy", "presence")
_NEARBY: dict[AlertKind, float] = {"too_long": 30.0, "quiet": 12.0 * HOUR, "stuck": 30.0 * MINUTE}

Value = float | str | None


class Limit(NamedTuple):
    """How long a spell may last, what is raised after that, and the longest that is usual."""

    seconds: float
    kind: AlertKind
    longest: float


_NO_LIMIT = Limit(math.inf, "quiet", math.inf)


@dataclass
class Timing:
    """What one sensor's spells are like, and where the judging of them stands."""

    overall: Lengths | None
    by_state: dict[Value, Lengths]
    states: list[Value]  # all that were seen, however seldom
    measure: bool
    senses_people: bool
    watched: float
    rests: tuple[float, ...]  # a number's lowest and highest, where it may rest for any time
    begun: float  # the start of the last spell that was seen
    next_look: float = -math.inf  # no spell can be too long before this

    def limit(self, value: Value) -> Limit:
        if self.measure:
            if not (self.overall and isinstance(value, float)) or value in self.rests:
                return _NO_LIMIT
            return Limit(
                stuck_after(self.overall.longest, self.watched, value), "stuck", self.overall.longest
            )
        own = self.by_state.get(value)
        resting = own is max(self.by_state.values(), key=attrgetter("total"), default=None)
        rests = own if own and resting else self.overall
        quiet = Limit(rests.too_still(self.senses_people), "quiet", rests.longest) if rests else _NO_LIMIT
        if own and (own.too_long < _LEAST_QUIET or (not resting and own.too_long < quiet.seconds)):
            return Limit(own.too_long, "too_long", own.longest)
        return quiet

    def other_than(self, value: Value) -> Value:
        """The other state of a sensor that has just two."""
        others = [state for state in self.states if state != value]
        return others[0] if len(others) == 1 else None

    @property
    def least_limit(self) -> float:
        values: list[Value] = [math.inf] if self.measure else [None, *self.by_state]
        return min(self.limit(value).seconds for value in values)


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
        for name, sensor in lesson.sensors.items():
            trace = lesson.trace(name)
            if sensor.role == "battery" or not len(trace.times):
                continue
            if sensor.role == "state" and is_measure(trace):
                self._learn(name, trace, lesson, listening, measure=True)
            else:
                whole = lesson.history.trace(name, lesson.since, lesson.now)
                changes[name] = spells_of(whole, lesson.now, listening, sensor.role == "event").starts
        self._switches, self._activity = list(changes), Activity()
        self._stillness.learn(lesson, changes, self._activity.add(list(changes.values())), listening)
        lived = Stopwatch([*lesson.history.outages, *self._activity.stops(lesson.now)])
        for name in changes:
            self._learn(name, lesson.trace(name), lesson, lived, measure=False)

    def _learn(self, name: str, trace: Trace, lesson: Lesson, stopwatch: Stopwatch, measure: bool) -> None:
        watched, sensor = lesson.watched(trace), lesson.sensors[name]
        lacking = lesson.lacking(trace, _LEARNING_NUMBERS if measure else _LEARNING)
        if lacking > 0 and not lesson.pinned:
            if sensor.live and not measure:
                self.learning[name] = lacking
            return
        spells = spells_of(trace, lesson.until, stopwatch, sensor.role == "event")
        normal = np.isin(spells.starts, [since for since, _ in lesson.normal.get(name, ())])
        over = normal | (np.arange(len(normal)) < len(normal) - 1)
        # What happened before anything could be judged is taken as the sensor's way.
        vouched = spells.lengths * (normal | (spells.starts < lesson.history.start + _LEARNING))

        def lengths(chosen: Bools | bool = True) -> Lengths | None:
            rows = over & chosen
            most = float(vouched[rows].max(initial=0))
            return Lengths.of(spells.starts[rows], spells.lengths[rows], most, lesson.pinned or measure)

        values = np.where(trace.codes == NUMBER, trace.numbers, trace.codes)[spells.rows]
        firsts = np.unique(values[:0] if measure or sensor.role == "event" else values, return_index=True)[1]
        states = {trace.value(spells.rows[first]): lengths(values == values[first]) for first in firsts}
        overall, by_state = lengths(), {state: known for state, known in states.items() if known}
        if overall or by_state:
            rests = tuple(
                edge for edge in (values.min(), values.max()) if np.count_nonzero(values == edge) > 1
            )
            self._timings[name] = Timing(
                overall,
                by_state,
                list(states),
                measure,
                sensor.device_class in _OF_PEOPLE,
                watched,
                rests,
                float(spells.starts[-1]),
            )

    def judge(self, news: News) -> Iterator[Report]:
        heard = [
            trace.times[(trace.codes >= NUMBER) & (trace.times >= news.since)]
            for name in self._switches
            if (trace := news.traces.get(name)) and len(trace.times) and trace.times[-1] >= news.since
        ]
        listening = Stopwatch(news.history.outages)
        yield from self._stillness.judge(news, self._activity.add(heard), listening)
        lived = Stopwatch([*news.history.outages, *self._activity.stops(news.until)])
        for name, trace in news.traces.items():
            timing, trouble = self._timings.get(name), news.troubles.get(_key(name))
            if trouble and (ended := _end_of(trouble, trace, news)) is not None:
                yield Recovery(trouble.key, ended)
            if timing and news.until > timing.next_look:
                yield from _long_spells(name, timing, news, listening if timing.measure else lived)


def _key(name: str) -> str:
    return f"spell {name}"


def _end_of(trouble: Trouble, trace: Trace, news: News) -> float | None:
    """The first reading that differs. Losing the sensor for a while ends nothing."""
    events = news.sensors[trouble.sensor].role == "event"
    for row in np.flatnonzero((trace.times > trouble.since) & (trace.codes >= NUMBER)).tolist():
        if events or trace.value(row) != trouble.state:
            return max(float(trace.times[row]), news.since)
    return None


def _long_spells(name: str, timing: Timing, news: News, stopwatch: Stopwatch) -> Iterator[Report]:
    trace, trouble = news.trace(name, timing.begun), news.troubles.get(_key(name))
    spells = spells_of(trace, news.until, stopwatch, news.sensors[name].role == "event")
    if not len(spells.rows):
        return
    ends = np.append(spells.starts[1:], math.inf)
    for spell in np.flatnonzero((spells.lengths > timing.least_limit) & (ends > news.since)).tolist():
        value, since, end = trace.value(spells.rows[spell]), float(spells.starts[spell]), float(ends[spell])
        limit, kind, longest = timing.limit(value)
        if spells.lengths[spell] <= limit:
            continue
        noticed = max(_reaches(limit, trace, spells, spell, stopwatch), news.since)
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
                    news.clock(since, noticed),
                    longest,
                    timing.other_than(value),
                ),
                state=value,
                nearby=_NEARBY[kind],
            )
            if end < math.inf:
                yield Recovery(_key(name), end)
        if end < math.inf:
            for known in filter(None, [timing.overall, timing.by_state.get(value)]):
                known.add(float(spells.lengths[spell]))
    timing.begun = float(spells.starts[-1])
    left = timing.limit(trace.value(spells.rows[-1])).seconds - spells.lengths[-1]
    timing.next_look = news.until + min(timing.least_limit, max(left, 0))


def _reaches(limit: float, trace: Trace, spells: Spells, spell: int, stopwatch: Stopwatch) -> float:
    first = spells.rows[spell]
    elapsed = np.cumsum(spells.counted[first:])
    rows_in = min(int(np.searchsorted(elapsed, limit, "right")), len(elapsed) - 1)
    before = elapsed[rows_in - 1] if rows_in else 0.0
    return round(stopwatch.after(float(trace.times[first + rows_in]), limit - before), 3)
