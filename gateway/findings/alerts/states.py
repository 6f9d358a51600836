"""Doors, switches and motion sensors: states that last too long, sensors that go quiet, and ones that flap.

People work these, so time in which the place is empty is not counted against them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.core.readings import NUMBER, UNKNOWN, SensorInfo, Trace
from gateway.core.states import is_resting
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble
from gateway.findings.alerts.spells import Timer, Value, changes_of, learnable, marked_length, time_after
from gateway.findings.alerts.thresholds import MARKED_ROOM, Rule, daily_peaks, usual_peak
from gateway.findings.roles import COOLERS, name_words
from gateway.history.periods import Period
from gateway.history.spells import spells_of, time_outside
from gateway.wording import alerts as wording

_STILLNESS = "stillness"


class Parameters:
    """Lengths of time are promises in the manual. Rules are tuned on the three public on/off homes."""

    LEARNING, LEAST_SPELLS, LEAST_DAYS = WEEK, 7, 3  # people keep weekly hours
    # People's spells vary far more than machines' do, so the longest that was no fault counts.
    TOO_LONG, LEAST_TOO_LONG = Rule(3.0, 3.0, rarity=1.0), 10.0 * MINUTE
    LEAST_STAY = 3.0 * HOUR  # someone may stay in front of a motion sensor for a while
    # Nothing comes of leaving these open, so however long they were left is learnt as their owner's way.
    INDOORS = frozenset(
        {"bathroom", "bedroom", "toilet", "cupboard", "cabinet", "closet", "wardrobe", "drawer"}
    )
    # A state that is left this long troubles nobody, or its sensor sticks. For some days it may do so again.
    IGNORED, IGNORED_FOR = 20.0 * HOUR, 3.0 * DAY
    QUIET, LEAST_QUIET = Rule(1.5, 1.5), 30.0 * HOUR
    DAILY = 27.0 * HOUR  # what never rests for longer is used every day, and is missed after LEAST_QUIET
    MACHINE_REST = 2.0 * HOUR  # what never rests for longer is a machine, and its rests can be too long
    # A sensor is quiet only once others have shown someone about for a multiple of the most in its rests.
    # That multiple is the first figure for a sensor that is used three times a day, and grows for rarer ones.
    ABOUT, MOST_ABOUT, ABOUT_IF_DAILY, STEADY_USES = 1.5, 10.0, 0.5, 3.0
    ABOUT_FOR, EMPTY_AFTER = 1.0 * HOUR, 12.0 * HOUR  # after the last change anywhere
    LONGEST_STILLNESS = 2.0 * DAY  # an empty house is told as such before its routines are missed

    FLAP_PERIOD, FLAP_LEARNING, CALM = 10.0 * MINUTE, 3.0 * DAY, 1.0 * HOUR
    # Someone cooking can open a fridge ten times in the period.
    FLAPPING, LEAST_FLAPS = Rule(3.0, 3.0, rarity=1.0), 30
    TOGETHER = 30.0  # states that begin within this many seconds have one cause


def _senses_people(sensor: SensorInfo) -> bool:
    return sensor.device_class in ("motion", "occupancy", "presence")


def _switches(training: Training) -> list[str]:
    return [name for name, each in training.roles.profiles.items() if each.role in ("state", "event")]


def _changes(trace: Trace) -> Floats:
    times: Floats = trace.times[trace.codes >= NUMBER]
    return times


class Activity:
    """The lulls between one change of state and the next, over all the sensors of a place."""

    def __init__(self) -> None:
        self.last = -math.inf
        self._lulls: list[Period] = []

    def add(self, changes: Sequence[Floats]) -> Floats:
        """Returns the new times in order, after the last one that was known."""
        times: Floats = np.unique(np.concatenate([[self.last], *changes]))
        times = times[(times >= self.last) & np.isfinite(times)]
        for row in np.flatnonzero(np.diff(times) > Parameters.ABOUT_FOR).tolist():
            self._lulls.append((float(times[row]), float(times[row + 1])))
        self.last = float(times.max(initial=-math.inf))
        return times

    def absences(self, grace: float, outages: Sequence[Period]) -> list[Period]:
        """The times from `grace` after a change until the next, and those in which nobody listened."""
        lulls = [*self._lulls, *([(self.last, 2 * self.last)] if self.last > 0 else [])]
        return [*outages, *((first + grace, last) for first, last in lulls if first + grace < last)]

    def homecomings(self) -> list[float]:
        return [last for first, last in self._lulls if last - first > DAY]


class Limit(NamedTuple):
    """How long a spell may last, and the longest that is usual."""

    seconds: float
    usual: float


@dataclass(kw_only=True)
class StateTimer(Timer):
    """Some states end soon, such as a fridge being open. In any other, the sensor may go quiet."""

    brief: dict[Value, Limit]
    quiet: Limit
    about: float  # the seconds for which someone must have been about before it is quiet
    values: list[Value]  # all that were seen
    events: bool
    activity: Activity

    def states(self, trace: Trace) -> Ints:
        return _states(trace, self.events)

    @property
    def least(self) -> float:
        return min(each.seconds for each in (self.quiet, *self.brief.values()))

    def limit(self, value: Value) -> float:
        return self.brief.get(value, self.quiet).seconds

    def trouble(self, value: Value, since: float, due: float, batch: Batch) -> Trouble:
        sensor, others = batch.sensors[self.name], [each for each in self.values if each != value]
        if value in self.brief:
            other = others[0] if len(others) == 1 else None
            words = wording.too_long(sensor, value, batch.clock(since), self.brief[value].usual, other)
            if not name_words(sensor) & COOLERS and self._was_ignored(value, since, batch):
                due = max(due, since + Parameters.IGNORED_FOR)
        else:
            words = wording.quiet(sensor, value, batch.clock(since), self.quiet.usual)
            away = self.activity.absences(Parameters.ABOUT_FOR, batch.history.outages)
            due = max(due, time_after(since, self.about, away))
            for homecoming in self.activity.homecomings():  # people take a day to fall back into their ways
                due = max(due, homecoming + DAY) if since < homecoming <= due else due
        return Trouble(
            key=self.key,
            kind="too_long" if value in self.brief else "quiet",
            sensor=self.name,
            since=since,
            noticed=due,
            state=value,
            nearby=Parameters.TOGETHER if value in self.brief else Parameters.EMPTY_AFTER,
            **words,
        )

    def _was_ignored(self, value: Value, since: float, batch: Batch) -> bool:
        trace = batch.history.trace(self.name, since - Parameters.IGNORED_FOR, since)
        spells = spells_of(trace.times, self.states(trace), since, batch.history.outages)
        return any(trace.value(row) == value for row in spells.rows[spells.lengths >= Parameters.IGNORED])


def _states(trace: Trace, events: bool) -> Ints:
    return (
        np.where(trace.codes >= NUMBER, np.arange(len(trace.codes)), UNKNOWN) if events else changes_of(trace)
    )


class StateSpells(Detector):
    """Times each sensor's states, and the stillness of the whole place."""

    subject = "how long states last"

    def __init__(self) -> None:
        super().__init__()
        self._timers: list[StateTimer] = []
        self._switches: list[str] = []  # the busiest first
        self._activity = Activity()
        self._stillness: Limit | None = None

    def train(self, training: Training) -> None:
        changes = {
            n: _changes(training.history.trace(n, training.since, training.now)) for n in _switches(training)
        }
        self._switches = sorted(changes, key=lambda name: -len(changes[name]))
        self._timers, self._activity = [], Activity()
        self._stillness = _stillness_limit(self._activity.add(list(changes.values())), training)
        for name in changes:
            is_ready = self.is_ready(name, Parameters.LEARNING, training)
            if is_ready and (timer := _state_timer(name, self._activity, training)):
                self._timers.append(timer)
                self.watching[name] = (
                    ["staying too long in a state", "going quiet"] if timer.brief else ["going quiet"]
                )

    def judge(self, batch: Batch) -> Iterator[Report]:
        traces = (batch.traces[name] for name in self._switches if name in batch.traces)
        # A row may be stored a moment late, so what is new is not told by `batch.since`.
        heard = [
            _changes(each) for each in traces if len(each.times) and each.times[-1] > self._activity.last
        ]
        yield from self._judge_stillness(self._activity.add(heard), batch)
        if due := [
            each for each in self._timers if each.name in batch.sensors and batch.until > each.next_look
        ]:
            empty = self._activity.absences(Parameters.EMPTY_AFTER, batch.history.outages)
            for timer in due:
                yield from timer.judge(batch, empty)

    def _judge_stillness(self, times: Floats, batch: Batch) -> Iterator[Report]:
        """`times` has the last change before the batch, and those in it."""
        known, names = (
            batch.troubles.get(_STILLNESS),
            [name for name in self._switches if name in batch.sensors],
        )
        if known and len(later := times[times > known.since]):
            yield Recovery(_STILLNESS, max(float(later[0]), batch.since))
        if not (self._stillness and names and len(times)):
            return
        ends = np.append(times[1:], batch.until)
        for row in np.flatnonzero(ends - times > DAY).tolist():
            since, end = float(times[row]), float(ends[row])
            noticed = max(time_after(since, self._stillness.seconds, batch.history.outages), batch.since)
            then = (batch.traces[name].between(noticed, math.nextafter(noticed, math.inf)) for name in names)
            all_away = not any(len(trace.codes) and trace.codes[-1] >= NUMBER for trace in then)
            if noticed >= end or (known and since <= known.noticed) or all_away:
                continue
            sensors = [batch.sensors[name] for name in names]
            words = wording.still_place(sensors, batch.clock(since), self._stillness.usual)
            yield Trouble(
                key=_STILLNESS,
                kind="quiet",
                sensor=names[0],
                since=since,
                noticed=noticed,
                alone=words["sentence"],
                company=names[1:],
                nearby=Parameters.EMPTY_AFTER,
                **words,
            )
            if end < batch.until:
                yield Recovery(_STILLNESS, end)


