"""A step is one thing that a sensor does: it enters a state, passes a threshold, or sends an event."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, is_weekend
from gateway.core.items import Item
from gateway.core.readings import NUMBER, UNKNOWN, SensorInfo, States, Trace
from gateway.findings.stats.days import HOURS_A_DAY
from gateway.findings.stats.meanings import edges_of, is_numeric, is_range, label_of
from gateway.history import History
from gateway.history.periods import Period
from gateway.history.spells import Spells, spells_of

# Promises in the manual.
MIN_OCCASIONS = 5  # fewer make no habit
BURST = 2.0 * MINUTE  # steps closer together are one occasion, as when a door swings or a sleeper turns over

# Resource limit.
_MOST_EDGES = 3  # a number with fine bins takes part through the edges that it passes most often

# Tuned on the public homes.
_LONGEST_COUNTED = 12 * HOUR  # of one spell, so that a switch that was once stuck on is still usually off
# A washer's motor draws far less than its heater. So a load that is mostly below this share of its role's
# threshold runs from that share on, though never from fewer watts than a plug's noise.
_MOTOR_SHARE, _MOSTLY_IDLE, _NOISE_WATTS = 0.1, 0.75, 3.0
_PAUSE_OF_REST = 0.1  # a pause within a run is at most this share of the usual rest between runs
_LONGEST_PAUSE = 1.0 * HOUR
_LONG_RUN = 0.9  # as a quantile. Without a programme, a pause is also no longer than such a run

# A sensor "ends" when it goes back to the state in which it spends most of its time.
StepKind = Literal["begins", "ends", "rises", "falls", "event"]

OUTSIDE, INSIDE = 0, 1


@dataclass(frozen=True, eq=False)
class Step:
    """A step, and where its sensor stood during some stretch of the history.

    Row i lasts from `times[i]` to the next time. The first row starts at minus infinity and the last one at
    the end of the stretch, and both are unknown.
    """

    sensor: SensorInfo
    item: Item  # the state or bin that it enters
    kind: StepKind
    edge: float | None = None  # the threshold that a number passes
    pause: float | None = None  # if it starts or stops a load: a shorter pause does not end a run
    times: Floats = field(default_factory=lambda: np.array([-math.inf]))
    # By row: INSIDE in the state or past the threshold, OUTSIDE otherwise, and UNKNOWN with no reading.
    codes: NDArray[np.int8] = field(default_factory=lambda: np.array([UNKNOWN], np.int8))

    @property
    def key(self) -> str:
        """The same for the same step in any period. Ids are made of it, so it must not change."""
        return f"{self.item.name} {self.kind}" if self.edge is not None else self.item.name

    @property
    def is_load(self) -> bool:
        return self.pause is not None

    @property
    def is_end(self) -> bool:
        """Whether it stops something: a door closes, or a load stops."""
        return self.kind == "ends" or (self.is_load and self.kind == "falls")

    @property
    def settling(self) -> float:
        """The seconds after which it is certain that the step was an onset."""
        return max(self.pause or 0.0, BURST) if self.is_end else 0.0

    @cached_property
    def entries(self) -> Floats:
        """Each time that the step was taken."""
        return self.times[self._taken]

    @cached_property
    def onsets(self) -> Floats:
        """The entries that can start something. An end counts only if the sensor then stays at rest."""
        if not self.is_end:
            return self.entries
        return self.times[self._taken & (np.diff(self.times, append=math.inf) >= BURST)]

    def rows_before(self, moments: Floats) -> Ints:
        return np.searchsorted(self.times, moments) - 1

    def is_inside(self, moments: Floats) -> Bools:
        inside: Bools = self.codes[self.rows_before(moments)] == INSIDE
        return inside

    def next_from(self, moments: Floats) -> Floats:
        """When the step is next taken, whatever state the sensor is in. Infinity if it never is."""
        following: Floats = np.append(self.entries, math.inf)[np.searchsorted(self.entries, moments)]
        return following

    def waits(self, moments: Floats) -> Floats:
        """How long after each moment the step was taken. NaN if the sensor was unknown, or had taken it."""
        waits: Floats = self._next_entry[self.rows_before(moments)] - moments
        return waits

    def is_known(self, first: Floats, last: Floats) -> Bools:
        """Whether the sensor had a reading throughout each of these stretches."""
        starts, ends = self._gaps
        known: Bools = starts[np.searchsorted(ends, first)] >= last
        return known

    def spells(self) -> Spells:
        """Its spells inside the state and outside it."""
        return spells_of(self.times[1:], self.codes[1:].astype(np.int64), float(self.times[-1]))

    def stays(self, state: int = INSIDE) -> Floats:
        """The lengths of the spells in that state that were seen from beginning to end."""
        spells = self.spells()
        lengths: Floats = spells.lengths[spells.whole & (spells.states == state)]
        return lengths

    @property
    def nbytes(self) -> int:
        arrays = 4  # times, entries, onsets and next entries
        return arrays * self.times.nbytes

    def read(self, history: History, since: float, until: float) -> Self:
        """The same step in another stretch of the history."""
        return self._from_trace(history.trace(self.sensor.name, since, until), until, history.outages)

    def _from_trace(self, trace: Trace, end: float, outages: Sequence[Period]) -> Self:
        if self.edge is None:
            label = label_of(self.item)
            inside = np.isin(trace.codes, [code for code, word in enumerate(trace.words) if word == label])
            with suppress(ValueError):  # a switch may be written as 0 and 1
                inside |= trace.numbers == float(self.item.attributes.get("low", label))
            if self.kind == "event":
                return self._from_events(trace.times[inside], trace.times[:1], end, outages)
            codes = np.where(trace.codes >= NUMBER, inside, UNKNOWN)
            return self._with_rows(trace.times, codes, end, outages)
        above = trace.numbers > self.edge if self.is_load else trace.numbers >= self.edge
        times, codes = _changes(trace.times, np.where(trace.codes == NUMBER, above, UNKNOWN))
        if self.pause:
            is_pause = (np.diff(times, append=math.inf) < self.pause) & (codes == OUTSIDE)
            codes[1:-1][is_pause[1:-1] & (codes[:-2] == INSIDE) & (codes[2:] == INSIDE)] = INSIDE
        if self.kind == "falls":
            codes = np.where(codes >= 0, codes == OUTSIDE, UNKNOWN)
        return self._with_rows(times, codes, end, outages)

    def _from_events(
        self, happened: Floats, first_heard: Floats, end: float, outages: Sequence[Period]
    ) -> Self:
        """An event is a state that lasts for an instant."""
        happened, before = np.unique(happened), np.nextafter(first_heard, -math.inf)
        times = np.append(before, np.column_stack((happened, np.nextafter(happened, math.inf))))
        return self._with_rows(times, np.arange(len(times)) % 2, end, outages)

    def _with_rows(self, times: Floats, codes: Ints, end: float, outages: Sequence[Period]) -> Self:
        times, codes = _changes(np.append(-math.inf, times), np.append(UNKNOWN, codes))
        if gaps := [span for span in outages if len(times) > 1 and span[1] > times[1] and span[0] < end]:
            # A change that is first heard after an outage happened at no known time, so it is no step.
            edges = np.array(gaps, np.float64).ravel()
            heard = np.searchsorted(edges, times) % 2 == 0
            resumed = codes[np.searchsorted(times, edges, "right") - 1]
            resumed[::2] = UNKNOWN
            times, codes = np.append(times[heard], edges), np.append(codes[heard], resumed)
            order = np.argsort(times, kind="stable")
            times, codes = _changes(times[order], codes[order])
        within = times <= end
        times, codes = np.append(times[within], end), np.append(codes[within], UNKNOWN)
        return replace(self, times=times, codes=codes.astype(np.int8))

    @cached_property
    def _taken(self) -> Bools:
        """By row: whether it starts with the step."""
        return np.append(False, (self.codes[1:] == INSIDE) & (self.codes[:-1] == OUTSIDE))

    @cached_property
    def _next_entry(self) -> Floats:
        following = np.append(self.entries, math.inf)[np.cumsum(self._taken)]
        return np.where(self.codes == OUTSIDE, following, np.nan)

    @cached_property
    def _gaps(self) -> tuple[Floats, Floats]:
        """When each unknown row starts and ends."""
        return self.times[self.codes < 0], np.append(self.times[1:], math.inf)[self.codes < 0]


def _changes(times: Floats, codes: Ints) -> tuple[Floats, Ints]:
    differs = np.diff(codes, prepend=INSIDE + 1) != 0
    return times[differs], codes[differs]


def first_in(times: Floats, quiet: float) -> Bools:
    """Which of these times have no other in the `quiet` seconds before."""
    return np.diff(times, prepend=-math.inf) > quiet


def steps_of(
    history: History, name: str, since: float, until: float, on_above: float | None = None
) -> list[Step]:
    """The steps that a sensor takes often enough to have a habit. A load runs above `on_above`."""
    sensor, states = history.sensors[name], history.states(name, since, until)
    end, outages = min(until, history.end), history.outages
    if len(states.times) < MIN_OCCASIONS:
        return []
    if sensor.role == "event":
        steps = [
            Step(sensor, item, "event")._from_events(
                states.times[states.codes == code], states.times[:1], end, outages
            )
            for code, item in enumerate(states.items)
        ]
    elif on_above is not None and len(bins := _bins(states)) > 1:
        start = Step(sensor, states.items[bins[1]], "rises", on_above, pause=0.0)
        steps = _start_and_stop(start, states.items[bins[0]], history.trace(name, since, until), end, outages)
    else:
        is_level = any(map(is_range, states.items))
        found = _crossings(sensor, states) if is_level else _states(sensor, states, end)
        steps = [step._with_rows(states.times, codes, end, outages) for step, codes in found]
    return [step for step in steps if len(step.entries) >= MIN_OCCASIONS]


def _bins(states: States) -> list[int]:
    """The codes of a sensor's numeric items, from the lowest."""
    numeric = [code for code, item in enumerate(states.items) if is_numeric(item)]
    return sorted(numeric, key=lambda code: edges_of(states.items[code]))


