"""Counting on bitmaps, and the test of whether one series depends on another.

A bitmap is a row of 64-bit words, and its bit t stands for transaction t. A table is the four counts of a
two-by-two comparison, in the order of ROWS, MARKED, HITS and BOTH.
"""

from math import log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bytes, Floats, Ints, Words
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import popcount

ROWS, MARKED, HITS, BOTH = range(4)  # all rows; those with the predictor; with the outcome; with both

# The strongest of this many parts of the window is left out, so that nothing rests on one occasion.
PARTS = 32

# Yates's correction for small counts, shared between the two tables of a test.
CONTINUITY = 0.25

TINY = 1e-9


class Cells(NamedTuple):
    """Runs of transactions. Cell c is the bits `masks[p]` of word `words[p]`, for p from `offsets[c]`."""

    offsets: Ints
    words: Ints
    masks: Words
    strata: Ints  # by cell: only cells of one stratum are compared with each other


class Trials(NamedTuple):
    """One bitmap in each array for each test."""

    outcome: Words
    neighbour: Words  # the outcome one transaction earlier, or later
    predictor: Words
    context: Words  # the transactions that take part


class Scratch(NamedTuple):
    by_cell: Floats  # [the neighbour's value, cell, table]
    by_stratum: Floats  # [the neighbour's value, stratum, table]
    rows: Floats  # by cell
    predictor: Floats  # by cell: the sum of the predictor's residuals
    outcome: Floats


@kernel
def count_overlaps(queries: Words, bitmaps: Words, column: Words, counts: Ints, flag: Bytes) -> None:
    """Add to counts[q, b] the bits that query q shares with bitmap b. `column` is scratch."""
    for word in range(bitmaps.shape[1]):
        if flag[0]:
            return
        for item in range(len(column)):
            column[item] = bitmaps[item, word]
        for query in range(len(queries)):
            bits = queries[query, word]
            if bits:
                for item in range(len(column)):
                    counts[query, item] += popcount(bits & column[item])


@kernel
def count_in_cells(bitmaps: Words, cells: Cells, counts: Floats) -> None:
    """Add to counts[b, c] the bits that bitmap b has in cell c."""
    for row in range(len(bitmaps)):
        for cell in range(len(cells.strata)):
            for piece in range(cells.offsets[cell], cells.offsets[cell + 1]):
                counts[row, cell] += popcount(bitmaps[row, cells.words[piece]] & cells.masks[piece])


@kernel
def contrast(tables: Floats, statistics: Floats) -> None:
    """The signed G statistic of each of tables[test, stratum, table]."""
    for test in range(len(tables)):
        statistics[test] = _signed_g(tables[test])


@kernel
def weigh(trials: Trials, cells: Cells, scratch: Scratch, least: float, statistics: Floats) -> None:
    """The G statistic of each predictor, given the outcome's neighbour. Below `least`, it may be skipped."""
    for test in range(len(statistics)):
        _tally(trials, test, cells, scratch)
        most = max(_signed_g(scratch.by_stratum[0]), 0.0) + max(_signed_g(scratch.by_stratum[1]), 0.0)
        if most < least:
            continue
        joint, freedom = _dispersion(cells, scratch, 0, 2)
        if most / joint < least:
            continue
        # An outcome that flaps switches both ways in bursts, which cancel in the joint dispersion.
        rising = max(_dispersion(cells, scratch, 0, 1)[0], joint)
        falling = max(_dispersion(cells, scratch, 1, 2)[0], joint)
        _drop_strongest_part(cells, scratch)
        statistic = _signed_g(scratch.by_stratum[0]) / rising + _signed_g(scratch.by_stratum[1]) / falling
        statistics[test] = freedom * log1p(max(statistic, 0.0) / freedom)


@step
def _deviance(observed: float, expected: float) -> float:
    return 2 * (expected - observed + (observed * log(observed / expected) if observed > 0 else 0.0))


