"""Spells that last too long: a load that runs on or has stopped, a supply at zero, and a stuck number.

A timer holds the limits of one sensor's spells. `states` uses the same timers for doors and the like.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gateway.api.alerts import Priority
from gateway.core.arrays import Bools, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.core.readings import NUMBER, SILENT, UNKNOWN, Trace
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble, turns
from gateway.findings.alerts.pinned import grains_of
from gateway.findings.alerts.thresholds import GRAVE, MARKED_ROOM, Rule, daily_peaks, usual_peak
from gateway.findings.roles import COOLERS, MACHINES, Profile, name_words
from gateway.history.periods import Period, union
from gateway.history.spells import Spells, spells_of
from gateway.wording import alerts as wording

Value = float | str | None


class Parameters:
    """The least lengths are promises in the manual. The rest are tuned on the scoreboard's sites."""

    LEARNING, LEAST_DAYS = 3.0 * DAY, 3  # a load must have been used on this many days
    STAY, LEAST_STAY = Rule(2.0, 1.5), 1.5 * HOUR  # for a run or a rest
    # A fridge that has just been filled runs this many times as long.
    MACHINE, MACHINE_LEAST = 4.0, 3.5 * HOUR
    WORKING = 0.3  # a load has stopped while it is under this share of its usual draw, even if its lamp is on
    # A machine runs at all hours, unlike what people use. It has run in each of these parts of most days.
    PARTS_OF_A_DAY, MOST_DAYS, MACHINE_REST = 6, 0.5, 8.0 * HOUR
    ZERO, LEAST_ZERO = 0.2, 2.0 * HOUR  # a supply is at zero under this share of its floor
    # It is high above this share of the way from its floor to its daily peak. People cook for an evening.
    HEAVY, LEAST_HEAVY = 0.25, 8.0 * HOUR
    STUCK, LEAST_STUCK, LEAST_CHANGES = Rule(6.0, 5.0), 2.0 * HOUR, 20
    METER_AT_REST = 30.0 * MINUTE  # a slow leak turns a meter only now and then
    NEARBY = 30.0 * MINUTE  # spells that begin this close together have one cause, such as a tripped fuse


@dataclass(kw_only=True)
class Timer(ABC):
    """The limits of one sensor's spells, and where the judging of them stands."""

    key: str
    name: str
    begun: float  # the start of the last spell that was seen
    next_look: float = -math.inf  # no spell can be too long before this

    def states(self, trace: Trace) -> Ints:
        """For each row, a code that is the same throughout a spell, or negative if there is no reading."""
        return changes_of(trace)

    @property
    @abstractmethod
    def least(self) -> float:
        """The shortest limit of any spell."""

    @abstractmethod
    def limit(self, value: Value) -> float:
        """The seconds for which a spell that begins with this reading may last."""

    @abstractmethod
    def trouble(self, value: Value, since: float, due: float, batch: Batch) -> Trouble | None:
        """For a spell that passed its limit when `due`. It may be noticed later, or not at all."""

    def judge(self, batch: Batch, pauses: Sequence[Period]) -> Iterator[Report]:
        """Time in the pauses does not count, and neither does time with no reading."""
        trace, known = batch.trace(self.name, self.begun), batch.troubles.get(self.key)
        spells = spells_of(trace.times, self.states(trace), batch.until, pauses)
        if not len(spells.rows):
            return
        recovery = end_of(known, batch) if known else Recovery(self.key, -math.inf)
        ends = np.append(spells.starts[1:], batch.until)
        for spell in np.flatnonzero((spells.lengths > self.least) & (ends > batch.since)).tolist():
            value, since = trace.value(spells.rows[spell]), float(spells.starts[spell])
            if not recovery or spells.lengths[spell] <= self.limit(value):
                continue
            due = time_after(since, self.limit(value), [*pauses, *_gaps(trace, batch.until)])
            trouble = self.trouble(value, since, max(due, batch.since), batch)
            if trouble and recovery.noticed <= trouble.noticed < ends[spell]:
                recovery = end_of(trouble, batch)
                yield from filter(None, [trouble, recovery])
        self.begun = float(spells.starts[-1])
        left = self.limit(trace.value(spells.rows[-1])) - spells.lengths[-1]
        self.next_look = batch.until + (min(self.least, max(left, 0)) if recovery else self.least)


