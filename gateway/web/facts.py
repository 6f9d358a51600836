"""What the page is told. Both of its forms get it from here, through the same methods as any other client."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict, get_args
from zoneinfo import ZoneInfo

import numpy as np

from gateway.api.alerts import AlertsReply
from gateway.api.findings import ChangesReply, RulesReply
from gateway.api.habits import HabitsReply
from gateway.api.history import HistoryReply
from gateway.api.status import SensorRow, Status
from gateway.core.calendar import DAY, QUARTER_HOUR, Calendar
from gateway.wording.overview import overview, recent_stretch

Call = Callable[..., Any]  # a client's `call`
Section = Literal["changes", "habits", "rules"]
SECTIONS: tuple[Section, ...] = get_args(Section)

MOST_FINDINGS = 250
MOST_CHANGES = 50
MOST_ALERTS = 300


class Present(TypedDict):
    """How things stand. It is cheap to ask for, so the live page asks every few seconds."""

    start: float
    end: float
    outages: list[list[float]]
    offsets: list[tuple[float, float]]  # from each time on, the seconds by which local time is ahead of UTC
    sensors: list[SensorRow]
    alerts: AlertsReply
    warnings: list[str]


class Findings(TypedDict):
    """One section of the page."""

    reply: ChangesReply | HabitsReply | RulesReply
    period: str  # in words, for changes


@dataclass(frozen=True)
class Facts:
    """`narrowing` may hold `where`, `last`, `since`, `until` and `timeout`."""

    call: Call
    narrowing: dict[str, Any] = field(default_factory=dict)

    def present(self) -> Present:
        status: Status = self.call("status")
        period = self.period
        span: HistoryReply = self.call("history", sensors=[], **period)
        zone = status.get("timezone")
        return Present(
            start=span["start"],
            end=span["end"],
            outages=span["outages"],
            offsets=_offsets(Calendar(ZoneInfo(zone) if zone else None), span["start"], span["end"] + DAY),
            sensors=self.call("sensors", until=period.get("until"))["sensors"],
            alerts=self._alerts()
            if span["end"]
            else AlertsReply(alerts=[], total=0, learning=[], complete=True),
            warnings=_warnings(status),
        )

    def _alerts(self) -> AlertsReply:
        """The newest, and any that has been open for longer than those go back."""
        reply: AlertsReply = self.call("alerts", limit=MOST_ALERTS, **self.period)
        if reply["total"] > MOST_ALERTS:
            still_open = self.call("alerts", open=True, **self.period)["alerts"]
            reply["alerts"] += [alert for alert in still_open if alert not in reply["alerts"]]
        return reply

    def findings(self, section: Section) -> Findings:
        asked = {"limit": MOST_FINDINGS, **self.narrowing}
        if section == "rules":
            return Findings(reply=self.call("rules", evidence=True, **asked), period="")
        if section == "habits":
            asked = {**asked, "last": None, **self.period}
            return Findings(reply=self.call("habits", evidence=True, **asked), period="")
        period = "this period"
        if not self.period.get("since") and not asked.get("last"):
            blocks = self.call("count", itemsets=[], by_block=True, until=asked.get("until"))["blocks"]
            asked["last"] = recent_stretch(blocks)[0]
            period = "the last day" if asked["last"] == "1d" else "the newest quarter of the data"
        return Findings(reply=self.call("changes", **{**asked, "limit": MOST_CHANGES}), period=period)

    def series(self, sensors: list[str], points: int) -> HistoryReply:
        reply: HistoryReply = self.call("history", sensors=sensors, points=points, **self.period)
        return reply

    @cached_property
    def period(self) -> dict[str, Any]:
        """The narrowing in time, as the history's queries take it."""
        period = {name: self.narrowing.get(name) for name in ("since", "until")}
        if last := self.narrowing.get("last"):
            blocks = self.call("count", itemsets=[], by_block=True, last=last, **period)["blocks"]
            period["since"] = next((block["start"] for block in blocks if block["start"]), None)
        return period


def _warnings(status: Status) -> list[str]:
    if "mqtt" in status and not status["mqtt"]["connected"]:
        return [f"The gateway is {overview(status)['Broker']}", *status["warnings"]]
    return status["warnings"]


def _offsets(calendar: Calendar, start: float, end: float) -> list[tuple[float, float]]:
    """The page shows the gateway's local time, as its sentences do, wherever the browser is."""
    days = np.arange(start // DAY, end // DAY + 1) * DAY
    daily = calendar.local(days) - days
    changes = [(0.0, float(daily[0]))]
    for day in days[:-1][np.diff(daily) != 0]:
        quarters = day + np.arange(DAY // QUARTER_HOUR + 1) * QUARTER_HOUR
        offsets = calendar.local(quarters) - quarters
        first = int(np.argmax(offsets != offsets[0]))
        changes.append((float(quarters[first]), float(offsets[first])))
    return changes
