"""Fits a recording's readings of one sensor into those that the history already has."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gateway.core.calendar import DAY
from gateway.core.readings import UNKNOWN, Trace
from gateway.history.history import History
from gateway.history.periods import Period, gaps
from gateway.history.traces import joined, picked, same_values, unknown_from, without_repeats

# A recording's last value holds until the sensor's next reading, if that comes within this time.
_BRIDGED = DAY


class Spliced(NamedTuple):
    """A sensor's whole trace, and the periods in which it now follows the recording."""

    trace: Trace
    periods: list[Period]


def spliced(held: Trace, recorded: Trace, span: Period, live: Sequence[Period], *, events: bool) -> Spliced:
    """Within its span the recording replaces what is held, except in the periods that were heard live."""
    start, end = max(span[0], float(recorded.times[0])), span[1]
    if not events and not same_values(_value_at(held, end), _value_at(recorded, end)):
        heard_again = (max(since, end) for since, until in live if until > end)
        resumes = min([*held.times[held.times >= end][:1].tolist(), *heard_again, math.inf])
        if resumes - end > _BRIDGED:
            recorded = joined([recorded, unknown_from(end)])
        end = resumes
    periods = gaps(live, (start, end))
    edges = [-math.inf, *(edge for period in periods for edge in period), math.inf]
    pieces = [
        _stretch(recorded if turn % 2 else held, edges[turn], edges[turn + 1], events=events)
        for turn in range(len(edges) - 1)
        if edges[turn] < edges[turn + 1]
    ]
    whole = joined(pieces)
    if events:
        return Spliced(whole, periods)
    if not live and whole.codes[-1] == UNKNOWN:  # the mark of the end stays, even after an unknown reading
        return Spliced(
            joined([without_repeats(picked(whole, slice(-1))), picked(whole, slice(-1, None))]), periods
        )
    return Spliced(without_repeats(whole), periods)


def end_mark(history: History, name: str) -> float:
    """A sensor that is only known from imports ends with an unknown row. Its time, or else infinity."""
    if history.sensors[name].live:
        return math.inf
    last = history.trace(name, history.end)
    return float(last.times[-1]) if len(last.times) and last.codes[-1] == UNKNOWN else math.inf


def shift_of_end_mark(before: Trace, after: Trace) -> float:
    """How far the last, unknown row has moved. Infinity if the traces differ in anything else."""
    is_marked = len(before.times) and before.codes[-1] == UNKNOWN
    if is_marked and same_values(before, after) and np.array_equal(before.times[:-1], after.times[:-1]):
        return abs(float(after.times[-1] - before.times[-1]))
    return math.inf


def _value_at(trace: Trace, moment: float) -> Trace:
    return _stretch(trace, moment, math.nextafter(moment, math.inf), events=False)


def _stretch(trace: Trace, since: float, until: float, *, events: bool) -> Trace:
    """The rows within a period. For a state, the first says what holds at its start."""
    first, stop = trace.times.searchsorted((since, until)).tolist()
    inside = picked(trace, slice(first, stop))
    if events or since == -math.inf or (first < stop and inside.times[0] == since):
        return inside
    before = picked(trace, slice(first - 1, first)) if first else unknown_from(since)
    return joined([before._replace(times=np.array([since])), inside])