def changes_of(trace: Trace) -> Ints:
    """A code that grows with each change of value. The same value after a gap is no change."""
    known = trace.codes >= NUMBER
    values = np.where(trace.codes == NUMBER, trace.numbers, trace.codes)[known]
    codes = np.full(len(known), UNKNOWN)
    codes[known] = np.cumsum(np.append(False, values[1:] != values[:-1]))[: len(values)]
    return codes


def _gaps(trace: Trace, until: float) -> list[Period]:
    unknown = trace.codes < NUMBER
    ends = np.append(trace.times[1:], until)
    return list(zip(trace.times[unknown].tolist(), ends[unknown].tolist(), strict=True))


def time_after(start: float, seconds: float, pauses: Sequence[Period]) -> float:
    """When that many seconds have passed outside the pauses."""
    for first, last in union(pauses):
        if first > start + seconds:
            break
        if last > start:
            start, seconds = last, seconds - max(first - start, 0.0)
    return round(start + seconds, 3)


def learnable(spells: Spells, key: str, training: Training, harmless: bool = False) -> Bools:
    """The spells that are over, without those that were faults: confirmed, urgent or grave ones."""
    usable = np.arange(len(spells.starts)) < len(spells.starts) - 1
    for trouble, normal, confirmed in training.past.get(key, ()):
        lasted, allowed = (trouble.ended or math.inf) - trouble.since, trouble.noticed - trouble.since
        is_grave = lasted >= GRAVE * allowed and not (harmless and trouble.kind == "too_long")
        if not normal and (confirmed or trouble.priority == "high" or is_grave):
            usable &= (spells.starts < trouble.since) | (spells.starts > trouble.noticed)
    return usable


def marked_length(key: str, training: Training, value: Value = None) -> float:
    """How long a spell may last because the owner has called one like it normal."""
    marked = (each.trouble for each in training.past.get(key, ()) if each.normal)
    lengths = ((each.ended or training.now) - each.since for each in marked if value in (None, each.state))
    return MARKED_ROOM * max(lengths, default=0.0)


def end_of(trouble: Trouble, batch: Batch) -> Recovery | None:
    """At the first reading that differs. Losing the sensor for a while ends nothing."""
    name, wait = trouble.sensor, 0.0
    if is_total := batch.roles.is_total(name):
        wait = Parameters.METER_AT_REST * (trouble.kind == "running")
    trace = batch.trace(name, batch.since - wait) if is_total else batch.traces[name]
    differs = (trace.times > trouble.since) & (trace.codes >= NUMBER)
    if trouble.expected is not None and isinstance(trouble.state, float):
        differs &= (trace.numbers > trouble.expected) != (trouble.state > trouble.expected)
    elif isinstance(trouble.state, float) and batch.sensors[name].role != "event":
        differs &= trace.numbers != trouble.state
    elif batch.sensors[name].role != "event" and trouble.state in trace.words:
        differs &= trace.codes != trace.words.index(trouble.state)
    for turn in turns(trace.times, np.zeros_like(differs), differs, batch, True, (0.0, wait)):
        return Recovery(trouble.key, turn.noticed, float(trace.times[turn.row]))
    return None


@dataclass(kw_only=True)
class LoadTimer(Timer):
    """Times a number's stays above an edge, or else those below it."""

    edge: float
    above: bool
    seconds: float
    usual: float  # the longest stay that is usual. Zero if it never goes there
    priority: Priority = "normal"

    def states(self, trace: Trace) -> Ints:
        return _sides(trace, self.edge)

    @property
    def least(self) -> float:
        return self.seconds

    def limit(self, value: Value) -> float:
        return self.seconds if isinstance(value, float) and (value > self.edge) == self.above else math.inf

    def trouble(self, value: Value, since: float, due: float, batch: Batch) -> Trouble:
        sensor, trace = batch.described(self.name), batch.trace(self.name, due)
        reading = float(np.nan_to_num(trace.numbers[0], nan=float(value or 0)))
        is_supply = batch.roles.profiles[self.name].on_above is None
        worded = (wording.heavy_draw if is_supply else wording.running) if self.above else wording.stopped
        return Trouble(
            key=self.key,
            kind="running" if self.above else "stopped",
            sensor=self.name,
            since=since,
            noticed=due,
            priority=self.priority,
            state=value,
            expected=self.edge,
            blame=float(not self.usual),  # a supply that fails takes its loads along
            nearby=Parameters.NEARBY,
            **worded(sensor, reading, batch.clock(since), self.usual),
        )


