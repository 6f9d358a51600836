"""Projections as rows, for sparse data, and the choice between rows and bitmaps for a branch.

Rows are short and of every length, so a loop over each would mostly wait on wrong branch predictions. Instead
a branch's rows are gathered end to end, a lane at a time, and then counted and filtered in long flat loops.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Ids
from gateway.jit.compiled import step
from gateway.jit.instructions import (
    LANE_INTS,
    VECTOR_WORDS,
    WHOLE_LANE,
    copy_lane,
    lane_below,
    lowest_bit,
    prefetch,
)
from gateway.mining.search.bitmaps import whole_vectors
from gateway.mining.search.state import Search, set_entry
from gateway.window.sorter import bit, sort_unique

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


_BITS_A_NANOSECOND = 60 + 20 * VECTOR_WORDS  # intersected


@step
def suits_bitmaps(candidates: int, entries: int, bits: int, rows: int, cells: int) -> bool:
    """Compare rough costs, in nanoseconds, of counting each candidate with each entry."""
    pairs = candidates * (entries - candidates / 2)
    by_rows = cells * candidates / entries * (8 + 2 * cells / max(rows, 1)) + 60 * candidates
    return pairs * (5 + bits / _BITS_A_NANOSECOND) < by_rows


@step
def _keep_entries(search: Search, cells: Ids, entries: NDArray[Any]) -> int:
    """Renumber gathered cells for these entries and drop the others. A row's end comes after them."""
    renumbered, row_end = search.tally, cells[-1] if len(cells) else 0
    renumbered[row_end] = len(entries) + 1
    for number, entry in enumerate(entries):
        renumbered[entry["data"]] = number + 1
    kept = 0
    for index in range(len(cells)):
        new = renumbered[np.uint32(cells[index])]
        cells[np.uint64(kept)] = new - 1
        kept += new != 0
    renumbered[row_end] = 0
    for entry in entries:
        renumbered[entry["data"]] = 0
    return kept


@step
def _make_rows(ints: Ids, sources: Ids, cells: Ids, row_end: int, start: int) -> int:
    """Write kept cells as rows, weighted as their sources, and return where they end."""
    first = 0
    for source in sources:
        length, under = 0, LANE_INTS
        while under == LANE_INTS:
            copy_lane(cells, first + length, ints, start + HEADER + length)
            under = lowest_bit(~lane_below(cells, first + length, row_end))
            length += under
        first += length + 1
        ints[np.uint64(start)], ints[np.uint64(start + 1)] = ints[np.uint32(source)], length
        start += (length > 1) * (HEADER + length)  # a lone item goes with nothing, and its count is known
    return start


@step
def list_row(ints: Ids, entries: NDArray[Any], start: int, lowest: int) -> int:
    """Put a row on the lists of those of its entries that are here, from `lowest` on. Returns its end."""
    end = start + HEADER + int(ints[start + 1])
    for cell in range(start + HEADER, end):
        number = np.uint32(ints[np.uint32(cell)])
        if number >= len(entries):
            break
        if number >= lowest:
            entry = entries[number]
            place = np.uint32(entry["data"] + entry["rows"])
            prefetch(ints, place + LANE_INTS)  # there are too many lists for the processor to follow
            ints[place] = start
            entry["rows"] += 1
    return end


@step
def _list_rows(ints: Ids, entries: NDArray[Any], start: int, end: int, rows: int) -> int:
    """Write each entry's list after the rows, and return where those end."""
    top = end
    for entry in entries:
        entry["data"] = top
        top += min(entry["count"], rows)
    while start < end:
        start = list_row(ints, entries, start, 0)
    return top


@step
def _to_bitmaps(search: Search, child: Any, sources: Ids, cells: Ids) -> None:
    """A bit for each row, and after those, one for each further unit of a row's weight."""
    words, width = search.words, child["width"]
    entries, lines = search.entries[child["first"] : child["end"]], child["shifts"] + width
    words[child["shifts"] : child["top"]] = 0
    child["weighted"] = False
    for number, entry in enumerate(entries):
        entry["data"] = lines + number * width
    position = 0
    for number in cells:  # the rows' ends fill one spare line
        words[np.uint64(lines + number * width + (position >> 6))] |= bit(position)
        position += number == len(entries)
    for row, source in enumerate(sources):
        further = search.ints[np.uint32(source)] - 1
        if not further:
            break
        for entry in entries:
            if words[entry["data"] + (row >> 6)] & bit(row):
                for copy in range(position, position + further):
                    words[entry["data"] + (copy >> 6)] |= bit(copy)
        position += further


@step
def project_rows(search: Search, branch: int, child: Any, branches: int) -> bool:
    """Turn the gathered rows into a projection for the child's first `branches`. False if out of room."""
    ints, arena_end = search.ints, search.progress[0]["arena_end"]
    entry, entries = search.entries[branch], search.entries[child["first"] : child["end"]]
    sources, cells = ints[entry["data"] :][: entry["rows"]], ints[2 * child["top"] : child["gathered"]]
    kept = _keep_entries(search, cells, entries)
    start, rows = 2 * child["top"] + kept, len(sources)
    child["shifts"], child["width"] = whole_vectors(start // 2 + 1), whole_vectors(entry["count"] // 64 + 1)
    child["top"] = child["shifts"] + child["width"] * (len(entries) + 2)
    leaves_room = child["top"] - child["shifts"] < (arena_end - child["shifts"]) // 4
    if leaves_room and suits_bitmaps(branches, len(entries), entry["count"], rows, kept - rows):
        _to_bitmaps(search, child, sources, cells[:kept])
        return True
    lists = 0
    for listed in entries[:branches]:
        lists += min(listed["count"], rows)
    if start + kept + rows + lists + 4 * LANE_INTS > 2 * arena_end:
        return False
    end = _make_rows(ints, sources, cells, len(entries), start)
    child["width"], child["top"] = 0, _list_rows(ints, entries[:branches], start, end, rows) // 2 + 1
    return True
