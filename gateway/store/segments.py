"""The stored transactions, in segments: records of consecutive transactions that name their own items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import rows_of_sizes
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
        transactions = self._parts[0]
        pieces = max(1, self._weight // SEGMENT_CODES)
        step = max(1, -(-len(transactions.times) // pieces))
        for start in range(0, len(transactions.times), step):
            record = records.segment_of(self._items, transactions, start, start + step)
            yield records.encode(self.numbers.start + start, record)

    def _extend(self, transactions: CodedRows) -> None:
        self._parts.append(transactions)
        self.numbers = range(self.numbers.start, self.numbers.stop + len(transactions.times))
        self._weight += len(transactions.codes) + len(transactions.times)


Load = Callable[[], bytes]
Restate = Callable[[Item], Item | None]  # an item as it is shown today, or None if it must not be kept
ReadSegments = Callable[[Sequence[int]], Mapping[int, bytes]]  # the intact ones among those ids


class NewSegment(NamedTuple):
    """A segment that has no numbers yet, and may wait in a temporary file."""

    transactions: int
    load: Load

    @classmethod
    def of(cls, data: bytes) -> "NewSegment":
        return cls(len(records.numbers(data)), partial(bytes, data))


class Rewrite(NamedTuple):
    """Segments to put in place of the transactions with these numbers. Later ones move up to make room."""

    numbers: range
    segments: Sequence[NewSegment]


class Gaps(NamedTuple):
    """What a damaged file has lost, and the first number once the readable transactions are renumbered."""

    first: int
    lost_between: int
    lost_before: bool


@dataclass
class _Segment:
    id: int
    numbers: range
    load: Load | None = None  # None once it is on disk
    is_renumbered: bool = False  # the record on disk still has its old numbers


class SegmentChanges(NamedTuple):
    """What a fold does to the segments, by id. Those on disk that are not kept are deleted."""

    kept: set[int]
    renumbered: Mapping[int, int]  # the new number of the first transaction
    new: Mapping[int, Load]


class Segments:
    """The closed segments and then the open one, which together hold consecutive transaction numbers."""

    def __init__(self, on_disk: Mapping[int, bytes], first_open: int) -> None:
        self.open = OpenSegment(first_open)
        self._closed = [_Segment(key, records.numbers(data)) for key, data in on_disk.items()]
        self._closed.sort(key=lambda segment: segment.numbers.start)
        self._ids = count(max(on_disk, default=0) + 1)

    @property
    def first(self) -> int:
        return (self._closed[0].numbers if self._closed else self.open.numbers).start

    @property
    def stop(self) -> int:
        """The number of the next transaction."""
        return self.open.numbers.stop

    def close_open(self) -> None:
        for data in list(self.open.segments()):
            self._closed.append(self._new(records.numbers(data).start, NewSegment.of(data)))
        self.open = OpenSegment(self.stop)

    def plan(self, first_kept: int) -> SegmentChanges:
        """For a fold, which drops the segments before `first_kept`."""
        self.close_open()
        self._closed = [each for each in self._closed if each.numbers.stop > first_kept]
        on_disk = [each for each in self._closed if not each.load]
        return SegmentChanges(
            {each.id for each in on_disk},
            {each.id: each.numbers.start for each in on_disk if each.is_renumbered},
            {
                each.id: partial(_numbered, each.load, each.numbers.start)
                for each in self._closed
                if each.load
            },
        )

    def written(self) -> None:
        self._closed = [_Segment(each.id, each.numbers) for each in self._closed]

    def rewrite(self, rewrite: Rewrite, read: ReadSegments) -> None:
        """Only the segments at its two ends are read. If one cannot be, older ones move up over the gap."""
        self.close_open()
        start, stop = rewrite.numbers.start, rewrite.numbers.stop
        before = self._within(self.first, start, read)
        after = self._within(stop, self.stop, read)
        self._closed = [*before, *(self._new(start, each) for each in rewrite.segments), *after]
        added = sum(each.transactions for each in rewrite.segments) - len(rewrite.numbers)
        self.open = OpenSegment(self.stop + added)
        self._renumber()

    def adopt(self, salvaged: Mapping[int, bytes]) -> Gaps:
        """Queue what is left of a damaged file for a new one. Older segments move up to close each gap."""
        readable, first = [], self.open.numbers.start
        for each in reversed(self._closed):
            # A segment that overlaps the next is left from before a fold.
            if (each.load or each.id in salvaged) and each.numbers.stop <= first:
                readable.append(replace(each, load=each.load or partial(bytes, salvaged[each.id])))
                first = each.numbers.start
        self._closed = readable[::-1]
        self._renumber()
        return Gaps(self.first, lost_between=self.first - first, lost_before=first > 1)

    def batches(
        self, on_disk: dict[int, bytes], restate: Restate, on_erase: Callable[[], None]
    ) -> Iterator[Batch]:
        """All the closed segments. It empties `on_disk` as it goes, to free the memory.

        If `restate` refuses an item, its segment is queued to be written again without it.
        """
        item_of = item_reader(restate)
        for segment in list(self._closed):
            data = on_disk.pop(segment.id, b"")
            record = records.decode(segment.load() if segment.load else data)
            items = list(map(item_of, record.items))
            pairs = zip(record.items, items, strict=True)
            shown = [packed if item else records.ERASED_ITEM for packed, item in pairs]
            if shown != record.items:
                segment.load = partial(bytes, records.encode(0, record._replace(items=shown)))
                on_erase()
            yield batch_of(record.transactions, items)

    def _new(self, first: int, segment: NewSegment) -> _Segment:
        return _Segment(next(self._ids), range(first, first + segment.transactions), segment.load)

    def _within(self, start: int, stop: int, read: ReadSegments) -> list[_Segment]:
        """The closed segments, cut down to the transactions with these numbers."""
        found = []
        for each in self._closed:
            own = each.numbers
            wanted = range(max(own.start, start), min(own.stop, stop))
            if wanted == own:
                found.append(each)
            elif wanted and (data := each.load() if each.load else read([each.id]).get(each.id)):
                part = records.part_of(data, wanted.start - own.start, wanted.stop - own.start)
                found.append(self._new(wanted.start, NewSegment.of(part)))
        return found

    def _renumber(self) -> None:
        stop = self.open.numbers.start
        for each in reversed(self._closed):
            each.is_renumbered |= each.numbers.stop != stop
            each.numbers = range(stop - len(each.numbers), stop)
            stop = each.numbers.start


def _numbered(load: Load, first: int) -> bytes:
    return records.renumbered(load(), first)


def segments_of(batch: Batch) -> list[bytes]:
    """They get their numbers when they are written."""
    segment = OpenSegment(0)
    segment.add([batch])
    return list(segment.segments())


def item_reader(restate: Restate) -> Callable[[bytes], Item | None]:
    """Unpacks stored items. It remembers them, since each segment has most of those of the one before."""
    return lru_cache(SEGMENT_CODES)(
        lambda packed: None if packed == records.ERASED_ITEM else restate(records.unpack_item(packed))
    )


def batch_of(transactions: CodedRows, items: Sequence[Item | None]) -> Batch:
    lengths, codes, times = transactions
    return without_missing(items, rows_of_sizes(lengths, codes), times)
