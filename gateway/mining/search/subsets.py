"""Counts every subset of a few entries at once, where only the number of frequent ones is wanted.

Each transaction adds its weight to a table, at the cell whose bits are the entries that it has. Summing the
table over supersets, a bit at a time, then leaves each subset's count in its cell (Yates's algorithm). On
dense data that costs a fraction of what the first branches of the frame would.
"""

from typing import Any

import numpy as np

from gateway.core.arrays import Ids, Words
from gateway.jit.compiled import step
from gateway.jit.instructions import (
    LANE_INTS,
    VECTOR_WORDS,
    WHOLE_LANE,
    add_lane,
    lane_below,
    lowest_bit,
    sum_supersets_in_lane,
)
from gateway.mining.search.state import VAST, Search, standing

FEWEST_ENTRIES = 6
_MOST_ENTRIES = 14  # the table takes 64 KiB
_CODE_BITS = 16

# Rough costs in nanoseconds: of a branch and each vector of its bitmaps, and of a table and its parts.
_NS_A_BRANCH, _NS_A_VECTOR = 12, 1.5
_NS_A_TABLE, _NS_A_WORD, _NS_A_CELL = 100, 40, 0.1 + 1 / VECTOR_WORDS


@step
def _entries_to_tabulate(search: Search, frame: Any) -> int:
    """How many of the first entries repay a table best, or 0."""
    width, entries = frame["width"], search.entries[frame["first"] : frame["excluded"]]
    a_branch = _NS_A_BRANCH + _NS_A_VECTOR * width / VECTOR_WORDS
    margin = search.target[0]["min_count"] / frame["count"]
    best, most_saved, counts = 0, 0.0, 0
    for size, entry in enumerate(entries[:_MOST_ENTRIES], 1):
        counts += entry["count"]
        if size < FEWEST_ENTRIES:
            continue
        # Were the entries independent and equally common, this many subsets would be frequent.
        share, support, choices, subsets = counts / (size * frame["count"]), 1.0, 1.0, 0.0
        for chosen in range(size):
            support *= share
            if support < margin:
                break
            choices *= (size - chosen) / (chosen + 1)
            subsets += choices
        saved = subsets * a_branch - (_NS_A_TABLE + _NS_A_WORD * width + _NS_A_CELL * (1 << size))
        if saved > most_saved:
            best, most_saved = size, saved
    room = search.progress[0]["arena_end"] - frame["top"]
    return best if _CODE_BITS * width + (1 << best) <= room else 0


@step
def _transpose(lines: Words, width: int) -> None:
    """Turn 16 lines with a bit for each transaction into 16 bits for each transaction, in the same words."""
    half, mask = _CODE_BITS // 2, np.uint64(0x00FF00FF00FF00FF)
    while half:
        for line in range(_CODE_BITS):
            if not line & half:
                upper, lower = lines[line * width :], lines[(line + half) * width :]
                for word in range(width):
                    swapped = (upper[word] >> np.uint64(half) ^ lower[word]) & mask
                    upper[word] ^= swapped << np.uint64(half)
                    lower[word] ^= swapped
        half //= 2
        mask ^= mask << np.uint64(half)


@step
def _fill_table(search: Search, frame: Any, size: int, table: Ids) -> None:
    width = frame["width"]
    codes = search.words[frame["top"] :][: _CODE_BITS * width]
    for line in range(size):
        source, copy = search.words[search.entries[frame["first"] + line]["data"] :], codes[line * width :]
        for word in range(width):
            copy[word] = source[word]
    codes[size * width :] = 0
    _transpose(codes, width)
    table[:] = 0
    for word in range(width):
        weight = 1 << int(np.int64(search.words[frame["shifts"] + word]))
        for line in range(_CODE_BITS):
            four = codes[np.uint64(line * width + word)]
            for start in range(0, 64 if four else 0, _CODE_BITS):
                table[four >> np.uint64(start) & np.uint64(0xFFFF)] += weight


@step
def _count_subsets(search: Search, frame: Any, size: int, each: int) -> int:
    """How many subsets of the first `size` entries are frequent. Each adds `each` to the tally by count."""
    table = search.ints[2 * (frame["top"] + _CODE_BITS * frame["width"]) :][: 1 << size]
    _fill_table(search, frame, size, table)
    stride = LANE_INTS
    while stride < len(table):
        for block in range(0, len(table), 2 * stride):
            for cell in range(block, block + stride, LANE_INTS):
                add_lane(table, cell + stride, cell)
        stride *= 2
    found, least = 0, search.target[0]["min_count"]
    for start in range(0, len(table), LANE_INTS):
        sum_supersets_in_lane(table, start)
        frequent = lane_below(table, start, least) ^ WHOLE_LANE
        frequent &= ~int(start == 0)  # the empty subset is the frame's own itemset
        while frequent:
            search.by_count[np.uint32(table[np.uint32(start + lowest_bit(frequent))])] += each
            frequent &= frequent - 1
            found += 1
    return found


@step
def count_first_branches(search: Search, frame: Any) -> None:
    """If none of a frame's itemsets can be listed, a table may count those of its first branches."""
    target, aside = search.target[0], frame["aside"]
    unlisted = standing(frame["count"], frame["size"] + 1) < target["bar"] and not target["top"]
    if not (unlisted and frame["settled"] and target["max_size"] == target["longest"]):
        return
    size = _entries_to_tabulate(search, frame)
    if size:
        found = _count_subsets(search, frame, size, 1 << aside if aside <= VAST else 0)
        search.census[aside, 0] += found
        search.progress[0]["visited"] += found
        search.progress[0]["effort"] += found
        frame["cursor"] += size
