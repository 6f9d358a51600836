"""Whether a mean differs between some times and the others by more than it does when those times are moved.

The difference is taken within each stratum, and pooled with Mantel and Haenszel's weights. Its variance comes
from the residuals of the other times. It is the larger of what their autocovariance implies and what is seen
when the spans are moved by whole days, and the difference is judged against Student's t. Real readings have
heavy tails, so a p-value is never less than the share of all moves that give as large a difference.
"""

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
INFLATION, SCANT_INFLATION = 2, 3
TINY = 1e-12


class Tested(NamedTuple):
    """By column."""

    evidence: Floats  # that its mean differs, as minus the logarithm of a one-sided p-value
    difference: Floats  # positive if it is higher at the times asked about
    freedom: Floats  # about how many independent values the other times hold


class _Slots(NamedTuple):
    """Sums by column and slot."""

    weights: Floats  # of the difference: positive at the times asked about, and negative at the others
    asked_weights: Floats
    residuals: Floats
    others: Floats  # the rows that have a residual
    asked: Floats


class MeanTest:
    """The test for one pair of periods. A cell is a run of rows of one slot, stratum and kind of time."""

    def __init__(self, periods: Periods) -> None:
        self._inflation = SCANT_INFLATION * periods.extrapolation if periods.is_scant else INFLATION
        length, usual_span = len(periods.times), int(np.median(np.diff(periods.spans)))
        slot = max(min(usual_span // SLOTS_A_SPAN, length // MIN_SLOTS), -(-length // MAX_SLOTS))
        kinds = (periods.strata * 2 + periods.during) * 2 + periods.otherwise
        self._cells, self._starts = bits.cells_of(slot, kinds)
        self._during, self._otherwise = periods.during[self._starts], periods.otherwise[self._starts]
        self._slots = np.flatnonzero(self._starts % slot == 0)  # the first cell of each
        self._strata = periods.strata[self._starts]
        self._padded = 2 << (len(self._slots) - 1).bit_length()  # so that correlations do not wrap around
        self._span_count = len(periods.spans)
        self.width = max(self._padded, len(self._starts), length // 64)

        step = periods.step or TINY
        day_count = int(length * step / DAY)
        moves = np.unique(np.round(np.arange(1, day_count + 1) * DAY / step / slot).astype(np.int64))
        self._day_moves = np.concatenate([moves, -moves])
        # A stratum's mean is fitted to its own days. That hides some of their variance, and all of one day's.
        rows = np.bincount(periods.strata, periods.otherwise)[self._strata]
        seen_days = rows * min(step / HOUR, 1) if periods.strata.any() else rows
        repeated = self._otherwise & (seen_days.round() > 1)
        self._has_rhythm = 2 * repeated.sum() > self._otherwise.sum()
        self._shows_noise = repeated if self._has_rhythm else self._otherwise
        bessel = np.sqrt(seen_days / np.maximum(seen_days - 1, 1)).clip(1)
        self._noise_scale = self._shows_noise * (bessel if self._has_rhythm else 1)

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
        asked, others = rows * self._during, rows * self._otherwise
        asked_in, others_in = self._in_stratum(asked), self._in_stratum(others)
        weights = _ratio(asked * others_in - others * asked_in, asked_in + others_in)
        weights = _ratio(weights, _total(weights * self._during))
        difference = _total(weights * _ratio(sums, rows))

        usual = _ratio(self._in_stratum(sums * self._otherwise), others_in)
        fitted = usual if self._has_rhythm else _ratio(_total(sums * self._otherwise), _total(others))
        sampled = rows * self._shows_noise
        residuals = (sums - rows * fitted) * self._noise_scale
        deviations = (sums if squares is None else squares) - 2 * fitted * sums + rows * fitted**2
        spread = least_spread = _ratio(_total(deviations * self._noise_scale**2), _total(sampled))
        if squares is None:  # a share that is rare otherwise would vary more if it were as common as now
            midway = (usual + _ratio(self._in_stratum(sums * self._during), asked_in)) / 2
            least_spread = np.maximum(spread, _total(weights * self._during * midway * (1 - midway)))
        if_independent = least_spread * _total(_ratio(weights**2, rows))

        found = Tested(np.zeros(len(rows)), difference[:, 0], np.zeros(len(rows)))
        live = np.flatnonzero((difference**2 > np.maximum(needed * if_independent, TINY))[:, 0])
        if not len(live):
            return found
        parts = (weights, weights * self._during, residuals, sampled, asked)
        slots = _Slots(*(np.add.reduceat(part[live], self._slots, axis=1) for part in parts))
        variance, freedom, matched = self._when_moved(difference[live], spread[live], slots)
        if squares is None:  # the spans show how a share varies, even if the other times never have it
            freedom = np.maximum(freedom, self._span_count)
        variance = np.maximum(variance * _ratio(least_spread, spread)[live], if_independent[live])
        # Wallace's (1959) transform of Student's t to a normal deviate.
        squared = (freedom - 0.5) * np.log1p(
            _ratio(difference[live] ** 2, variance * self._inflation) / freedom
        )
        p_values = np.maximum(np.exp(-of_statistic(squared[:, 0])), matched[:, 0])
        found.evidence[live] = -np.log(p_values)
        found.freedom[live] = freedom[:, 0]
        return found

    def _when_moved(self, difference: Floats, spread: Floats, slots: _Slots) -> tuple[Floats, Floats, Floats]:
        """The difference's variance, its degrees of freedom, and the share of moves that differ as much."""
        lags = np.arange(len(self._slots))
        weights, asked_weights, residuals, others = (rfft(each, self._padded) for each in slots[:-1])
        overlap, products, pairs = (irfft(abs(each) ** 2)[:, lags] for each in (weights, residuals, others))
        covariance = products / np.maximum(pairs, 0.5)
        covariance *= _unbroken(covariance > TINY)  # what follows a zero is noise
        terms = overlap * covariance * np.where(lags, 2, 1)
        variance = np.maximum(_total(terms), terms[:, :1])
        # A span that is shorter than a slot also sees the variation within the slot.
        unfilled = _total(slots.asked_weights**2 * _ratio(slots.others, slots.asked + slots.others))
        variance += np.maximum(spread - covariance[:, :1], 0) * unfilled
        memory = np.maximum(
            2 * _ratio(_total(covariance), covariance[:, :1]) - 1,
            1 + _ratio(_total(np.abs(terms) * lags), variance),
        )
        freedom = np.maximum(_total(slots.others > 0) / memory - 1, MIN_FREEDOM)
        variance *= 1 + 2 / freedom  # a short series shows too little of its own covariance

        sums, cover = (irfft(each * asked_weights.conj()) for each in (residuals, others))
        counted = cover > np.maximum(COVERED * cover.max(axis=1, keepdims=True), TINY)
        moved = _ratio(sums, cover) * counted * np.sign(difference)
        # A cause may begin before the spans and outlast them, so the shortest moves do not count against it.
        lasts = (moved >= abs(difference) / 2) | ~counted
        is_near = _unbroken(lasts) | _unbroken(lasts[:, ::-1])[:, ::-1]
        matched = _ratio(_total((moved >= abs(difference)) & ~is_near), _total(counted))
        day_count = _total(counted[:, self._day_moves])
        # A move that takes some spans out of the data varies more, in proportion.
        squares = moved**2 * _ratio(cover, cover.max(axis=1, keepdims=True))
        by_days = _ratio(_total(squares[:, self._day_moves]), day_count) * (day_count >= MIN_DAYS)
        freedom = np.where(by_days > DAYS_PREVAIL * variance, np.minimum(freedom, day_count), freedom)
        return np.maximum(variance, by_days), freedom, matched

    def _in_stratum(self, table: Floats) -> Floats:
        """For each cell, the sum over its stratum."""
        sums = [np.bincount(self._strata, each)[self._strata] for each in table]
        return np.array(sums, np.float64).reshape(table.shape)


def _unbroken(flags: Bools) -> Bools:
    """Each line's flags up to its first false one."""
    return np.logical_and.accumulate(flags, axis=1)


def _total(table: np.ndarray) -> Floats:
    totals: Floats = table.sum(axis=1, keepdims=True)
    return totals


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.maximum(below, TINY)
