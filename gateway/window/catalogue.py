"""Gives each item in the tree a small id, and takes it back when the item leaves."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import attrgetter

import numpy as np

from gateway.core.arrays import Ids, Ints
from gateway.core.items import Item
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
        self.kept = np.pad(self.kept, (0, more))
        self.recent = np.pad(self.recent, (0, more))
        self.sorter = new_sorter(size + more)
