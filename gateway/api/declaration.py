"""What a method's declaration is made of. It needs only the standard library, so clients can use it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, NotRequired, ParamSpec, TypedDict, TypeVar

from gateway.core.durations import parse_duration

Keywords = ParamSpec("Keywords")
Params = TypeVar("Params")
Reply = TypeVar("Reply")

MAX_TIMEOUT = 86_400
MAX_COUNT = 1 << 62


@dataclass(frozen=True)
class Method(Generic[Keywords, Params, Reply]):
    """A method's name, the dataclass of its parameters, and the shape of its reply."""

    name: str
    params: Callable[Keywords, Params]
    reply: type[Reply]


class Range:
    """Bounds on a number (`gt`, `ge` and `le`), which pydantic applies when it checks a request."""

    def __init__(self, **bounds: float) -> None:
        self._bounds = bounds

    def __get_pydantic_core_schema__(self, source: type, schema_of: Callable[[type], Any]) -> Any:
        return {**schema_of(source), **self._bounds}


Count = Annotated[int, Range(ge=0, le=MAX_COUNT)]
Positive = Annotated[int, Range(ge=1, le=MAX_COUNT)]
Support = Annotated[float, Range(gt=0, le=1)]
Share = Annotated[float, Range(ge=0, le=1)]
# Unix seconds, ISO 8601, or words such as "yesterday 03:00". With no zone, it is in the configured one.
Time = float | str
# A count beyond 64 bits travels as decimal text.
Total = int | str
OnProgress = Callable[[float], None]  # given the share done, from 0 to 1


@dataclass(frozen=True, kw_only=True)
class NoParams:
    """The parameters of a method that takes none."""


@dataclass(frozen=True, kw_only=True)
class QueryParams:
    """What every query takes. The period includes `since` and not `until`."""

    since: Time | None = None
    until: Time | None = None
    timeout: Annotated[float, Range(gt=0, le=MAX_TIMEOUT)] = 30
    on_progress: OnProgress | None = field(default=None, compare=False)  # `progress: true` on the socket


@dataclass(frozen=True, kw_only=True)
class WindowParams(QueryParams):
    """What every query on the window's transactions takes."""

    sealed: bool = False
    last: int | str | None = None  # blocks, or a duration

    def __post_init__(self) -> None:
        if isinstance(self.last, str) and self.last.isdecimal():
            object.__setattr__(self, "last", int(self.last))
        length = parse_duration(self.last) if isinstance(self.last, str) else self.last
        if length is not None and length <= 0:
            raise ValueError('last: give a number of blocks from 1, or a duration such as "6h"')


class Span(TypedDict):
    """Transactions `first` to `last`, numbered from 1. An empty span has `last` just before `first`."""

    first: int
    last: int
    transactions: int


class Noted(TypedDict):
    """A reply that can say why it is empty or incomplete, and what to try.

    A note writes a parameter in backquotes, as `min_support` or `max_size=3`, and each front end respells it.
    """

    note: NotRequired[str]


class Answer(Noted):
    """A reply about the window."""

    window: Span
