"""Projections as rows, for sparse data.

Rows are short and of every length, so a loop over each would mostly wait on wrong branch predictions. Instead
a branch's rows are gathered end to end, a lane at a time, and then counted and filtered in long flat loops.
"""

from typing import Any

import numpy as np

from gateway.core.arrays import Ids
from gateway.jit.compiled import step
from gateway.jit.instructions import (
    LANE_INTS,
    WHOLE_LANE,
    copy_lane,
    lane_below,
    lowest_bit,
    prefetch,
)
from gateway.mining.search.state import Search, set_entry
from gateway.window.sorter import sort_unique

HEADER = 2  # weight and length


@step
def _gather(search: Search, entry: Any, beyond: int, whole: bool, place: int) -> int:
    """Copy the numbers under `beyond` in an entry's rows to `place`, with `beyond` after each row.

    With `whole`, every number is under it. Tallies the part of a row's weight above one.
    Returns where the copy ends, or -1 if there is no room.
    """
    ints, room = search.ints, 2 * search.progress[0]["arena_end"] - 2 * LANE_INTS
    starts = ints[entry["data"] :][: entry["rows"]]
    for index, start in enumerate(starts):
        ahead = starts[min(index + 16, len(starts) - 1)]
        prefetch(ints, ahead)
        prefetch(ints, ahead + LANE_INTS)
        weight, length = ints[np.uint32(start)], ints[np.uint32(start + 1)]
        if place + length > room:
            return -1
        taken, under = 0, LANE_INTS
        if whole:
            copy_lane(ints, start + HEADER, ints, place)
            copy_lane(ints, start + HEADER + LANE_INTS, ints, place + LANE_INTS)
            taken, under = min(length, 2 * LANE_INTS), LANE_INTS * (length > 2 * LANE_INTS)
        while under == LANE_INTS:
            copy_lane(ints, start + HEADER + taken, ints, place + taken)
            under = min(lowest_bit(~lane_below(ints, start + HEADER + taken, beyond)), length - taken)
            taken += under
        if weight > 1:
            for number in ints[place : place + taken]:
                search.tally[np.uint32(number)] += weight - 1
        ints[np.uint64(place + taken)] = beyond
        place += taken + 1
    return place


@step
def _list_frequent(search: Search, cells: Ids, beyond: int, least: int) -> int:
    """Put the numbers tallied `least` times in `search.frequent`, rising, and return how many."""
    found = 0
    if _few(cells, beyond):
        for number in cells:
            search.frequent[found] = number
            found += search.tally[number] >= least
        return sort_unique(search.sorter, search.frequent[:found])
    for start in range(0, beyond, LANE_INTS):
        reached = lane_below(search.tally, start, least) ^ WHOLE_LANE
        while reached:
            search.frequent[np.uint64(found)] = start + lowest_bit(reached)
            reached &= reached - 1
            found += 1
    return found


@step
def _few(cells: Ids, beyond: int) -> bool:
    """Whether visiting the cells again is quicker than scanning the whole tally."""
    return 8 * len(cells) < beyond


@step
def count_in_rows(search: Search, parent: Any, branch: int, stop: int, least: int, child: Any) -> bool:
    """Give the child those of the parent's entries before `stop` that occur `least` times with `branch`.

    Leaves the gathered rows at the child's top. False if there is no room for them.
    """
    tally, own, beyond = search.tally, branch - parent["first"], stop - parent["first"]
    child["gathered"] = _gather(
        search, search.entries[branch], beyond, stop == parent["end"], 2 * child["top"]
    )
    if child["gathered"] < 0:
        return False
    cells = search.ints[2 * child["top"] : child["gathered"]]
    for index in range(len(cells)):
        tally[np.uint32(cells[index])] += 1
    tally[own] = tally[beyond] = 0
    frequent = search.frequent[: _list_frequent(search, cells, beyond, least)]
    child["excluded"], child["end"] = child["first"], child["first"] + len(frequent)
    for index, number in enumerate(frequent):
        item = search.entries[parent["first"] + number]["item"]
        set_entry(search.entries[child["first"] + index], item, tally[number], number)
        child["excluded"] += number < own
    if _few(cells, beyond):
        for number in cells:
            tally[number] = 0
    else:
        tally[:beyond] = 0
    return True
