"""Keeps the head of an answer, in order: by falling count, then rising size, then name.

NumPy sorts plain 64-bit words far faster than any comparison we could write. So each round packs, for every
itemset still tied, [its place so far | its next few digits | its number] into a word, and sorts those.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Ids, Ints, Rows
from gateway.jit.compiled import in_python, kernel, step
from gateway.jit.instructions import LANE_INTS, copy_lane, prefetch
from gateway.mining.search.state import SPARE_MEMBERS, Families, standing
from gateway.window.sorter import Sorter, new_sorter, sort_into


def most_itemsets(items: int) -> int:
    """How many can be sorted at once, with room in a word for two numbers and an item."""
    return (1 << (63 - items.bit_length()) // 2) - 1


def in_answer_order(itemsets: Rows, counts: Ints, limit: int, ranks: int) -> tuple[Rows, Ints]:
    """The first `limit`. Items are name ranks under `ranks`, rising within each itemset."""
    size = len(itemsets.offsets) - 1
    number_bits, item_bits = size.bit_length(), ranks.bit_length()
    order, places = np.empty(size, np.int32), np.arange(size, dtype=np.int32)
    keys = counts[:size].max(initial=0) - counts[:size]
    keys <<= number_bits
    keys |= places
    depth = 0
    while len(keys):
        more = (63 - max(int(keys.max()).bit_length(), number_bits)) // item_bits
        _append_digits(itemsets, keys, depth, more, item_bits, number_bits)
        keys.sort()
        tied = _settle(keys, places, number_bits, limit, order)
        keys, places, depth = keys[:tied], places[:tied], depth + more
    offsets, items, counts = _gather(itemsets, counts, order[:limit])
    return Rows(offsets, items), counts


@step
def _fetch_ahead(itemsets: Rows, far: int, near: int) -> None:
    prefetch(itemsets.offsets, far)
    prefetch(itemsets.items, itemsets.offsets[near])


@kernel
def _append_digits(
    itemsets: Rows, keys: Ints, depth: int, more: int, item_bits: int, number_bits: int
) -> None:
    """An itemset's digits are its size, then its items."""
    offsets, items = itemsets
    number_mask = (1 << number_bits) - 1
    for index, key in enumerate(keys):
        if index + 16 < len(keys):
            _fetch_ahead(itemsets, keys[index + 16] & number_mask, keys[index + 8] & number_mask)
        number, packed = key & number_mask, key >> number_bits
        start, size = offsets[number], offsets[number + 1] - offsets[number]
        stop = min(depth + more, size + 1)
        for digit in range(depth, stop):
            packed = packed << item_bits | (items[start + digit - 1] if digit else size)
        keys[index] = packed << (depth + more - max(stop, depth)) * item_bits << number_bits | number


@kernel
def _settle(keys: Ints, places: Ids, number_bits: int, limit: int, order: Ids) -> int:
    """Write sorted keys to their places. Moves the ties that still matter to the front, and counts them."""
    number_mask = (1 << number_bits) - 1
    tied = groups = start = 0
    while start < len(keys) and places[start] < limit:
        stop = start + 1
        while stop < len(keys) and keys[stop] >> number_bits == keys[start] >> number_bits:
            stop += 1
        for index in range(start, stop):
            order[places[index]] = keys[index] & number_mask
            if stop - start > 1:
                keys[tied], places[tied] = groups << number_bits | keys[index] & number_mask, places[index]
                tied += 1
        groups += stop - start > 1
        start = stop
    return tied


