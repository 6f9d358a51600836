"""`watch`, and the events that it sends."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from gateway.api.declaration import Count, Method, Positive, Span, Support
from gateway.api.mining import Itemset


@dataclass(frozen=True, kw_only=True)
class WatchParams:
    """Which itemsets to follow."""

    name: str | None = None  # of a configured watch, which supplies what is not given
    min_support: Support | None = None
    max_size: Positive | None = None
    where: str | None = None
    delay: Count | None = None
    now: bool = False  # also send an event at once, for the window as it stands


class WatchReply(TypedDict):
    """The id that the watch's events will bear."""

    id: int
    window: Span


class LateItemset(Itemset):
    """An itemset that a watch with a delay reports after the event."""

    window: Span  # the earlier window in which it was frequent


class WatchChanges(TypedDict):
    """What one sealed block changed."""

    window: Span
    entered: list[Itemset]
    left: list[list[str]]
    late: list[LateItemset]
    min_count: int
    total: int  # frequent itemsets, after these changes


class WatchEvent(WatchChanges):
    """The notice that each sealed block brings."""

    id: int


class WatchFailure(TypedDict):
    """The last notice of a watch that passed a limit."""

    id: int
    error: dict[Literal["code", "message"], str]


class WatchProgress(TypedDict):
    """How a watch dealt with the last block."""

    method: Literal["lswim", "mining"]
    patterns: int
    itemsets: int
    note: str | None


class WatchStatus(WatchProgress):
    """A watch, as `status` lists it."""

    id: int
    name: str | None  # None for a client's
    min_support: float
    max_size: int
    where: str | None
    delay: int
    behind: int  # blocks that wait for it
    error: str | None


WATCH = Method("watch", WatchParams, WatchReply)
