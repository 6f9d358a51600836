"""Habits, routines and rules that stop holding."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gateway.api.habits import Occasions
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, MINUTE, WEEK
from gateway.core.items import Item, Value
from gateway.core.readings import NUMBER, UNKNOWN, SensorInfo, States, Trace
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble, Window
from gateway.findings.habits import Follows, HabitSearch, Routine, occasions_of, wait_for
from gateway.findings.habits.sentences import action, circumstance
from gateway.findings.habits.steps import WhileIn
from gateway.findings.roles import Roles, sampled
from gateway.history import History
from gateway.history.periods import Period
from gateway.wording import alerts as wording

Habit = Follows | Routine


class Parameters:
    """Each table has a figure for what follows a cause, and one for a routine, which is tested once a day."""

    # Promises in the manual.
    LEARNING, LEAST_SHARE = 4.0 * DAY, 0.8
    LEAST_OCCASIONS: Mapping[str, int] = {"follows": 15, "routine": 7}
    LEAST_MISSES: Mapping[str, int] = {"follows": 3, "routine": 2}
    # A step that is merely late is not missed. It gets this many times its usual time, or these seconds.
    PATIENCE = 2.0
    LEAST_WAIT: Mapping[str, float] = {"follows": 10.0, "routine": 30.0 * MINUTE}
    NEARBY: Mapping[str, float] = {"follows": 5.0, "routine": DAY}  # first misses this close have one cause

    # Statistical levels: how unlikely a run of misses must be, and a run of holds that ends the alert.
    UNLIKELY: Mapping[str, float] = {"follows": 1e-4, "routine": 1e-3}
    NO_FLUKE, MOST_HOLDS = 0.02, 4

    # Tuned on simulated thermostats: at this many of a switch's changes, the middle half of a number's
    # readings lie within this share of its range, if that number triggers the switch.
    ENTRIES, NARROW = 15, 0.2

    # Resource limits: the sensors in one search, and the share of the period that must be new for another.
    # Once a search has had a full period, few habits are left to find, so the next waits for a whole new one.
    SEARCHED_TOGETHER, NEW_SHARE, FULL_PERIOD = 200, 1 / 4, 27.0 * DAY


@dataclass
class Streak:
    """A habit that can be counted on, and how it has fared lately."""

    habit: Habit
    misses_needed: int
    misses: int = 0  # in a row
    holds: int = 0
    first_miss: float = 0.0

    @property
    def holds_needed(self) -> int:
        chance = min(
            max(self.habit.chance if isinstance(self.habit, Follows) else 0.0, Parameters.NO_FLUKE), 0.5
        )
        return min(math.ceil(math.log(Parameters.NO_FLUKE) / math.log(chance)), Parameters.MOST_HOLDS)

    @property
    def sensors(self) -> list[str]:
        """The one that should have acted comes first."""
        condition = self.habit.condition if isinstance(self.habit, Follows) else None
        return [
            *reversed(self.habit.sensors),
            *([condition.step.sensor.name] if isinstance(condition, WhileIn) else []),
        ]

    def note(self, time: float, held: bool) -> None:
        if not (held or self.misses):
            self.first_miss = time
        self.misses, self.holds = (0, self.holds + 1) if held else (self.misses + 1, 0)


class MissedHabits(Detector):
    """Learns the sensors' habits, and counts the misses of each."""

    subject = "habits and routines"

    def __init__(self) -> None:
        super().__init__()
        self._streaks: dict[str, Streak] = {}
        self._habits: list[Habit] = []
        self._names: list[str] = []  # those among which they were sought
        self._searched: Period = (0.0, 0.0)
        self._trained_at = 0.0

    def train(self, training: Training) -> None:
        names = []
        for name, profile in training.roles.profiles.items():
            sensor = training.sensors[name]
            # Under a pinned baseline, a switch that is written as 0 and 1 is judged as a number.
            if not sensor.makes_items or (
                training.pinned and not (profile.numeric or training.trace(name).words)
            ):
                continue
            if (lacking := training.lacking(name, Parameters.LEARNING)) <= 0:
                names.append(name)
            elif sensor.live and profile.role in ("state", "event"):
                self.learning[name] = lacking
        since, until = self._searched
        new = max(since - training.since, 0) + abs(training.until - until)  # an import adds to the past
        share = 1.0 if until - since >= Parameters.FULL_PERIOD else Parameters.NEW_SHARE
        is_due = new >= share * (training.until - training.since)
        if is_new := names != self._names or is_due or training.pinned:
            size = Parameters.SEARCHED_TOGETHER
            groups = (names[first : first + size] for first in range(0, len(names), size))
            self._habits = [habit for group in groups for habit in _habits_among(group, training)]
            self._names = [] if training.budget.stopped else names
            self._searched = training.since, training.until
        # Judging keeps the streaks up to date, unless the past has changed, which brings training forward.
        is_early, self._trained_at = training.now < self._trained_at + DAY, training.now
        if is_new or is_early:
            self._streaks = _streaks(self._habits, replace(training, since=self._searched[0]))
            for key, trouble in training.troubles.items():
                if trouble.kind == "missed" and not training.pinned:
                    self._streaks |= _streak_before(key, trouble, training)
        self.watching = {each.sensors[0]: ["missing its habits"] for each in self._streaks.values()}

    def occasions(self, key: str, window: Window) -> Occasions | None:
        """As they are counted for the alert, if the habit is still known."""
        if key not in self._streaks:
            return None
        found = _occasions(self._streaks[key].habit, window)
        return Occasions(times=[time for _, time, _ in found], held=[held for _, _, held in found])

    def judge(self, batch: Batch) -> Iterator[Report]:
        for key, trouble in batch.troubles.items():
            if trouble.kind == "missed" and key not in self._streaks:
                yield Recovery(key, batch.since)
        for key, streak in self._streaks.items():
            if not all(name in batch.sensors for name in streak.sensors):
                continue
            broken = key in batch.troubles
            if not broken and streak.misses >= streak.misses_needed:  # found so in an imported past
                broken = True
                yield _trouble(key, streak, batch.since, batch)
            for decided, time, held in (
                _occasions(streak.habit, batch) if _may_be_due(streak.habit, batch) else ()
            ):
                streak.note(time, held)
                if broken and streak.holds >= streak.holds_needed:
                    broken = False
                    yield Recovery(key, decided)
                elif not broken and streak.misses >= streak.misses_needed:
                    broken = True
                    yield _trouble(key, streak, decided, batch)


