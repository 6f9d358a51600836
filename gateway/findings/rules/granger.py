"""The compiled test of whether a predictor tells an outcome's next value, once its last value is known.

    G         = 2 * sum over a two-by-two table of observed * log(observed / expected)
    statistic = G(outcome was absent) / dispersion + G(outcome was present) / dispersion

G is the likelihood-ratio test of independence (Wilks, 1938). Several strata are folded into one table, after
Mantel and Haenszel (1959). The dispersion is how much more the count of coincidences varies than it would if
every step were independent.
"""

from math import log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Words
from gateway.findings.stats.bits import TimeCells
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import popcount

# Promise in the manual: the strongest of this many parts is left out, so that nothing rests on one occasion.
PARTS = 32

# Statistical levels.
CONTINUITY = 0.25  # Yates's correction for small counts, shared between the two tables of a test
NOISE_ERRORS = 3  # white noise seldom shows more energy than its mean and this many standard errors

# A table is four counts: all rows, those with the predictor, those with the outcome, and those with both.
ROWS, MARKED, HITS, BOTH, ENTRIES = range(5)
# The outcome's neighbouring value. Each has tables of its own.
ABSENT, PRESENT, VALUES = range(3)

TINY = 1e-9


class Trials(NamedTuple):
    """One bitmap in each array for each test."""

    outcome: Words
    neighbour: Words  # the outcome one transaction earlier, or later
    predictor: Words
    context: Words  # the transactions that take part


class Scratch(NamedTuple):
    """Working space, used again for each test."""

    by_cell: Floats  # [the neighbour's value, cell, table]
    by_stratum: Floats  # [the neighbour's value, stratum, table]
    rows: Floats  # by cell
    predictor: Floats  # by cell: the sum of the predictor's residuals
    outcome: Floats


@kernel
def weigh(trials: Trials, cells: TimeCells, scratch: Scratch, least: float, statistics: Floats) -> None:
    """The G statistic of each predictor, given the outcome's neighbour. Below `least`, it may be skipped."""
    for test in range(len(statistics)):
        _tally(trials, test, cells, scratch)
        most = max(signed_g(scratch.by_stratum[ABSENT]), 0.0) + max(
            signed_g(scratch.by_stratum[PRESENT]), 0.0
        )
        if most < least:
            continue
        joint, freedom = _dispersion(cells, scratch, ABSENT, VALUES)
        if most / joint < least:
            continue
        # An outcome that flaps switches both ways in bursts, which cancel in the joint dispersion.
        rising = max(_dispersion(cells, scratch, ABSENT, PRESENT)[0], joint)
        falling = max(_dispersion(cells, scratch, PRESENT, VALUES)[0], joint)
        _drop_strongest_part(cells, scratch)
        statistic = (
            signed_g(scratch.by_stratum[ABSENT]) / rising + signed_g(scratch.by_stratum[PRESENT]) / falling
        )
        statistics[test] = freedom * log1p(max(statistic, 0.0) / freedom)


@step
def _deviance(observed: float, expected: float) -> float:
    return 2 * (expected - observed + (observed * log(observed / expected) if observed > 0 else 0.0))


@step
def signed_g(tables: Floats) -> float:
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
def _tally(trials: Trials, test: int, cells: TimeCells, scratch: Scratch) -> None:
    for value in range(VALUES):
        for stratum in range(scratch.by_stratum.shape[1]):
            for entry in range(ENTRIES):
                scratch.by_stratum[value, stratum, entry] = 0.0
    for cell in range(len(cells.strata)):
        for value in range(VALUES):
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
    for value in range(VALUES):
        for entry in range(ENTRIES):
            scratch.by_stratum[value, stratum, entry] += sign * scratch.by_cell[value, cell, entry]


@step
def _drop_strongest_part(cells: TimeCells, scratch: Scratch) -> None:
    length = len(cells.strata)
    strongest, best = 0, -np.inf
    for part in range(PARTS):
        score = 0.0
        for cell in range(part * length // PARTS, (part + 1) * length // PARTS):
            for value in range(VALUES):
                own, pooled = scratch.by_cell[value, cell], scratch.by_stratum[value, cells.strata[cell]]
                if own[ROWS]:
                    share, rate = pooled[MARKED] / pooled[ROWS], pooled[HITS] / pooled[ROWS]
                    score += own[BOTH] - own[MARKED] * rate - (own[HITS] - own[ROWS] * rate) * share
        if score > best:
            strongest, best = part, score
    for cell in range(strongest * length // PARTS, (strongest + 1) * length // PARTS):
        _pool(scratch, cell, cells.strata[cell], -1.0)


@step
def _take_residuals(cells: TimeCells, scratch: Scratch, first: int, stop: int) -> tuple[float, float, float]:
    """Sum each cell's residuals where the neighbour is `first` up to `stop`. Return rows and energies."""
    all_rows = predictor_energy = outcome_energy = 0.0
    for cell in range(len(cells.strata)):
        pooled = scratch.by_stratum[:, cells.strata[cell]]
        share = (pooled[ABSENT, MARKED] + pooled[PRESENT, MARKED]) / max(
            pooled[ABSENT, ROWS] + pooled[PRESENT, ROWS], 1.0
        )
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
def _dispersion(cells: TimeCells, scratch: Scratch, first: int, stop: int) -> tuple[float, float]:
    """How much slow swings in both residuals widen their product's spread, and its degrees of freedom.

    Merging neighbouring cells again and again splits each residual's energy into octaves, as a Haar
    transform does. By Bartlett's formula (1935), the variance sums the energies' product over octaves.
    """
    rows, predictor, outcome = _take_residuals(cells, scratch, first, stop)
    if predictor * outcome < TINY:
        return 1.0, 1.0
    white = outcome / rows
    independent = predictor * white
    variance = uncertainty = predictor_density = outcome_density = 0.0
    length = len(cells.strata)
    while length > 1:
        merges, predictor_energy, outcome_energy = _merge_neighbours(scratch, length)
        length = (length + 1) // 2
        if merges:
            density = outcome_energy / merges
            variance += predictor_energy * density
            # Only swings that white noise would not show make the dispersion uncertain.
            uncertainty += (
                predictor_energy * max(density - white * (1 + NOISE_ERRORS / sqrt(merges)), 0.0)
            ) ** 2 / merges
            rows, predictor, outcome = rows - merges, predictor - predictor_energy, outcome - outcome_energy
            predictor_density = predictor_density or predictor_energy / merges
            outcome_density = outcome_density or density
    # The energy left lies within cells: spread evenly or, at worst, as densely as in the finest octave.
    variance += max(predictor * outcome / rows, min(predictor * outcome_density, outcome * predictor_density))
    variance = max(variance, independent)
    return variance / independent, 1 / max(uncertainty / variance**2, TINY)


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


def scratch_for(cells: TimeCells) -> Scratch:
    length, strata = len(cells.strata), cells.strata.max() + 1
    return Scratch(
        np.empty((VALUES, length, ENTRIES)), np.empty((VALUES, strata, ENTRIES)), *np.empty((3, length))
    )
