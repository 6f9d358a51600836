"""Whether a rule is more than the hours that its sensors share.

Two things that only keep the same hours go together just as well when one is taken from another day. So time
is cut into slots, and each item's step from one slot to the next is noted as up, down or none. Then

    surplus = one item's step * (the other's step - that one's mean step at this time on other days)
    z       = sum of the surpluses / sqrt(sum of their squares)

with neighbouring slots summed before they are squared. This is a self-normalised sum (Efron, 1969), which a
few large terms cannot make large. Steps leave out the seasons, and the other days are near and of the same
kind, which leaves out the week. A link may be quick or slow, so several lengths of slot are tried.
"""

from math import log, prod, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bools, Ints, Words
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEKDAYS, is_weekend
from gateway.findings.series import bits, evidence, hours
from gateway.findings.series.series import Series
from gateway.mining.budget import Budget

# Seconds. Each divides a day, and the last leaves a day enough slots to have a shape.
SLOT_LENGTHS = (MINUTE, 3 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR)
MAX_SLOTS = 50_000  # a length that makes more is passed over, which bounds the work for one rule
REMEMBERED_SLOTS = 600_000  # of each length: about 5 MB
BLOCK = 4  # slots that are summed, since the two ends of one pulse are not two pieces of evidence

# With less than this, most of the recording has no other day to be compared with.
MIN_SECONDS = 1.5 * DAY
OTHER_DAYS = 8
# With this many days, a Monday has enough other Mondays to be compared with them alone.
MANY_DAYS = 56

# The rules that get here were picked for looking linked, which flatters them in this test too.
SELECTION = log(2)


class _Steps(NamedTuple):
    """One item's steps into each slot."""

    taken: NDArray[np.float32]  # 1 for up, -1 for down, 0 for none
    unusual: NDArray[np.float32]  # the same, less their mean on other days
    known: Bools


def can_tell(series: Series) -> bool:
    """Whether there are other days to compare with, and several transactions a day."""
    return hours.duration(series.times) >= MIN_SECONDS and bool(_slot_lengths(series))


def beyond_rhythm(series: Series, rules: list[Ints], budget: Budget) -> Bools:
    """By rule: whether every condition, but for the clock, goes with the head more than on other days."""
    tested = [at for at, rule in enumerate(rules) if _conditions(series, rule)]
    passed = np.ones(len(rules), np.bool_)
    if not tested or not can_tell(series):
        return passed
    grids = [_Grid(series, length) for length in _slot_lengths(series)]
    links = np.unique(
        [hash(frozenset(series.sensors[rules[at]].tolist())) for at in tested], return_inverse=True
    )[1]
    tried = log(len(tested) * len(grids)) + SELECTION
    weakest = np.full(len(tested), -np.inf)
    for position, at in enumerate(tested):
        if budget.stopped:
            break
        weakest[position] = _weakest(series, rules[at], grids, tried) - tried
    passed[tested] = weakest + log(evidence.discoveries(weakest, links[:, None])) >= evidence.ENOUGH
    return passed


def _conditions(series: Series, rule: Ints) -> list[int]:
    """The conditions to test. A rule about the clock claims a rhythm, not a link."""
    head, *conditions = rule.tolist()
    return [] if series.is_clock[head] else [item for item in conditions if not series.is_clock[item]]


def _slot_lengths(series: Series) -> list[int]:
    # A logger's step may be a little over its nominal length.
    least = max(0.9 * hours.usual_step(series.times), hours.duration(series.times) / MAX_SLOTS)
    return [length for length in SLOT_LENGTHS if length >= least]


def _weakest(series: Series, rule: Ints, grids: list["_Grid"], tried: float) -> float:
    """The evidence for a rule's weakest condition, at the length of slot that suits that one best."""
    head, weakest = int(rule[0]), np.inf
    for condition in _conditions(series, rule):
        others = rule[(rule != head) & (rule != condition)]
        context = series.holding(others[None])[0] if len(others) else None
        best = 0.0
        for grid in reversed(grids):  # the cheapest first
            best = max(best, grid.evidence(head, condition, context))
            if best - tried >= evidence.ENOUGH:
                break
        weakest = min(weakest, best)
        if weakest - SELECTION < evidence.ENOUGH:  # too weak even if every rule were a discovery
            break
    return weakest


