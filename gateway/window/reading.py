"""Kernels that read transactions out of the tree, given the nodes at which they end."""

import numpy as np

from gateway.core.arrays import Ids, Ints, Words
from gateway.jit.compiled import kernel
from gateway.window.nodes import DecodeSpace, Tree, decode
from gateway.window.sorter import bit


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
