"""Inserts transactions into the DSSTree.

A large tree does not fit the processor's cache, so each step down waits for memory. A group of transactions
therefore goes down together, and their waits overlap.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bytes, Ids, Ints, Rows
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import prefetch
from gateway.window.nodes import MAX_ITEM_BYTES, ROOT, RUN, Tree, bucket_of, child_of, link, unlink
from gateway.window.sorter import Sorter, sort_unique

_GROUP = 32
_SPARE_NODES = 4  # for a split, and for a lane read from the last run

# A transaction on its way down: `code[start:stop]` is what remains of it below `node`.
WALKER = np.dtype([("node", np.int64), ("start", np.int64), ("stop", np.int64)])


class Group(NamedTuple):
    """Room for the transactions that go down the tree together."""

    walkers: NDArray[Any]  # WALKER
    moving: Ids  # the walkers that may get further without a change to the tree
    code: Bytes
    items: Ids


def new_group(longest: int) -> Group:
    code = np.empty(_GROUP * longest * MAX_ITEM_BYTES, np.uint8)
    return Group(np.empty(_GROUP, WALKER), np.empty(_GROUP, np.int32), code, np.empty(longest, np.int32))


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
        prefetch(tree.nodes, usage["free"])
    else:
        node = usage["touched"]
        usage["touched"] += 1
    usage["live"] += 1
    tree.nodes[node]["holders"] = 0
    _set_run(tree.nodes[node], parent, run)
    link(tree, node)
    return node


@step
def _split(tree: Tree, node: int, shared: int) -> int:
    """Move the first bytes of a node's run into a new parent, and return that."""
    record = tree.nodes[node]
    unlink(tree, node)
    upper = _new_node(tree, record["parent"], record["run"][:shared])
    tree.nodes[upper]["holders"] = 1
    _set_run(record, upper, record["run"][shared : record["length"]])
    link(tree, node)
    return upper


@step
def _shared(record: Any, code: Bytes) -> int:
    """How many bytes a node's run has in common with a code that starts with the same one."""
    most = min(record["length"], len(code))
    shared = 1
    while shared < most and record["run"][shared] == code[shared]:
        shared += 1
    return shared


@step
def _descend_together(tree: Tree, group: Group, size: int) -> None:
    """Move each walker down while a whole node matches."""
    moving = 0
    for index in range(size):
        group.moving[moving] = index
        moving += group.walkers[index]["start"] < group.walkers[index]["stop"]
    while moving:
        for index in group.moving[:moving]:
            walker = group.walkers[index]
            prefetch(tree.nodes, tree.buckets[bucket_of(tree, walker["node"], group.code[walker["start"]])])
        moved = 0
        for index in group.moving[:moving]:
            walker = group.walkers[index]
            code = group.code[walker["start"] : walker["stop"]]
            child = child_of(tree, walker["node"], code[0])
            length = tree.nodes[child]["length"]
            if child and length < len(code) and _shared(tree.nodes[child], code) == length:
                walker["node"], walker["start"] = child, walker["start"] + length
                prefetch(tree.buckets, bucket_of(tree, child, code[length]))
                group.moving[moved] = index
                moved += 1
        moving = moved


@step
def _insert_below(tree: Tree, node: int, code: Bytes) -> int:
    """Returns the node at which the code ends."""
    done = 0
    while done < len(code):
        child = child_of(tree, node, code[done])
        if not child:
            break
        shared = _shared(tree.nodes[child], code[done:])
        node = child if shared == tree.nodes[child]["length"] else _split(tree, child, shared)
        done += shared
    for start in range(done, len(code), RUN):
        tree.nodes[node]["holders"] += 1
        node = _new_node(tree, node, code[start : start + RUN])
    tree.nodes[node]["holders"] += 1
    return node


@kernel
def insert(
    tree: Tree, rows: Rows, ids: Ids, ends: Ids, kept: Ints, recent: Ints, sorter: Sorter, group: Group
) -> int:
    """Insert rows until nodes might run out, and return how many went in. Adds to both item counts."""
    for first in range(0, len(ends), _GROUP):
        size = min(_GROUP, len(ends) - first)
        most_nodes = rows.offsets[first + size] - rows.offsets[first] + size * _SPARE_NODES
        if tree.usage[0]["live"] + most_nodes > len(tree.nodes):
            return first
        stop = 0
        for row, walker in enumerate(group.walkers[:size], first):
            positions = rows.items[rows.offsets[row] : rows.offsets[row + 1]]
            for index, position in enumerate(positions):
                group.items[index] = ids[np.uint32(position)]
            items = group.items[: sort_unique(sorter, group.items[: len(positions)])]
            for item in items:
                kept[np.uint32(item)] += 1
                recent[np.uint32(item)] += 1
            walker["node"], walker["start"] = ROOT, stop
            walker["stop"] = stop = stop + _encode(items, group.code[stop:])
        _descend_together(tree, group, size)
        for row, walker in enumerate(group.walkers[:size], first):
            ends[row] = _insert_below(tree, walker["node"], group.code[walker["start"] : walker["stop"]])
    return len(ends)
