"""Items, and batches of transactions: what ingest makes, the store keeps and the window takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, Self

import numpy as np

from gateway.core.arrays import Floats, Rows, rows_of_sizes

# A float stands for the shortest decimal that reads back as it, so 0.1 is exactly one tenth.
Value = str | int | float

# A state holds, an event happens once, and a transition is the moment of entering a state. A clock item
# tells the local time, a sender names a message's device, and a plain item arrived with its name.
ItemKind = Literal["state", "event", "transition", "clock", "sender", "plain"]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """Compared by identity, which is quick; the window tells items apart by name."""

    name: str
    attributes: Mapping[str, Value] = field(default_factory=dict)
    kind: ItemKind = "plain"


@dataclass(frozen=True, slots=True)
class Batch:
    """Transactions in order. `rows` holds positions in `items`; a row may be unsorted and repeat an item."""

    items: Sequence[Item]
    rows: Rows
    times: Floats  # Unix seconds, one a transaction; 0 where the source has no clock

    @classmethod
    def of(cls, transactions: Sequence[Sequence[Item]], times: Sequence[float]) -> Self:
        flat = list(chain.from_iterable(transactions))
        positions = {item: position for position, item in enumerate(dict.fromkeys(flat))}
        codes = np.fromiter(map(positions.__getitem__, flat), np.int32, len(flat))
        return cls(
            list(positions), rows_of_sizes(list(map(len, transactions)), codes), np.array(times, np.float64)
        )

    def __len__(self) -> int:
        return len(self.times)

    def slice(self, start: int, stop: int) -> Self:
        offsets = self.rows.offsets[start : stop + 1]
        rows = Rows(offsets - offsets[0], self.rows.items[offsets[0] : offsets[-1]])
        return type(self)(self.items, rows, self.times[start:stop])
