"""Names for the array types that the layers hand to each other."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Ids: TypeAlias = NDArray[np.int32]
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Words: TypeAlias = NDArray[np.uint64]


class Rows(NamedTuple):
    """Lists of item numbers, end to end: row r is `items[offsets[r]:offsets[r + 1]]`."""

    offsets: Ints
    items: Ids


def offsets_of(sizes: ArrayLike) -> Ints:
    """Where each of several lists starts when they are laid end to end, and then where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def rows_of_sizes(sizes: ArrayLike, items: ArrayLike) -> Rows:
    return Rows(offsets_of(sizes), np.asarray(items, np.int32))


def rows_of(lists: list[list[int]]) -> Rows:
    return rows_of_sizes(list(map(len, lists)), [item for row in lists for item in row])


def keeping_items(rows: Rows, is_kept: Bools) -> Rows:
    """The rows with only some items, which are numbered again from 0."""
    if is_kept.all():
        return rows
    stays, new_numbers = is_kept[rows.items], np.cumsum(is_kept, dtype=np.int32) - 1
    return Rows(offsets_of(stays)[rows.offsets], new_numbers[rows.items[stays]])
