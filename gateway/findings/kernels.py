"""Counting on bitmaps, and the test of whether one series depends on another.

A bitmap is a row of 64-bit words, and its bit t stands for transaction t. A table is the four counts of a
two-by-two comparison, in the order of ROWS, MARKED, HITS and BOTH.
"""

from math import log
from typing import NamedTuple

import numpy as np

from gateway.arrays import Bytes, Floats, Ints, Words
from gateway.compiled import kernel, popcount, step

ROWS, MARKED, HITS, BOTH = range(4)  # all rows; those with the predictor; with the outcome; with both

# The strongest of this many parts of the window is left out, so that nothing rests on one occasion.
PARTS = 32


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
def weigh(trials: Trials, cells: Cells, scratch: Scratch, statistics: Floats) -> None:
    """The G statistic of each predictor, given the outcome's neighbour, over its dispersion."""
    for test in range(len(statistics)):
        _tally(trials, test, cells, scratch)
        strongest = _take_residuals(cells, scratch)
        dispersion = _dispersion(scratch)
        for cell in range(len(cells.strata)):
            if cell * PARTS // len(cells.strata) == strongest:
                _pool(scratch, cell, cells.strata[cell], -1.0)
        statistics[test] = (_signed_g(scratch.by_stratum[0]) + _signed_g(scratch.by_stratum[1])) / dispersion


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
    statistic = _deviance(both, expected) + _deviance(hits - both, hits - expected)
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
def _take_residuals(cells: Cells, scratch: Scratch) -> int:
    """Sum each cell's residuals. Return the part of the window that speaks most for a dependence."""
    own, pooled = scratch.by_cell, scratch.by_stratum
    part = strongest = 0
    score, best = 0.0, -np.inf
    for cell in range(len(cells.strata)):
        scratch.rows[cell] = scratch.predictor[cell] = scratch.outcome[cell] = 0.0
        for value in range(2):
            rows, marked, hits = own[value, cell, ROWS], own[value, cell, MARKED], own[value, cell, HITS]
            if rows:
                stratum = cells.strata[cell]
                share = pooled[value, stratum, MARKED] / pooled[value, stratum, ROWS]
                rate = pooled[value, stratum, HITS] / pooled[value, stratum, ROWS]
                scratch.rows[cell] += rows
                scratch.predictor[cell] += marked - rows * share
                scratch.outcome[cell] += hits - rows * rate
                score += own[value, cell, BOTH] - marked * rate - (hits - rows * rate) * share
        following = (cell + 1) * PARTS // len(cells.strata)
        if following != part:
            if score > best:
                strongest, best = part, score
            part, score = following, 0.0
    return strongest


@step
def _dispersion(scratch: Scratch) -> float:
    """How much the slow swings of both residuals widen their product's spread (Bartlett's formula).

    Merging neighbouring cells again and again splits each residual's energy into octaves, as a Haar
    transform does. The variance is the sum over octaves of the two energies' product.
    """
    rows = predictor = outcome = 0.0
    for value in range(2):
        for stratum in range(scratch.by_stratum.shape[1]):
            table = scratch.by_stratum[value, stratum]
            if table[ROWS]:
                rows += table[ROWS]
                predictor += table[MARKED] * (1 - table[MARKED] / table[ROWS])
                outcome += table[HITS] * (1 - table[HITS] / table[ROWS])
    if not predictor * outcome:
        return 1.0
    independent = predictor * outcome / rows
    variance = predictor_density = outcome_density = 0.0
    length = len(scratch.rows)
    while length > 1:
        merges, predictor_energy, outcome_energy = _merge_neighbours(scratch, length)
        length = (length + 1) // 2
        if merges:
            variance += predictor_energy * outcome_energy / merges
            rows, predictor, outcome = rows - merges, predictor - predictor_energy, outcome - outcome_energy
            predictor_density = predictor_density or predictor_energy / merges
            outcome_density = outcome_density or outcome_energy / merges
    # The energy left lies within cells: spread evenly or, at worst, as densely as in the finest octave.
    packed = min(predictor * outcome_density, outcome * predictor_density)
    return max((variance + max(predictor * outcome / rows, packed)) / independent, 1.0)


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
    weigh(Trials(bitmaps, bitmaps, bitmaps, bitmaps), cells, scratch_for(cells), np.zeros(1))
