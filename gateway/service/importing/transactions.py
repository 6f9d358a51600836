"""Finds which of a recording's ready-made transactions the window does not have yet."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gateway.core.arrays import Floats, Words
from gateway.core.items import Batch
from gateway.history.periods import within
from gateway.service.storage.rewriting import Past
from gateway.store.filtering import only_rows, row_of_each_entry

# In seconds. The gateway and a recorder stamp the same message at slightly different times.
SAME_MOMENT = 1.0
# Odd, and with its bits well mixed, so that neighbouring seconds get unrelated prints.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def unheld(recorded: Iterable[Batch], held: Iterable[Batch], until: float) -> Iterator[Batch]:
    """Those up to a time, except where the window has the same items at about the same time."""
    known = np.sort(
        np.concatenate([np.zeros(1, np.uint64), *(_prints(batch, batch.times) for batch in held)])
    )
    for batch in recorded:
        wanted = batch.times <= until
        for shift in (-SAME_MOMENT, 0, SAME_MOMENT):
            prints = _prints(batch, batch.times + shift)
            wanted &= known[known.searchsorted(prints) % len(known)] != prints
        yield only_rows(batch, wanted)


def unheard(recorded: Iterable[Batch], past: Past) -> Iterator[Batch]:
    """Leaves out each message that has a reading of a sensor which was being heard live at the time."""
    live_since = {
        (info.device, info.field): past.live_since[name]
        for name, info in past.history.described.items()
        if name in past.live_since
    }
    for batch in recorded:
        codes, rows = batch.rows.items, row_of_each_entry(batch)
        is_sender = np.array([item.kind == "sender" for item in batch.items], bool)[codes]
        senders = np.zeros(len(batch), np.int64)
        senders[rows[is_sender]] = codes[is_sender]
        # In a message, an item names only a field. The sender's item names the device.
        pairs, pair_of_entry = np.unique(senders[rows] * len(batch.items) + codes, return_inverse=True)
        devices, fields = (
            [str(item.attributes.get(key)) for item in batch.items] for key in ("device", "field")
        )
        since = [
            # A table with one column of names gives the whole name as the field.
            live_since.get((devices[sender], fields[code])) or past.live_since.get(fields[code], math.inf)
            for sender, code in zip(*np.divmod(pairs, len(batch.items)), strict=True)
        ]
        was_heard = np.zeros(len(batch), bool)
        was_heard[rows[batch.times[rows] >= np.array(since)[pair_of_entry]]] = True
        yield only_rows(batch, ~(was_heard & within(batch.times, past.listened)))


def _prints(batch: Batch, times: Floats) -> Words:
    """A number for each transaction that stands for its items, in any order, and its second."""
    of_item = np.array([hash(item.name) for item in batch.items], np.int64).view(np.uint64)
    running = np.concatenate((np.zeros(1, np.uint64), np.cumsum(of_item[batch.rows.items])))
    seconds = (times // SAME_MOMENT).astype(np.int64).view(np.uint64)
    prints: Words = np.diff(running[batch.rows.offsets]) + seconds * _SCATTER
    return prints
