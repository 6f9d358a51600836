"""The `tree` query: the window's DSSTree as the thesis draws it, an item a node and in name order.

The stored tree orders items by arrival and joins chains of nodes, so its paths are read and regrouped here.
"""

from collections.abc import Iterator

import numpy as np

from gateway.api.mining import (
    TreeNode,
    TreeParams,
    TreeReply,
)
from gateway.core.arrays import Ids, Ints, Rows
from gateway.core.errors import GatewayError
from gateway.jit.compiled import kernel
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.queries.replies import blocks_of
from gateway.window.sorter import Sorter, new_sorter, sort_unique

_BYTES_A_NUMBER = 32


def answer(params: TreeParams, data: QueryData, budget: Budget) -> TreeReply:
    view = data.view(params)
    if 4 * view.counts.sum() > budget.memory:
        raise GatewayError("limit", "The window is too large to draw as a tree. Narrow it with `last`.")
    ids = np.array(sorted(view.present().tolist(), key=lambda item: view.items[item].name), np.int32)
    names = [view.items[item].name for item in ids.tolist()]
    rows, bounds = view.rows(), view.bounds
    _renumber(rows, view.positions(ids), new_sorter(len(ids)))
    limit = min(params.limit, budget.memory // (_BYTES_A_NUMBER * (len(bounds) + view.tree.longest)))
    nodes: list[TreeNode] = []
    truncated = False
    path: list[str] = []
    stack = [_children(rows, np.arange(len(view)), 0)]
    while stack and not budget.stopped:
        depth = len(stack) - 1
        item, transactions = next(stack[-1], (None, bounds))
        if item is None:
            stack.pop()
        elif depth < len(params.prefix) and names[item] != params.prefix[depth]:
            continue
        elif len(nodes) == limit or depth == params.depth:
            truncated = True
            stack.pop()
        else:
            path = [*path[:depth], names[item]]
            if len(path) >= len(params.prefix):
                counts = np.diff(np.searchsorted(transactions, bounds)).tolist()
                nodes.append({"path": path, "count": len(transactions), "counts": counts})
            stack.append(_children(rows, transactions, depth + 1))
    return {
        "window": view.span(),
        "nodes": nodes,
        "blocks": blocks_of(view),
        "truncated": truncated or bool(stack),
    }


def _children(rows: Rows, transactions: Ints, depth: int) -> Iterator[tuple[int, Ints]]:
    """Group a node's transactions by their next item."""
    transactions = transactions[rows.offsets[transactions] + depth < rows.offsets[transactions + 1]]
    following = rows.items[rows.offsets[transactions] + depth]
    for item in np.unique(following).tolist():
        yield item, transactions[following == item]


@kernel
def _renumber(rows: Rows, numbers: Ids, sorter: Sorter) -> None:
    for row in range(len(rows.offsets) - 1):
        items = rows.items[rows.offsets[row] : rows.offsets[row + 1]]
        for index, item in enumerate(items):
            items[index] = numbers[item]
        sort_unique(sorter, items)
