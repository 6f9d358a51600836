"""Whether a share differs between two periods by more than it wanders within them.

The G statistic compares like strata. It is divided by the dispersion between stretches, taken at whichever
length of stretch gives the most, and judged against F. This is a quasi-likelihood test (Wedderburn, 1974).
"""

from math import log
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints, Words
from gateway.core.calendar import DAY
from gateway.findings.changes.periods import Periods
from gateway.findings.stats import bits, days, meanings
from gateway.findings.stats.counting import contrast
from gateway.findings.stats.evidence import of_statistic
from gateway.findings.stats.series import Series

MIN_CELLS = 16  # in the shorter period
MAX_CELLS = 512  # in both
MIN_STRETCHES = 7  # a week of days

# A measured number also drifts more slowly than any baseline can show, so its memory is taken as longer.
DRIFT = 1.5
RHYTHM_DAYS = 3  # with this many, an item's daily rhythm is taken out of its swings

# Two shares are far enough apart to matter if they differ by five points, or by half as much again.
POINTS = 0.05
RELATIVE = 0.5


class Shift(NamedTuple):
    """By test: the evidence that a share moved, and that share in each period."""

    evidence: Floats
    before: Floats
    now: Floats


class ShiftTest:
    """The test for one pair of periods, which are cut into cells once."""

    def __init__(self, periods: Periods) -> None:
        compared = periods.baseline | periods.current
        before, now = int(periods.baseline.sum()), int(periods.current.sum())
        size = max(min(before, now) // MIN_CELLS, (before + now) // MAX_CELLS, 1)
        self._cells, starts = bits.cells_of(size, (periods.strata * 2 + periods.current) * 2 + compared)
        self._kept = compared[starts]
        self._sizes = np.diff(starts, append=len(compared))[self._kept].astype(np.float64)
        starts = starts[self._kept]
        self._current = periods.current[starts]
        self._strata = np.unique(periods.strata[starts], return_inverse=True)[1]
        from_boundary = np.cumsum(compared)[starts] - 1 - before
        # Stretches are laid out from the boundary, so that none straddles it.
        longest = max(min(now, before, (before + now) // MIN_STRETCHES), size)
        self._lengths = [longest >> halvings for halvings in range((longest // size).bit_length())]
        self._stretches = [
            np.unique(from_boundary // length, return_inverse=True)[1] for length in self._lengths
        ]
        self.width = max(len(self._kept), len(compared) // 64)

    def evidence(self, outcomes: Words, contexts: Words, memories: Floats, needed: float = 0) -> Floats:
        """Minus the log of each p-value, for the share of its context that has the outcome.

        Evidence that cannot reach `needed` is given as 0.
        """
        rows = bits.count_by_cell(contexts, self._cells)[:, self._kept]
        hits = bits.count_by_cell(outcomes & contexts, self._cells)[:, self._kept]
        episodes = self._episodes(rows, memories)
        parts = (rows, rows * self._current, hits, hits * self._current)
        tables = np.stack([_sum_by(part, self._strata) for part in parts], axis=2)
        statistics = np.empty(len(tables))
        contrast(np.ascontiguousarray(tables), statistics)
        statistics = np.abs(statistics)
        evidence = np.zeros(len(tables))
        hopeful = _evidence(statistics / episodes) >= needed
        dispersion, freedom = self._dispersion(
            rows[hopeful], hits[hopeful], tables[hopeful], episodes[hopeful]
        )
        # Wallace's (1959) transform of Student's t to a normal deviate.
        evidence[hopeful] = _evidence((freedom - 0.5) * np.log1p(statistics[hopeful] / dispersion / freedom))
        return evidence

    def _episodes(self, rows: Floats, memories: Floats) -> Floats:
        """The least dispersion to assume: how many rows of the context fall within one memory of the outcome.

        Without it, one long episode would count as many wherever it fills its context.
        """
        # These weights make it the dispersion of the difference between the periods' means.
        totals = np.where(
            self._current, rows[:, self._current].sum(1)[:, None], rows[:, ~self._current].sum(1)[:, None]
        )
        weights = _ratio(rows, totals**2)
        crowding = np.zeros(len(rows))
        for length, stretches in zip(self._lengths, self._stretches, strict=True):
            filled = _ratio(_sum_by(rows, stretches), _sum_by(self._sizes[None], stretches))
            mean = _ratio((_sum_by(weights, stretches) * filled).sum(axis=1), weights.sum(axis=1))
            crowding = np.where((memories <= length) | (crowding == 0), mean, crowding)
        return np.maximum(memories * crowding, 1)

    def _dispersion(self, rows: Floats, hits: Floats, tables: Floats, least: Floats) -> tuple[Floats, Floats]:
        """The largest dispersion, and the degrees of freedom of the shortest stretches that come near it."""
        pooled_rows, current_rows, pooled_hits, _ = np.moveaxis(tables[:, self._strata], 2, 0)
        pooled_rows = np.maximum(pooled_rows, 1)
        rates = pooled_hits / pooled_rows
        variances = rows * rates * (1 - rates)
        residuals = hits - rows * rates
        # Take the shift itself out of the residuals.
        offsets = self._current - current_rows / pooled_rows
        shift = _ratio((residuals * offsets).sum(axis=1), (variances * offsets**2).sum(axis=1))
        residuals -= shift[:, None] * variances * offsets

        dispersions, freedoms = [], []
        for stretches in self._stretches:
            # A stratum's own rate was fitted to these rows, which hides their share of it.
            groups = np.unique(stretches * (self._strata.max() + 1) + self._strata, return_inverse=True)[1]
            unhidden = 1 - _sum_by(rows, groups)[:, groups] / pooled_rows
            free = _sum_by(unhidden * rows, stretches) / np.maximum(_sum_by(rows, stretches), 1)
            freedom = np.maximum(free.sum(axis=1) - 1, 1)
            squares = (_sum_by(residuals, stretches) ** 2).sum(axis=1)
            dispersions.append(_ratio(squares, (variances * unhidden).sum(axis=1)) * (freedom + 1) / freedom)
            freedoms.append(freedom)
        dispersions.append(least)
        freedoms.append(np.maximum(rows.sum(axis=1) / least, freedoms[-1]))
        largest = np.max(dispersions, axis=0)
        return largest, np.where(np.array(dispersions) >= largest / 2, freedoms, 0).max(axis=0)


def memories(past: Series) -> Floats:
    """By item: the transactions that it takes to say something new."""
    spreads = past.counts * (1 - past.counts / np.maximum(past.known_counts, 1))
    # Runs say little about an item that flaps, so its swings between stretches count too.
    own = np.maximum(spreads / np.maximum(past.runs, 1), _swings(past))
    usual = _ratio(np.bincount(past.sensors, own * spreads), np.bincount(past.sensors, spreads))
    # A label that is new, or a bin that a drifting number has only brushed, goes by its sensor's others.
    numeric = np.array([meanings.is_numeric(item) for item in past.items])
    memory = np.where(numeric | (spreads == 0), np.maximum(own, usual[past.sensors]), own)
    return np.where(numeric, DRIFT * memory, memory)


def _swings(past: Series) -> Floats:
    """By item: its largest dispersion between stretches of any length, less its daily rhythm."""
    strata = np.zeros(len(past.times), np.int64)
    if days.duration(past.times) >= RHYTHM_DAYS * DAY:
        strata = np.unique(days.hours_of_week(past.times, past.calendar), return_inverse=True)[1]
    cells = bits.cells_of(-(-len(strata) // MAX_CELLS), strata)[0]
    items, swings = np.arange(len(past.items)), np.zeros(len(past.items))
    for batch in bits.batches(len(items), max(len(cells.strata), len(past.rows))):
        rows = bits.count_by_cell(past.known(items[batch, None]), cells)
        hits = bits.count_by_cell(past.bitmaps[batch], cells)
        rates = _ratio(_sum_by(hits, cells.strata), _sum_by(rows, cells.strata))[:, cells.strata]
        residuals, spreads = hits - rows * rates, (rows * rates * (1 - rates)).sum(axis=1)
        while residuals.shape[1] >= MIN_STRETCHES:
            swings[batch] = np.maximum(swings[batch], _ratio((residuals**2).sum(axis=1), spreads))
            residuals = _sum_by(residuals, np.arange(residuals.shape[1]) // 2)
    return swings


def differs(before: Floats, now: Floats) -> Bools:
    enough = np.minimum(RELATIVE * np.minimum(before, now), POINTS)
    apart: Bools = (now != before) & (np.abs(now - before) >= enough)
    return apart


def _evidence(squared_deviates: Floats) -> Floats:
    """Two-sided, as a share may move either way."""
    return of_statistic(squared_deviates) - log(2)


def _ratio(above: Floats | Ints, below: Floats | Ints) -> Floats:
    return above / np.maximum(below, 1e-12)


def _sum_by(table: Floats, groups: Ints) -> Floats:
    """Add up the columns of each group. Groups are numbered from 0 without gaps."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(table[:, order], np.flatnonzero(np.diff(groups[order], prepend=-1)), axis=1)