def _states(sensor: SensorInfo, states: States, end: float) -> Iterator[tuple[Step, Ints]]:
    known = states.codes >= 0
    lengths = np.minimum(np.diff(states.times, append=end), _LONGEST_COUNTED)
    time_in = np.bincount(states.codes[known], lengths[known], len(states.items))
    for code in np.flatnonzero(np.bincount(states.codes[known]) >= MIN_OCCASIONS).tolist():
        step = Step(sensor, states.items[code], "ends" if code == time_in.argmax() else "begins")
        yield step, np.where(known, states.codes == code, UNKNOWN)


def _crossings(sensor: SensorInfo, states: States) -> Iterator[tuple[Step, Ints]]:
    bins = _bins(states)
    rank_of = np.full(len(states.items) + 1, UNKNOWN)
    rank_of[bins] = np.arange(len(bins))
    ranks = rank_of[np.where(states.codes >= 0, states.codes, len(states.items))]
    known = ranks >= 0
    passes = {rank: np.count_nonzero(np.diff(ranks[known] >= rank)) for rank in range(1, len(bins))}
    for rank in sorted(passes, key=lambda rank: -passes[rank])[:_MOST_EDGES]:
        below, above = states.items[bins[rank - 1]], states.items[bins[rank]]
        edge = edges_of(above)[0]
        yield Step(sensor, above, "rises", edge), np.where(known, ranks >= rank, UNKNOWN)
        yield Step(sensor, below, "falls", edge), np.where(known, ranks < rank, UNKNOWN)


