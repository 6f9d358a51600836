"""What a detector is given, and what it reports."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from gateway.api.alerts import AlertKind, Priority
from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import HOUR, MINUTE, Calendar
from gateway.core.readings import NUMBER, Grade, SensorInfo, Trace
from gateway.findings.roles import LARGEST, Roles, rate_unit
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.wording import readings

# A promise in the manual: the factor by which each sensitivity widens every threshold that is learnt.
_WIDENING: dict[Grade, float] = {"low": 1.5, "normal": 1.0, "high": 0.7}
# Radios lose reports, so a number is taken to hold for this long into a gap.
_BRIDGED = 30.0 * MINUTE


@dataclass(kw_only=True)
class Trouble:
    """One thing that one detector finds wrong. Reported again while it is open, it only renews the words."""

    key: str  # the same whenever this thing is wrong
    kind: AlertKind
    sensor: str
    since: float  # when it seems to have begun
    noticed: float
    sentence: str
    past: str = ""  # how the sentence begins once it is over: "The fridge was open"
    figures: str = ""  # and how it then ends: "It is usually closed again within 2 minutes."
    alone: str = ""  # if the sentence tells of the company too, one that does not
    priority: Priority = "normal"
    company: Sequence[str] = ()  # other sensors that are part of it
    related: Sequence[str] = ()  # healthy sensors that it was compared with
    state: str | float | None = None  # the reading that was wrong, or lasted too long
    expected: float | None = None  # what a number should have read, or the level that it should have passed
    margin: float | None = None  # how far from that it may be
    farthest: float = 0.0  # how far it was in the reading that `figures` gives
    blame: float = 0.0  # orders the troubles that are noticed together
    nearby: float = 0.0  # a like trouble that began within this many seconds has the same cause
    repeats: int = 0  # how often the same trouble was raised in the day before
    ended: float | None = None
    accepted: bool = False  # it ended only because the new level was taken as usual


class Recovery(NamedTuple):
    """The end of a trouble."""

    key: str
    noticed: float
    since: float | None = None  # when the sensor was right again, if that was earlier
    accepted: bool = False


Report = Trouble | Recovery


class PastTrouble(NamedTuple):
    """A trouble that may be open or over, and what the owner has said of it."""

    trouble: Trouble
    normal: bool
    confirmed: bool


@dataclass(frozen=True)
class Window:
    """A part of the history, which includes `since` and not `until`."""

    history: History
    calendar: Calendar
    sensors: Mapping[str, SensorInfo]  # in the order of their names
    roles: Roles
    since: float
    until: float
    troubles: Mapping[str, Trouble]  # those that are open where judging goes on, by key

    def trace(self, name: str, since: float | None = None) -> Trace:
        """A meter's total comes as its rate."""
        return self.roles.readings(self.history, name, self.since if since is None else since, self.until)

    def described(self, name: str) -> SensorInfo:
        """With the unit of what `trace` gives."""
        sensor = self.history.sensors[name]
        return replace(sensor, unit=rate_unit(sensor)[0]) if self.roles.is_total(name) else sensor

    def clock(self, moment: float) -> str:
        """With its date, since an alert may be read days later."""
        return readings.moment(self.calendar.datetime(moment))

    def ticks(self, step: float, lead: float = 0.0) -> Floats:
        """The multiples of `step` in the window, and in the `lead` seconds before it."""
        return step * np.arange(
            math.ceil((self.since - lead) / step), math.ceil(self.until / step), dtype=float
        )

    def has_tick(self, step: float) -> bool:
        return math.ceil(self.since / step) * step < self.until

    def table(self, names: Sequence[str], ticks: Floats) -> Floats:
        """The numbers in force: a row for each tick and a column for each sensor, with NaN for unknown."""
        table = np.full((len(ticks), len(names)), np.nan, order="F")
        for column, name in enumerate(names):
            if len(ticks) and name in self.history.sensors:
                trace = bridged(self.trace(name, ticks[0] - _BRIDGED))
                table[:, column] = np.append(np.nan, trace.numbers)[trace.times.searchsorted(ticks, "right")]
        table[self.unheard(ticks)] = np.nan
        return table.clip(-LARGEST, LARGEST, out=table)

    def unheard(self, ticks: Floats) -> Bools:
        """Which ticks fall while nobody was listening."""
        unheard = np.zeros(len(ticks), bool)
        for first, last in self.history.outages if len(ticks) else ():
            if last > ticks[0] and first < ticks[-1]:
                unheard[ticks.searchsorted(first, "right") : ticks.searchsorted(last)] = True
        return unheard


