"""The kept transactions in arrival order: for each, its last node in the tree and its time."""

import numpy as np

from gateway.arrays import Floats, Ids


class Log:
    """Addressed by position in the stream, from 0. An entry is never overwritten, so slices stay valid."""

    def __init__(self, start: int) -> None:
        self.start = start  # entries before this one may be dropped
        self.stop = start
        self._origin = start
        self._ends: Ids = np.empty(0, np.int32)
        self._times: Floats = np.empty(0, np.float64)

    @property
    def nbytes(self) -> int:
        return self._ends.nbytes + self._times.nbytes

    def ends(self, start: int, stop: int) -> Ids:
        return self._ends[start - self._origin : stop - self._origin]

    def times(self, start: int, stop: int) -> Floats:
        return self._times[start - self._origin : stop - self._origin]

    def extend(self, times: Floats) -> Ids:
        """Add entries, and return their ends for the caller to fill."""
        start, stop = self.stop, self.stop + len(times)
        if stop - self._origin > len(self._ends):
            self._move(capacity=(stop - self.start) * 9 // 8 + 256)
        self.stop = stop
        self.times(start, stop)[:] = times
        return self.ends(start, stop)

    def _move(self, capacity: int) -> None:
        ends, times = np.empty(capacity, np.int32), np.empty(capacity, np.float64)
        ends[: self.stop - self.start] = self.ends(self.start, self.stop)
        times[: self.stop - self.start] = self.times(self.start, self.stop)
        self._origin, self._ends, self._times = self.start, ends, times
