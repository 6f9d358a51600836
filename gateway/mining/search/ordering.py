"""Puts itemsets in the order of an answer: by falling count, then rising size, then name.

NumPy sorts plain 64-bit words far faster than any comparison we could write. So each round packs, for every
itemset still tied, [its place so far | its next few digits | its number] into a word, and sorts those.
"""

import numpy as np

from gateway.core.arrays import Ids, Ints, Rows
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import LANE_INTS, copy_lane, prefetch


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
