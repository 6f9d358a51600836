"""Sensors' changes, gathered into traces for the history."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.readings import NUMBER, Trace
from gateway.history.traces import picked


class TraceWriter:
    """The rows of one sensor that nobody has taken yet. The sensor adds its numbers directly, for speed."""

    __slots__ = ("flat", "others")

    def __init__(self) -> None:
        self.flat: list[float] = []  # time, number, time, number
        self.others: dict[int, str | int] = {}  # a word or a code, by row

    def add_other(self, time: float, word_or_code: str | int) -> None:
        self.others[len(self.flat) // 2] = word_or_code
        self.flat += (time, math.nan)

    def shift(self, seconds: float) -> None:
        self.flat[::2] = [time + seconds for time in self.flat[::2]]


def take_traces(writers: Sequence[TraceWriter], every: float | None) -> list[Trace]:
    """Empty the writers. Most hold a row or two, so all become arrays together, and are thinned together."""
    flat: list[float] = []
    bounds, words, other_rows, other_codes = [0], [], [], []
    for writer in writers:
        own: dict[str, int] = {}
        for row, other in writer.others.items():
            other_rows.append(bounds[-1] + row)
            other_codes.append(own.setdefault(other, len(own)) if isinstance(other, str) else other)
        flat += writer.flat
        bounds.append(len(flat) // 2)
        words.append(list(own))
        writer.flat.clear()
        writer.others.clear()
    times, numbers = np.array(flat, np.float64).reshape(-1, 2).T.copy()
    codes = np.full(len(times), NUMBER, np.int32)
    codes[other_rows] = other_codes
    if every and len(times):
        firsts = np.zeros(len(times) + 1, np.bool_)
        firsts[bounds] = True
        kept = _worth_keeping(times // every, numbers, firsts[:-1])
        bounds = np.concatenate(([0], np.cumsum(kept)))[bounds].tolist()
        times, numbers, codes = times[kept], numbers[kept], codes[kept]
    return [
        Trace(times[start:stop], numbers[start:stop], codes[start:stop], own_words)
        for (start, stop), own_words in zip(pairwise(bounds), words, strict=True)
    ]


def thinned(trace: Trace, every: float) -> Trace:
    """Within a tick, a run of numbers keeps its lowest, highest and last. A switch's 0 and 1 all stay."""
    if len(trace.times) < 3:
        return trace
    return picked(
        trace, _worth_keeping(trace.times // every, trace.numbers, np.arange(len(trace.times)) == 0)
    )


def _worth_keeping(ticks: Floats, numbers: Floats, firsts: Bools) -> Bools:
    """`firsts` marks where each sensor's rows begin."""
    alone = np.isnan(numbers) | (numbers == 0) | (numbers == 1)
    begins = firsts.copy()
    begins[1:] |= (ticks[1:] != ticks[:-1]) | alone[1:] | alone[:-1]
    kept: Bools = np.append(begins[1:], True)
    if kept.all():
        return kept
    starts, run_of = np.flatnonzero(begins), np.cumsum(begins) - 1
    for extreme in (np.minimum, np.maximum):
        rows = np.flatnonzero(numbers == extreme.reduceat(numbers, starts)[run_of])
        kept[rows[np.diff(run_of[rows], prepend=-1) != 0]] = True
    # With the rows between them gone, two equal numbers may have come together.
    rows, sensor_of = np.flatnonzero(kept), np.cumsum(firsts)
    before, after = rows[:-1], rows[1:]
    parted = (after - before > 1) & (sensor_of[before] == sensor_of[after])
    kept[after[parted & (numbers[before] == numbers[after])]] = False
    return kept
