"""The stored transactions, in segments."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Rows
from gateway.core.items import Batch, Item
from gateway.store import records
from gateway.store.batches import without_missing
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


class Rewrite(NamedTuple):
    """Segments to put in place of every transaction from number `first` on."""

    first: int
    segments: Sequence[bytes]


class Gaps(NamedTuple):
    """How the transactions of a damaged file lie, once the readable ones have closed ranks."""

    first: int
    lost_between: int
    lost_before: bool


class Segments:
    """The three kinds hold consecutive transaction numbers, in that order."""

    def __init__(self) -> None:
        self.on_disk: dict[int, range] = {}  # transaction numbers by id
        self.unwritten: list[bytes] = []
        self.open = OpenSegment(1)

    @property
    def stop(self) -> int:
        """The number of the next transaction."""
        return self.open.numbers.stop

    def close_open(self) -> None:
        self.unwritten += self.open.segments()
        self.open = OpenSegment(self.stop)

    def plan(self, first_kept: int) -> tuple[range, dict[int, bytes]]:
        """For a fold: the ids of the segments that stay, and the new ones by id."""
        self.close_open()
        self.unwritten = [data for data in self.unwritten if records.numbers(data).stop > first_kept]
        next_id = max(self.on_disk, default=0) + 1
        first_id = min((key for key, span in self.on_disk.items() if span.stop > first_kept), default=next_id)
        return range(first_id, next_id), dict(enumerate(self.unwritten, next_id))

    def written(self, kept: range, new: Mapping[int, bytes]) -> None:
        self.on_disk = {number: span for number, span in self.on_disk.items() if number in kept}
        self.on_disk |= {number: records.numbers(data) for number, data in new.items()}
        self.unwritten = []

    def rewrite(self, rewrite: Rewrite, read: Callable[[Sequence[int]], Mapping[int, bytes]]) -> None:
        self.close_open()
        first = rewrite.first
        cut_through = [number for number, span in self.on_disk.items() if span.start < first < span.stop]
        older = [*read(cut_through).values(), *self.unwritten]
        older = [records.cut_short(data, first) for data in older if records.numbers(data).start < first]
        # Numbers may have no gap, so what lies before a segment that cannot be read goes with it.
        joins_up = older or not cut_through
        self.on_disk = {key: span for key, span in self.on_disk.items() if span.stop <= first and joins_up}
        self.unwritten = [*older, *rewrite.segments]
        self.open = OpenSegment(records.numbers(rewrite.segments[-1]).stop if rewrite.segments else first)

    def adopt(self, readable: Iterable[bytes]) -> Gaps:
        """Queue what was salvaged for a new file. Older segments move up in number to close each gap."""
        newest_first = sorted([*readable, *self.unwritten], key=lambda data: -records.numbers(data).start)
        end = first = self.open.numbers.start
        self.on_disk, self.unwritten = {}, []
        for data in newest_first:
            if (numbers := records.numbers(data)).stop <= end:
                end, first = numbers.start, first - len(numbers)
                self.unwritten.insert(0, records.renumbered(data, first))
        return Gaps(first, lost_between=first - end, lost_before=end > 1)


def segments_of(batch: Batch, first: int) -> list[bytes]:
    segment = OpenSegment(first)
    segment.add([batch])
    return list(segment.segments())


def batches_of(segments: list[bytes], restate: Callable[[Item], Item | None]) -> Iterator[Batch]:
    """Empties the list as it goes. An item for which `restate` gives None is left out of its transactions."""
    item_of = lru_cache(1 << 17)(
        lambda packed: None if packed == records.ERASED_ITEM else restate(records.unpack_item(packed))
    )
    while segments:
        record = records.decode(segments.pop(0))
        lengths, codes, times = record.transactions
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        yield without_missing([item_of(packed) for packed in record.items], Rows(offsets, codes), times)