def _sides(trace: Trace, edge: float) -> Ints:
    return np.where(trace.codes == NUMBER, trace.numbers > edge, UNKNOWN)


@dataclass(kw_only=True)
class StuckTimer(Timer):
    """Times how long a number stays exactly the same."""

    seconds: float
    usual: float
    grain: float  # the place of its last digit
    resting: list[float] = field(default_factory=list)  # the ends of its scale, where it may stay

    @property
    def least(self) -> float:
        return self.seconds

    def limit(self, value: Value) -> float:
        return self.seconds if isinstance(value, float) and value not in self.resting else math.inf

    def trouble(self, value: Value, since: float, due: float, batch: Batch) -> Trouble | None:
        step = batch.history.trace(self.name, math.nextafter(since, 0), math.nextafter(since, math.inf))
        if (grains_of(step.numbers) > self.grain).all():
            return None  # it went from one round reading to another, so it has only lost its decimals
        then = (trace.between(due, math.nextafter(due, math.inf)).codes for trace in batch.traces.values())
        if 2 * sum(bool(np.any(codes <= SILENT)) for codes in then) >= len(batch.traces):
            return None  # the whole site is away
        return Trouble(
            key=self.key,
            kind="stuck",
            sensor=self.name,
            since=since,
            noticed=due,
            state=value,
            nearby=Parameters.NEARBY,
            **wording.stuck(batch.sensors[self.name], value, batch.clock(since), self.usual),
        )


class NumberSpells(Detector):
    """Times the runs and rests of loads, and how long other numbers stay the same.

    It also ends the troubles of every timer, since a spell's end needs no learning.
    """

    subject = "how long loads run and rest"

    def __init__(self) -> None:
        super().__init__()
        self._timers: list[Timer] = []

    def train(self, training: Training) -> None:
        self._timers = []
        for name, profile in training.roles.profiles.items():
            if not profile.numeric or profile.role == "input" or training.budget.stopped:
                continue
            trace = training.trace(name)
            if profile.on_above is None:
                self._watch(_stuck_timer(name, profile, trace, training), "being stuck")
            elif self.is_ready(name, Parameters.LEARNING, training):
                for timer in _load_timers(name, profile, trace, training):
                    self._watch(timer, "running too long" if timer.above else "stopping")
            is_supply = profile.on_above is None and profile.role in ("supply", "total") and profile.floor > 0
            if is_supply and (training.pinned or training.lacking(name, DAY) <= 0):
                self._watch(_zero_timer(name, profile, trace, training), "falling to zero")
            if is_supply and training.lacking(name, WEEK) <= 0:
                self._watch(_heavy_timer(name, profile, trace, training), "staying high")

    def _watch(self, timer: Timer | None, subject: str) -> None:
        if timer:
            self._timers.append(timer)
            self.watching.setdefault(timer.name, []).append(subject)

    def judge(self, batch: Batch) -> Iterator[Report]:
        for key, trouble in batch.troubles.items():
            if key.startswith(("running ", "stopped ", "spell ")) and trouble.sensor in batch.sensors:
                yield from filter(None, [end_of(trouble, batch)])
        for timer in self._timers:
            if timer.name in batch.sensors and batch.until > timer.next_look:
                yield from timer.judge(batch, batch.history.outages)


