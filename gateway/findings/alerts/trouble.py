"""What a detector is given, and what it reports."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from gateway.api.alerts import AlertKind
from gateway.core.calendar import HOUR, Calendar
from gateway.core.readings import NUMBER, SILENT, SensorInfo, Trace
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.wording import readings

Period = tuple[float, float]


def senses_people(sensor: SensorInfo) -> bool:
    return sensor.device_class in ("motion", "occupancy", "presence")


@dataclass(kw_only=True)
class Trouble:
    """One thing that one detector finds wrong."""

    key: str  # the same whenever this thing is wrong
    kind: AlertKind
    sensor: str
    since: float  # when it seems to have begun
    noticed: float
    sentence: str
    alone: str = ""  # if the sentence tells of the company too, one that does not
    company: Sequence[str] = ()  # the other sensors that it involves
    state: str | float | None = None  # the value that has lasted too long, or was unusual
    expected: float | None = None  # what an unusual number should have read
    blame: float = 0.0  # orders the troubles that are noticed together
    nearby: float = 0.0  # a like trouble that began within this many seconds has the same cause
    ended: float | None = None
    slight: bool = False  # it ended without going far, so it is learnt


class Recovery(NamedTuple):
    """The end of a trouble."""

    key: str
    noticed: float
    slight: bool = False


Report = Trouble | Recovery


@dataclass(frozen=True)
class Stretch:
    """A part of the history, which includes `since` and not `until`."""

    history: History
    calendar: Calendar
    sensors: Mapping[str, SensorInfo]  # in the order of their names
    since: float
    until: float
    troubles: Mapping[str, Trouble]  # those that are open where judging goes on, by key

    def trace(self, name: str, since: float | None = None) -> Trace:
        return self.history.trace(name, self.since if since is None else since, self.until)

    def clock(self, moment: float) -> str:
        """With its date, since an alert may be read days later."""
        return readings.moment(self.calendar.datetime(moment))


@dataclass(frozen=True)
class Lesson(Stretch):
    """The period to learn from."""

    now: float  # where judging goes on, which is later than `until` under a pinned baseline
    pinned: bool  # the owner vouches for the period
    faults: Mapping[str, Sequence[Period]]  # by sensor: what must not be learnt
    normal: Mapping[str, Sequence[Period]]  # by sensor: what the owner has called normal
    ended: Mapping[str, float]  # by key: when that trouble last ended
    passing: int  # how many alerts for unusual numbers came and went in the last week
    budget: Budget

    @cached_property
    def outlines(self) -> dict[str, "Outline"]:
        """Of the sensors that have rows in the period. Without them, each detector would read every row."""
        traces = ((name, self.trace(name)) for name in self.sensors if not self.budget.stopped)
        return {name: Outline.of(trace, self) for name, trace in traces if len(trace.times)}


class Outline(NamedTuple):
    """What sort of readings a sensor has in a lesson."""

    measure: bool  # amounts, as opposed to words or a switch that is written as 0 and 1
    numbered: bool  # numbers, which may be those of a switch
    was_away: bool  # silent or offline at some time
    watched: float  # for how many seconds it has been known

    @classmethod
    def of(cls, trace: Trace, lesson: Lesson) -> "Outline":
        numbers = trace.numbers[trace.codes == NUMBER]
        numbered = len(numbers) > np.count_nonzero(trace.codes >= 0)
        return cls(
            measure=bool(numbered and np.any((numbers != 0) & (numbers != 1))),
            numbered=bool(numbered),
            was_away=bool(trace.codes.min() <= SILENT),
            watched=lesson.until - max(float(trace.times[0]), lesson.since),
        )

    def lacking(self, needed: float) -> float:
        """The seconds of readings that it is short of. An hour short is no reason to wait a day."""
        return needed - HOUR - self.watched


@dataclass(frozen=True)
class News(Stretch):
    """The period to judge."""

    traces: Mapping[str, Trace] = field(repr=False)  # each sensor's rows, read once for all the detectors


class Detector(ABC):
    """Looks for one sort of trouble. It keeps nothing that it cannot learn again after a restart."""

    subject: ClassVar[str] = ""  # what it learns, in the owner's words

    def __init__(self) -> None:
        self.learning: dict[str, float] = {}  # the seconds of readings that each sensor still lacks
        self.outdated = False  # it wants another lesson, even under a pinned baseline

    def learn(self, lesson: Lesson) -> None:  # noqa: B027  (some have nothing to learn)
        """Replace all that was learnt before."""

    @abstractmethod
    def judge(self, news: News) -> Iterator[Report]:
        """The troubles that begin or end in the period. Those of one key come in order."""
