"""Compiled counts on bitmaps, and the G statistic of two-by-two tables.

    G = 2 * sum over the four entries of observed * log(observed / expected)

It is the likelihood-ratio test of independence (Wilks, 1938). A table is held as the four counts ROWS,
MARKED, HITS and BOTH. Several strata are folded into one table, after Mantel and Haenszel (1959).
"""

from math import log
from typing import NamedTuple

from gateway.core.arrays import Bytes, Floats, Ints, Words
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import popcount


class TimeCells(NamedTuple):
    """Runs of transactions. Cell c is the bits `masks[p]` of word `words[p]`, for p from `offsets[c]`."""

    offsets: Ints
    words: Ints
    masks: Words
    strata: Ints  # by cell: only cells of one stratum are compared with each other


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
def count_in_cells(bitmaps: Words, cells: TimeCells, counts: Floats) -> None:
    """Add to counts[b, c] the bits that bitmap b has in cell c."""
    for row in range(len(bitmaps)):
        for cell in range(len(cells.strata)):
            for piece in range(cells.offsets[cell], cells.offsets[cell + 1]):
                counts[row, cell] += popcount(bitmaps[row, cells.words[piece]] & cells.masks[piece])


ROWS, MARKED, HITS, BOTH = range(4)  # all rows; those with the predictor; with the outcome; with both
ENTRIES = 4

# Yates's correction for small counts, shared between the two tables of a test.
CONTINUITY = 0.25


@kernel
def contrast(tables: Floats, statistics: Floats) -> None:
    """The signed G statistic of each of tables[test, stratum, table]."""
    for test in range(len(tables)):
        statistics[test] = signed_g(tables[test])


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
