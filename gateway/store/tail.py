"""The transactions that are in no segment yet."""

from collections.abc import Iterator, Sequence

import numpy as np

from gateway.core.items import Batch, Item
from gateway.store import records
from gateway.store.records import Record, Run

# Segments expire whole and are lost whole. This is about two hours of a 200-sensor house.
SEGMENT_CODES = 1 << 17


class Tail:
    def __init__(self, first: int) -> None:
        self.numbers = range(first, first)
        self.weight = 0  # one for each code and each transaction
        self._items: list[bytes] = []
        self._codes: dict[Item, int] = {}
        self._runs: list[Run] = []

    def add(self, batches: Sequence[Batch]) -> Record:
        """Take batches, and return what the journal must add for them."""
        known = len(self._codes)
        runs = []
        for batch in batches:
            codes = np.array(
                [self._codes.setdefault(item, len(self._codes)) for item in batch.items], np.int32
            )
            offsets = batch.rows.offsets
            runs.append(Run(offsets[1:] - offsets[:-1], codes[batch.rows.items], batch.times))
        new = list(self._codes)[known:] if len(self._codes) > known else []
        record = Record([records.pack_item(item) for item in new], records.join(runs), {})
        self.replay(record)
        return record

    def replay(self, record: Record) -> None:
        self._items += record.items
        self._runs.append(record.run)
        self.numbers = range(self.numbers.start, self.numbers.stop + len(record.run.times))
        self.weight += len(record.run.codes) + len(record.run.times)

    def segments(self) -> Iterator[bytes]:
        """The tail as records that each name just their own items."""
        self._runs = [records.join(self._runs)]
        lengths, codes, times = self._runs[0]
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        pieces = max(1, self.weight // SEGMENT_CODES)
        step = max(1, -(-len(times) // pieces))
        for start in range(0, len(times), step):
            stop = min(start + step, len(times))
            part = codes[offsets[start] : offsets[stop]]
            used = np.bincount(part) > 0
            run = Run(lengths[start:stop], (np.cumsum(used, dtype=np.int32) - 1)[part], times[start:stop])
            items = [self._items[code] for code in np.flatnonzero(used).tolist()]
            yield records.encode(self.numbers.start + start, Record(items, run, {}))
