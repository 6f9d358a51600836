"""Projections as rows, for sparse data, and the choice between the two forms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.arrays import Ids
from gateway.compiled import step
from gateway.mining.search.state import Search, set_entry
from gateway.window.sorter import bit, sort_unique

HEADER = 2  # weight and length


@step
def suits_bitmaps(candidates: int, entries: int, bits: int, rows: int, cells: int) -> bool:
    """Compare rough costs, in nanoseconds, of counting each candidate with each entry."""
    pairs = candidates * (entries - candidates / 2)
    by_rows = cells * candidates / entries * (16 + 3 * cells / max(rows, 1))
    return pairs * (3 + bits / 256) < by_rows


@step
def count_in_rows(search: Search, parent: Any, branch: int, stop: int, least: int, child: Any) -> None:
    """Give the child those of the parent's entries before `stop` that occur `least` times with `branch`."""
    ints, tally, touched = search.ints, search.tally, search.touched
    entry = search.entries[branch]
    own, beyond = branch - parent["first"], stop - parent["first"]
    seen = 0
    for start in ints[entry["data"] :][: entry["rows"]]:
        weight = ints[np.uint32(start)]
        for cell in range(start + HEADER, start + HEADER + ints[np.uint32(start + 1)]):
            number = np.uint32(ints[np.uint32(cell)])
            if number >= beyond:
                break
            touched[np.uint32(seen)] = number
            seen += tally[number] == 0
            tally[number] += weight
    frequent = 0
    for index in range(seen):
        number = np.uint32(touched[index])
        touched[np.uint32(frequent)] = number
        keep = (tally[number] >= least) & (number != own)
        tally[number] *= keep
        frequent += keep
    sort_unique(search.sorter, touched[:frequent])
    child["excluded"] = child["first"]
    child["end"] = child["first"] + frequent
    for index, kept in enumerate(touched[:frequent]):
        item = search.entries[parent["first"] + kept]["item"]
        set_entry(search.entries[child["first"] + index], item, tally[kept], kept)
        child["excluded"] += kept < own
        tally[kept] = 0


@step
def reserve_lists(entries: NDArray[Any], rows: int, start: int) -> int:
    """Make room for each entry's list of rows, and return where that room ends."""
    for entry in entries:
        entry["data"] = start
        start += min(entry["count"], rows)
    return start


@step
def list_row(ints: Ids, entries: NDArray[Any], start: int) -> int:
    """Put a row on the list of each of its entries, and return where it ends."""
    end = start + HEADER + int(ints[start + 1])
    for cell in range(start + HEADER, end):
        entry = entries[np.uint32(ints[np.uint32(cell)])]
        ints[np.uint32(entry["data"] + entry["rows"])] = start
        entry["rows"] += 1
    return end


@step
def _copy_rows(search: Search, entry: Any, entries: NDArray[Any], start: int) -> tuple[int, int, int]:
    """Copy an entry's rows, cut down to these entries. Returns their end, number and weight."""
    ints, renumbered = search.ints, search.tally
    highest = entries[-1]["data"]
    for number, kept in enumerate(entries):
        renumbered[kept["data"]] = number + 1
    rows = weight = 0
    for source in ints[entry["data"] :][: entry["rows"]]:
        end = start + HEADER
        for cell in range(source + HEADER, source + HEADER + ints[np.uint32(source + 1)]):
            old = np.uint32(ints[np.uint32(cell)])
            if old > highest:
                break
            ints[np.uint32(end)] = renumbered[old] - 1
            end += renumbered[old] != 0
        if end - start - HEADER > 1:  # a lone item goes with nothing, and its count is already known
            ints[start], ints[start + 1] = ints[source], end - start - HEADER
            rows += 1
            weight += ints[source]
            start = end
    for kept in entries:
        renumbered[kept["data"]] = 0
    return start, rows, weight


@step
def _to_bitmaps(search: Search, child: Any, start: int, end: int) -> None:
    ints, words, width = search.ints, search.words, child["width"]
    lines = child["shifts"] + width
    words[child["shifts"] : child["top"]] = 0
    for number, entry in enumerate(search.entries[child["first"] : child["end"]]):
        entry["data"] = lines + number * width
    position = 0
    while start < end:
        row = ints[start + HEADER :][: ints[start + 1]]
        for _ in range(ints[start]):
            for number in row:
                words[np.uint64(lines + number * width + (position >> 6))] |= bit(position)
            position += 1
        start += HEADER + len(row)


@step
def project_rows(search: Search, branch: int, child: Any) -> bool:
    """Build the projection of a child that has its entries. False if the arena has no room."""
    entry, entries = search.entries[branch], search.entries[child["first"] : child["end"]]
    arena_end = search.progress[0]["arena_end"]
    most_cells = 0
    for kept in entries:
        most_cells += min(kept["count"], entry["rows"])
    start = 2 * child["top"]
    if start + 2 * most_cells + HEADER * (entry["rows"] + 2) > 2 * arena_end:
        return False
    end, rows, weight = _copy_rows(search, entry, entries, start)
    child["shifts"], child["width"] = (end + 1) // 2, weight // 64 + 1
    child["top"] = child["shifts"] + child["width"] * (len(entries) + 1)
    candidates, cells = max(child["excluded"] - child["first"], 1), end - start - HEADER * rows
    leaves_room = child["top"] - child["shifts"] < (arena_end - child["shifts"]) // 4
    if leaves_room and suits_bitmaps(candidates, len(entries), weight, rows, cells):
        _to_bitmaps(search, child, start, end)
        return True
    child["width"] = 0
    child["top"] = (reserve_lists(entries, rows, end) + 1) // 2
    while start < end:
        start = list_row(search.ints, entries, start)
    return True
