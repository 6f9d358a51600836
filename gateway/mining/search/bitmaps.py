"""Projections as bitmaps, for dense data."""

from typing import Any

import numpy as np

from gateway.arrays import Words
from gateway.compiled import popcount, step
from gateway.mining.search.state import Search, set_entry


@step
def intersect(left: Words, right: Words, shifts: Words, both: Words) -> int:
    count = 0
    for word in range(len(both)):
        both[word] = left[word] & right[word]
        count += popcount(both[word]) << (shifts[word] & np.uint64(63))
    return count


@step
def _intersect_picked(left: Words, picks: Words, right: Words, shifts: Words, both: Words) -> int:
    count = 0
    for word in range(len(both)):
        both[word] = left[picks[word]] & right[word]
        count += popcount(both[word]) << (shifts[word] & np.uint64(63))
    return count


@step
def _drop_empty_words(search: Search, parent: Any, mask: Words, child: Any) -> None:
    """Narrow the child to the words of the mask that have a bit. Writes their shifts, places and bits."""
    width = child["width"]
    child["shifts"] = child["top"]
    narrow = search.words[child["top"] :]
    kept = 0
    for word in range(len(mask)):
        if mask[word]:
            narrow[kept] = search.words[parent["shifts"] + word]
            narrow[width + kept] = word
            narrow[2 * width + kept] = mask[word]
            kept += 1
    child["top"] += 3 * width


@step
def project_bitmaps(search: Search, parent: Any, branch: int, stop: int, least: int, child: Any) -> None:
    """Give the child those of the parent's entries before `stop` that occur `least` times with `branch`."""
    words, entries = search.words, search.entries
    wide = parent["width"]
    mask = words[entries[branch]["data"] :][:wide]
    filled = 0
    for word in range(wide):
        filled += mask[word] != 0
    narrowed = 0 < 2 * filled <= wide and branch - parent["first"] > 2
    child["width"] = width = filled if narrowed else wide
    child["shifts"] = parent["shifts"]
    if narrowed:
        _drop_empty_words(search, parent, mask, child)
        mask = words[child["shifts"] + 2 * width :]
    shifts = words[child["shifts"] :]
    top, end = child["top"], child["first"]
    for index in range(parent["first"], stop):
        if index == branch:
            child["excluded"] = end
            continue
        line, both = words[entries[index]["data"] :], words[top:][:width]
        if narrowed:
            count = _intersect_picked(line, shifts[width:], mask, shifts, both)
        else:
            count = intersect(line, mask, shifts, both)
        set_entry(entries[end], entries[index]["item"], count, top)
        end += count >= least
        top += width if count >= least else 0
    child["top"], child["end"] = top, end


@step
def frequent_together(search: Search, frame: Any, least: int) -> int:
    """The end of the longest run of candidates, from the first, that is frequent as a whole."""
    words, width = search.words, frame["width"]
    together = words[search.entries[frame["first"]]["data"] :]
    for index in range(frame["first"] + 1, frame["excluded"]):
        line, both = words[search.entries[index]["data"] :], words[frame["top"] :][:width]
        if intersect(line, together, words[frame["shifts"] :], both) < least:
            return index
        together = both
    return int(frame["excluded"])
