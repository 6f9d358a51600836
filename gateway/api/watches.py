"""`watch`, and the events that it sends."""

from dataclasses import dataclass
from typing import TypedDict

from gateway.api.declaring import Count, Method, Positive, Span, Support
from gateway.api.mining import Itemset


@dataclass(frozen=True, kw_only=True)
class WatchParams:
    name: str | None = None  # of a configured watch, which supplies what is not given
    min_support: Support | None = None
    max_size: Positive | None = None
    where: str | None = None
    delay: Count | None = None
    now: bool = False


class WatchReply(TypedDict):
    id: int
    window: Span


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


WATCH = Method("watch", WatchParams, WatchReply)