def _patience(habit: Habit) -> float:
    allowed = habit.leeway if isinstance(habit, Routine) else habit.within
    return max(Parameters.PATIENCE, Parameters.LEAST_WAIT[habit.kind] / max(allowed, 1.0))


def _may_be_due(habit: Habit, batch: Batch) -> bool:
    """A quick look, since most batches cover a few seconds in which nothing falls due."""
    since = batch.since - wait_for(habit, _patience(habit))
    if isinstance(habit, Routine):
        return (habit.at - since - batch.calendar.offset(since)) % DAY <= batch.until - since
    times = batch.traces[habit.cause.sensor.name].times
    return bool(len(times) and times[-1] >= since)


def _occasions(habit: Habit, window: Window) -> list[tuple[float, float, bool]]:
    """When each was decided and due, and whether it held. Nobody keeps a routine in an empty place."""
    found = occasions_of(habit, window.history, window.calendar, window.since, window.until, _patience(habit))
    occasions = sorted(zip(found.decided.tolist(), found.times.tolist(), found.held.tolist(), strict=True))
    if isinstance(habit, Routine):
        return [
            each for each in occasions if each[2] or not _is_place_empty(window, each[0], habit.sensors[0])
        ]
    return occasions


def _is_place_empty(window: Window, moment: float, apart_from: str) -> bool:
    """Other sensors have states, and none has changed for a day."""
    others = (name for name, sensor in window.sensors.items() if name != apart_from and sensor.makes_items)
    traces = (window.history.trace(name, moment - DAY, moment) for name in others)
    lasts = [time for trace in traces for time in trace.times[trace.codes >= 0][-1:]]
    return bool(lasts) and max(lasts) < moment - DAY


