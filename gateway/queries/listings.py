"""The queries that read the window without searching it: `items`, `count` and `export`."""

import numpy as np

from gateway.arrays import rows_of
from gateway.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.mining.counting import count_by_part
from gateway.protocol import Params
from gateway.queries.params import CountParams, ExportParams, QueryParams
from gateway.queries.replies import NamedRows, blocks_of
from gateway.window import Snapshot


def items(params: QueryParams, snapshot: Snapshot, budget: Budget) -> Params:
    view = snapshot.select(params.sealed, params.last)
    ids = view.present()
    present = zip(view.counts[ids].tolist(), map(view.items.__getitem__, ids.tolist()), strict=True)
    rows = [
        {"name": item.name, "count": count, "attributes": dict(item.attributes)}
        for count, item in sorted(present, key=lambda pair: (-pair[0], pair[1].name))
    ]
    return {"window": view.span(), "items": rows}


def count(params: CountParams, snapshot: Snapshot, budget: Budget) -> Params:
    view = snapshot.select(params.sealed, params.last)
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
    reply: Params = {"window": view.span(), "counts": counts.sum(axis=1).tolist()}
    if params.by_block:
        reply |= {"blocks": blocks_of(view), "by_block": [line.tolist() for line in counts]}
    if unknown := next((name for itemset in itemsets for name in itemset if name not in ids), None):
        reply["note"] = (
            f"No transaction here has the item {unknown[:200]!r}. `gateway items` lists the items."
        )
    return reply


def export(params: ExportParams, snapshot: Snapshot, budget: Budget) -> Params:
    view = snapshot.select(params.sealed, params.last)
    first = view.start + 1 if params.start is None else params.start
    if first <= view.start:
        raise GatewayError(
            "unavailable", f"Transaction {first:,} has left the window. Start the export again."
        )
    start = min(first - 1 - view.start, len(view))
    end = max(start, len(view) if params.stop is None else min(params.stop - view.start, len(view)))
    stop = min(end, start + view.tree.turn_size, start + (params.limit or len(view)))
    page = view.slice(start, stop)
    return {
        "window": view.span(),
        "start": first,
        "transactions": [sorted(row) for row in NamedRows(page, page.rows()).lists(0, len(page))],
        "times": page.times.tolist(),
        "next": page.stop + 1 if stop < end else None,
    }
