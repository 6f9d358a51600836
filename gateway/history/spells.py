"""Spells: how long a sensor stays in one state, leaving out the time in which nobody could know."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints
from gateway.core.readings import NUMBER, UNKNOWN, Trace
from gateway.history.periods import Period, union


class Spells(NamedTuple):
    """Stays in one state, in order. An outage or a time with no reading neither ends one nor adds to it."""

    rows: Ints  # the row at which each begins
    starts: Floats
    lengths: Floats  # the last one's is its length so far
    states: Ints
    whole: Bools  # it was seen to begin and to end, with no gap between


def spells_of(times: Floats, states: Ints | Ids, until: float, outages: Iterable[Period] = ()) -> Spells:
    """`states` has a code for each row. A negative code means that there is no reading."""
    known = states >= 0
    rows = np.flatnonzero(known)
    rows = rows[np.diff(states[rows], prepend=UNKNOWN) != 0]
    if not len(rows):
        return Spells(rows, np.empty(0), np.empty(0), rows, np.empty(0, np.bool_))
    gaps = union(outages)
    lengths = np.add.reduceat(np.diff(time_outside(np.append(times, until), gaps)) * known, rows)
    starts, stops = times[rows], np.append(times[rows[1:]], until)
    # A change that is first heard as an outage ends happened at no known time, so touching one is enough.
    began, ended = np.array(gaps, np.float64).reshape(-1, 2).T
    interrupted = np.searchsorted(began, stops, "right") > np.searchsorted(ended, starts)
    whole = known[rows - 1] & np.logical_and.reduceat(known, rows) & ~interrupted
    whole[0] = whole[-1] = False
    return Spells(rows, starts, lengths, states[rows].astype(np.int64), whole)


def value_codes(trace: Trace) -> Ints:
    """For `spells_of`: a code that changes whenever the word or the number does."""
    numbers = np.unique(trace.numbers, return_inverse=True)[1]
    return np.where(trace.codes == NUMBER, len(trace.words) + numbers, trace.codes)


def time_outside(moments: Floats, periods: Iterable[Period]) -> Floats:
    """What a clock would read at these moments if it stood still during the periods."""
    edges = np.array(union(periods), np.float64).ravel()
    if not len(edges):
        return moments
    lost = np.append(0.0, np.cumsum(np.diff(edges)[::2]))  # before each period, and after them all
    readings: Floats = moments - np.interp(moments, edges, np.repeat(lost, 2)[1:-1])
    return readings
