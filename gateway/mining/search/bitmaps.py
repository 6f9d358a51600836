"""Projections as bitmaps, for dense data."""

from typing import Any

import numpy as np

from gateway.jit.compiled import step
from gateway.jit.instructions import VECTOR_WORDS, intersect, intersect_weighted
from gateway.mining.search.state import CLOSED, Search, set_entry

# Picking words out costs many times more than intersecting them, so it pays only above a large subtree.
_PAIRS_TO_NARROW = 60


@step
def whole_vectors(words: int) -> int:
    return (words + VECTOR_WORDS - 1) & -VECTOR_WORDS


@step
def _count_both(search: Search, frame: Any, left: int, right: int, both: int) -> int:
    if frame["weighted"]:
        return intersect_weighted(search.words, left, right, both, frame["shifts"], frame["width"])
    return intersect(search.words, left, right, both, frame["width"])


@step
def _narrow(search: Search, parent: Any, mask: int, child: Any) -> bool:
    """Keep only the words of the mask that have a bit, if that halves the width.

    Writes three lines at the child's top: those words' shifts, their places in the parent, and their bits.
    """
    bits, shifts = search.words[mask:][: parent["width"]], search.words[parent["shifts"] :]
    filled = 0
    for word in range(len(bits)):
        filled += bits[word] != 0
    width = whole_vectors(max(filled, 1))
    if 2 * width > len(bits):
        return False
    lines = search.words[child["top"] :][: 3 * width]
    lines[:] = 0
    kept = 0
    for word in range(len(bits)):
        if bits[word]:
            lines[kept], lines[width + kept], lines[2 * width + kept] = shifts[word], word, bits[word]
            kept += 1
    child["width"], child["shifts"] = width, child["top"]
    child["top"] += len(lines)
    return True


@step
def _pick_words(search: Search, line: int, places: int, picked: int, width: int) -> None:
    source, chosen, target = search.words[line:], search.words[places:], search.words[picked:]
    for word in range(width):
        target[word] = source[chosen[word]]


@step
def _intersect_entry(
    search: Search, entry: Any, mask: int, narrowed: bool, child: Any, place: int, top: int
) -> int:
    """Write a parent's entry, as the child has it, at `place` and its bits at `top`. Returns its count.

    It is written whether or not it is frequent, since a branch on that could not be predicted.
    """
    line, width, shifts = entry["data"], child["width"], child["shifts"]
    if narrowed:
        _pick_words(search, line, shifts + width, top, width)
        line = top
    count = _count_both(search, child, line, mask, top)
    set_entry(search.entries[np.uint64(place)], entry["item"], count, top)
    return count


@step
def _counts_that_matter(search: Search, child: Any, least: int) -> tuple[int, int]:
    """Two counts for a child's excluded entries, once its candidates are known.

    An entry under the first can beat none of its itemsets. One that reaches the second beats them all.
    """
    branches, lowest = 0, child["count"]
    for entry in search.entries[child["first"] : child["excluded"]]:
        branches += entry["count"] < child["count"]
        lowest = min(lowest, entry["count"])
    if search.target[0]["kind"] == CLOSED:
        return lowest if branches < 2 else least, child["count"]
    return least, child["count"] if branches else least


@step
def project_bitmaps(search: Search, parent: Any, branch: int, stop: int, least: int, child: Any) -> None:
    """Give the child those of the parent's entries before `stop` that occur `least` times with `branch`."""
    entries, mask, target = search.entries, search.entries[branch]["data"], search.target[0]
    child["width"], child["shifts"], child["weighted"] = parent["width"], parent["shifts"], parent["weighted"]
    narrowed = (
        parent["width"] > VECTOR_WORDS
        and (branch - parent["first"]) * (stop - parent["first"]) >= _PAIRS_TO_NARROW
        and _narrow(search, parent, mask, child)
    )
    width, top, end = child["width"], child["top"], child["first"]
    if narrowed:
        mask = child["shifts"] + 2 * width
    for index in range(parent["first"], branch):
        end += _intersect_entry(search, entries[np.uint64(index)], mask, narrowed, child, end, top) >= least
        top += width
    child["excluded"], enough = end, child["count"] + 1
    if stop > branch + 1 and child["settled"] and target["max_size"] == target["longest"]:
        least, enough = _counts_that_matter(search, child, least)
    for index in range(branch + 1, stop):
        entry = entries[np.uint64(index)]
        if entry["count"] >= least:
            count = _intersect_entry(search, entry, mask, narrowed, child, end, top)
            end, top = end + (count >= least), top + width
            if count >= enough:
                break
    child["top"], child["end"] = top, end


@step
def frequent_together(search: Search, frame: Any, least: int) -> int:
    """The end of the longest run of candidates, from the first, that is frequent as a whole."""
    together = search.entries[frame["first"]]["data"]
    for index in range(frame["first"] + 1, frame["excluded"]):
        line = search.entries[index]["data"]
        if _count_both(search, frame, line, together, frame["top"]) < least:
            return index
        together = frame["top"]
    return int(frame["excluded"])
