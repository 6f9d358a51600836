"""The newest transactions, which are in the journal and in no segment yet."""

from collections.abc import Iterator, Sequence

import numpy as np

from gateway.core.items import Batch, Item
from gateway.store import records
from gateway.store.records import CodedRows, Record

# Segments expire whole and are lost whole. This is about two hours of a 200-sensor house.
SEGMENT_CODES = 1 << 17


class OpenSegment:
    """Gathers transactions, and gives each item one position for as long as it is open."""

    def __init__(self, first: int) -> None:
        self.numbers = range(first, first)
        self._weight = 0  # one for each code and each transaction
        self._items: list[bytes] = []
        self._codes: dict[Item, int] = {}
        self._parts: list[CodedRows] = []

    @property
    def is_full(self) -> bool:
        return self._weight >= SEGMENT_CODES

    def add(self, batches: Sequence[Batch]) -> Record:
        """Take batches, and return what the journal must add for them. If it raises, it has taken none."""
        unseen = dict.fromkeys(item for batch in batches for item in batch.items if item not in self._codes)
        packed = [records.pack_item(item) for item in unseen]
        self._codes.update((item, code) for code, item in enumerate(unseen, len(self._items)))
        self._items += packed
        parts = []
        for batch in batches:
            codes = np.fromiter(map(self._codes.__getitem__, batch.items), np.int32, len(batch.items))
            parts.append(CodedRows(np.diff(batch.rows.offsets), codes[batch.rows.items], batch.times))
        record = Record(packed, records.join(parts))
        self._extend(record.transactions)
        return record

    def replay(self, record: Record) -> None:
        self._items += record.items
        self._extend(record.transactions)

    def segments(self) -> Iterator[bytes]:
        """Its transactions as records that each name just their own items."""
        self._parts = [records.join(self._parts)]
        lengths, codes, times = self._parts[0]
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        pieces = max(1, self._weight // SEGMENT_CODES)
        step = max(1, -(-len(times) // pieces))
        for start in range(0, len(times), step):
            stop = min(start + step, len(times))
            part = codes[offsets[start] : offsets[stop]]
            used = np.bincount(part) > 0
            own_codes = (np.cumsum(used, dtype=np.int32) - 1)[part]
            items = [self._items[code] for code in np.flatnonzero(used).tolist()]
            transactions = CodedRows(lengths[start:stop], own_codes, times[start:stop])
            yield records.encode(self.numbers.start + start, Record(items, transactions))

    def _extend(self, transactions: CodedRows) -> None:
        self._parts.append(transactions)
        self.numbers = range(self.numbers.start, self.numbers.stop + len(transactions.times))
        self._weight += len(transactions.codes) + len(transactions.times)
