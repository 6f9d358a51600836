"""Counts given itemsets: the `count` query, and the verifier for rules and watches."""

import numpy as np

from gateway.core.arrays import Bytes, Ints, Rows, Words
from gateway.core.errors import GatewayError
from gateway.jit.compiled import kernel
from gateway.jit.instructions import popcount
from gateway.mining.budget import Budget
from gateway.window import View

# Transactions are taken a stretch at a time, short enough that every item's bitmap stays in the cache.
_STRETCH_BYTES = 1 << 21
_SHORTEST_STRETCH = 1 << 10
_LONGEST_STRETCH = 1 << 16


def count_itemsets(view: View, itemsets: Rows, budget: Budget) -> Ints:
    """The counts are partial if the budget has stopped."""
    return count_by_part(view, itemsets, np.array([0, len(view)]), budget)[:, 0]


def count_by_part(view: View, itemsets: Rows, bounds: Ints, budget: Budget) -> Ints:
    """`[itemset, p]` is its count in transactions `bounds[p]` to `bounds[p + 1]`, which cover the view."""
    shape = len(itemsets.offsets) - 1, len(bounds) - 1
    if 8 * shape[0] * shape[1] > budget.memory:
        raise GatewayError(
            "limit", f"{shape[0]:,} itemsets by {shape[1]:,} blocks is too many counts at once."
        )
    counts = np.zeros(shape, np.int64)
    ids = np.bincount(itemsets.items).nonzero()[0].astype(np.int32)
    lines = Rows(itemsets.offsets, view.positions(ids)[itemsets.items])
    stretch = min(max(8 * _STRETCH_BYTES // (len(ids) + 1), _SHORTEST_STRETCH), _LONGEST_STRETCH)
    for start in range(0, len(view) if counts.size else 0, stretch):
        if budget.stopped:
            break
        part = view.slice(start, min(start + stretch, len(view)))
        _count(part.bitmaps(ids), lines, np.clip(bounds - start, 0, len(part)), budget.flag, counts)
    return counts


@kernel
def _count(bitmaps: Words, itemsets: Rows, bounds: Ints, flag: Bytes, counts: Ints) -> None:
    everything = ~np.uint64(0)
    common = np.empty(bitmaps.shape[1], np.uint64)
    parts = np.nonzero(bounds[1:] > bounds[:-1])[0]
    for row in range(len(counts)):
        if flag[0]:
            return
        common[:] = everything
        for item in itemsets.items[itemsets.offsets[row] : itemsets.offsets[row + 1]]:
            line = bitmaps[item]
            for word in range(len(common)):
                common[word] &= line[word]
        for part in parts:
            start, last = bounds[part], bounds[part + 1] - 1
            words = common[start >> 6 : (last >> 6) + 1]
            count = 0
            for word in range(len(words)):
                count += popcount(words[word])
            count -= popcount(words[0] & ~(everything << np.uint64(start & 63)))
            count -= popcount(words[-1] >> np.uint64(last & 63) >> np.uint64(1))
            counts[row, part] += count
