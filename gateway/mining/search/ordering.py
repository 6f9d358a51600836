"""Puts itemsets in the order of an answer: by falling count, then rising size, then name.

NumPy sorts plain 64-bit words far faster than any comparison we could write. So each round packs, for every
itemset that is still tied, [its place so far | its next few items | its number] into a word, and sorts those.
"""

import numpy as np

from gateway.arrays import Ids, Ints, Rows
from gateway.compiled import kernel
from gateway.instructions import prefetch


def most_itemsets(items: int) -> int:
    """How many can be sorted at once, with room in a word for two numbers and an item."""
    return (1 << (63 - items.bit_length()) // 2) - 1


def in_answer_order(itemsets: Rows, counts: Ints, limit: int, ids: Ids) -> tuple[Rows, Ints]:
    """The first `limit`. Items come as name ranks, rising within each itemset, and leave as `ids[rank]`."""
    sizes = np.diff(itemsets.offsets)
    counts = counts[: len(sizes)]
    order = np.arange(len(sizes))
    if len(order) > 1:
        number_bits = len(order).bit_length()
        item_bits = len(ids).bit_length()
        standings = (counts.max() - counts) * (sizes.max() + 1) + sizes
        if int(standings.max()).bit_length() + number_bits > 62:
            standings = np.unique(standings, return_inverse=True)[1]
        keys, places, depth = standings << number_bits | order, order.copy(), 0
        while len(keys):
            spare_bits = 63 - int(keys.max()).bit_length()
            more = spare_bits // item_bits
            _append_items(itemsets, keys, depth, more, item_bits, number_bits)
            keys.sort()
            tied = _settle(keys, places, number_bits, limit, order)
            keys, places, depth = keys[:tied], places[:tied], depth + more
    order = order[:limit]
    offsets = np.zeros(len(order) + 1, np.int64)
    np.cumsum(sizes[order], out=offsets[1:])
    ordered = Rows(offsets, np.empty(offsets[-1], np.int32))
    _gather(itemsets, order, ids, ordered)
    return ordered, counts[order]


@kernel
def _append_items(
    itemsets: Rows, keys: Ints, depth: int, more: int, item_bits: int, number_bits: int
) -> None:
    number_mask = (1 << number_bits) - 1
    for index, key in enumerate(keys):
        if index + 16 < len(keys):
            prefetch(itemsets.offsets, keys[index + 16] & number_mask)
            prefetch(itemsets.items, itemsets.offsets[keys[index + 8] & number_mask] + depth)
        number = key & number_mask
        items = itemsets.items[itemsets.offsets[number] + depth : itemsets.offsets[number + 1]][:more]
        packed = key >> number_bits
        for item in items:
            packed = packed << item_bits | item
        keys[index] = packed << (more - len(items)) * item_bits << number_bits | number


@kernel
def _settle(keys: Ints, places: Ints, number_bits: int, limit: int, order: Ints) -> int:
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
def _gather(itemsets: Rows, order: Ints, ids: Ids, ordered: Rows) -> None:
    for place, number in enumerate(order):
        if place + 16 < len(order):
            prefetch(itemsets.offsets, order[place + 16])
            prefetch(itemsets.items, itemsets.offsets[order[place + 8]])
        source = itemsets.items[itemsets.offsets[number] :]
        target = ordered.items[ordered.offsets[place] : ordered.offsets[place + 1]]
        for index in range(len(target)):
            target[index] = ids[np.uint32(source[index])]