def _start_and_stop(
    start: Step, idle: Item, trace: Trace, end: float, outages: Sequence[Period]
) -> list[Step]:
    """A load's two steps, with the threshold and the pause that make one programme one run."""
    motor = replace(
        start, edge=max(_MOTOR_SHARE * (start.edge or 0.0), _NOISE_WATTS * (start.sensor.unit == "W"))
    )
    spells = motor._from_trace(trace, end, outages).spells()
    if spells.lengths[spells.states == OUTSIDE].sum() >= _MOSTLY_IDLE * spells.lengths.sum():
        start = motor
    else:
        spells = start._from_trace(trace, end, outages).spells()
    runs, rests = (np.sort(spells.lengths[spells.states == state]) for state in (INSIDE, OUTSIDE))
    if not len(runs) or not len(rests):
        return []
    usual_rest = rests[np.searchsorted(np.cumsum(rests), rests.sum() / 2)]  # weighted by time
    pause = min(_PAUSE_OF_REST * usual_rest, _LONGEST_PAUSE)
    if np.median(rests) >= pause:  # it has no programme, and a kettle that is boiled again has run twice
        pause = min(pause, np.quantile(runs, _LONG_RUN))
    start = replace(start, pause=float(pause))
    stop = replace(start, item=idle, kind="falls")
    return [start._from_trace(trace, end, outages), stop._from_trace(trace, end, outages)]


@dataclass(frozen=True)
class Hours:
    """From one local hour until another, which may lie past midnight."""

    first: int
    stop: int

    def holds(self, times: Floats, local_times: Floats) -> Bools:
        return (local_times / HOUR - self.first) % HOURS_A_DAY < (self.stop - self.first) % HOURS_A_DAY


@dataclass(frozen=True)
class KindOfDay:
    """On weekdays, or at weekends."""

    days: Literal["weekdays", "weekends"]

    def holds(self, times: Floats, local_times: Floats) -> Bools:
        weekend = is_weekend((local_times // DAY).astype(np.int64))
        return weekend if self.days == "weekends" else ~weekend


@dataclass(frozen=True)
class WhileIn:
    """While a sensor is in the state, or past the threshold, that a step leads to."""

    step: Step

    def holds(self, times: Floats, local_times: Floats) -> Bools:
        return self.step.is_inside(times)


# What a habit may depend on, beside its steps.
Circumstance = Hours | KindOfDay | WhileIn
