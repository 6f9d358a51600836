"""Compiles or loads the kernels of rules and changes ahead of the first query."""

import numpy as np

from gateway.findings.rules.granger import Trials, scratch_for, weigh
from gateway.findings.stats.counting import ENTRIES, TimeCells, contrast, count_in_cells, count_overlaps


def warm() -> None:
    bitmaps, zero = np.ones((1, 1), np.uint64), np.zeros(1, np.int64)
    cells = TimeCells(np.arange(2), zero, bitmaps[0], zero)
    count_overlaps(
        bitmaps, bitmaps, np.zeros(1, np.uint64), np.zeros((1, 1), np.int64), np.zeros(1, np.uint8)
    )
    count_in_cells(bitmaps, cells, np.zeros((1, 1)))
    contrast(np.zeros((1, 1, ENTRIES)), np.zeros(1))
    weigh(Trials(bitmaps, bitmaps, bitmaps, bitmaps), cells, scratch_for(cells), 0.0, np.zeros(1))
