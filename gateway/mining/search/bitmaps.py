"""Projections as bitmaps, for dense data, and the merging of their equal transactions.

Deep in a search few entries are left, so a long window holds few different rows. Merging them makes the cost
of a subtree depend on that number and no longer on the window's length, as it would in a prefix tree.
"""

from typing import Any

import numpy as np

from gateway.core.arrays import Words
from gateway.jit.compiled import step
from gateway.jit.instructions import VECTOR_WORDS, intersect, intersect_weighted, lowest_bit, popcount
from gateway.mining.search.state import CLOSED, Search, set_entry
from gateway.window.sorter import ONE, bit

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


# Merging pays before a branch of this many intersections, at any width.
INTERSECTIONS_A_MERGE = 2500 * VECTOR_WORDS

_MOST_ENTRIES = 64  # a row must fit one word
_WEIGHT_BITS = 32
_ROWS_A_WORD = 32  # with more different rows than this for each word, merging would gain nothing


@step
def _add_row(rows: Words, weights: Words, row: np.uint64, weight: int, compared: np.uint64) -> bool:
    """Add to an open hash table in which 0 is a vacant slot. Returns whether the row is new."""
    mixed = (row & compared) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    slot = mixed * np.uint64(len(rows)) >> np.uint64(32)
    while rows[slot] and (rows[slot] ^ row) & compared:
        slot = slot - ONE if slot else np.uint64(len(rows) - 1)
    new = not rows[slot]
    rows[slot] = row if new else rows[slot] & row
    weights[slot] += np.uint64(weight)
    return new


@step
def _tabulate(search: Search, frame: Any, column: Words, rows: Words, weights: Words) -> bool:
    """Fill the table with each different row, as a bit for each entry. False if there are too many."""
    entries, different = search.entries[frame["first"] : frame["end"]], 0
    # For a closed itemset it matters only whether an excluded item is in every transaction. So rows that
    # differ in those alone are merged too, and keep the ones that they all have.
    matter = frame["excluded"] - frame["first"] if search.target[0]["kind"] == CLOSED else len(entries)
    compared = ~np.uint64(0) >> np.uint64(_MOST_ENTRIES - matter)
    for word in range(frame["width"]):
        unread = np.uint64(0)
        for index, entry in enumerate(entries):
            column[index] = search.words[np.uint64(entry["data"] + word)]
            unread |= column[index]
        while unread:
            position = np.uint64(lowest_bit(unread))
            row, unequal = np.uint64(0), np.uint64(0)
            for index in range(len(entries)):
                has = column[index] >> position & ONE
                row |= has << np.uint64(index)
                unequal |= column[index] ^ -has
            if row & compared:
                weight = popcount(~unequal) << int(np.int64(search.words[frame["shifts"] + word]))
                different += _add_row(rows, weights, row, weight, compared)
            unread &= unequal
        if different > _ROWS_A_WORD * frame["width"]:
            return False
    return True


@step
def _plan_layout(weights: Words, places: Words) -> int:
    """A row gets a bit for each bit of its weight. Finds where each weight's bits start, and the width."""
    places[:] = 0
    for weight in weights:
        while weight:
            places[lowest_bit(weight) + 1] += ONE
            weight &= weight - ONE
    for shift in range(1, len(places)):
        places[shift] = places[shift - 1] + (places[shift] + np.uint64(63) & ~np.uint64(63))
    return whole_vectors(max(int(np.int64(places[-1])) >> 6, 1))


@step
def _write_lines(lines: Words, width: int, rows: Words, weights: Words, places: Words) -> None:
    lines[:] = 0
    for slot, weight in enumerate(weights):
        while weight:
            shift = lowest_bit(weight)
            weight &= weight - ONE
            place = int(np.int64(places[shift]))
            places[shift] += ONE
            lines[place >> 6] = shift
            row = rows[slot]
            while row:
                lines[np.uint64((lowest_bit(row) + 1) * width + (place >> 6))] |= bit(place)
                row &= row - ONE


@step
def merge_equal_rows(search: Search, frame: Any) -> None:
    """Rewrite a frame's bitmaps with one weighted bit for equal transactions, if that is much narrower."""
    entries, slots = search.entries[frame["first"] : frame["end"]], 2 * _ROWS_A_WORD * frame["width"]
    start = frame["top"] + (len(entries) + 1) * frame["width"]
    end = start + 2 * slots + _MOST_ENTRIES + _WEIGHT_BITS + 1
    if (
        len(entries) > _MOST_ENTRIES
        or frame["width"] < 8 * VECTOR_WORDS
        or end > search.progress[0]["arena_end"]
    ):
        return
    spare = search.words[start:end]
    spare[:] = 0
    rows, weights, column = spare[:slots], spare[slots : 2 * slots], spare[2 * slots :]
    places = column[_MOST_ENTRIES:]
    if not _tabulate(search, frame, column, rows, weights):
        return
    width = _plan_layout(weights, places)
    if width >= frame["width"]:
        return
    _write_lines(search.words[frame["top"] :][: (len(entries) + 1) * width], width, rows, weights, places)
    frame["width"], frame["shifts"], frame["weighted"] = width, frame["top"], True
    for index, entry in enumerate(entries):
        entry["data"] = frame["top"] + (index + 1) * width
    frame["top"] += (len(entries) + 1) * width
