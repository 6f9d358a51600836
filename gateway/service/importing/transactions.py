"""Finds which of a recording's ready-made transactions the window does not have yet."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gateway.core.arrays import Floats, Words
from gateway.core.items import Batch
from gateway.store.filtering import only_rows

# In seconds. The gateway and a recorder stamp the same message at slightly different times.
_SAME_MOMENT = 1.0
# Odd, and with its bits well mixed, so that neighbouring seconds get unrelated prints.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def unheld(recorded: Sequence[Batch], held: Iterable[Batch], until: float) -> Iterator[Batch]:
    """Those up to a time, except where the window has the same items at about the same time."""
    known = np.sort(
        np.concatenate([np.zeros(1, np.uint64), *(_prints(batch, batch.times) for batch in held)])
    )
    for batch in recorded:
        wanted = batch.times <= until
        for shift in (-_SAME_MOMENT, 0, _SAME_MOMENT):
            prints = _prints(batch, batch.times + shift)
            wanted &= known[known.searchsorted(prints) % len(known)] != prints
        yield only_rows(batch, wanted)


def _prints(batch: Batch, times: Floats) -> Words:
    """A number for each transaction that stands for its items, in any order, and its second."""
    of_item = np.array([hash(item.name) for item in batch.items], np.int64).view(np.uint64)
    running = np.concatenate((np.zeros(1, np.uint64), np.cumsum(of_item[batch.rows.items])))
    seconds = (times // _SAME_MOMENT).astype(np.int64).view(np.uint64)
    prints: Words = np.diff(running[batch.rows.offsets]) + seconds * _SCATTER
    return prints
