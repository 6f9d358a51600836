"""A rule's record: its counts where all its sensors are known, and the separate times that it was tried."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.readings import UNKNOWN, States
from gateway.findings.stats import bits, days, meanings
from gateway.findings.stats.series import Series
from gateway.history import History
from gateway.history.history import NO_HISTORY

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


class _Stretches(NamedTuple):
    """Stretches of time in which nothing about a rule changes."""

    times: Floats
    lengths: Floats
    body: Bools
    head: Bools
    known: Bools


def counts_of(series: Series, rule: Ints) -> RuleCounts:
    known = series.known(rule[None])[0]
    body, head = known & series.holding(rule[None, 1:])[0], known & series.bitmaps[rule[0]]
    return RuleCounts(*(int(bits.count(rows)) for rows in (known, body, head, body & head)))


def occasions_of(series: Series, rule: Ints, history: History = NO_HISTORY) -> TrackRecord:
    """An occasion lasts for as long as the conditions do. One in which the head is unknown is left out.

    The history is used where it can be, since snapshots miss a state that comes and goes between them.
    """
    stretches = _from_history(series, rule, history) or _from_transactions(series, rule)
    within = np.flatnonzero(stretches.body)
    begins = np.ones(len(within), np.bool_)
    if all(_lasts(series, item) for item in rule[1:]):
        begins[1:] = np.diff(within) > 1
    starts, lengths = np.flatnonzero(begins), stretches.lengths[within]
    known, hits = (
        np.add.reduceat(lengths * flags[within], starts) for flags in (stretches.known, stretches.head)
    )
    times, held = stretches.times[within[starts]][known > 0], (2 * hits >= known)[known > 0]
    order = np.argsort(times, kind="stable")  # messages are grouped by device
    return TrackRecord(times[order], held[order])


def _from_transactions(series: Series, rule: Ints) -> _Stretches:
    rows = series.holding(rule[None, 1:])[0], series.bitmaps[rule[0]], series.known(rule[None])[0]
    body, head, known = (bits.unpack(each, len(series.times)) for each in rows)
    return _Stretches(series.times, np.broadcast_to(1.0, len(series.times)), body, head, known)


def _from_history(series: Series, rule: Ints, history: History) -> _Stretches | None:
    """Cut at each transaction and each change between them. None unless all are states on record."""
    if series.senders or not history.sensors:
        return None
    taking_part = bits.unpack(series.rows, len(series.times))
    ticks, step = series.times[taking_part], days.usual_step(series.times)
    if not ticks.all() or history.start > ticks[0] + step:
        return None
    changes: dict[int, States] = {}
    for at in rule[~series.is_clock[rule]].tolist():
        item, sensor = series.items[at], meanings.sensor_of(series.items[at])
        if item.kind != "state" or sensor not in history.sensors:
            return None
        changes[at] = history.states(sensor, ticks[0], np.nextafter(ticks[-1], np.inf))
        if item.name not in [each.name for each in changes[at].items]:
            return None
    times = np.unique(np.concatenate([ticks, *(each.times.clip(ticks[0]) for each in changes.values())]))

    def holds_and_known(at: int) -> tuple[Bools, Bools]:
        if at not in changes:  # the clock
            flags = bits.unpack(series.bitmaps[at], len(series.times))[taking_part]
            return flags[np.searchsorted(ticks, times, "right") - 1], np.ones(len(times), np.bool_)
        states, name = changes[at], series.items[at].name
        codes = np.append(UNKNOWN, states.codes)[np.searchsorted(states.times, times, "right")]
        return np.isin(
            codes, [code for code, item in enumerate(states.items) if item.name == name]
        ), codes >= 0

    (head, known), *conditions = map(holds_and_known, rule.tolist())
    body = np.all([holds for holds, _ in conditions], axis=0)
    return _Stretches(times, np.diff(times, append=times[-1] + step).clip(max=step or 1), body, head, known)


def _lasts(series: Series, item: int) -> bool:
    """Whether having it twice running is one occasion, unlike two events or two baskets."""
    kind, count = series.items[item].kind, series.counts[item]
    if kind == "plain":
        return bool(LASTING * series.runs[item] < count * (1 - count / len(series)))
    return not meanings.is_moment(series.items[item])
