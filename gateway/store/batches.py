"""Leaving transactions or items out of a batch."""

from collections.abc import Sequence

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints, Rows, keeping_items, offsets_of, rows_of_sizes
from gateway.core.items import Batch, Item


def clock_entries(batch: Batch) -> Bools:
    """For each item of each transaction, whether it tells the time."""
    return np.array([item.kind == "clock" for item in batch.items], bool)[batch.rows.items]


def snapshot_rows(batch: Batch) -> Bools:
    """Only a snapshot has the clock's items."""
    found = np.zeros(len(batch), bool)
    found[batch.rows.offsets.searchsorted(np.flatnonzero(clock_entries(batch)), "right") - 1] = True
    return found


def only_rows(batch: Batch, rows: Bools) -> Batch:
    lengths = np.diff(batch.rows.offsets)
    codes = batch.rows.items[np.repeat(rows, lengths)]
    return Batch(batch.items, rows_of_sizes(lengths[rows], codes), batch.times[rows])


def row_of_each_entry(batch: Batch) -> Ints:
    return np.repeat(np.arange(len(batch)), np.diff(batch.rows.offsets))


def only_entries(batch: Batch, stays: Bools) -> Batch:
    """An item that no transaction has any more is left out too."""
    used, codes = np.unique(batch.rows.items[stays], return_inverse=True)
    rows = Rows(offsets_of(stays)[batch.rows.offsets], codes.astype(np.int32))
    return Batch([batch.items[code] for code in used.tolist()], rows, batch.times)


def without_missing(items: Sequence[Item | None], rows: Rows, times: Floats) -> Batch:
    is_there = np.array([item is not None for item in items], bool)
    return Batch(list(filter(None, items)), keeping_items(rows, is_there), times)