def _quiet_limit(peaks: Floats) -> Limit:
    usual = usual_peak(peaks)
    if peaks.max() <= Parameters.DAILY:
        return Limit(Parameters.LEAST_QUIET, usual)
    return Limit(max(Parameters.QUIET.threshold(peaks, Parameters.LEAST_QUIET), float(peaks.max())), usual)


def _stillness_limit(times: Floats, training: Training) -> Limit | None:
    times = times[(times >= training.since) & (times < training.until)]
    peaks = daily_peaks(times[:-1], np.diff(time_outside(times, training.history.outages)))
    if (
        training.until - training.since < WEEK
        or len(peaks) < Parameters.LEAST_DAYS
        or len(times) < Parameters.LEAST_SPELLS
    ):
        return None
    seconds, usual = _quiet_limit(peaks)
    # Its few doings are routines, which may be skipped.
    if len(times) < 2 * Parameters.STEADY_USES * len(peaks):
        seconds = Parameters.TOO_LONG.threshold(peaks, seconds)
    else:
        seconds = min(seconds, max(Parameters.LONGEST_STILLNESS, MARKED_ROOM * usual))
    return Limit(max(seconds, marked_length(_STILLNESS, training)), usual)


def _state_timer(name: str, activity: Activity, training: Training) -> StateTimer | None:
    key, sensor, trace, outages = (
        f"spell {name}",
        training.sensors[name],
        training.trace(name),
        training.history.outages,
    )
    events, widening = sensor.role == "event", training.widening(name)
    empty = activity.absences(Parameters.EMPTY_AFTER, outages)
    spells = spells_of(trace.times, _states(trace, events), training.until, empty)
    words = name_words(sensor)
    usable = learnable(
        spells, key, training, harmless=bool(words & Parameters.INDOORS and "window" not in words)
    )
    peaks = daily_peaks(spells.starts[usable], spells.lengths[usable])
    if usable.sum() < Parameters.LEAST_SPELLS:
        return None
    enough_days = len(peaks) >= Parameters.LEAST_DAYS or training.pinned
    quiet = _quiet_limit(peaks) if enough_days else Limit(math.inf, math.inf)
    codes = np.where(trace.codes == NUMBER, trace.numbers, trace.codes)[spells.rows]
    kinds, firsts, kind_of = np.unique(codes, return_index=True, return_inverse=True)
    values = [trace.value(row) for row in spells.rows[firsts]]
    mostly = np.bincount(kind_of, np.minimum(spells.lengths, DAY)).argmax()
    brief = {}
    for kind, value in enumerate(values if len(kinds) > 1 and not events else ()):
        own = usable & (kind_of == kind)
        if own.sum() < Parameters.LEAST_SPELLS:
            continue
        own_peaks = daily_peaks(spells.starts[own], spells.lengths[own])
        least = Parameters.LEAST_STAY if _senses_people(sensor) else Parameters.LEAST_TOO_LONG
        all_brief = own_peaks.max() < Parameters.LEAST_TOO_LONG
        if not (all_brief or training.pinned or len(own_peaks) >= Parameters.LEAST_DAYS):
            continue
        seconds = (
            Parameters.TOO_LONG.rare * own_peaks.max()
            if all_brief
            else Parameters.TOO_LONG.threshold(own_peaks, 0)
        )
        seconds = max(max(float(seconds), least) * widening, marked_length(key, training, value))
        at_rest = kind == mostly or is_resting(str(value), sensor.words)
        is_machine = (
            own_peaks.max() < Parameters.MACHINE_REST
            and spells.lengths[usable].max() < Parameters.MACHINE_REST
        )
        if is_machine if at_rest else seconds < quiet.seconds:
            brief[value] = Limit(seconds, usual_peak(own_peaks))

    edges = np.append(spells.starts, training.until)
    about = np.diff(time_outside(edges, activity.absences(Parameters.ABOUT_FOR, outages)))[usable].max()
    days = max(float(np.ptp(time_outside(edges, empty))) / DAY, 1.0)
    uses = max(int(np.sum(np.diff(spells.starts) > Parameters.ABOUT_FOR)), 1) / days
    multiple = min(Parameters.ABOUT * max(Parameters.STEADY_USES / uses, 1.0), Parameters.MOST_ABOUT)
    if _senses_people(sensor) and peaks.max() <= Parameters.DAILY:
        multiple = Parameters.ABOUT_IF_DAILY
    return StateTimer(
        key=key,
        name=name,
        begun=float(spells.starts[-1]),
        brief=brief,
        quiet=quiet._replace(
            seconds=max(quiet.seconds * widening, marked_length(key, training, values[mostly]))
        ),
        about=float(multiple * about),
        values=values,
        events=events,
        activity=activity,
    )


