"""LSWIM's auxiliary arrays: the counts of patterns in past windows that still lack their oldest blocks."""

import numpy as np
from numpy.typing import NDArray

from gateway.api.declaring import Span
from gateway.core.arrays import Ints

# One entry is one pattern in one window. Its count lacks the blocks from the next to expire up to `until`.
_ENTRY = np.dtype(
    [(name, np.int64) for name in ("node", "count", "until", "min_count", "first", "last", "transactions")]
)
Entries = NDArray[np.void]


class Auxiliary:
    """The counts that a watch with a delay has yet to complete."""

    def __init__(self) -> None:
        self.entries: Entries = np.zeros(0, _ENTRY)
        self._proven: list[Entries] = []

    def __len__(self) -> int:
        return len(self.entries)

    def open(self, nodes: Ints, counts: Ints, until: Ints, window: Span, min_count: int) -> None:
        added = np.zeros(len(nodes), _ENTRY)
        added["node"], added["count"], added["until"], added["min_count"] = nodes, counts, until, min_count
        added[["first", "last", "transactions"]] = (window["first"], window["last"], window["transactions"])
        self.entries = np.concatenate([self.entries, added])

    def add_block(self, block: int, counts: Ints) -> None:
        """Add each entry's count in the oldest block that it lacks, and close those that are then whole."""
        self.entries["count"] += counts
        whole = self.entries["until"] == block + 1
        self._proven.append(self.entries[whole & (self.entries["count"] >= self.entries["min_count"])])
        self.entries = self.entries[~whole]

    def take_proven(self) -> Entries:
        """The closed entries whose pattern was frequent in their window."""
        proven = np.concatenate([self.entries[:0], *self._proven])
        self._proven.clear()
        return proven

    def renumber(self, new_numbers: Ints) -> None:
        self.entries["node"] = new_numbers[self.entries["node"]]