def _trouble(key: str, streak: Streak, noticed: float, batch: Batch) -> Trouble:
    habit, since = streak.habit, batch.clock(streak.first_miss)
    outcome = habit.steps[-1]
    if isinstance(habit, Routine):
        words = wording.missed_routine(outcome.sensor, action(outcome), habit.at, streak.misses, since)
    else:
        cause = " ".join([action(habit.cause), *([circumstance(habit.condition)] if habit.condition else [])])
        words = wording.missed_habit(
            outcome.sensor, action(outcome), cause, habit.within, streak.misses, since
        )
    return Trouble(
        key=key,
        kind="missed",
        sensor=streak.sensors[0],
        since=streak.first_miss,
        noticed=noticed,
        company=streak.sensors[1:],
        blame=1.0,  # it says more than that the sensor is quiet
        nearby=Parameters.NEARBY[habit.kind],
        **words,
    )


def _streaks(habits: Sequence[Habit], training: Training) -> dict[str, Streak]:
    """Of the habits that have held often enough, by id. The longest run of misses may have been a fault."""
    streaks = {}
    for habit in habits:
        occasions = _occasions(habit, replace(training, until=training.now))
        learnt = np.array([held for decided, _, held in occasions if decided < training.until], bool)
        runs = np.sort(np.diff(np.flatnonzero(learnt), prepend=-1) - 1)
        held = int(learnt.sum())
        if len(runs) and runs[-1] > _misses_needed(habit, held, int(runs[:-1].sum())):
            runs = runs[:-1]
        missed = int(runs.sum())
        if held + missed >= Parameters.LEAST_OCCASIONS[habit.kind] and held >= Parameters.LEAST_SHARE * (
            held + missed
        ):
            streak = streaks[habit.id] = Streak(
                habit, max(_misses_needed(habit, held, missed), int(runs[-1]) + 2)
            )
            for _, time, was_held in occasions:
                streak.note(time, was_held)
    return streaks


def _streak_before(key: str, trouble: Trouble, training: Training) -> dict[str, Streak]:
    """A habit that is broken now is judged by what it was before, or it would soon be no habit."""
    earlier = replace(training, since=min(training.since, trouble.since - 2 * WEEK), until=trouble.since)
    involved = [name for name in (trouble.sensor, *trouble.company) if name in training.first_heard]
    return _streaks([habit for habit in _habits_among(involved, earlier) if habit.id == key], earlier)


def _misses_needed(habit: Habit, held: int, missed: int) -> int:
    needed = math.log(Parameters.UNLIKELY[habit.kind]) / math.log((missed + 1) / (held + missed + 2))
    return max(math.ceil(needed), Parameters.LEAST_MISSES[habit.kind])


def _habits_among(names: Sequence[str], training: Training) -> list[Habit]:
    """Those that end in a change of state. What a number does is judged as a number."""
    profiles = training.roles.profiles
    switches = [name for name in names if not profiles[name].numeric]
    entries = [times for name in switches for times in _entries(training.trace(name))]
    if not entries and not any(
        len(training.trace(name).times) > Parameters.LEAST_OCCASIONS["routine"] for name in switches
    ):
        return []
    numbers = sorted({*names} - {*switches}) if entries else []
    triggers = {name: edges for name in numbers if (edges := _triggers(name, np.array(entries), training))}
    outages = [
        (first, min(last, training.until))
        for first, last in training.history.outages
        if first < training.until
    ]
    past = Unbinned(
        training.history, training.history.start, training.until, training.sensors, outages, triggers
    )
    budget = copy(training.budget)  # it shares the flag that stops it, and has a progress of its own
    budget.progress = np.zeros(1)
    roles = Roles({name: replace(profiles[name], on_above=None) for name in names})
    search = HabitSearch(
        past, training.calendar, training.since, training.until, budget, [*switches, *triggers], roles
    )
    # Of two steps that often share a time, the one that is sometimes earlier is the cause.
    leading = {link.steps for link in search.links if link.delays.any()}
    links = (link for link in search.links if link.steps in leading or link.steps[::-1] not in leading)
    habits: list[Habit] = [*links, *search.routines]
    return [
        each for each in habits if each.steps[-1].edge is None and profiles[each.sensors[-1]].role != "input"
    ]