@dataclass
class Pace:
    """How fast one sensor may change, and how it has changed lately."""

    usual: int  # the most changes in a period that are usual
    limit: int
    recent: Floats  # the times of its changes in the last period
    last_burst: float  # when it last changed at half the limit or more


class Flapping(Detector):
    """Counts each sensor's changes of state over a sliding period."""

    def __init__(self) -> None:
        super().__init__()
        self._paces: dict[str, Pace] = {}

    def train(self, training: Training) -> None:
        self._paces = {}
        for name in _switches(training):
            if training.sensors[name].role == "event" or training.lacking(name, Parameters.FLAP_LEARNING) > 0:
                continue
            times = _changes(training.trace(name))
            for trouble, _, _ in training.past.get(f"flapping {name}", ()):
                times = times[(times < trouble.since) | (times >= (trouble.ended or math.inf))]
            peaks = daily_peaks(times, _counts(times)) if len(times) else np.ones(1)
            # A guest keeps a motion sensor busy, and a few days have not shown a sensor's busiest hour.
            doubtful = _senses_people(training.sensors[name]) or training.lacking(name, WEEK) > 0
            limit = Parameters.FLAPPING.threshold(peaks, Parameters.LEAST_FLAPS) * (2 if doubtful else 1)
            recent = _changes(
                training.history.trace(name, training.now - Parameters.FLAP_PERIOD, training.now)
            )
            self._paces[name] = Pace(
                int(usual_peak(peaks)), round(limit * training.widening(name)), recent, training.now
            )

    def judge(self, batch: Batch) -> Iterator[Report]:
        yield from batch.abandoned("flapping ", self._paces)
        for name in (name for name in self._paces if name in batch.traces):
            times, flapping = batch.traces[name].times, f"flapping {name}" in batch.troubles
            if flapping or (len(times) and times[-1] >= batch.since):
                yield from _bursts(name, self._paces[name], flapping, batch)