@step
def _signed_g(tables: Floats) -> float:
    """Fold the strata into one table with the same excess and spread. Its sign is the excess's."""
    hits = both = expected = density = 0.0
    for stratum in range(len(tables)):
        rows, marked, found = tables[stratum, ROWS], tables[stratum, MARKED], tables[stratum, HITS]
        if 0 < marked < rows and 0 < found < rows:
            hits += found
            both += tables[stratum, BOTH]
            expected += found * marked / rows
            density += found * found / rows
    if not hits:
        return 0.0
    misses, share, excess = hits * hits / density - hits, expected / hits, both - expected
    excess -= min(max(excess, -CONTINUITY), CONTINUITY)
    statistic = _deviance(expected + excess, expected) + _deviance(hits - expected - excess, hits - expected)
    statistic += _deviance(max(misses * share - excess, 0.0), misses * share)
    statistic += _deviance(max(misses * (1 - share) + excess, 0.0), misses * (1 - share))
    return statistic if excess > 0 else -statistic


@step
def _tally(trials: Trials, test: int, cells: Cells, scratch: Scratch) -> None:
    for value in range(2):
        for stratum in range(scratch.by_stratum.shape[1]):
            for entry in range(4):
                scratch.by_stratum[value, stratum, entry] = 0.0
    for cell in range(len(cells.strata)):
        for value in range(2):
            rows = marked = hits = both = 0
            for piece in range(cells.offsets[cell], cells.offsets[cell + 1]):
                word = cells.words[piece]
                bits = trials.context[test, word] & cells.masks[piece]
                bits &= trials.neighbour[test, word] if value else ~trials.neighbour[test, word]
                rows += popcount(bits)
                marked += popcount(bits & trials.predictor[test, word])
                hits += popcount(bits & trials.outcome[test, word])
                both += popcount(bits & trials.predictor[test, word] & trials.outcome[test, word])
            scratch.by_cell[value, cell, ROWS], scratch.by_cell[value, cell, MARKED] = rows, marked
            scratch.by_cell[value, cell, HITS], scratch.by_cell[value, cell, BOTH] = hits, both
        _pool(scratch, cell, cells.strata[cell], 1.0)


@step
def _pool(scratch: Scratch, cell: int, stratum: int, sign: float) -> None:
    for value in range(2):
        for entry in range(4):
            scratch.by_stratum[value, stratum, entry] += sign * scratch.by_cell[value, cell, entry]


