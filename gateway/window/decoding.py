"""Reads transactions out of the DSSTree, given the nodes at which they end.

As in insertion, a group climbs the tree together so that its waits for memory overlap. Its bytes are then
decoded in one flat loop: a loop for each short transaction would mostly wait on wrong branch predictions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bytes, Ids, Ints, Rows, Words
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import LANE_BYTES, copy_half_lane, copy_lane, highest_byte, prefetch
from gateway.window.nodes import MAX_ITEM_BYTES, ROOT, Tree
from gateway.window.sorter import bit

GROUP = 32
_HALF_LANE = LANE_BYTES // 2
_EVERY_BIT = -1


class DecodeSpace(NamedTuple):
    """Room for a group of the longest transactions."""

    nodes: Ids  # by member: how far it has climbed
    starts: Ints  # by member: where its bytes start, first in `slots` and then in `code`
    climbing: Ids  # the members that are not yet at the root
    slots: Bytes  # an equal part for each member, filled from its end
    code: Bytes  # the members' bytes, end to end
    carried: NDArray[np.int8]  # by byte: a mask for the item before it, which is 0 where a member starts
    items_before: Ids  # by byte


def decode_space(longest: int) -> DecodeSpace:
    size = GROUP * (longest * MAX_ITEM_BYTES + LANE_BYTES)
    return DecodeSpace(
        nodes=np.empty(GROUP, np.int32),
        starts=np.empty(GROUP + 1, np.int64),
        climbing=np.empty(GROUP, np.int32),
        slots=np.empty(size + LANE_BYTES, np.uint8),
        code=np.empty(size, np.uint8),
        carried=np.full(size, _EVERY_BIT, np.int8),
        items_before=np.empty(size, np.int32),
    )


@step
def _climb(tree: Tree, ends: Ids, space: DecodeSpace, slot_size: int) -> None:
    """Write each member's path at the end of its slot."""
    climbing = 0
    for slot, end in enumerate(ends):
        space.nodes[slot], space.starts[slot] = end, (slot + 1) * slot_size
        space.climbing[np.uint64(climbing)] = slot
        climbing += end != ROOT
    while climbing:
        members, climbing = space.climbing[:climbing], 0
        for index in range(len(members)):
            member = np.uint32(members[index])
            record, start = tree.nodes[np.uint32(space.nodes[member])], space.starts[member]
            # What comes before the run is copied too, and its parent then writes over that.
            copy_half_lane(record["run"], record["length"] - _HALF_LANE, space.slots, start - _HALF_LANE)
            space.nodes[member], space.starts[member] = record["parent"], start - record["length"]
            prefetch(tree.nodes, record["parent"])
            space.climbing[np.uint64(climbing)] = member
            climbing += record["parent"] != ROOT


@step
def _join_slots(space: DecodeSpace, members: int, slot_size: int) -> None:
    length = 0
    for member in range(members):
        start, stop = space.starts[member], (member + 1) * slot_size
        for copied in range(0, stop - start, LANE_BYTES):
            copy_lane(space.slots, start + copied, space.code, length + copied)
        space.starts[member] = length
        length += stop - start
    space.starts[members] = length


@step
def _all_short(code: Bytes, length: int) -> bool:
    """Whether every gap takes one byte, as in most snapshots of sensors."""
    for start in range(0, length, LANE_BYTES):
        if highest_byte(code, start, min(length - start, LANE_BYTES)) >> 7:
            return False
    return True


@step
def _add_up_short_gaps(space: DecodeSpace, starts: Ints, offsets: Ints, items: Ids) -> None:
    for member in range(len(starts) - 1):
        gaps, row, item = space.code[starts[member] : starts[member + 1]], items[starts[member] :], 0
        for position in range(len(gaps)):
            item += gaps[position]
            row[position] = item
        offsets[member + 1] = offsets[0] + starts[member + 1]


@step
def _add_up_gaps(space: DecodeSpace, starts: Ints, offsets: Ints, items: Ids) -> None:
    for start in starts:
        space.carried[np.uint64(start)] = 0
    size = item = shift = 0
    for position in range(starts[-1]):
        byte = space.code[position]
        goes_on = byte >> 7
        item = (item & space.carried[position]) + ((byte & 127) << shift)
        shift = (shift + 7) & -goes_on
        space.items_before[position], items[np.uint64(size)] = size, item
        size += 1 - goes_on
    space.items_before[starts[-1]] = size
    for member, start in enumerate(starts):
        space.carried[np.uint64(start)] = _EVERY_BIT
        offsets[member] = offsets[0] + space.items_before[np.uint64(start)]


@kernel
def decode(tree: Tree, ends: Ids, space: DecodeSpace, enough: int, rows: Rows) -> int:
    """Write transactions to `rows` until those hold `enough` items. Returns how many were written."""
    slot_size = len(space.code) // GROUP
    rows.offsets[0] = 0
    for first in range(0, len(ends), GROUP):
        if rows.offsets[first] >= enough:
            return first
        for coming in ends[first + GROUP : first + 2 * GROUP]:
            prefetch(tree.nodes, coming)
        group = ends[first : first + GROUP]
        _climb(tree, group, space, slot_size)
        _join_slots(space, len(group), slot_size)
        starts, offsets = space.starts[: len(group) + 1], rows.offsets[first:]
        if _all_short(space.code, starts[-1]):
            _add_up_short_gaps(space, starts, offsets, rows.items[offsets[0] :])
        else:
            _add_up_gaps(space, starts, offsets, rows.items[offsets[0] :])
    return len(ends)


@kernel
def tally(items: Ids, counts: Ints, change: int) -> None:
    for item in items:
        counts[np.uint32(item)] += change


@kernel
def mark(rows: Rows, first: int, ids: Ids, gathered: Words, bitmaps: Words) -> None:
    """Set bit `first + t` in line i of `bitmaps` if row t has the item `ids[i]`.

    `gathered` is by id, and starts as zeros. With it the bitmaps are touched once in 64 transactions.
    """
    last = first + len(rows.offsets) - 2
    for row, position in enumerate(range(first, last + 1)):
        items = rows.items[rows.offsets[row] : rows.offsets[row + 1]]
        for index in range(len(items)):
            gathered[np.uint32(items[index])] |= bit(position)
        if position & 63 == 63 or position == last:
            for line, item in enumerate(ids):
                if gathered[np.uint32(item)]:
                    bitmaps[line, position >> 6] |= gathered[np.uint32(item)]
                    gathered[np.uint32(item)] = 0
