"""Gathering, cutting, joining, comparing and thinning one sensor's rows."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints, offsets_of
from gateway.core.readings import NUMBER, UNKNOWN, Trace

NO_ROWS = Trace(np.empty(0), np.empty(0), np.empty(0, np.int32), ())


def unknown_from(moment: float) -> Trace:
    return Trace(np.array([moment]), np.array([np.nan]), np.array([UNKNOWN], np.int32), ())


def picked(trace: Trace, rows: slice | Bools | Ints) -> Trace:
    return Trace(trace.times[rows], trace.numbers[rows], trace.codes[rows], trace.words)


def joined(traces: Sequence[Trace]) -> Trace:
    """The rows of all of them in turn, with one list of words."""
    if len(traces) < 2:
        return traces[0] if traces else NO_ROWS
    positions: dict[str, int] = {}
    codes = [
        _recoded(trace, [positions.setdefault(word, len(positions)) for word in trace.words]).codes
        for trace in traces
    ]
    times, numbers = (np.concatenate(column) for column in zip(*(each[:2] for each in traces), strict=True))
    return Trace(times, numbers, np.concatenate(codes), list(positions))


def with_own_words(trace: Trace) -> Trace:
    """The same rows, listing only the words that they use."""
    if not trace.words:
        return trace
    used = np.bincount(trace.codes[trace.codes >= 0], minlength=len(trace.words)) > 0
    words = [word for word, is_used in zip(trace.words, used.tolist(), strict=True) if is_used]
    return _recoded(trace, np.cumsum(used) - 1)._replace(words=words)


def _recoded(trace: Trace, positions: Sequence[int] | Ints) -> Trace:
    if not trace.words:
        return trace
    codes = np.where(trace.codes >= 0, np.asarray(positions, np.int32)[trace.codes.clip(0)], trace.codes)
    return trace._replace(codes=codes)


def without_repeats(trace: Trace) -> Trace:
    """Only the rows that change the value."""
    changes = np.ones(len(trace.times), bool)
    changes[1:] = _differ(picked(trace, slice(1, None)), picked(trace, slice(None, -1)))
    return picked(trace, changes)


def same_values(one: Trace, other: Trace) -> bool:
    if len(one.times) != len(other.times):
        return False
    both, count = joined([one, other]), len(one.times)
    return not _differ(picked(both, slice(count)), picked(both, slice(count, None))).any()


def same_rows(one: Trace, other: Trace) -> bool:
    return np.array_equal(one.times, other.times) and same_values(one, other)


def in_order_of_time(traces: Sequence[Trace]) -> Trace:
    both = joined(traces)
    return picked(both, np.argsort(both.times, kind="stable"))


def rows_in(trace: Trace, since: float, until: float) -> Trace:
    """Unlike `Trace.between`, this leaves out the earlier row that is still in force."""
    return picked(trace, slice(*trace.times.searchsorted((since, until)).tolist()))


def _differ(one: Trace, other: Trace) -> Bools:
    """Row by row, for two traces with the same words."""
    differ: Bools = (one.codes != other.codes) | ((one.codes == NUMBER) & (one.numbers != other.numbers))
    return differ


def thinned_to(trace: Trace, points: int) -> Trace:
    """The first row, and from each equal stretch of time its extremes and the last row, which then holds."""
    if len(trace.times) <= points:
        return trace
    is_number = trace.codes == NUMBER
    # The extremes of the codes keep a spell with no reading, or in another state, in sight.
    measures = [trace.numbers] if is_number.any() else []
    measures += [] if is_number.all() else [np.where(is_number, np.nan, trace.codes)]
    stretches = max(1, (points - 1) // (2 * len(measures) + 1))
    edges = np.linspace(trace.times[0], trace.times[-1], stretches, endpoint=False)
    starts = np.unique(trace.times.searchsorted(edges))
    kept = np.zeros(len(trace.times), bool)
    kept[0] = kept[starts - 1] = True
    for values in measures:
        for extreme in (np.fmin, np.fmax):
            kept[_first_rows_at(extreme.reduceat(values, starts), values, starts)] = True
    return picked(trace, kept)


def _first_rows_at(wanted: Floats, values: Floats, starts: Ints) -> Ints:
    """In each stretch, the first row that has the value wanted there."""
    stretch_of = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    rows = np.flatnonzero(values == wanted[stretch_of])
    first: Ints = rows[np.diff(stretch_of[rows], prepend=-1) != 0]
    return first


class TraceWriter:
    """The rows of one sensor that nobody has taken yet. The sensor adds its numbers directly, for speed."""

    __slots__ = ("flat", "others")

    def __init__(self) -> None:
        self.flat: list[float] = []  # time, number, time, number
        self.others: dict[int, str | int] = {}  # a word or a code, by row

    def add_other(self, time: float, word_or_code: str | int) -> None:
        self.others[len(self.flat) // 2] = word_or_code
        self.flat += (time, math.nan)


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
        bounds = offsets_of(kept)[bounds].tolist()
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
    starts = np.flatnonzero(begins)
    for extreme in (np.minimum, np.maximum):
        kept[_first_rows_at(extreme.reduceat(numbers, starts), numbers, starts)] = True
    # With the rows between them gone, two equal numbers may have come together.
    rows, sensor_of = np.flatnonzero(kept), np.cumsum(firsts)
    before, after = rows[:-1], rows[1:]
    parted = (after - before > 1) & (sensor_of[before] == sensor_of[after])
    kept[after[parted & (numbers[before] == numbers[after])]] = False
    return kept