@step
def _drop_strongest_part(cells: Cells, scratch: Scratch) -> None:
    length = len(cells.strata)
    strongest, best = 0, -np.inf
    for part in range(PARTS):
        score = 0.0
        for cell in range(part * length // PARTS, (part + 1) * length // PARTS):
            for value in range(2):
                own, pooled = scratch.by_cell[value, cell], scratch.by_stratum[value, cells.strata[cell]]
                if own[ROWS]:
                    share, rate = pooled[MARKED] / pooled[ROWS], pooled[HITS] / pooled[ROWS]
                    score += own[BOTH] - own[MARKED] * rate - (own[HITS] - own[ROWS] * rate) * share
        if score > best:
            strongest, best = part, score
    for cell in range(strongest * length // PARTS, (strongest + 1) * length // PARTS):
        _pool(scratch, cell, cells.strata[cell], -1.0)


@step
def _take_residuals(cells: Cells, scratch: Scratch, first: int, stop: int) -> tuple[float, float, float]:
    """Sum each cell's residuals where the neighbour is `first` up to `stop`. Return rows and energies."""
    all_rows = predictor_energy = outcome_energy = 0.0
    for cell in range(len(cells.strata)):
        pooled = scratch.by_stratum[:, cells.strata[cell]]
        share = (pooled[0, MARKED] + pooled[1, MARKED]) / max(pooled[0, ROWS] + pooled[1, ROWS], 1.0)
        rows = marked = outcome = 0.0
        for value in range(first, stop):
            own, rate = scratch.by_cell[value, cell], pooled[value, HITS] / max(pooled[value, ROWS], 1.0)
            rows += own[ROWS]
            marked += own[MARKED]
            outcome += own[HITS] - own[ROWS] * rate
            outcome_energy += own[HITS] * (1 - 2 * rate) + own[ROWS] * rate * rate
        scratch.rows[cell], scratch.predictor[cell], scratch.outcome[cell] = (
            rows,
            marked - rows * share,
            outcome,
        )
        all_rows += rows
        predictor_energy += marked * (1 - 2 * share) + rows * share * share
    return all_rows, predictor_energy, outcome_energy


@step
def _dispersion(cells: Cells, scratch: Scratch, first: int, stop: int) -> tuple[float, float]:
    """How much slow swings in both residuals widen their product's spread, and its degrees of freedom.

    Merging neighbouring cells again and again splits each residual's energy into octaves, as a Haar
    transform does. By Bartlett's formula, the variance is the sum over octaves of the energies' product.
    """
    rows, predictor, outcome = _take_residuals(cells, scratch, first, stop)
    if predictor * outcome < TINY:
        return 1.0, 1.0
    white = outcome / rows
    independent = predictor * white
    variance = doubt = predictor_density = outcome_density = 0.0
    length = len(cells.strata)
    while length > 1:
        merges, predictor_energy, outcome_energy = _merge_neighbours(scratch, length)
        length = (length + 1) // 2
        if merges:
            density = outcome_energy / merges
            variance += predictor_energy * density
            # Only swings that white noise would not show make the dispersion uncertain.
            doubt += (predictor_energy * max(density - white * (1 + 3 / sqrt(merges)), 0.0)) ** 2 / merges
            rows, predictor, outcome = rows - merges, predictor - predictor_energy, outcome - outcome_energy
            predictor_density = predictor_density or predictor_energy / merges
            outcome_density = outcome_density or density
    # The energy left lies within cells: spread evenly or, at worst, as densely as in the finest octave.
    variance += max(predictor * outcome / rows, min(predictor * outcome_density, outcome * predictor_density))
    variance = max(variance, independent)
    return variance / independent, 1 / max(doubt / variance**2, TINY)


@step
def _merge_neighbours(scratch: Scratch, length: int) -> tuple[int, float, float]:
    """Halve the cells. Return how many pairs had rows on both sides, and the energy of their differences."""
    rows, predictor, outcome = scratch.rows, scratch.predictor, scratch.outcome
    merges, predictor_energy, outcome_energy = 0, 0.0, 0.0
    for left in range(0, length, 2):
        right, merged = left + 1, left // 2
        rows[merged], predictor[merged], outcome[merged] = rows[left], predictor[left], outcome[left]
        if right == length:
            break
        if rows[left] and rows[right]:
            weight = 1 / (rows[left] * rows[right] * (rows[left] + rows[right]))
            predictor_energy += weight * (predictor[left] * rows[right] - predictor[right] * rows[left]) ** 2
            outcome_energy += weight * (outcome[left] * rows[right] - outcome[right] * rows[left]) ** 2
            merges += 1
        rows[merged] += rows[right]
        predictor[merged] += predictor[right]
        outcome[merged] += outcome[right]
    return merges, predictor_energy, outcome_energy


def scratch_for(cells: Cells) -> Scratch:
    length, strata = len(cells.strata), cells.strata.max() + 1
    return Scratch(np.empty((2, length, 4)), np.empty((2, strata, 4)), *np.empty((3, length)))


def warm() -> None:
    bitmaps, zero = np.ones((1, 1), np.uint64), np.zeros(1, np.int64)
    cells = Cells(np.arange(2), zero, bitmaps[0], zero)
    count_overlaps(
        bitmaps, bitmaps, np.zeros(1, np.uint64), np.zeros((1, 1), np.int64), np.zeros(1, np.uint8)
    )
    count_in_cells(bitmaps, cells, np.zeros((1, 1)))
    contrast(np.zeros((1, 1, 4)), np.zeros(1))
    weigh(Trials(bitmaps, bitmaps, bitmaps, bitmaps), cells, scratch_for(cells), 0.0, np.zeros(1))
