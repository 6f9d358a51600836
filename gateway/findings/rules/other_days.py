"""Whether two items step together more than they would if one were taken from another day.

Two things that only keep the same hours go together just as well when one is taken from another day. So time
is cut into slots, and each item's step from one slot to the next is noted as up, down or none. Then

    surplus = one item's step * (the other's step - that one's mean step at this time on other days)
    z       = sum of the surpluses / sqrt(sum of their squares)

with neighbouring slots summed before they are squared. This is a self-normalised sum (Efron, 1969), which a
few large terms cannot make large. Where steps are rare, a dozen that coincide say more than z can show, so
Bennett's (1962) bound is taken if it is stronger. With S that sum, and E the coincidences on other days:

    evidence = ((E + S) * log(1 + S / E) - S) / the size of a usual term

Steps leave out the seasons. The other days are near and of the same kind, which leaves out the week.
"""

from math import log1p, prod
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Words
from gateway.findings.stats import bits, evidence, meanings
from gateway.findings.stats.days import Slots, Table
from gateway.findings.stats.series import Series

BLOCK = 4  # slots that are summed, since the two ends of one pulse are not two pieces of evidence

OTHER_DAYS = 8
# With this many days, a Monday has enough other Mondays to be compared with them alone.
MANY_DAYS = 56

# What other days lead us to expect is itself uncertain, so it is taken as this many times more.
CAUTION = 2
# Other days are never quite the same, as when dawn moves. So this share of the agreement must be surplus.
MIN_SURPLUS = 0.25

REMEMBERED_SLOTS = 600_000  # of each length: about 8 MB


class _Steps(NamedTuple):
    """One item's steps into each slot."""

    taken: Table  # 1 for up, -1 for down, 0 for none
    unusual: Table  # the same, less their mean on other days
    busy: Table  # how likely any step is at this time, going by other days
    known: Bools


class DayGrid:
    """A series' items in slots of one length."""

    def __init__(self, series: Series, length: int) -> None:
        self._series, self._slots = series, Slots(series.local_times, length)
        self._shape = self._slots.shape
        self._cells = bits.cells_of(len(series.times), self._slots.numbers)[0]
        self._rows = self._counts(series.rows)
        self._remembered: dict[int, _Steps] = {}

    def evidence(self, head: int, condition: int, context: Words | None) -> float:
        """Each item in turn is the one that is taken from other days, and the weaker result counts."""
        one, other = self._steps(head), self._steps(condition)
        counted = one.known & other.known
        if context is not None:
            # A step counts where the other conditions hold more than they usually do, in its two slots.
            excess = self._counts(context) - self._rows * (bits.count(context) / len(self._series))
            counted = counted & (excess + np.roll(excess, 1) >= 0)
        return min(_evidence(one, other, counted), _evidence(other, one, counted))

    def _counts(self, bitmap: Words) -> Table:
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
        is_moment = meanings.is_moment(self._series.items[item])  # which is itself a step
        taken = (np.sign(shares if is_moment else shares - np.roll(shares, 1)) * known).astype(np.float32)
        witnesses = self._slots.sum_on_other_days(known.astype(np.float32))
        usual = self._slots.sum_on_other_days(taken) / np.maximum(witnesses, 1)
        moves = np.abs(taken)
        # A few days may show no step at this very time by luck, so the rate over the whole day is added.
        busy = self._slots.sum_on_other_days(moves) / np.maximum(witnesses, 1) + moves.sum() / max(
            known.sum(), 1
        )
        return _Steps(
            taken, (taken - usual).astype(np.float32), busy.astype(np.float32), known & (witnesses > 0)
        )


def _evidence(fixed: _Steps, moved: _Steps, counted: Bools) -> float:
    taken = fixed.taken * counted
    blocks = (taken * moved.unusual).reshape(-1, BLOCK) @ np.ones(BLOCK, np.float32)
    surplus, squares = float(blocks.sum()), float(blocks @ blocks)
    if surplus <= max(MIN_SURPLUS * float(np.vdot(taken, moved.taken)), 0):
        return 0.0
    by_spread = float(evidence.of_statistic(np.array([surplus**2 / squares]))[0])
    expected = CAUTION * float(np.vdot(np.abs(taken), moved.busy))
    jump = max(squares / float(np.abs(blocks).sum()), 1)
    by_rarity = ((expected + surplus) * log1p(surplus / expected) - surplus) / jump
    return max(by_spread, by_rarity)
