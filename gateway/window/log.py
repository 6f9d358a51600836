"""The kept transactions in arrival order: for each, its last node in the tree and its time."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ids

# As the arrays fill, this many entries move to their successors for each new one, so no call moves them all.
_PACE = 32


class _Arrays(NamedTuple):
    origin: int  # the position in the stream of their first entry
    ends: Ids
    times: Floats

    def part(self, start: int, stop: int) -> tuple[Ids, Floats]:
        entries = slice(start - self.origin, stop - self.origin)
        return self.ends[entries], self.times[entries]


class ArrivalLog:
    """Addressed by position in the stream, from 0. An entry is never overwritten, so slices stay valid."""

    def __init__(self, start: int) -> None:
        self.start = start  # entries before this one may be dropped
        self.stop = start
        self._arrays = self._new_arrays(start)
        self._successors: _Arrays | None = None
        self._moved = start  # the successors have the entries before this one

    @property
    def nbytes(self) -> int:
        return self._arrays.ends.nbytes + self._arrays.times.nbytes

    def ends(self, start: int, stop: int) -> Ids:
        return self._arrays.part(start, stop)[0]

    def times(self, start: int, stop: int) -> Floats:
        return self._arrays.part(start, stop)[1]

    def extend(self, times: Floats) -> Ids:
        """Add entries, and return their ends for the caller to fill."""
        start, stop = self.stop, self.stop + len(times)
        while (room := self._arrays.origin + len(self._arrays.ends) - stop) < 0:
            self._arrays, self._successors = self._move(start, stop), None
        if start - _PACE * room > self.start:
            self._move(start - _PACE * room, stop)
        self.stop = stop
        self.times(start, stop)[:] = times
        return self.ends(start, stop)

    def _move(self, until: int, stop: int) -> _Arrays:
        if self._successors is None:
            self._successors, self._moved = self._new_arrays(stop), self.start
        old, new = (arrays.part(self._moved, until) for arrays in (self._arrays, self._successors))
        new[0][:], new[1][:] = old
        self._moved = until
        return self._successors

    def _new_arrays(self, stop: int) -> _Arrays:
        size = (stop - self.start) * 9 // 8 + 256
        return _Arrays(self.start, np.empty(size, np.int32), np.empty(size, np.float64))
