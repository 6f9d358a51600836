"""Cutting, joining, comparing and thinning one sensor's rows."""

from collections.abc import Sequence

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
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
