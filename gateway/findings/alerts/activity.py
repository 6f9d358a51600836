"""A clock that stops while nobody is listening, or nobody is there."""

from collections.abc import Iterable, Sequence

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import HOUR
from gateway.findings.alerts.trouble import Period

# A night's sleep or a day at work is shorter. After this long with no change anywhere, the place is empty.
EMPTY_AFTER = 12.0 * HOUR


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


class Activity:
    """The long gaps between one change of state and the next, over all the sensors of a place."""

    def __init__(self) -> None:
        self.last: float | None = None
        self._empty: list[Period] = []

    def add(self, changes: Sequence[Floats]) -> Floats:
        """Returns the new times in order, after the last one that was known."""
        times = np.unique(np.concatenate([[] if self.last is None else [self.last], *changes]))
        if self.last is not None:
            times = times[times >= self.last]
        for row in np.flatnonzero(np.diff(times) > EMPTY_AFTER).tolist():
            self._empty.append((float(times[row]) + EMPTY_AFTER, float(times[row + 1])))
        self.last = float(times[-1]) if len(times) else None
        return times

    def stops(self, until: float) -> list[Period]:
        still_empty = self.last is not None and self.last + EMPTY_AFTER < until
        return [*self._empty, *([((self.last or 0.0) + EMPTY_AFTER, until)] if still_empty else [])]
