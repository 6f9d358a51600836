"""Compiles or loads the kernels of rules and changes ahead of the first query."""

import numpy as np

from gateway.findings.rules.granger import Trials, scratch_for, weigh
from gateway.findings.stats import bits
from gateway.mining.budget import Budget


def warm() -> None:
    bitmaps, cells = np.ones((1, 1), np.uint64), bits.cells_of(1, np.zeros(1, np.int64))[0]
    bits.overlaps(bitmaps, bitmaps, Budget())
    bits.count_by_cell(bitmaps, cells)
    weigh(Trials(bitmaps, bitmaps, bitmaps, bitmaps), cells, scratch_for(cells), 0.0, np.zeros(1))
