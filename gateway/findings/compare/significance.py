"""Whether a mean differs between some times and the others by more than it does when those times are moved.

The difference is taken within each stratum, and pooled with Mantel and Haenszel's weights. Its variance comes
from the residuals of the other times. It is the larger of what their autocovariance implies and what is seen
when the spans are moved by whole days, and the difference is judged against Student's t. Real readings have
heavy tails, so a p-value is never less than the share of all moves that give as large a difference.

Tables have a line for each column of data that is tested. For speed, rows are added up into equal slots of
time. A cell is a run of rows of one slot, stratum and kind of time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.fft import irfft, rfft

from gateway.core.arrays import Bools, Floats, Words
from gateway.core.calendar import DAY, HOUR
from gateway.findings.compare.periods import Periods
from gateway.findings.stats import bits
from gateway.findings.stats.evidence import of_statistic

# Resource limits. Rows are added up into slots, of which a usual span has this many, within these bounds.
SLOTS_A_SPAN, MIN_SLOTS, MAX_SLOTS = 8, 512, 4096
# Statistical choices.
MIN_DAYS = 3  # fewer moves do not show how days vary
MIN_FREEDOM = 3  # so that a step of many times a number's range counts, however slowly it drifts
COVERED = 0.5  # a move counts if it has this share of the readings that the best one has
DAYS_PREVAIL = 2  # if the days show this many times the variance, their number is the degrees of freedom
# Tuned on spans placed at random in real and simulated recordings, which vary more than the model says.
INFLATION, SCANT_INFLATION = 2, 3  # of the variance
TINY = 1e-12
_ROWS_A_WORD = 64


class Tested(NamedTuple):
    """By column."""

    evidence: Floats  # that its mean differs, as minus the logarithm of a one-sided p-value
    difference: Floats  # positive if it is higher at the times asked about
    freedom: Floats  # about how many independent values the other times hold


class _Difference(NamedTuple):
    """One number for each column, or else a table by column and cell."""

    size: Floats
    spread: Floats  # the variance of one row at the other times
    least_spread: Floats  # and that which is assumed
    weights: Floats  # by cell: positive at the times asked about, and negative at the others
    residuals: Floats  # by cell: their sum
    residual_rows: Floats  # by cell: their number


class _Spectra(NamedTuple):
    """Fourier transforms of sums by slot, which give correlations at every lag at once."""

    weights: np.ndarray
    asked_weights: np.ndarray
    residuals: np.ndarray
    residual_rows: np.ndarray


class _Moves(NamedTuple):
    """What is seen when the spans are moved, by column."""

    share_as_large: Floats  # of all the moves, those that differ as much as the spans
    daily_variance: Floats  # of the differences after moves by whole days
    days: Floats  # how many such moves there are


class MeanTest:
    """The test for one pair of periods."""

    def __init__(self, periods: Periods) -> None:
        self._inflation = SCANT_INFLATION * periods.extrapolation if periods.is_scant else INFLATION
        self._span_count = len(periods.spans)
        length, usual_span = len(periods.times), int(np.median(np.diff(periods.spans)))
        slot = max(min(usual_span // SLOTS_A_SPAN, length // MIN_SLOTS), math.ceil(length / MAX_SLOTS))
        kinds = (periods.strata * 2 + periods.during) * 2 + periods.otherwise
        self._cells, self._starts = bits.cells_of(slot, kinds)
        self._during, self._otherwise = periods.during[self._starts], periods.otherwise[self._starts]
        self._strata = periods.strata[self._starts]
        self._slots = np.flatnonzero(self._starts % slot == 0)  # the first cell of each
        self._padded = 2 << (len(self._slots) - 1).bit_length()  # so that correlations do not wrap around
        self.width = max(self._padded, len(self._starts), length // _ROWS_A_WORD)  # of its widest table

        step = periods.step or TINY
        whole_days = np.arange(1, int(length * step / DAY) + 1)
        moves = np.unique(np.round(whole_days * DAY / step / slot).astype(np.int64))
        self._day_moves = np.concatenate([moves, -moves])

        # A stratum's mean is fitted to its own days. That hides some of their variance, and all of one day's.
        rows = np.bincount(periods.strata, periods.otherwise)[self._strata]
        seen_days = rows * min(step / HOUR, 1) if periods.strata.any() else rows
        repeated = self._otherwise & (seen_days.round() > 1)
        self._has_rhythm = 2 * repeated.sum() > self._otherwise.sum()
        self._has_residual = repeated if self._has_rhythm else self._otherwise
        bessel = np.sqrt(seen_days / np.maximum(seen_days - 1, 1)).clip(1)
        self._residual_scale = self._has_residual * (bessel if self._has_rhythm else 1)

    def of_shares(self, outcomes: Words, contexts: Words, needed: float) -> Tested:
        """For the share of each context that has its outcome. Evidence far below `needed` is given as 0."""
        rows, hits = (bits.count_by_cell(each, self._cells) for each in (contexts, outcomes & contexts))
        return self._tested(rows, hits, None, needed)

    def of_numbers(self, numbers: Floats, needed: float) -> Tested:
        """For one column, with NaN where it is unknown."""
        known = ~np.isnan(numbers)
        centred = np.where(known, numbers - numbers[known.argmax()], 0.0)
        centred /= np.abs(centred).max() or 1
        rows, sums, squares = (
            np.add.reduceat(each, self._starts, dtype=np.float64)[None]
            for each in (known, centred, centred**2)
        )
        return self._tested(rows, sums, squares, needed)

    def freedom_of(self, numbers: Floats) -> float:
        """About how many independent values a column has at the other times."""
        return max(float(self.of_numbers(numbers, 0).freedom[0]), MIN_FREEDOM)

    def _tested(self, rows: Floats, sums: Floats, squares: Floats | None, needed: float) -> Tested:
        """The arguments are by column and cell. Shares have no `squares`."""
        difference = self._difference(rows, sums, squares)
        found = Tested(np.zeros(len(rows)), difference.size[:, 0], np.zeros(len(rows)))
        # What would not be significant even among independent rows needs no more work.
        if_independent = difference.least_spread * _total(_ratio(difference.weights**2, rows))
        live = np.flatnonzero(difference.size**2 > np.maximum(needed * if_independent, TINY))
        if not len(live):
            return found
        size, spread, least_spread, weights, residuals, residual_rows = (each[live] for each in difference)
        by_cell = weights, weights * self._during, residuals, residual_rows
        by_slot = [np.add.reduceat(table, self._slots, axis=1) for table in by_cell]
        spectra = _Spectra(*(rfft(table, self._padded) for table in by_slot))

        variance, memory = self._from_autocovariance(spectra)
        freedom = np.maximum(_total(by_slot[-1] > 0) / memory - 1, MIN_FREEDOM)
        moves = self._moved(size, spectra)
        days_prevail = moves.daily_variance > DAYS_PREVAIL * variance
        freedom = np.where(days_prevail, np.minimum(freedom, moves.days), freedom)
        if squares is None:  # the spans show how a share varies, even if the other times never have it
            freedom = np.maximum(freedom, self._span_count)
        variance = np.maximum(variance, moves.daily_variance) * _ratio(least_spread, spread)
        variance = np.maximum(variance, if_independent[live]) * self._inflation

        p_values = np.maximum(_student_tail(_ratio(size**2, variance), freedom), moves.share_as_large[:, 0])
        found.evidence[live], found.freedom[live] = -np.log(p_values), freedom[:, 0]
        return found

    def _difference(self, rows: Floats, sums: Floats, squares: Floats | None) -> _Difference:
        asked, others = rows * self._during, rows * self._otherwise
        asked_in_stratum, others_in_stratum = self._in_stratum(asked), self._in_stratum(others)
        weights = _ratio(
            asked * others_in_stratum - others * asked_in_stratum, asked_in_stratum + others_in_stratum
        )
        weights = _ratio(weights, _total(weights * self._during))
        size = _total(weights * _ratio(sums, rows))

        usual = _ratio(self._in_stratum(sums * self._otherwise), others_in_stratum)
        fitted = usual if self._has_rhythm else _ratio(_total(sums * self._otherwise), _total(others))
        residuals, residual_rows = (sums - rows * fitted) * self._residual_scale, rows * self._has_residual
        squared_residuals = (sums if squares is None else squares) - 2 * fitted * sums + rows * fitted**2
        spread = _ratio(_total(squared_residuals * self._residual_scale**2), _total(residual_rows))
        least_spread = spread
        if squares is None:  # a share that is rare otherwise would vary more if it were as common as now
            midway = (usual + _ratio(self._in_stratum(sums * self._during), asked_in_stratum)) / 2
            least_spread = np.maximum(spread, _total(weights * self._during * midway * (1 - midway)))
        return _Difference(size, spread, least_spread, weights, residuals, residual_rows)

    def _from_autocovariance(self, spectra: _Spectra) -> tuple[Floats, Floats]:
        """The difference's variance, and how many slots amount to one independent value."""
        lags = np.arange(len(self._slots))
        overlap, products, pairs = (
            irfft(abs(spectrum) ** 2)[:, lags]
            for spectrum in (spectra.weights, spectra.residuals, spectra.residual_rows)
        )
        covariance = products / np.maximum(pairs, 1)
        covariance *= _unbroken(covariance > TINY)  # what follows a zero is noise
        directions = np.where(lags, 2, 1)  # each lag counts forwards and backwards
        terms = overlap * covariance * directions
        memory = _ratio(_total(covariance * directions), covariance[:, :1])
        return np.maximum(_total(terms), terms[:, :1]), np.maximum(memory, 1)

    def _moved(self, size: Floats, spectra: _Spectra) -> _Moves:
        sums, cover = (
            irfft(spectrum * spectra.asked_weights.conj())
            for spectrum in (spectra.residuals, spectra.residual_rows)
        )
        best_cover = cover.max(axis=1, keepdims=True)
        counts = cover > np.maximum(COVERED * best_cover, TINY)
        moved = _ratio(sums, cover) * counts * np.sign(size)
        # A cause may begin before the spans and outlast them, so the shortest moves do not count against it.
        lasts = (moved >= abs(size) / 2) | ~counts
        is_near = _unbroken(lasts) | _unbroken(lasts[:, ::-1])[:, ::-1]
        share_as_large = _ratio(_total((moved >= abs(size)) & ~is_near), _total(counts))
        # A move that takes some spans out of the data varies more, in proportion.
        squares = moved**2 * _ratio(cover, best_cover)
        days = _total(counts[:, self._day_moves])
        daily_variance = _ratio(_total(squares[:, self._day_moves]), days) * (days >= MIN_DAYS)
        return _Moves(share_as_large, daily_variance, days)

    def _in_stratum(self, table: Floats) -> Floats:
        """For each cell, the sum over its stratum."""
        sums = [np.bincount(self._strata, each)[self._strata] for each in table]
        return np.array(sums, np.float64).reshape(table.shape)


def _student_tail(t_squared: Floats, freedom: Floats) -> Floats:
    """By Wallace's (1959) transform of Student's t to a normal deviate."""
    squared_deviates = (freedom - 0.5) * np.log1p(t_squared / freedom)
    tails: Floats = np.exp(-of_statistic(squared_deviates[:, 0]))
    return tails


def _unbroken(flags: Bools) -> Bools:
    """Each line's flags up to its first false one."""
    return np.logical_and.accumulate(flags, axis=1)


def _total(table: np.ndarray) -> Floats:
    totals: Floats = table.sum(axis=1, keepdims=True)
    return totals


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.maximum(below, TINY)
