"""A sensor's changes, gathered into traces."""

import math

import numpy as np

from gateway.core.readings import NUMBER, Trace
from gateway.history.traces import picked, without_repeats


class TraceWriter:
    """The rows of one sensor that nobody has taken yet."""

    __slots__ = ("_others", "flat")

    def __init__(self) -> None:
        self.flat: list[float] = []  # time, number, time, number. The sensor adds to it directly, for speed
        self._others: dict[int, str | int] = {}  # a word or a code, by row

    def add(self, time: float, number: float) -> None:
        self.flat += (time, number)

    def add_other(self, time: float, word_or_code: str | int) -> None:
        self._others[len(self.flat) // 2] = word_or_code
        self.add(time, math.nan)

    def shift(self, seconds: float) -> None:
        self.flat[::2] = [time + seconds for time in self.flat[::2]]

    def clear(self) -> None:
        self.flat.clear()
        self._others.clear()

    def take(self) -> Trace:
        times, numbers = np.array(self.flat[::2], np.float64), np.array(self.flat[1::2], np.float64)
        codes = np.full(len(times), NUMBER, np.int32)
        words: dict[str, int] = {}
        for row, other in self._others.items():
            codes[row] = words.setdefault(other, len(words)) if isinstance(other, str) else other
        self.clear()
        return Trace(times, numbers, codes, list(words))


def thinned(trace: Trace, every: float) -> Trace:
    """Within a tick, a run of numbers keeps its lowest, highest and last. A switch's 0 and 1 all stay."""
    if len(trace.times) < 3:
        return trace
    ticks, numbers = trace.times // every, trace.numbers
    if not (ticks[2:] == ticks[:-2]).any():
        return trace
    alone = (trace.codes != NUMBER) | (numbers == 0) | (numbers == 1)
    first = np.concatenate(([True], (ticks[1:] != ticks[:-1]) | alone[1:] | alone[:-1]))
    starts, run_of = np.flatnonzero(first), np.cumsum(first) - 1
    kept = np.append(first[1:], True)
    for extreme in (np.minimum, np.maximum):
        rows = np.flatnonzero(numbers == extreme.reduceat(numbers, starts)[run_of])
        kept[rows[np.diff(run_of[rows], prepend=-1) != 0]] = True
    return without_repeats(picked(trace, kept))
