"""Long lists, taken a part at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from operator import eq
from typing import Any, Generic, TypeVar, overload

from gateway.api.mining import ExportReply, Transaction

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
