"""The `tree` query: the window's DSSTree as the thesis draws it, an item a node and in name order.

The stored tree orders items by arrival and joins chains of nodes, so its paths are read and regrouped here.
"""

from array import array
from collections.abc import Iterator

import numpy as np

from gateway.api.mining import TreeNode, TreeParams, TreeReply
from gateway.client.pages import LazyList
from gateway.core.arrays import Ids, Ints, Rows
from gateway.core.errors import GatewayError
from gateway.jit.compiled import kernel
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.queries.replies import blocks_of, names_of, type_for_counts
from gateway.window.sorter import Sorter, new_sorter, sort_unique

_BYTES_AN_ITEM = 4
_BYTES_A_TRANSACTION = 64  # its offset, and its share of sorting
_BYTES_A_NUMBER = 32  # in a reply, once a client has read it
_NO_PARENT = _NO_ITEM = -1


class _Nodes(LazyList[TreeNode]):
    """The nodes as arrays, with room for `most`."""

    def __init__(self, names: list[str], bounds: Ints, most: int, prefix: list[str]) -> None:
        self._names, self._bounds = names, bounds
        self._parents, self._items = array("i"), array("i")
        self._counts = np.empty((most, len(bounds) - 1), type_for_counts(bounds))
        self.prefix = prefix  # the path above the first node

    def __len__(self) -> int:
        return len(self._items)

    def add(self, parent: int, item: int, transactions: Ints) -> int:
        self._counts[len(self)] = np.diff(transactions.searchsorted(self._bounds))
        self._parents.append(parent)
        self._items.append(item)
        return len(self) - 1

    def rows(self, start: int, stop: int) -> list[TreeNode]:
        return [
            {"path": self._path(node), "count": sum(counts), "counts": counts}
            for node, counts in enumerate(self._counts[start:stop].tolist(), start)
        ]

    def _path(self, node: int) -> list[str]:
        upwards = []
        while node != _NO_PARENT:
            upwards.append(self._names[self._items[node]])
            node = self._parents[node]
        return self.prefix + upwards[::-1]


def answer(params: TreeParams, data: QueryData, budget: Budget) -> TreeReply:
    view = data.view(params)
    cells = int(view.counts.sum())
    spare = budget.memory - _BYTES_AN_ITEM * cells - _BYTES_A_TRANSACTION * len(view)
    if spare <= 0:
        raise GatewayError("limit", "The window is too large to draw as a tree. Narrow it with `last`.")
    ids = np.array(sorted(view.present().tolist(), key=lambda item: view.items[item].name), np.int32)
    names, rows, bounds = names_of(view, ids), view.rows(), view.bounds
    _renumber(rows, view.positions(ids), new_sorter(len(ids)))
    limit = min(params.limit, cells, spare // (_BYTES_A_NUMBER * (len(bounds) + view.tree.longest)))
    nodes = _Nodes(names, bounds, limit, params.prefix[:-1])
    truncated = False
    stack = [(_NO_PARENT, _children(rows, np.arange(len(view)), 0))]
    while stack and not budget.stopped:
        depth, (parent, children) = len(stack) - 1, stack[-1]
        item, transactions = next(children, (None, bounds))
        if item is None:
            stack.pop()
        elif depth < len(params.prefix) and names[item] != params.prefix[depth]:
            continue
        elif len(nodes) == limit or depth == params.depth:
            truncated = True
            stack.pop()
        else:
            node = nodes.add(parent, item, transactions) if depth >= len(nodes.prefix) else _NO_PARENT
            stack.append((node, _children(rows, transactions, depth + 1)))
    reply: TreeReply = {
        "window": view.span(),
        "nodes": nodes,
        "blocks": blocks_of(view),
        "truncated": truncated or bool(stack),
    }
    if stack or (truncated and len(nodes) == limit < min(params.limit, cells)):
        cause = "time" if stack else "memory"
        reply["note"] = f"The query ran out of its {cause}. See the rest in parts, with `prefix` or `last`."
    return reply


def _children(rows: Rows, transactions: Ints, depth: int) -> Iterator[tuple[int, Ints]]:
    """Group a node's transactions by their next item, in place, so that depth costs no memory."""
    if len(transactions) == 1:  # as in most nodes
        place, end = rows.offsets[transactions[0]] + depth, rows.offsets[transactions[0] + 1]
        return iter([(int(rows.items[place]), transactions)] if place < end else [])
    places = rows.offsets[transactions] + depth
    following = np.full(len(transactions), _NO_ITEM, np.int32)
    goes_on = places < rows.offsets[transactions + 1]
    following[goes_on] = rows.items[places[goes_on]]
    order = following.argsort(kind="stable")
    transactions[:], following = transactions[order], following[order]
    starts = np.diff(following, prepend=_NO_ITEM).nonzero()[0]
    return zip(following[starts].tolist(), np.split(transactions, starts)[1:], strict=True)


@kernel
def _renumber(rows: Rows, numbers: Ids, sorter: Sorter) -> None:
    for row in range(len(rows.offsets) - 1):
        items = rows.items[rows.offsets[row] : rows.offsets[row + 1]]
        for index, item in enumerate(items):
            items[index] = numbers[item]
        sort_unique(sorter, items)
