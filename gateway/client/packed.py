"""Itemsets that stay in the reply's arrays until they are read."""

import sys
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import cast, overload

from gateway.api.mining import Itemset, MineReply, Packed

_TYPE_OF_WIDTH = {1: "B", 2: "H", 4: "I"}


def _numbers(data: bytes, width: int) -> "array[int]":
    numbers = array(_TYPE_OF_WIDTH[width], data)
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


class PackedItemsets(Sequence[Itemset]):
    """Reads like the plain list. The arrays also work with `numpy.asarray`, with no copy."""

    def __init__(self, packed: Packed) -> None:
        self.names = packed["names"]
        self.items = _numbers(packed["items"], packed["item_bytes"])
        self.sizes = _numbers(packed["sizes"], 2)
        self.counts = _numbers(packed["counts"], 4)

    @cached_property
    def _starts(self) -> "array[int]":
        return array("Q", accumulate(self.sizes, initial=0))

    def __len__(self) -> int:
        return len(self.counts)

    @overload
    def __getitem__(self, index: int) -> Itemset: ...
    @overload
    def __getitem__(self, index: slice) -> list[Itemset]: ...
    def __getitem__(self, index: int | slice) -> Itemset | list[Itemset]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        position = range(len(self))[index]
        codes = self.items[self._starts[position] : self._starts[position + 1]]
        return {"items": [self.names[code] for code in codes], "count": self.counts[position]}

    def __iter__(self) -> Iterator[Itemset]:
        names = map(self.names.__getitem__, self.items)
        for size, count in zip(self.sizes, self.counts, strict=True):
            yield {"items": list(islice(names, size)), "count": count}

    def __repr__(self) -> str:
        return f"<{len(self):,} packed itemsets>"


def unpacked(reply: MineReply) -> MineReply:
    """Put a packed reply's itemsets where a plain reply has them."""
    packed = reply.pop("packed", None)
    return cast(MineReply, {**reply, "itemsets": PackedItemsets(packed)} if packed else reply)
