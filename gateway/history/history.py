"""The History protocol, and its two forms: whole in memory, and read a piece at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from gateway.core.readings import SensorInfo, States, Trace
from gateway.history.periods import ALWAYS, Period, clipped, gaps
from gateway.history.traces import joined, picked


class History(Protocol):
    """The history as it stood at one moment. It is safe to read from any thread."""

    @property
    def start(self) -> float:
        """The time of the oldest reading, or `end` if there is none."""

    @property
    def end(self) -> float:
        """The time up to which everything is known: a daemon's now, or a recording's last reading."""

    @property
    def sensors(self) -> Mapping[str, SensorInfo]: ...

    @property
    def outages(self) -> Sequence[Period]:
        """The periods in which nobody was listening, so that no reading says nothing of the sensors."""

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        """A sensor's rows before `until`, from the one that is in force at `since`."""

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        """The same rows as changes of item, under today's bins."""


@dataclass(frozen=True)
class MemoryHistory:
    """`label` is the sensor policy's way from a trace to its items."""

    sensors: Mapping[str, SensorInfo]
    traces: Mapping[str, Trace]
    label: Callable[[SensorInfo, Trace], States]
    end: float
    outages: Sequence[Period] = ()

    @property
    def start(self) -> float:
        return min(
            (float(each.times[0]) for each in self.traces.values() if len(each.times)), default=self.end
        )

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        return self.traces[name].between(since, until)

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        return self.label(self.sensors[name], self.traces[name]).between(since, until)


def _unlabelled(sensor: SensorInfo, trace: Trace) -> States:
    raise KeyError(sensor.name)


NO_HISTORY = MemoryHistory({}, {}, _unlabelled, 0.0)


class RowSource(Protocol):
    """The rows of many sensors. Any thread may read them."""

    def read(self, name: str, since: float, until: float) -> Trace: ...

    def extents(self) -> Mapping[str, Period]:
        """The times of each sensor's first and last rows."""


@dataclass(frozen=True)
class KeptHistory:
    """Rows that are added after `end` are not seen, and neither is what lies outside the `shown` periods."""

    rows: RowSource
    described: Mapping[str, SensorInfo]
    label: Callable[[SensorInfo, Trace], States]
    end: float
    covered: Sequence[Period]  # by listening or by an import
    shown: Sequence[Period] = (ALWAYS,)

    @cached_property
    def sensors(self) -> Mapping[str, SensorInfo]:
        too_old = {name for name, (_, last) in self._extents.items() if last < self.shown[0][0]}
        return {name: info for name, info in self.described.items() if info.live or name not in too_old}

    @cached_property
    def start(self) -> float:
        oldest = min(
            (self._extents[name][0] for name in self.sensors.keys() & self._extents), default=self.end
        )
        return min(max(oldest, self._known[0][0] if self._known else self.shown[0][0]), self.end)

    @cached_property
    def outages(self) -> Sequence[Period]:
        return gaps(self._known, (self.start, self.end))

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        until = min(until, math.nextafter(self.end, math.inf))
        if since >= self.shown[-1][0]:
            return self.rows.read(name, since, until)
        pieces, reached = [], -math.inf
        for start, end in clipped(self.shown, (since, until)):
            piece = self.rows.read(name, start, end)
            pieces.append(picked(piece, slice(int(piece.times.searchsorted(reached)), None)))
            reached = end
        return joined(pieces)

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        return self.label(self.described[name], self.trace(name, since, until))

    @cached_property
    def _extents(self) -> Mapping[str, Period]:
        return self.rows.extents()

    @cached_property
    def _known(self) -> list[Period]:
        return [part for period in self.shown for part in clipped(self.covered, period)]