class _Grid:
    """The series in slots of one length, as arrays of [day, slot]."""

    def __init__(self, series: Series, length: int) -> None:
        self._series = series
        days, seconds = np.divmod(series.calendar.local(series.times).astype(np.int64), DAY)
        days, day_of = np.unique(days, return_inverse=True)
        self._shape = len(days), DAY // length
        self._cells = bits.cells_of(len(seconds), day_of * (DAY // length) + seconds // length)[0]
        self._other_days = _other_days(days)
        self._remembered: dict[int, _Steps] = {}

    def evidence(self, head: int, condition: int, context: Words | None) -> float:
        """Each item in turn is the one that is taken from other days, and the weaker result counts."""
        one, other = self._steps(head), self._steps(condition)
        counted = one.known & other.known
        if context is not None:
            near = self._counts(context) > 0
            counted = counted & (near | np.roll(near, 1))
        deviate = min(
            _deviate(one.taken * other.unusual * counted), _deviate(other.taken * one.unusual * counted)
        )
        return float(evidence.of_statistic(np.array([max(deviate, 0) ** 2]))[0])

    def _counts(self, bitmap: Words) -> NDArray[np.float32]:
        by_cell = bits.count_by_cell(bitmap[None], self._cells)[0]
        return (
            np.bincount(self._cells.strata, by_cell, prod(self._shape))
            .astype(np.float32)
            .reshape(self._shape)
        )

    def _steps(self, item: int) -> _Steps:
        if item not in self._remembered:
            if len(self._remembered) * prod(self._shape) > REMEMBERED_SLOTS:
                self._remembered.clear()
            self._remembered[item] = self._work_out_steps(item)
        return self._remembered[item]

    def _work_out_steps(self, item: int) -> _Steps:
        rows = self._counts(self._series.known(np.array([[item]]))[0])
        shares = self._counts(self._series.bitmaps[item]) / np.maximum(rows, 1)
        known = (rows > 0) & np.roll(rows > 0, 1)
        known[0, 0] = False
        is_moment = self._series.items[item].kind in ("event", "transition")  # which is itself a step
        taken = (np.sign(shares if is_moment else shares - np.roll(shares, 1)) * known).astype(np.float32)
        witnesses = self._sum_on_other_days(known.astype(np.float32))
        usual = self._sum_on_other_days(taken) / np.maximum(witnesses, 1)
        return _Steps(taken, (taken - usual).astype(np.float32), known & (witnesses > 0))

    def _sum_on_other_days(self, table: NDArray[np.float32]) -> NDArray[np.float32]:
        padded = np.vstack([table, np.zeros_like(table[0])])
        total: NDArray[np.float32] = padded[self._other_days].sum(axis=1)
        return total


def _deviate(surpluses: NDArray[np.float32]) -> float:
    blocks = surpluses.reshape(-1, BLOCK) @ np.ones(BLOCK, np.float32)
    spread = sqrt(blocks @ blocks)
    return float(blocks.sum()) / spread if spread else 0.0


def _other_days(days: Ints) -> Ints:
    """By day: the nearest others of its kind, or of any if it is alone of its own. -1 fills the rest."""
    kinds = days % len(WEEKDAYS) if len(days) >= MANY_DAYS else is_weekend(days)
    chosen = np.full((len(days), min(OTHER_DAYS, len(days))), -1)
    for at, day in enumerate(days):
        others = np.flatnonzero((kinds == kinds[at]) & (days != day))
        others = others if len(others) else np.flatnonzero(days != day)
        nearest = others[np.argsort(abs(days[others] - day), kind="stable")[:OTHER_DAYS]]
        chosen[at, : len(nearest)] = nearest
    return chosen
