"""The DSSTree's layout, how transactions are read from it, and how they are pruned.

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

from gateway.core.arrays import Bytes, Ids, Ints, Words
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import LANE_BYTES, copy_lane, highest_byte, prefetch
from gateway.window.sorter import bit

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


class DecodeSpace(NamedTuple):
    """Room for the longest transaction in each of its forms."""

    items: Ids
    code: Bytes
    chain: Ids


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


@step
def _fetch_ahead(tree: Tree, ends: Ids, index: int) -> None:
    """Ask for the nodes of coming transactions, one level further up the nearer they are."""
    if index + 12 < len(ends):
        nodes = tree.nodes
        prefetch(nodes, ends[index + 12])
        prefetch(nodes, nodes[np.uint32(ends[index + 8])]["parent"])
        prefetch(nodes, nodes[np.uint32(nodes[np.uint32(ends[index + 4])]["parent"])]["parent"])


@step
def _all_short(code: Bytes, length: int) -> bool:
    """Whether every gap takes one byte, as in most snapshots of sensors."""
    for start in range(0, length, LANE_BYTES):
        if highest_byte(code, start, min(length - start, LANE_BYTES)) >> 7:
            return False
    return True


@step
def decode(tree: Tree, ends: Ids, index: int, scratch: DecodeSpace) -> int:
    """Write the items of the transaction that ends at `ends[index]` to `scratch.items`. Returns how many."""
    _fetch_ahead(tree, ends, index)
    node, depth = np.uint32(ends[index]), 0
    while node != ROOT:
        scratch.chain[depth] = node
        depth += 1
        node = np.uint32(tree.nodes[node]["parent"])
    length = 0
    for level in range(depth - 1, -1, -1):
        record = tree.nodes[np.uint32(scratch.chain[level])]
        copy_lane(record["run"], 0, scratch.code, length)
        length += record["length"]
    size = item = shift = 0
    if _all_short(scratch.code, length):
        for position in range(length):
            item += scratch.code[position]
            scratch.items[position] = item
        return length
    for position in range(length):
        # Written without a branch: whether a gap goes on is too random to predict.
        byte = scratch.code[position]
        goes_on = byte >> 7
        item += (byte & 127) << shift
        shift = (shift + 7) & -goes_on
        scratch.items[np.uint64(size)] = item
        size += 1 - goes_on
    return size


@kernel
def remove(tree: Tree, ends: Ids, kept: Ints, vanished: Ids, scratch: DecodeSpace) -> int:
    """Take transactions out and prune. Lists the items whose count reached zero, and returns how many."""
    usage = tree.usage[0]
    gone = 0
    for index, end in enumerate(ends):
        coming = tree.nodes[ends[min(index + 4, len(ends) - 1)]]
        prefetch(tree.buckets, bucket_of(tree, coming["parent"], coming["run"][0]))
        for item in scratch.items[: decode(tree, ends, index, scratch)]:
            kept[item] -= 1
            if kept[item] == 0:
                vanished[gone] = item
                gone += 1
        node = end
        tree.nodes[node]["holders"] -= 1
        while node != ROOT and tree.nodes[node]["holders"] == 0:
            unlink(tree, node)
            tree.nodes[node]["next"] = usage["free"]
            usage["free"] = node
            usage["live"] -= 1
            node = tree.nodes[node]["parent"]
            tree.nodes[node]["holders"] -= 1
    return gone


@kernel
def rehash(tree: Tree) -> None:
    """Fill an empty hash table."""
    for node in range(1, tree.usage[0]["touched"]):
        if tree.nodes[node]["holders"]:
            link(tree, node)


@kernel
def tally(tree: Tree, ends: Ids, first: int, scratch: DecodeSpace, counts: Ints, change: int) -> None:
    for index in range(len(ends)):
        for item in scratch.items[: decode(tree, ends, index, scratch)]:
            counts[np.uint32(item)] += change


@kernel
def mark(tree: Tree, ends: Ids, first: int, scratch: DecodeSpace, lines: Ids, bitmaps: Words) -> None:
    """Set bit `first + t` in `bitmaps[lines[item]]` for each item of transaction t. Line -1 is spare."""
    # A word for every line is gathered first, so that the bitmaps are touched once in 64 transactions.
    gathered = np.zeros(len(bitmaps) + 1, np.uint64)
    for index in range(len(ends)):
        position = first + index
        for item in scratch.items[: decode(tree, ends, index, scratch)]:
            gathered[np.uint32(lines[np.uint32(item)] + 1)] |= bit(position)
        if position & 63 == 63 or index == len(ends) - 1:
            for line in range(len(bitmaps)):
                if gathered[line + 1]:
                    bitmaps[line, position >> 6] |= gathered[line + 1]
                    gathered[line + 1] = 0


@kernel
def copy_rows(tree: Tree, ends: Ids, first: int, scratch: DecodeSpace, offsets: Ints, items: Ids) -> None:
    for index in range(len(ends)):
        size = offsets[first + index]
        for item in scratch.items[: decode(tree, ends, index, scratch)]:
            items[size] = item
            size += 1
        offsets[first + index + 1] = size