@dataclass(frozen=True)
class Unbinned:
    """A history whose states are its words, and its numbers cut at the levels that set a switch off.

    A recording's own bins will not do, since they are learnt from the whole file, its future too.
    """

    source: History
    start: float
    end: float
    sensors: Mapping[str, SensorInfo]
    outages: Sequence[Period]
    triggers: Mapping[str, Sequence[float]]

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        return self.source.trace(name, since, until)

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        trace = self.trace(name, since, until)
        if edges := self.triggers.get(name):
            codes = np.where(trace.codes == NUMBER, np.searchsorted(edges, trace.numbers, "right"), UNKNOWN)
            items = [_bin(name, rank, *ends) for rank, ends in enumerate(pairwise([None, *edges, None]))]
        else:
            codes = np.where(trace.codes == NUMBER, len(trace.words) + (trace.numbers != 0), trace.codes)
            items = [Item(f"{name}={word}", {"label": word}, "state") for word in (*trace.words, "0", "1")]
        return States(trace.times, codes.astype(np.int32), items)


def _bin(name: str, rank: int, low: float | None, high: float | None) -> Item:
    """Named by its rank, so that a habit keeps its id when the trigger is learnt a little differently."""
    ends: dict[str, Value] = {key: end for key, end in (("low", low), ("high", high)) if end is not None}
    return Item(f"{name}={rank}", {"label": str(rank), **ends}, "state")


def _entries(trace: Trace) -> list[Floats]:
    """For each state of a switch, some of the times at which it was entered."""
    codes = np.where(trace.codes == NUMBER, len(trace.words) + (trace.numbers != 0), trace.codes)
    found = (trace.times[codes == code] for code in np.unique(codes[codes >= 0]))
    often = (times for times in found if len(times) >= Parameters.ENTRIES)
    return [times[np.linspace(0, len(times) - 1, Parameters.ENTRIES).astype(int)] for times in often]


def _triggers(name: str, entries: Floats, training: Training) -> list[float]:
    """The sharpest level at which a switch acts as the number rises, and the sharpest as it falls."""
    trace, quarter = training.history.trace(name, training.since, training.until), Parameters.ENTRIES // 4
    usual = sampled(trace, np.linspace(training.since, training.until, 200))
    if np.isnan(usual).all():
        return []
    rows = trace.times.searchsorted(entries, "right") - 1
    readings, changes = np.sort(trace.numbers[rows]), np.diff(trace.numbers, prepend=np.nan)[rows]
    widths = readings[:, -1 - quarter] - readings[:, quarter]
    narrow, edges = widths < Parameters.NARROW * (np.nanmax(usual) - np.nanmin(usual)), set()
    for direction in (1, -1):
        steady = narrow & (np.count_nonzero(direction * changes > 0, axis=1) >= Parameters.ENTRIES - 1)
        if steady.any():
            # The reading that sets a switch off has overshot the trigger, so that is near the least of them.
            lowest, highest = readings[np.argmin(np.where(steady, widths, np.inf))][[1, -2]].tolist()
            above = trace.numbers[trace.numbers > highest]
            edges |= {lowest} if direction > 0 else {float(above.min())} if len(above) else set()
    return sorted(edge for edge in edges if not math.isnan(edge))
