"""The DSSTree: owns the arrays and the items' ids, and lets one writer and its readers take turns."""

import heapq
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import attrgetter

import numpy as np

from gateway.core.arrays import Ids, Ints, Rows, Words
from gateway.core.items import Item
from gateway.window import insertion, nodes
from gateway.window.decoding import GROUP, decode, decode_space, mark, tally
from gateway.window.nodes import NODE, USAGE, Tree
from gateway.window.sorter import new_sorter

_VACANT = Item("")


class Catalogue:
    """The items in the tree, with their ids and counts."""

    def __init__(self) -> None:
        self.items: list[Item] = []  # by id
        self.kept: Ints = np.zeros(0, np.int64)  # by id: how many transactions in the tree have the item
        self.recent: Ints = np.zeros(0, np.int64)  # the same, over the window alone
        self.sorter = new_sorter(0)
        self._ids: dict[str, int] = {}
        self._vacant: list[int] = []  # a heap: low ids make short gaps

    def __len__(self) -> int:
        return len(self._ids)

    @contextmanager
    def holding(self, items: Sequence[Item]) -> Iterator[Ids]:
        """Yield the items' ids, which stay theirs meanwhile even if the window slides past them."""
        names = map(attrgetter("name"), items)
        ids = np.fromiter(map(self._ids.get, names, repeat(-1)), np.int32, len(items))
        for position in (ids < 0).nonzero()[0].tolist():
            ids[position] = self._admit(items[position])
        self.kept[ids] += 1
        try:
            yield ids
        finally:
            self.kept[ids] -= 1
            self.forget(ids[self.kept[ids] == 0])

    def forget(self, ids: Ids) -> None:
        for item_id in set(ids.tolist()):
            del self._ids[self.items[item_id].name]
            self.items[item_id] = _VACANT
            heapq.heappush(self._vacant, item_id)

    def _admit(self, item: Item) -> int:
        if item.name not in self._ids:
            if not self._vacant:
                self._grow()
            self._ids[item.name] = heapq.heappop(self._vacant)
            self.items[self._ids[item.name]] = item
        return self._ids[item.name]

    def _grow(self) -> None:
        size = len(self.items)
        more = max(size // 4, 64)
        self._vacant = list(range(size, size + more))
        self.items += [_VACANT] * more
        self.kept = np.concatenate((self.kept, np.zeros(more, np.int64)))
        self.recent = np.concatenate((self.recent, np.zeros(more, np.int64)))
        self.sorter = new_sorter(size + more)


# A turn at the tree handles about this many items, a few milliseconds' work, so nobody waits long.
_ITEMS_A_TURN = 1 << 18
_ITEMS_A_READ = 1 << 16  # they are still in the processor's cache when the reader gets them
_FIRST_NODES = 1 << 10


class DSSTree:
    """A prefix tree that holds every kept transaction."""

    def __init__(self) -> None:
        self.catalogue = Catalogue()
        self.longest = 0  # no transaction has had more items
        self._transactions = 0
        self._items = 0
        self._arrays = Tree(
            np.zeros(_FIRST_NODES, NODE), np.zeros(_FIRST_NODES, np.int32), np.zeros(1, USAGE)
        )
        self._arrays.usage[0] = (1, 1, 0)
        self._space, self._group = decode_space(0), insertion.new_group(0)
        self._lock = threading.Lock()
        self._queue = threading.Lock()

    @property
    def nodes(self) -> int:
        return int(self._arrays.usage["live"][0]) - 1

    @property
    def nbytes(self) -> int:
        return int(self._arrays.usage["touched"][0]) * NODE.itemsize + self._arrays.buckets.nbytes

    @property
    def turn_size(self) -> int:
        """How many transactions make one turn."""
        return 1 + _ITEMS_A_TURN * (self._transactions + 1) // (self._items + 8 * self._transactions + 8)

    @contextmanager
    def admitting(self, items: Sequence[Item], rows: Rows) -> Iterator[Ids]:
        """Prepare for these rows, and yield their items' ids."""
        self._transactions += len(rows.offsets) - 1
        self._items += len(rows.items)
        longest = int((rows.offsets[1:] - rows.offsets[:-1]).max())
        if longest > self.longest:
            self.longest = longest
            self._space, self._group = decode_space(longest), insertion.new_group(longest)
        with self.catalogue.holding(items) as ids:
            yield ids

    def insert(self, rows: Rows, ids: Ids, ends: Ids) -> None:
        """Insert one row for each of `ends`, and write there the node at which it ends."""
        catalogue = self.catalogue
        with self._turn():
            while True:
                counts = catalogue.kept, catalogue.recent
                done = insertion.insert(self._arrays, rows, ids, ends, *counts, catalogue.sorter, self._group)
                if done == len(ends):
                    return
                rows, ends = Rows(rows.offsets[done:], rows.items), ends[done:]
                self._grow()

    def remove(self, ends: Ids) -> None:
        kept = self.catalogue.kept
        before = kept.copy()
        self.tally(ends, kept, -1)
        with self._turn():
            nodes.prune(self._arrays, ends)
        self.catalogue.forget(np.flatnonzero((kept == 0) & (before > 0)).astype(np.int32))

    def read(self, ends: Ids) -> Iterator[tuple[int, Rows]]:
        """These transactions, some at a time, with the position of the first. Each lot replaces the last."""
        room = min(len(ends) * self.longest, _ITEMS_A_READ + GROUP * self.longest)
        offsets = np.empty(min(len(ends), _ITEMS_A_READ) + 1, np.int64)
        rows, first = Rows(offsets, np.empty(room, np.int32)), 0
        while first < len(ends):
            with self._turn():
                done = decode(self._arrays, ends[first:][:_ITEMS_A_READ], self._space, _ITEMS_A_READ, rows)
            yield first, Rows(offsets[: done + 1], rows.items[: offsets[done]])
            first += done

    def tally(self, ends: Ids, counts: Ints, change: int) -> None:
        """Add `change` to `counts[id]` for each item of these transactions."""
        for _, rows in self.read(ends):
            tally(rows.items, counts, change)

    def mark(self, ends: Ids, ids: Ids, bitmaps: Words) -> None:
        """Set bit t in line i of `bitmaps` if transaction t of these has the item `ids[i]`."""
        gathered = np.zeros(len(self.catalogue.items), np.uint64)
        for first, rows in self.read(ends):
            mark(rows, first, ids, gathered, bitmaps)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Whoever waits holds the queue, so a reader cannot take two turns in a row ahead of the writer.
        with self._queue:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    def _grow(self) -> None:
        # Doubling wastes nothing: pages that no node has touched are not yet memory.
        old = self._arrays.nodes
        grown = np.empty(2 * len(old), NODE)
        grown.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
        self._arrays = self._arrays._replace(nodes=grown, buckets=np.zeros(len(grown), np.int32))
        nodes.rehash(self._arrays)
