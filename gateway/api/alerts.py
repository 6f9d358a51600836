"""`alerts` and `mark_normal`."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from gateway.api.declaration import MAX_TIMEOUT, Count, Method, Noted, QueryParams, Range, Time

AlertKind = Literal[
    "unusual", "too_long", "missed", "quiet", "silent", "offline", "stuck", "flapping", "battery"
]


@dataclass(frozen=True, kw_only=True)
class AlertsParams(QueryParams):
    """The period selects the alerts that were open at some time in it."""

    open: bool = False
    limit: Count = 1000
    baseline_until: Time | None = None  # for a recording: learn only from what came before
    timeout: Annotated[float, Range(gt=0, le=MAX_TIMEOUT)] = 3600  # a recording is played whole


class Alert(TypedDict):
    """One thing that is wrong, or was."""

    id: str
    kind: AlertKind
    sensors: list[str]  # the most to blame first
    sentence: str
    since: float  # when the trouble seems to have begun
    raised: float
    cleared: float | None


class AlertsReply(Noted):
    alerts: list[Alert]  # newest first
    total: int
    learning: list[str]  # sentences on what cannot be judged yet
    complete: bool  # false if the time ran out before the end of a recording


class AlertsStatus(TypedDict):
    open: int
    learning: list[str]


@dataclass(frozen=True, kw_only=True)
class MarkNormalParams:
    id: str


ALERTS = Method("alerts", AlertsParams, AlertsReply)
MARK_NORMAL = Method("mark_normal", MarkNormalParams, Alert)
