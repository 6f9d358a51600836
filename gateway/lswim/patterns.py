"""The pattern tree: a prefix tree of itemsets in arrays, walked a level at a time."""

import numpy as np

from gateway.core.arrays import Bools, Ids, Ints, Rows

ROOT = 0
NEVER = -1

# Blocks are numbered in order of arrival. A node's number is its position, which changes only in `prune`.
_NODE = np.dtype(
    [
        ("parent", np.int64),
        ("last_frequent", np.int64),  # the last block in which it was frequent; NEVER for a mere prefix
        ("counted_from", np.int64),  # `count` covers the window's blocks from this one on
        ("count", np.int64),
        ("item", np.int32),
        ("size", np.int32),
        ("reported", np.bool_),  # the subscriber holds it to be frequent
    ],
    align=True,
)


class PatternTree:
    """The itemsets that are frequent in some block of the window, with their counts."""

    def __init__(self) -> None:
        self.nodes = np.zeros(1, _NODE)
        self.nodes[["parent", "last_frequent"]] = (ROOT, NEVER)
        self.nodes["item"] = -1
        self._by_edge: Ints = np.zeros(1, np.int64)  # node numbers, in order of (parent, item)

    def __len__(self) -> int:
        return len(self.nodes) - 1

    def insert(self, itemsets: Rows) -> Ints:
        """Return each itemset's node, adding those that are missing."""
        sizes = np.diff(itemsets.offsets)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        items = np.sort(_edges(owners, itemsets.items)).astype(np.int32)  # rising within each itemset
        reached = np.full(len(sizes), ROOT)
        for depth in range(sizes.max(initial=0)):
            longer = np.flatnonzero(sizes > depth)
            reached[longer] = self._children(reached[longer], items[itemsets.offsets[longer] + depth])
        return reached

    def itemsets(self, nodes: Ints) -> Rows:
        offsets = np.append(0, np.cumsum(self.nodes["size"][nodes], dtype=np.int64))
        items = np.empty(offsets[-1], np.int32)
        places = offsets[1:]
        while len(nodes):
            places = places - 1
            items[places] = self.nodes["item"][nodes]
            nodes = self.nodes["parent"][nodes]
            places, nodes = places[nodes != ROOT], nodes[nodes != ROOT]
        return Rows(offsets, items)

    def prune(self, wanted: Bools) -> Ints:
        """Keep the wanted nodes and the paths to them. Return each old number's new one."""
        kept = wanted.copy()
        kept[ROOT] = True
        above = self.nodes["parent"][kept]
        while len(above := above[~kept[above]]):
            kept[above] = True
            above = self.nodes["parent"][above]
        renumbered = np.cumsum(kept) - 1
        self.nodes = self.nodes.compress(kept)
        self.nodes["parent"] = renumbered[self.nodes["parent"]]
        self._by_edge = renumbered[self._by_edge[kept[self._by_edge]]]
        return renumbered

    def _children(self, parents: Ints, items: Ids) -> Ints:
        known = _edges(self.nodes["parent"], self.nodes["item"])[self._by_edge]
        edges, first, which = np.unique(_edges(parents, items), return_index=True, return_inverse=True)
        places = np.searchsorted(known, edges)
        missing = known.take(places, mode="clip") != edges
        children = self._by_edge.take(places, mode="clip")
        if missing.any():
            children[missing] = self._append(parents[first[missing]], items[first[missing]])
            self._by_edge = np.insert(self._by_edge, places[missing], children[missing])
        return children[which]

    def _append(self, parents: Ints, items: Ids) -> Ints:
        added = np.zeros(len(parents), _NODE)
        added["parent"], added["item"] = parents, items
        added["size"] = self.nodes["size"][parents] + 1
        added["last_frequent"] = NEVER
        self.nodes = np.concatenate([self.nodes, added])
        return np.arange(len(self.nodes) - len(added), len(self.nodes))


def _edges(parents: Ints, items: Ids) -> Ints:
    """One number that sorts as (parent, item) does."""
    return (parents << 32) + items
