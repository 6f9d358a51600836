"""Turns a matrix of ticks, with a column for each item, into baskets."""

import numpy as np

from gateway.core.arrays import Bools, Ids, Ints, Rows
from gateway.jit.compiled import kernel


def rows_of_ticks(ticks: Bools) -> Rows:
    """The cells are scanned as they lie in memory, since turning a large matrix costs more than the rest."""
    if ticks.flags.c_contiguous:
        return Rows(*_along_rows(np.flatnonzero(ticks), *ticks.shape))
    return Rows(*_down_columns(np.flatnonzero(ticks.T), *ticks.shape))


@kernel
def _along_rows(cells: Ints, baskets: int, items: int) -> tuple[Ints, Ids]:
    """The baskets of cells that are numbered along each row in turn."""
    offsets, listed, done = np.zeros(baskets + 1, np.int64), np.empty(len(cells), np.int32), 0
    for basket in range(baskets):
        while done < len(cells) and cells[done] < (basket + 1) * items:
            listed[done] = cells[done] - basket * items
            done += 1
        offsets[basket + 1] = done
    return offsets, listed


@kernel
def _down_columns(cells: Ints, baskets: int, items: int) -> tuple[Ints, Ids]:
    """The baskets of cells that are numbered down each column in turn, by a counting sort."""
    column_starts = np.searchsorted(cells, np.arange(items + 1) * baskets)
    offsets = np.zeros(baskets + 1, np.int64)
    for item in range(items):
        for cell in cells[column_starts[item] : column_starts[item + 1]]:
            offsets[np.uint64(cell - item * baskets + 1)] += 1
    offsets = offsets.cumsum()
    places, listed = offsets.copy(), np.empty(len(cells), np.int32)
    for item in range(items):
        for cell in cells[column_starts[item] : column_starts[item + 1]]:
            basket = np.uint64(cell - item * baskets)
            listed[np.uint64(places[basket])] = item
            places[basket] += 1
    return offsets, listed
