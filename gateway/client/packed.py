"""Itemsets that stay in the reply's arrays until they are read."""

import gc
import sys
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

from gateway.api.mining import COUNT_BYTES, MINE, SIZE_BYTES, Itemset, MineReply, Packed
from gateway.client.paging import LazyList

_MANY_OBJECTS = 100_000
_TYPE_OF_WIDTH = {1: "B", 2: "H", 4: "I"}


def _numbers(data: bytes, width: int) -> "array[int]":
    numbers = array(_TYPE_OF_WIDTH[width], data)
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python would search the new objects for garbage again and again, and take five times as long."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            gc.freeze()  # these two calls file the objects as old, without a search
            gc.unfreeze()
        if was_on:
            gc.enable()


class PackedItemsets(LazyList[Itemset]):
    """Reads like the plain list. The arrays also work with `numpy.asarray`, with no copy."""

    def __init__(self, packed: Packed) -> None:
        self.names = packed["names"]
        self.items = _numbers(packed["items"], packed["item_bytes"])
        self.sizes = _numbers(packed["sizes"], SIZE_BYTES)
        self.counts = _numbers(packed["counts"], COUNT_BYTES)
        self._read_to = 0, 0  # an itemset and its start in `items`: the next read most often begins there

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"<{len(self):,} packed itemsets>"

    @classmethod
    def joined(cls, pages: Iterable["PackedItemsets"]) -> "PackedItemsets":
        """The pages of one answer. The first, which must not have been read, grows by the others."""
        remaining = iter(pages)
        whole = next(remaining)
        for page in remaining:
            whole.items += page.items
            whole.sizes += page.sizes
            whole.counts += page.counts
        return whole

    @cached_property
    def _starts(self) -> "array[int]":
        return array("Q", accumulate(self.sizes, initial=0))

    def rows(self, start: int, stop: int) -> list[Itemset]:
        position, first = self._read_to
        if start != position:
            first = self._starts[start] if start else 0
        ends, names = list(accumulate(self.sizes[start:stop], initial=0)), self.names
        self._read_to = stop, first + ends[-1]
        flat = [names[code] for code in self.items[first : first + ends[-1]]]
        return [
            {"items": flat[begin:end], "count": count}
            for begin, end, count in zip(ends, ends[1:], self.counts[start:stop], strict=False)
        ]


def unpacked(reply: MineReply, as_list: bool = False) -> MineReply:
    """Put a packed reply's itemsets where a plain reply has them."""
    itemsets = PackedItemsets(reply.pop("packed")) if "packed" in reply else reply["itemsets"]
    with collector_paused():
        return cast(MineReply, {**reply, "itemsets": list(itemsets) if as_list else itemsets})


def as_sent(method: str, params: dict[str, Any]) -> dict[str, Any]:
    """A typed method's parameters. Itemsets always travel packed, which is many times quicker."""
    return {**params, "packed": True} if method == MINE.name else params


def as_asked(method: str, params: dict[str, Any], reply: Any) -> Any:
    """The reply to `as_sent`, in the form that the caller asked for."""
    return unpacked(reply, as_list=not params.get("packed")) if method == MINE.name else reply
