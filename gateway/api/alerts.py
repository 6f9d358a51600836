"""`alerts` and `mark_normal`."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from gateway.api.declaring import Count, Method, Noted, QueryParams, Time

AlertKind = Literal[
    "unusual", "too_long", "missed", "quiet", "silent", "offline", "stuck", "flapping", "battery"
]


@dataclass(frozen=True, kw_only=True)
class AlertsParams(QueryParams):
    open: bool = False
    limit: Count = 1000
    baseline_until: Time | None = None  # for a recording: learn only from what came before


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


@dataclass(frozen=True, kw_only=True)
class MarkNormalParams:
    id: str


ALERTS = Method("alerts", AlertsParams, AlertsReply)
MARK_NORMAL = Method("mark_normal", MarkNormalParams, Alert)
