"""Clocks that stop while nobody is listening, or nobody is there."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR
from gateway.findings.alerts.trouble import Period

# A night's sleep or a day at work is shorter. After this long with no change anywhere, the place is empty.
EMPTY_AFTER = 12.0 * HOUR
# For this long after any change, someone is taken to be about.
BUSY_FOR = 1.0 * HOUR


class Stopwatch:
    """Counts the time outside some periods."""

    def __init__(self, stops: Iterable[Period]) -> None:
        merged: list[list[float]] = []
        for first, last in sorted(stops):
            if merged and first <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], last)
            else:
                merged.append([first, last])
        self._edges = np.array(merged or [[0.0, 0.0]]).ravel()
        lengths = np.diff(self._edges)[::2]
        self._lost = np.concatenate([[0.0], np.cumsum(lengths)])  # before each stop, and after them all

    def read(self, times: Floats) -> Floats:
        lost: Floats = np.interp(times, self._edges, np.repeat(self._lost, 2)[1:-1])
        return times - lost

    def after(self, start: float, seconds: float) -> float:
        """When it has run for that long."""
        reading = self.read(np.array([start]))[0] + seconds
        stops_passed = np.searchsorted(self._edges[::2] - self._lost[:-1], reading, "right")
        return float(reading + self._lost[stops_passed])


class Clocks(NamedTuple):
    """The ways in which a spell is timed."""

    lived: Stopwatch  # it stops while the place is empty
    busy: Stopwatch  # it runs only while someone is plainly about
    homecomings: Sequence[float]  # the first changes after a day or more with none

    @classmethod
    def always(cls, listening: Stopwatch) -> "Clocks":
        """For a number, which moves whether or not anyone is there."""
        return cls(listening, listening, ())


class Activity:
    """The lulls between one change of state and the next, over all the sensors of a place."""

    def __init__(self) -> None:
        self.last: float | None = None
        self._lulls: list[Period] = []

    def add(self, changes: Sequence[Floats]) -> Floats:
        """Returns the new times in order, after the last one that was known."""
        times = np.unique(np.concatenate([[] if self.last is None else [self.last], *changes]))
        if self.last is not None:
            times = times[times >= self.last]
        for row in np.flatnonzero(np.diff(times) > BUSY_FOR).tolist():
            self._lulls.append((float(times[row]), float(times[row + 1])))
        self.last = float(times[-1]) if len(times) else None
        return times

    def clocks(self, until: float, outages: Sequence[Period]) -> Clocks:
        lulls = [*self._lulls, *([] if self.last is None else [(self.last, until)])]
        lived, busy = (
            Stopwatch([*outages, *((first + grace, last) for first, last in lulls if first + grace < last)])
            for grace in (EMPTY_AFTER, BUSY_FOR)
        )
        return Clocks(lived, busy, [last for first, last in self._lulls if last - first > DAY])
