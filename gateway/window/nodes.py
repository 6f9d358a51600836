"""The DSSTree's layout, and the kernels that change it.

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

from gateway.arrays import Bytes, Ids, Ints, Rows
from gateway.compiled import kernel, step
from gateway.instructions import copy_lane
from gateway.window.sorter import Sorter, sort_unique

ROOT = 0
RUN = 19  # fills a node to 32 bytes, half a cache line
MAX_ITEM_BYTES = 5
_SPARE_NODES = 4  # for a split, and for a lane read from the last run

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
    nodes: NDArray[Any]  # NODE
    buckets: Ids  # a power of two of them
    usage: NDArray[Any]  # one USAGE


class Scratch(NamedTuple):
    """Room for the longest transaction in each of its forms."""

    items: Ids
    code: Bytes
    chain: Ids


@step
def _bucket(tree: Tree, parent: int, byte: int) -> np.uint64:
    mixed = np.uint64(parent * 256 + byte) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)) & np.uint64(len(tree.buckets) - 1)


@step
def _child(tree: Tree, parent: int, byte: int) -> int:
    node: int = tree.buckets[_bucket(tree, parent, byte)]
    while node and (tree.nodes[node]["parent"] != parent or tree.nodes[node]["run"][0] != byte):
        node = tree.nodes[node]["next"]
    return node


@step
def _link(tree: Tree, node: int) -> None:
    record = tree.nodes[node]
    bucket = _bucket(tree, record["parent"], record["run"][0])
    record["next"] = tree.buckets[bucket]
    tree.buckets[bucket] = node


@step
def _unlink(tree: Tree, node: int) -> None:
    record = tree.nodes[node]
    bucket = _bucket(tree, record["parent"], record["run"][0])
    before = tree.buckets[bucket]
    if before == node:
        tree.buckets[bucket] = record["next"]
        return
    while tree.nodes[before]["next"] != node:
        before = tree.nodes[before]["next"]
    tree.nodes[before]["next"] = record["next"]


@step
def _set_run(record: Any, parent: int, run: Bytes) -> None:
    record["parent"] = parent
    record["length"] = len(run)
    for position in range(len(run)):
        record["run"][position] = run[position]


@step
def _new_node(tree: Tree, parent: int, run: Bytes) -> int:
    usage = tree.usage[0]
    node: int = usage["free"]
    if node:
        usage["free"] = tree.nodes[node]["next"]
    else:
        node = usage["touched"]
        usage["touched"] += 1
    usage["live"] += 1
    tree.nodes[node]["holders"] = 0
    _set_run(tree.nodes[node], parent, run)
    _link(tree, node)
    return node


@step
def _split(tree: Tree, node: int, shared: int) -> int:
    """Move the first bytes of a node's run into a new parent, and return that."""
    record = tree.nodes[node]
    _unlink(tree, node)
    upper = _new_node(tree, record["parent"], record["run"][:shared])
    tree.nodes[upper]["holders"] = 1
    _set_run(record, upper, record["run"][shared : record["length"]])
    _link(tree, node)
    return upper


@step
def _insert_path(tree: Tree, code: Bytes) -> int:
    node = ROOT
    done = 0
    while done < len(code):
        child = _child(tree, node, code[done])
        if not child:
            break
        record = tree.nodes[child]
        most = min(record["length"], len(code) - done)
        shared = 1
        while shared < most and record["run"][shared] == code[done + shared]:
            shared += 1
        node = child if shared == record["length"] else _split(tree, child, shared)
        done += shared
    for start in range(done, len(code), RUN):
        tree.nodes[node]["holders"] += 1
        node = _new_node(tree, node, code[start : start + RUN])
    tree.nodes[node]["holders"] += 1
    return node


@step
def _encode(items: Ids, code: Bytes) -> int:
    size = 0
    previous = 0
    for item in items:
        gap = item - previous
        previous = item
        while gap >= 128:
            code[size] = gap & 127 | 128
            gap >>= 7
            size += 1
        code[size] = gap
        size += 1
    return size


@step
def decode(tree: Tree, end: int, scratch: Scratch) -> int:
    """Write the items on the path from the root to a node into `scratch.items`, and return how many."""
    depth = 0
    while end != ROOT:
        scratch.chain[depth] = end
        depth += 1
        end = tree.nodes[end]["parent"]
    length = 0
    for level in range(depth - 1, -1, -1):
        record = tree.nodes[np.uint32(scratch.chain[level])]
        copy_lane(record["run"], 0, scratch.code, length)
        length += record["length"]
    size = item = shift = 0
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
def insert(
    tree: Tree, rows: Rows, ids: Ids, ends: Ids, kept: Ints, recent: Ints, sorter: Sorter, scratch: Scratch
) -> int:
    """Insert rows until nodes might run out, and return how many went in. Counts their items twice over."""
    for row in range(len(ends)):
        positions = rows.items[rows.offsets[row] : rows.offsets[row + 1]]
        if tree.usage[0]["live"] + len(positions) + _SPARE_NODES > len(tree.nodes):
            return row
        for index, position in enumerate(positions):
            scratch.items[index] = ids[position]
        items = scratch.items[: sort_unique(sorter, scratch.items[: len(positions)])]
        for item in items:
            kept[item] += 1
            recent[item] += 1
        ends[row] = _insert_path(tree, scratch.code[: _encode(items, scratch.code)])
    return len(ends)


@kernel
def remove(tree: Tree, ends: Ids, kept: Ints, vanished: Ids, scratch: Scratch) -> int:
    """Take transactions out and prune. Lists the items whose count reached zero, and returns how many."""
    usage = tree.usage[0]
    gone = 0
    for end in ends:
        for item in scratch.items[: decode(tree, end, scratch)]:
            kept[item] -= 1
            if kept[item] == 0:
                vanished[gone] = item
                gone += 1
        node = end
        tree.nodes[node]["holders"] -= 1
        while node != ROOT and tree.nodes[node]["holders"] == 0:
            _unlink(tree, node)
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
            _link(tree, node)
