"""Sorts a few small integers: within the processor's vectors, or by setting bits and reading them back."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Ids, Words
from gateway.jit.compiled import step
from gateway.jit.instructions import LANE_INTS, lowest_bit, sort_lane, sort_two_lanes

ONE = np.uint64(1)


class Sorter(NamedTuple):
    """All zero between uses."""

    bits: Words
    summary: Words  # a bit for each word of `bits` in use, so that a sort skips the empty ones


def new_sorter(values: int) -> Sorter:
    return Sorter(np.zeros((values >> 6) + 1, np.uint64), np.zeros((values >> 12) + 1, np.uint64))


@step
def bit(position: int) -> np.uint64:
    return ONE << np.uint64(position & 63)


@step
def sort_unique(sorter: Sorter, values: Ids) -> int:
    """Sort in place, drop repeats, and return how many values remain."""
    rising = True
    for position in range(1, len(values)):
        rising &= values[position - 1] < values[position]
    if rising:
        return len(values)
    for value in values:
        sorter.bits[np.uint32(value >> 6)] |= bit(value)
        sorter.summary[np.uint32(value >> 12)] |= bit(value >> 6)
    size = 0
    for group in range(len(sorter.summary)):
        words = sorter.summary[group]
        sorter.summary[group] = 0
        while words:
            word = group * 64 + lowest_bit(words)
            words &= words - ONE
            bits = sorter.bits[word]
            sorter.bits[word] = 0
            while bits:
                values[size] = word * 64 + lowest_bit(bits)
                bits &= bits - ONE
                size += 1
    return size


@step
def sort_into(row: Ids, sorter: Sorter, ordered: Ids) -> None:
    """Sort the first of `row`, which all differ, into `ordered`. Both need two spare lanes after them."""
    length = len(ordered)
    if length <= LANE_INTS:
        sort_lane(row, length, ordered)
    elif length <= 2 * LANE_INTS:
        sort_two_lanes(row, length, ordered)
    else:
        for position in range(sort_unique(sorter, row[:length])):
            ordered[position] = row[position]
