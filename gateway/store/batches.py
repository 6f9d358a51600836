"""Leaving transactions or items out of a batch."""

from collections.abc import Sequence

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints, Rows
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
    offsets = np.concatenate(([0], np.cumsum(lengths[rows])))
    return Batch(batch.items, Rows(offsets, batch.rows.items[np.repeat(rows, lengths)]), batch.times[rows])


def row_of_each_entry(batch: Batch) -> Ints:
    return np.repeat(np.arange(len(batch)), np.diff(batch.rows.offsets))


def only_entries(batch: Batch, stays: Bools) -> Batch:
    """An item that no transaction has any more is left out too."""
    used, codes = np.unique(batch.rows.items[stays], return_inverse=True)
    rows = Rows(np.concatenate(([0], np.cumsum(stays)))[batch.rows.offsets], codes.astype(np.int32))
    return Batch([batch.items[code] for code in used.tolist()], rows, batch.times)


def without_missing(items: Sequence[Item | None], rows: Rows, times: Floats) -> Batch:
    shown = [item for item in items if item]
    if len(shown) < len(items):
        is_shown = np.array([item is not None for item in items])
        stays = is_shown[rows.items]
        codes = (np.cumsum(is_shown, dtype=np.int32) - 1)[rows.items[stays]]
        rows = Rows(np.concatenate(([0], np.cumsum(stays)))[rows.offsets], codes)
    return Batch(shown, rows, times)
