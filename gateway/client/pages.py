"""Long lists, taken a part at a time, and itemsets that stay in a reply's arrays until they are read."""

import gc
import sys
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, chain, count
from operator import eq
from typing import Any, Generic, TypeVar, cast, overload

from gateway.api.mining import (
    COUNT_BYTES,
    MINE,
    SIZE_BYTES,
    ExportReply,
    Itemset,
    MineReply,
    Packed,
    Transaction,
)

Row = TypeVar("Row")

_ROWS_AT_ONCE = 2_000


class LazyList(Sequence[Row]):
    """Reads like a list, but makes rows only as they are read: as objects they take many times the memory."""

    @abstractmethod
    def rows(self, start: int, stop: int) -> list[Row]: ...

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | LazyList) and len(self) == len(other) and all(map(eq, self, other))

    def __iter__(self) -> Iterator[Row]:
        starts = range(0, len(self), _ROWS_AT_ONCE)
        return chain.from_iterable(self[start : start + _ROWS_AT_ONCE] for start in starts)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self.rows(chosen, chosen + 1)[0]
        if chosen.step != 1:
            return [self[position] for position in chosen]
        return self.rows(chosen.start, chosen.stop) if chosen else []


class Computed(LazyList[Row]):
    """A lazy list whose rows come from a function of their start and stop."""

    def __init__(self, length: int, make_rows: Callable[[int, int], list[Row]]) -> None:
        self._length, self._make_rows = length, make_rows

    def __len__(self) -> int:
        return self._length

    def rows(self, start: int, stop: int) -> list[Row]:
        return self._make_rows(start, stop)


class Streamed(Generic[Row]):
    """A list that may not fit in memory, worked out a page at a time. It can be read once."""

    def __init__(self, length: int, pages: Iterator[Sequence[Row]]) -> None:
        self._length = length
        self.pages = pages

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(self.pages)


def next_request(request: dict[str, Any], page: ExportReply) -> dict[str, Any] | None:
    """The next page of `export`. It keeps to the first page's span, however the window moves on meanwhile."""
    stop = request.get("stop") or page["window"]["last"]
    return {"start": page["next"], "stop": stop} if page["next"] else None


def pages(call: Callable[..., ExportReply], params: dict[str, Any]) -> Iterator[ExportReply]:
    request: dict[str, Any] | None = params
    while request is not None:
        page = call("export", **request)
        request = next_request(request, page)
        yield page


def transactions_of(page: ExportReply) -> Iterator[Transaction]:
    for number, time, items in zip(count(page["start"]), page["times"], page["transactions"]):
        yield {"number": number, "time": time or None, "items": items}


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