@kernel
def _gather(itemsets: Rows, counts: Ints, order: Ids) -> tuple[Ints, Ids, Ints]:
    offsets, ordered_counts = np.empty(len(order) + 1, np.int64), np.empty(len(order), np.int64)
    items = np.empty(itemsets.offsets[-1] + LANE_INTS, np.int32)
    offsets[0] = end = 0
    for place, number in enumerate(order):
        if place + 16 < len(order):
            _fetch_ahead(itemsets, order[place + 16], order[place + 8])
            prefetch(counts, order[place + 16])
        start, size = itemsets.offsets[number], itemsets.offsets[number + 1] - itemsets.offsets[number]
        for copied in range(0, size, LANE_INTS):
            copy_lane(itemsets.items, start + copied, items, end + copied)
        end += size
        offsets[place + 1], ordered_counts[place] = end, counts[number]
    return offsets, items[:end], ordered_counts


_BYTES_AN_ITEMSET = 48  # its offset and count, and its share of sorting
_BYTES_AN_ITEM = 8  # it is copied once when sorted

FILL = np.dtype([("held", np.int64), ("last", np.int64), ("memory", np.int64)])
_FROM_THE_START = np.empty(0, np.int32)


class Shelf(NamedTuple):
    """Itemsets as rising name ranks. Those up to `last` are a full answer, in order, unless it is -1."""

    itemsets: Rows
    counts: Ints
    fill: NDArray[Any]  # one FILL
    after: Ids  # only itemsets that follow this one are shelved; it has the same count as all of them


