"""Names for the array types that the layers hand to each other."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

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


def rows_of(lists: list[list[int]]) -> Rows:
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Rows(offsets, np.array([item for row in lists for item in row], np.int32))
