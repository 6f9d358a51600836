"""Compiled counting on bitmaps. A bitmap is a row of 64-bit words, and its bit t stands for transaction t."""

from typing import NamedTuple

from gateway.core.arrays import Bytes, Floats, Ints, Words
from gateway.jit.compiled import kernel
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
