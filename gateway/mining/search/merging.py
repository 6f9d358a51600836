"""Merges the transactions of a bitmap projection that have become equal.

Deep in a search few entries are left, so a long window holds few different rows. Merging them makes the cost
of a subtree depend on that number and no longer on the window's length, as it would in a prefix tree.
"""

from typing import Any

import numpy as np

from gateway.core.arrays import Words
from gateway.jit.compiled import step
from gateway.jit.instructions import VECTOR_WORDS, lowest_bit, popcount
from gateway.mining.search.bitmaps import whole_vectors
from gateway.mining.search.state import CLOSED, Search
from gateway.window.sorter import ONE, bit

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
