"""A rule's record: its counts where all its sensors are known, and the separate times that it was tried."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.findings.series import bits
from gateway.findings.series.series import Series

# An item of no stated kind lasts if it comes in this many times fewer runs than independent draws would.
LASTING = 2


class RuleCounts(NamedTuple):
    """Transactions in which none of a rule's sensors is unknown."""

    known: int
    body: int
    head: int
    both: int


class TrackRecord(NamedTuple):
    """Each time that a rule's conditions came about, in order."""

    times: Floats
    held: Bools  # the head was so for at least half of that occasion


def counts_of(series: Series, rule: Ints) -> RuleCounts:
    known = series.known(rule[None])[0]
    body, head = known & series.holding(rule[None, 1:])[0], known & series.bitmaps[rule[0]]
    return RuleCounts(*(int(bits.count(rows)) for rows in (known, body, head, body & head)))


def occasions_of(series: Series, rule: Ints) -> TrackRecord:
    """An occasion lasts for as long as the conditions do. One in which the head is unknown is left out."""
    length = len(series.times)
    body = series.holding(rule[None, 1:])[0]
    ticks = np.flatnonzero(bits.unpack(body, length))
    begins = np.ones(len(ticks), np.bool_)
    if all(_lasts(series, item) for item in rule[1:]):
        begins[1:] = np.diff(ticks) > 1
    occasion = np.cumsum(begins) - 1
    known = np.bincount(occasion, bits.unpack(series.known(rule[None])[0], length)[ticks])
    hits = np.bincount(occasion, bits.unpack(series.bitmaps[rule[0]], length)[ticks])
    times, held = series.times[ticks[begins]][known > 0], (2 * hits >= known)[known > 0]
    order = np.argsort(times, kind="stable")  # messages are grouped by device
    return TrackRecord(times[order], held[order])


def _lasts(series: Series, item: int) -> bool:
    """Whether having it twice running is one occasion, unlike two events or two baskets."""
    kind, count = series.items[item].kind, series.counts[item]
    if kind == "plain":
        return bool(LASTING * series.runs[item] < count * (1 - count / len(series)))
    return kind not in ("event", "transition")