def bridged(trace: Trace) -> Trace:
    """Each gap in the readings begins later, so that short ones vanish."""
    if not len(trace.codes) or trace.codes.min() >= NUMBER:
        return trace
    times = trace.times + _BRIDGED * (trace.codes < NUMBER)
    kept = times <= np.minimum.accumulate(times[::-1])[::-1]
    return Trace(times[kept], trace.numbers[kept], trace.codes[kept], trace.words)


@dataclass(frozen=True)
class Training(Window):
    """The training period."""

    now: float  # where judging goes on, which is later than `until` under a pinned baseline
    pinned: bool  # the owner vouches for the period
    sensitivity: Grade
    past: Mapping[str, Sequence[PastTrouble]]  # by key
    first_heard: Mapping[str, float]  # for the sensors that have rows in the period
    budget: Budget

    def widening(self, name: str) -> float:
        return _WIDENING[self.sensors[name].sensitivity or self.sensitivity]

    def watched(self, name: str) -> float:
        return self.until - max(self.first_heard[name], self.since)

    def lacking(self, name: str, needed: float) -> float:
        """The seconds of readings that a sensor is short of. An hour short is no reason to wait a day."""
        return needed - HOUR - self.watched(name)

    def confirmed(self) -> set[str]:
        """The keys of the open troubles that the owner has confirmed."""
        return {
            key
            for key in self.troubles
            if any(p.confirmed and p.trouble.ended is None for p in self.past[key])
        }

    def is_marked_normal(self, key: str) -> bool:
        return any(each.normal for each in self.past.get(key, ()))


@dataclass(frozen=True)
class Batch(Window):
    """The new readings that are to be judged."""

    traces: Mapping[str, Trace] = field(repr=False)  # each sensor's own rows, read once for all detectors

    def abandoned(self, prefix: str, judged: Container[str]) -> Iterator[Recovery]:
        """Ends the open troubles with this sort of key whose sensors are no longer judged in that way."""
        for key, trouble in self.troubles.items():
            if key.startswith(prefix) and trouble.sensor not in judged:
                yield Recovery(key, self.since)


class Detector(ABC):
    """Looks for one sort of trouble. It keeps nothing that it cannot learn again after a restart."""

    subject: ClassVar[str] = ""  # what it learns, in the owner's words

    def __init__(self) -> None:
        self.watching: dict[str, list[str]] = {}  # by sensor: what it looks for, in the owner's words
        self.learning: dict[str, float] = {}  # by sensor: the seconds of readings that it still lacks
        self.outdated = False  # it wants to be trained again, even under a pinned baseline

    def is_ready(self, name: str, needed: float, training: Training) -> bool:
        """Whether a sensor has been watched for long enough. If it has not, it is noted as being learnt."""
        lacking = 0.0 if training.pinned else training.lacking(name, needed)
        if lacking > 0 and training.sensors[name].live:
            self.learning[name] = lacking
        return lacking <= 0

    def train(self, training: Training) -> None:  # noqa: B027  (some have nothing to learn)
        """Replace all that was learnt before. `watching` and `learning` have been emptied."""

    @abstractmethod
    def judge(self, batch: Batch) -> Iterator[Report]:
        """The troubles that begin or end in the batch. Those of one key come in order."""


class Turn(NamedTuple):
    """A condition has lasted long enough to open a trouble, or to end it."""

    opens: bool
    row: int  # where the condition began
    noticed: float


def turns(
    times: Floats,
    wrong: Bools,
    right: Bools,
    window: Window,
    is_open: bool,
    waits: tuple[Floats | float, Floats | float],
) -> Iterator[Turn]:
    """A trouble opens once `wrong` has lasted the first wait, and ends once `right` has lasted the second.

    Each row holds until the next, and may have a wait of its own. The rows must reach back from the window by
    the longest wait.
    """
    found = []
    for opens, holds, wait in ((True, wrong, waits[0]), (False, right, waits[1])):
        edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
        rows, ends = edges[::2], np.append(times, window.until)[edges[1::2]]
        due = np.where(holds, times + wait, np.inf)
        noticed = np.maximum(np.minimum.reduceat(due, rows) if len(rows) else ends, window.since)
        lasted = noticed < ends
        found += [
            Turn(opens, *each) for each in zip(rows[lasted].tolist(), noticed[lasted].tolist(), strict=True)
        ]
    for turn in sorted(found, key=lambda turn: turn.noticed):
        if turn.opens != is_open:
            is_open = turn.opens
            yield turn
