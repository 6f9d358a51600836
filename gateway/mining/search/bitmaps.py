"""Projections as bitmaps, for dense data."""

from typing import Any

import numpy as np

from gateway.jit.compiled import step
from gateway.jit.instructions import LANE_WORDS, intersect
from gateway.mining.search.state import Search, set_entry

# Picking words out costs many times more than intersecting them, so it pays only above a large subtree.
_PAIRS_TO_NARROW = 80


@step
def whole_lanes(words: int) -> int:
    return (words + LANE_WORDS - 1) & -LANE_WORDS


@step
def _narrow(search: Search, parent: Any, mask: int, child: Any) -> bool:
    """Keep only the words of the mask that have a bit, if that halves the width.

    Writes three lines at the child's top: those words' shifts, their places in the parent, and their bits.
    """
    bits, shifts = search.words[mask:][: parent["width"]], search.words[parent["shifts"] :]
    filled = 0
    for word in range(len(bits)):
        filled += bits[word] != 0
    width = whole_lanes(max(filled, 1))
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
def project_bitmaps(search: Search, parent: Any, branch: int, stop: int, least: int, child: Any) -> None:
    """Give the child those of the parent's entries before `stop` that occur `least` times with `branch`."""
    entries, mask = search.entries, search.entries[branch]["data"]
    child["width"], child["shifts"] = parent["width"], parent["shifts"]
    narrowed = (
        parent["width"] > LANE_WORDS
        and (branch - parent["first"]) * (stop - parent["first"]) >= _PAIRS_TO_NARROW
        and _narrow(search, parent, mask, child)
    )
    width, shifts, top, end = child["width"], child["shifts"], child["top"], child["first"]
    if narrowed:
        mask = shifts + 2 * width
    for index in range(parent["first"], stop):
        if index == branch:
            child["excluded"] = end
            continue
        entry = entries[np.uint64(index)]
        line = entry["data"]
        if narrowed:
            _pick_words(search, line, shifts + width, top, width)
            line = top
        count = intersect(search.words, line, mask, top, shifts, width)
        # Written whether or not it is frequent, since a branch on that could not be predicted.
        set_entry(entries[np.uint64(end)], entry["item"], count, top)
        end += count >= least
        top += width
    child["top"], child["end"] = top, end


@step
def frequent_together(search: Search, frame: Any, least: int) -> int:
    """The end of the longest run of candidates, from the first, that is frequent as a whole."""
    together = search.entries[frame["first"]]["data"]
    for index in range(frame["first"] + 1, frame["excluded"]):
        line = search.entries[index]["data"]
        if intersect(search.words, line, together, frame["top"], frame["shifts"], frame["width"]) < least:
            return index
        together = frame["top"]
    return int(frame["excluded"])