def _load_timers(name: str, profile: Profile, trace: Trace, training: Training) -> Iterator[LoadTimer]:
    """Only a machine is said to have stopped. A kettle or a tap rests for as long as its people are away."""
    words, on_above = name_words(training.sensors[name]), profile.on_above or 0.0
    draws = trace.numbers[trace.numbers > on_above]
    usual_draw = float(np.partition(draws, len(draws) // 2)[len(draws) // 2]) if len(draws) else on_above
    working = max(profile.floor + Parameters.WORKING * (usual_draw - profile.floor), on_above)
    runs, rests = _stays(name, on_above, True, trace, training), _stays(name, working, False, trace, training)
    is_twin = any(name in group for group in training.roles.twins)
    is_machine = bool(words & MACHINES) or is_twin
    if rests and not is_machine and profile.quantity != "water" and rests.usual <= Parameters.MACHINE_REST:
        parts = np.unique(trace.times[trace.numbers > working] * Parameters.PARTS_OF_A_DAY // DAY).astype(
            np.int64
        )
        days = np.bincount(parts % Parameters.PARTS_OF_A_DAY, minlength=Parameters.PARTS_OF_A_DAY)
        is_machine = days.min() >= Parameters.MOST_DAYS * days.max()
    for timer in filter(None, [None if is_twin else runs, rests if is_machine else None]):
        least = min(Parameters.MACHINE * timer.usual, Parameters.MACHINE_LEAST) if is_machine else 0.0
        if timer.above and (profile.role, profile.quantity) == ("total", "power") and not words & MACHINES:
            # A coarse energy meter seems to rest between its steps, though it may be a whole house's.
            least = Parameters.LEAST_HEAVY
        seconds = max(timer.seconds, least) * training.widening(name)
        timer.seconds = max(seconds, marked_length(timer.key, training))
        if profile.quantity == "water" if timer.above else words & COOLERS:
            timer.priority = "high"
        yield timer


def _stays(name: str, edge: float, above: bool, trace: Trace, training: Training) -> LoadTimer | None:
    key = f"{'running' if above else 'stopped'} {name}"
    spells = spells_of(trace.times, _sides(trace, edge), training.until, training.history.outages)
    chosen = learnable(spells, key, training) & (spells.states == above)
    peaks = daily_peaks(spells.starts[chosen], spells.lengths[chosen])
    if len(peaks) < (1 if training.pinned else Parameters.LEAST_DAYS):
        return None
    seconds, begun = Parameters.STAY.threshold(peaks, Parameters.LEAST_STAY), float(spells.starts[-1])
    if not above:  # an inverter may say nothing for most of its nightly rest
        by_clock = daily_peaks(spells.starts[chosen], np.diff(spells.starts, append=training.until)[chosen])
        seconds = max(seconds, Parameters.STAY.usual * float(np.median(by_clock)))
    return LoadTimer(
        key=key, name=name, begun=begun, edge=edge, above=above, seconds=seconds, usual=usual_peak(peaks)
    )


def _zero_timer(name: str, profile: Profile, trace: Trace, training: Training) -> Timer:
    key, edge = f"stopped {name}", Parameters.ZERO * profile.floor
    begun = float(spells_of(trace.times, _sides(trace, edge), training.until).starts[-1])
    seconds = max(Parameters.LEAST_ZERO * training.widening(name), marked_length(key, training))
    return LoadTimer(key=key, name=name, begun=begun, edge=edge, above=False, seconds=seconds, usual=0.0)


def _heavy_timer(name: str, profile: Profile, trace: Trace, training: Training) -> Timer | None:
    edge = profile.floor + Parameters.HEAVY * (profile.peak - profile.floor)
    if timer := _stays(name, edge, True, trace, training):
        seconds = max(timer.seconds, Parameters.LEAST_HEAVY) * training.widening(name)
        timer.seconds = max(seconds, marked_length(timer.key, training))
    return timer


def _stuck_timer(name: str, profile: Profile, trace: Trace, training: Training) -> Timer | None:
    key = f"spell {name}"
    if profile.role == "total" or (training.lacking(name, DAY) > 0 and not training.pinned):
        return None
    spells = spells_of(trace.times, changes_of(trace), training.until, training.history.outages)
    if len(spells.rows) < Parameters.LEAST_CHANGES:
        return None
    values = trace.numbers[spells.rows]
    ends = (
        float(end) for end in (np.nanmin(values), np.nanmax(values)) if np.count_nonzero(values == end) > 1
    )
    is_share = training.sensors[name].unit == "%" or profile.quantity == "humidity"
    resting = [0.0, *ends, *([99.0, 99.9, 100.0] if is_share else [])]
    chosen = learnable(spells, key, training) & ~np.isin(values, resting)
    if not len(peaks := daily_peaks(spells.starts[chosen], spells.lengths[chosen])):
        return None
    seconds = Parameters.STUCK.threshold(peaks, Parameters.LEAST_STUCK) * training.widening(name)
    return StuckTimer(
        key=key,
        name=name,
        begun=float(spells.starts[-1]),
        seconds=max(seconds, marked_length(key, training)),
        usual=usual_peak(peaks),
        grain=float(np.sort(grains_of(values[-Parameters.LEAST_CHANGES :]))[Parameters.LEAST_CHANGES // 2]),
        resting=resting,
    )