def _bursts(name: str, pace: Pace, flapping: bool, batch: Batch) -> Iterator[Report]:
    """A loose contact comes and goes, so it must be calm for a while before its trouble ends."""
    key, new = f"flapping {name}", _changes(batch.traces[name])
    times = np.concatenate([pace.recent, new[new >= batch.since]])
    pace.recent, counts = times[times > batch.until - Parameters.FLAP_PERIOD], _counts(times)
    for row in np.flatnonzero((2 * counts >= pace.limit) & (times >= batch.since)).tolist():
        time = float(times[row])
        if flapping and time > pace.last_burst + Parameters.CALM:
            yield Recovery(key, pace.last_burst + Parameters.CALM, pace.last_burst)
            flapping = False
        if not flapping and counts[row] >= pace.limit:
            flapping, since = True, float(times[row - pace.limit + 1])
            yield Trouble(
                key=key,
                kind="flapping",
                sensor=name,
                since=since,
                noticed=time,
                nearby=Parameters.TOGETHER,
                **wording.flapping(
                    batch.sensors[name], pace.limit, batch.clock(since), pace.usual, Parameters.FLAP_PERIOD
                ),
            )
        pace.last_burst = time
    if flapping and pace.last_burst + Parameters.CALM < batch.until:
        yield Recovery(key, pace.last_burst + Parameters.CALM, pace.last_burst)


def _counts(times: Floats) -> Floats:
    """The changes in the period that ends with each one."""
    return np.arange(1.0, len(times) + 1) - np.searchsorted(times, times - Parameters.FLAP_PERIOD, "right")
