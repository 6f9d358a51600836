"""One sensor's newest rows, which are kept in memory."""

from array import array
from bisect import bisect_right

import numpy as np

from gateway.core.readings import Trace
from gateway.history.traces import with_own_words


class RecentRows:
    """Cheap to add a row to, and to read the end of. Its owner holds a lock around each call."""

    __slots__ = ("_codes", "_numbers", "_words", "times")

    def __init__(self) -> None:
        self._clear()

    def __len__(self) -> int:
        return len(self.times)

    def extend(self, trace: Trace) -> None:
        times, codes = trace.times.tolist(), trace.codes.tolist()
        if self.times and times and times[0] < self.times[-1]:  # times never fall
            times = np.maximum(trace.times, self.times[-1]).tolist()
        if trace.words:
            known, words = self._words, trace.words
            codes = [code if code < 0 else known.setdefault(words[code], len(known)) for code in codes]
        self.times.extend(times)
        self._numbers.extend(trace.numbers.tolist())
        self._codes.extend(codes)

    def in_force_at(self, moment: float) -> int:
        """The position of the last row at or before that moment, or -1."""
        return bisect_right(self.times, moment) - 1

    def copy(self, start: int, stop: int | None = None) -> Trace:
        times, numbers = np.frombuffer(self.times[start:stop]), np.frombuffer(self._numbers[start:stop])
        return Trace(times, numbers, np.frombuffer(self._codes[start:stop], np.int32), list(self._words))

    def forget_first(self, count: int) -> None:
        rest = with_own_words(self.copy(count))
        self._clear()
        self.extend(rest)

    def _clear(self) -> None:
        self.times, self._numbers, self._codes = array("d"), array("d"), array("i")
        self._words: dict[str, int] = {}
