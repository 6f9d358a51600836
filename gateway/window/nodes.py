"""The DSSTree's layout, and how transactions are pruned from it.

A transaction is its item ids in rising order, written as the gaps between them, seven bits a byte. The tree
is a prefix tree over those bytes in which a node holds a run of them. Invariants:

- Node 0 is the root. It has no run, is never freed, and doubles as "no node".
- Siblings differ in their first byte, so (parent, first byte) finds a child through the hash table.
- A node lives while it has holders: children, and kept transactions that end at it.
- The path that ends at a node never changes. So a block can name its transactions by their last nodes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Ids
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import prefetch

ROOT = 0
RUN = 19  # fills a node to 32 bytes, half a cache line
MAX_ITEM_BYTES = 5

NODE = np.dtype(
    [
        ("parent", np.int32),
        ("next", np.int32),  # in its hash bucket, or in the free list
        ("holders", np.int32),
        ("length", np.uint8),
        ("run", np.uint8, RUN),
    ],
    align=True,
)
USAGE = np.dtype([("touched", np.int64), ("live", np.int64), ("free", np.int64)], align=True)


class Tree(NamedTuple):
    """The DSSTree's arrays, as the kernels take them."""

    nodes: NDArray[Any]  # NODE
    buckets: Ids  # a power of two of them
    usage: NDArray[Any]  # one USAGE


@step
def bucket_of(tree: Tree, parent: int, byte: int) -> np.uint64:
    mixed = np.uint64(parent * 256 + byte) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)) & np.uint64(len(tree.buckets) - 1)


@step
def child_of(tree: Tree, parent: int, byte: int) -> int:
    node: int = tree.buckets[bucket_of(tree, parent, byte)]
    while node and (tree.nodes[node]["parent"] != parent or tree.nodes[node]["run"][0] != byte):
        node = tree.nodes[node]["next"]
    return node


@step
def link(tree: Tree, node: int) -> None:
    record = tree.nodes[node]
    bucket = bucket_of(tree, record["parent"], record["run"][0])
    record["next"] = tree.buckets[bucket]
    tree.buckets[bucket] = node


@step
def unlink(tree: Tree, node: int) -> None:
    record = tree.nodes[node]
    bucket = bucket_of(tree, record["parent"], record["run"][0])
    before = tree.buckets[bucket]
    if before == node:
        tree.buckets[bucket] = record["next"]
        return
    while tree.nodes[before]["next"] != node:
        before = tree.nodes[before]["next"]
    tree.nodes[before]["next"] = record["next"]


@kernel
def prune(tree: Tree, ends: Ids) -> None:
    """Take transactions out, and free the nodes that nothing else holds."""
    usage = tree.usage[0]
    for index, end in enumerate(ends):
        coming = tree.nodes[ends[min(index + 4, len(ends) - 1)]]
        prefetch(tree.buckets, bucket_of(tree, coming["parent"], coming["run"][0]))
        node = end
        tree.nodes[node]["holders"] -= 1
        while node != ROOT and tree.nodes[node]["holders"] == 0:
            unlink(tree, node)
            tree.nodes[node]["next"] = usage["free"]
            usage["free"] = node
            usage["live"] -= 1
            node = tree.nodes[node]["parent"]
            tree.nodes[node]["holders"] -= 1


@kernel
def rehash(tree: Tree) -> None:
    """Fill an empty hash table."""
    for node in range(1, tree.usage[0]["touched"]):
        if tree.nodes[node]["holders"]:
            link(tree, node)