def longest_page(items: int, max_size: int, memory: int) -> int:
    """The highest limit with which a ranking cannot overflow."""
    return max(min(memory // (_BYTES_AN_ITEMSET + _BYTES_AN_ITEM * max_size), most_itemsets(items)) // 4, 1)


class Ranking:
    """The best `limit` itemsets of the families added so far. Items are name ranks, under `items`."""

    def __init__(
        self, items: int, limit: int, max_size: int, memory: int, after: Ids = _FROM_THE_START
    ) -> None:
        self.overflowed = False  # the answer outgrew its memory, so the limit was lowered
        self._items = items
        self._sorter = new_sorter(items)
        self._limit = limit
        self._max_size = max_size
        memory = max(memory, 4 * (_BYTES_AN_ITEMSET + _BYTES_AN_ITEM * max_size))
        itemsets = min(4 * limit, memory // _BYTES_AN_ITEMSET, most_itemsets(items))
        cells = np.empty(min(itemsets * max_size, memory // _BYTES_AN_ITEM) + LANE_INTS, np.int32)
        rows = Rows(np.empty(itemsets + 1, np.int64), cells)
        rows.offsets[0] = 0
        self._shelf = Shelf(rows, np.empty(itemsets, np.int64), np.array([(0, -1, memory)], FILL), after)
        self._fill = self._shelf.fill[0]

    @property
    def bar(self) -> int:
        """The standing of the last itemset of a full answer."""
        last, offsets = self._fill["last"], self._shelf.itemsets.offsets
        if last < 0:
            return 0
        size = offsets[last + 1] - offsets[last]
        return in_python(standing)(int(self._shelf.counts[last]), int(size))

    def add(self, families: Families) -> None:
        heads, members = families
        if self._fill["held"] + members.size > self._limit:  # best first, so that the rest fail fast
            heads = heads.take(np.argsort(-heads["count"]))
        self.add_in_order(Families(heads, members))
        if self._worth_trimming():  # which raises the bar for the search
            self._trim()

    def add_in_order(self, families: Families) -> None:
        heads, members = families
        while len(heads):
            done = _spell_out(
                Families(heads, members), self._items, self._limit, self._max_size, self._sorter, self._shelf
            )
            heads = heads[done:]
            if not done and self._fill["held"] <= self._limit + self._limit // 4:
                self.overflowed = True
                self._limit = max(min(self._limit, len(self._shelf.counts)) // 2, 1)
            if len(heads) and (self._worth_trimming() or (not done and self._fill["held"] >= self._limit)):
                self._trim()

    def _worth_trimming(self) -> bool:
        unsorted = self._fill["held"] - self._fill["last"] - 1
        return bool(self._fill["held"] >= self._limit and 4 * unsorted > self._limit)

    def finish(self) -> tuple[Rows, Ints]:
        """The itemsets in order, and their counts."""
        offsets, items = self._shelf.itemsets
        return in_answer_order(
            Rows(offsets[: self._fill["held"] + 1], items), self._shelf.counts, self._limit, self._items
        )

    def _trim(self) -> None:
        (offsets, items), counts = self.finish()
        self._shelf.itemsets.offsets[: len(offsets)] = offsets
        self._shelf.itemsets.items[: len(items)] = items
        self._shelf.counts[: len(counts)] = counts
        self._fill["held"], self._fill["last"] = len(counts), len(counts) - 1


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
    for index in range(taken, len(path), LANE_INTS):
        copy_lane(path, index, itemset, len(choice) + index)


@step
def _comes_first(itemset: Ids, other: Ids) -> bool:
    """Among itemsets with the same count."""
    if len(itemset) == len(other):
        for index in range(len(other)):
            if itemset[index] != other[index]:
                return bool(itemset[index] < other[index])
    return len(itemset) < len(other)


@step
def _beats_last(shelf: Shelf, count: int, itemset: Ids) -> bool:
    last, offsets = shelf.fill[0]["last"], shelf.itemsets.offsets
    if last < 0:
        return True
    if count != shelf.counts[last]:
        return bool(count > shelf.counts[last])
    return _comes_first(itemset, shelf.itemsets.items[offsets[last] : offsets[last + 1]])


@step
def _shelve_family(
    path: Ids, aside: Ids, count: int, limit: int, max_size: int, choices: Ids, shelf: Shelf
) -> int:
    """Write a family's itemsets, best first, after those held. Returns their end, or -1 if out of room."""
    offsets, items = shelf.itemsets
    held = end = int(shelf.fill[0]["held"])
    for chosen in range(max(len(shelf.after) - len(path), 0), min(len(aside), max_size - len(path)) + 1):
        choice = choices[:chosen]
        for index in range(chosen):
            choice[index] = index
        more = True
        while more:
            stop = offsets[end] + len(path) + chosen
            if (
                end == len(shelf.counts)
                or _BYTES_AN_ITEMSET * end + _BYTES_AN_ITEM * stop > shelf.fill[0]["memory"]
            ):
                return -1
            itemset = items[offsets[end] : stop]
            _merge(path, aside, choice, itemset)
            if end - held == limit or not _beats_last(shelf, count, itemset):
                return end
            shelf.counts[end], offsets[end + 1] = count, stop
            end += _comes_first(shelf.after, itemset)
            more = _next_choice(choice, len(aside))
    return end


@kernel
def _spell_out(
    families: Families, items: int, limit: int, max_size: int, sorter: Sorter, shelf: Shelf
) -> int:
    """Shelve whole families, and return how many. Stops when it is full, or worth trimming."""
    choices, ordered = np.empty(max_size, np.int32), np.empty(items + SPARE_MEMBERS, np.int32)
    return _shelve_families(families, limit, sorter, choices, ordered, shelf)


@step
def _shelve_families(
    families: Families, limit: int, sorter: Sorter, choices: Ids, ordered: Ids, shelf: Shelf
) -> int:
    for index, head in enumerate(families.heads):
        coming = families.heads[min(index + 16, len(families.heads) - 1)]["start"]
        prefetch(families.members, coming)
        prefetch(families.members, coming + LANE_INTS - 1)
        path, aside = ordered[: head["size"]], ordered[head["size"] :][: head["aside"]]
        sort_into(families.members[head["start"] :], sorter, path)
        if len(aside):
            sort_into(families.members[head["start"] + head["size"] :], sorter, aside)
        end = _shelve_family(path, aside, head["count"], limit, len(choices), choices, shelf)
        if end < 0:
            return index
        shelf.fill[0]["held"] = end
        if end // 3 >= limit:
            return index + 1
    return len(families.heads)
