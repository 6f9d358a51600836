"""`count`: how often given itemsets occur."""

import numpy as np

from gateway.api.mining import (
    CountParams,
    CountReply,
)
from gateway.core.arrays import rows_of
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.mining.counting import count_by_part
from gateway.queries.data import QueryData
from gateway.queries.replies import blocks_of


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
    counts = count_by_part(view, rows, view.bounds if params.by_block else np.array([0, len(view)]), budget)
    if budget.stopped:
        raise GatewayError(
            "limit", f"Counting took over {params.timeout:g} s. Give fewer itemsets or a longer timeout."
        )
    counts[~known] = 0
    reply: CountReply = {"window": view.span(), "counts": counts.sum(axis=1).tolist()}
    if params.by_block:
        reply["blocks"], reply["by_block"] = blocks_of(view), [line.tolist() for line in counts]
    if unknown := next((name for itemset in itemsets for name in itemset if name not in ids), None):
        reply["note"] = (
            f"No transaction here has the item {unknown[:200]!r}. `gateway items` lists the items."
        )
    return reply
