"""The typed methods' keyword arguments, and the replies that only a client sees."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from gateway.client.session import Progress
from gateway.protocol import Answer, Explanation, Itemset, Kind, Span, Total


class QueryParams(TypedDict, total=False):
    last: int | str | None
    sealed: bool
    timeout: float | None
    on_progress: Progress | None


class Narrowing(TypedDict, total=False):
    where: str | None
    max_size: int | None


class ChangesParams(QueryParams, Narrowing, total=False):
    limit: int | None


class SearchParams(ChangesParams, total=False):
    min_support: float | None
    min_count: int | None
    top: int | None
    kind: Kind
    explain: bool


class MineParams(SearchParams, total=False):
    packed: bool


class RulesParams(SearchParams, total=False):
    min_confidence: float | None
    then: str | None
    raw: bool


class CountParams(QueryParams, total=False):
    by_block: bool
    parts: int | None


class TreeParams(QueryParams, total=False):
    prefix: Sequence[str]
    depth: int | None
    limit: int | None


class WatchParams(Narrowing, total=False):
    min_support: float | None
    delay: int | None
    name: str | None
    now: bool


class Mined(Answer):
    itemsets: Sequence[Itemset]
    total: Total
    min_count: int
    complete: bool
    explain: NotRequired[Explanation]


class LateItemset(Itemset):
    window: Span  # the earlier window in which it was frequent


class WatchEvent(TypedDict):
    id: int
    window: Span
    entered: list[Itemset]
    left: list[list[str]]
    late: list[LateItemset]
    min_count: int
    total: int


class Transaction(TypedDict):
    number: int
    time: float | None
    items: list[str]
