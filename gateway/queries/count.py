"""`count`: how often given itemsets occur."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.api.mining import CountParams, CountReply
from gateway.client.pages import Computed
from gateway.core.arrays import Ints, Rows, rows_of
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.mining.counting import count_by_part
from gateway.queries.data import QueryData
from gateway.queries.replies import blocks_of, type_for_counts
from gateway.window import View

_COUNTS_AT_ONCE = 1 << 21  # they are 64 bits wide until they are put in the table


def answer(params: CountParams, data: QueryData, budget: Budget) -> CountReply:
    view = data.view(params)
    ids = view.ids_by_name()
    itemsets = [[str(name) for name in itemset] for itemset in params.itemsets]
    known = np.array([all(name in ids for name in itemset) for itemset in itemsets], np.bool_)
    rows = rows_of(
        [
            [ids[name] for name in itemset] if whole else []
            for itemset, whole in zip(itemsets, known, strict=True)
        ]
    )
    if params.parts:
        parts = min(params.parts, len(view))
        view = view.slice(0, len(view), view.start + np.arange(parts) * len(view) // max(parts, 1))
    counts = _counts(view, rows, view.bounds if params.by_block else np.array([0, len(view)]), budget)
    if budget.stopped:
        raise GatewayError(
            "limit", f"Counting took over {params.timeout:g} s. Give fewer itemsets or a longer `timeout`."
        )
    counts[~known] = 0
    reply: CountReply = {"window": view.span(), "counts": counts.sum(axis=1).tolist()}
    if params.by_block:
        reply["blocks"] = blocks_of(view)
        reply["by_block"] = Computed(len(counts), lambda start, stop: counts[start:stop].tolist())
    if unknown := next((name for itemset in itemsets for name in itemset if name not in ids), None):
        reply["note"] = (
            f"No transaction here has the item {unknown[:200]!r}. `gateway items` lists the items."
        )
    return reply


def _counts(view: View, itemsets: Rows, bounds: Ints, budget: Budget) -> NDArray[Any]:
    """By itemset and block."""
    total, blocks, narrow = len(itemsets.offsets) - 1, len(bounds) - 1, type_for_counts(bounds)
    if total * blocks * narrow.itemsize > budget.memory // 2:
        raise GatewayError(
            "limit",
            f"{total:,} itemsets by {blocks:,} blocks is too many counts at once. "
            "Give fewer itemsets, or narrow the window with `last`.",
        )
    counts = np.empty((total, blocks), narrow)
    step = 1 + min(_COUNTS_AT_ONCE, budget.memory // 32) // max(blocks, 1)
    for start in range(0, total, step):
        offsets = itemsets.offsets[start : start + step + 1]
        some = Rows(offsets - offsets[0], itemsets.items[offsets[0] : offsets[-1]])
        counts[start : start + step] = count_by_part(view, some, bounds, budget)
    return counts
