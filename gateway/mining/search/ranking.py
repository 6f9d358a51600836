"""Keeps the head of the answer: spells out the families that can reach it, and drops the rest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.arrays import Ids, Ints, Rows
from gateway.compiled import in_python, kernel, step
from gateway.mining.search.ordering import in_answer_order, most_itemsets
from gateway.mining.search.state import Families, standing

_FIRST_ITEMSETS = 1 << 12
_BYTES_AN_ITEMSET = 48  # its offset and count, and its share of sorting
_BYTES_AN_ITEM = 8  # it is copied once when sorted

FILL = np.dtype([("held", np.int64), ("last", np.int64)])  # `last` ends a full answer, or is -1


class Shelf(NamedTuple):
    """Itemsets with their items in name order. Those after `last` are not yet sorted."""

    itemsets: Rows
    counts: Ints
    fill: NDArray[Any]  # one FILL


class Ranking:
    def __init__(self, name_ranks: Ids, limit: int, max_size: int, memory: int) -> None:
        self._name_ranks = name_ranks
        self._limit = limit
        self._max_size = max_size
        self._memory = memory
        self._shelf = _shelf_for(_FIRST_ITEMSETS, 8 * _FIRST_ITEMSETS + 2 * len(name_ranks))
        self.overflowed = False
        self._sorted = 0

    @property
    def bar(self) -> int:
        """The standing of the last itemset of a full answer."""
        last, offsets = self._shelf.fill["last"][0], self._shelf.itemsets.offsets
        size = offsets[last + 1] - offsets[last]
        return 0 if last < 0 else in_python(standing)(int(self._shelf.counts[last]), int(size))

    def add(self, families: Families) -> None:
        heads = families.heads[np.argsort(-families.heads["count"])]
        members = self._name_ranks[families.members]
        while len(heads):
            heads = heads[_spell_out(Families(heads, members), self._limit, self._max_size, self._shelf) :]
            held = self._held()
            if held >= self._limit and (len(heads) or 4 * (held - self._sorted) > self._limit):
                self._trim()
            if len(heads) and 2 * self._held() >= held and not self._grow():
                self.overflowed = True
                self._limit = max(min(self._limit, len(self._shelf.counts)) // 2, 1)

    def finish(self) -> tuple[Rows, Ints]:
        shelf, held = self._shelf, self._held()
        return in_answer_order(
            Rows(shelf.itemsets.offsets[: held + 1], shelf.itemsets.items), shelf.counts, self._limit
        )

    def _held(self) -> int:
        return int(self._shelf.fill["held"][0])

    def _trim(self) -> None:
        _restock(self._shelf, *self.finish(), last=self._limit - 1)
        self._sorted = self._limit

    def _grow(self) -> bool:
        old, held = self._shelf, self._held()
        itemsets, items = len(old.counts), len(old.itemsets.items)
        used = _BYTES_AN_ITEMSET * itemsets + _BYTES_AN_ITEM * items
        factor = min(8, self._memory / used, most_itemsets(len(self._name_ranks)) / itemsets)
        if factor < 1.1:
            return False
        self._shelf = _shelf_for(int(itemsets * factor), int(items * factor))
        offsets = old.itemsets.offsets[: held + 1]
        _restock(
            self._shelf,
            Rows(offsets, old.itemsets.items[: offsets[-1]]),
            old.counts[:held],
            old.fill["last"][0],
        )
        return True


def _shelf_for(itemsets: int, items: int) -> Shelf:
    rows = Rows(np.zeros(itemsets + 1, np.int64), np.empty(items, np.int32))
    return Shelf(rows, np.empty(itemsets, np.int64), np.array([(0, -1)], FILL))


def _restock(shelf: Shelf, itemsets: Rows, counts: Ints, last: int) -> None:
    shelf.itemsets.offsets[: len(counts) + 1] = itemsets.offsets
    shelf.itemsets.items[: len(itemsets.items)] = itemsets.items
    shelf.counts[: len(counts)] = counts
    shelf.fill[0] = (len(counts), last)


@step
def _sort(items: Ids) -> None:
    for index in range(1, len(items)):
        item, place = items[index], index
        while place and items[place - 1] > item:
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


@step
def _next_choice(choice: Ids, options: int) -> bool:
    """Step to the next choice of as many options, in dictionary order. False after the last."""
    moved = len(choice) - 1
    while moved >= 0 and choice[moved] == options - len(choice) + moved:
        moved -= 1
    if moved < 0:
        return False
    choice[moved] += 1
    for index in range(moved + 1, len(choice)):
        choice[index] = choice[index - 1] + 1
    return True


@step
def _merge(path: Ids, aside: Ids, choice: Ids, itemset: Ids) -> None:
    taken = 0
    for index, option in enumerate(choice):
        while taken < len(path) and path[taken] < aside[option]:
            itemset[taken + index] = path[taken]
            taken += 1
        itemset[taken + index] = aside[option]
    for index in range(taken, len(path)):
        itemset[len(choice) + index] = path[index]


@step
def _beats_last(shelf: Shelf, count: int, itemset: Ids) -> bool:
    last, offsets = shelf.fill[0]["last"], shelf.itemsets.offsets
    if last < 0:
        return True
    other = shelf.itemsets.items[offsets[last] : offsets[last + 1]]
    lead = standing(count, len(itemset)) - standing(shelf.counts[last], len(other))
    if lead == 0:
        for index in range(len(other)):
            if itemset[index] != other[index]:
                return bool(itemset[index] < other[index])
    return lead > 0


@step
def _shelve_family(
    path: Ids, aside: Ids, count: int, limit: int, max_size: int, choices: Ids, shelf: Shelf
) -> int:
    """Write a family's itemsets, best first, after those held. Returns their end, or -1 if out of room."""
    offsets, items = shelf.itemsets
    held = end = int(shelf.fill[0]["held"])
    for chosen in range(min(len(aside), max_size - len(path)) + 1):
        choice = choices[:chosen]
        for index in range(chosen):
            choice[index] = index
        more = True
        while more:
            stop = offsets[end] + len(path) + chosen
            if end == len(shelf.counts) or stop > len(items):
                return -1
            _merge(path, aside, choice, items[offsets[end] : stop])
            if end - held == limit or not _beats_last(shelf, count, items[offsets[end] : stop]):
                return end
            shelf.counts[end], offsets[end + 1] = count, stop
            end += 1
            more = _next_choice(choice, len(aside))
    return end


@kernel
def _spell_out(families: Families, limit: int, max_size: int, shelf: Shelf) -> int:
    """Shelve whole families, and return how many. Stops when it is full, or worth trimming."""
    choices = np.empty(max_size, np.int32)
    for index, head in enumerate(families.heads):
        members = families.members[head["start"] :][: head["size"] + head["aside"]]
        path, aside = members[: head["size"]], members[head["size"] :]
        _sort(path)
        _sort(aside)
        end = _shelve_family(path, aside, head["count"], limit, max_size, choices, shelf)
        if end < 0:
            return index
        shelf.fill[0]["held"] = end
        if end // 3 >= limit:
            return index + 1
    return len(families.heads)
