"""Fewer rows for a chart, which still show every peak and dip."""

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.readings import NUMBER, Trace
from gateway.history.traces import picked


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
