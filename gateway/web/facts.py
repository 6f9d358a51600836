"""What the page is told. Both of its forms get it from here, through the same methods as any other client.

Nothing is judged here or in the page: verdicts, totals and sentences are those of the methods.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict, get_args

import numpy as np

from gateway.api.alerts import Alert, AlertsReply, DigestReply, Mute, Overall
from gateway.api.history import HistoryReply
from gateway.api.status import SensorRow, Status
from gateway.core.calendar import DAY, QUARTER_HOUR, Calendar
from gateway.core.readings import SensorInfo
from gateway.core.states import ACTIVE, RESTING
from gateway.findings.roles import device_of
from gateway.findings.verdict import gravest_first
from gateway.wording.names import as_words, capitalised, name_of
from gateway.wording.overview import overview, zone_of

Call = Callable[..., Any]  # a client's `call`
Reply = Mapping[str, Any]
Section = Literal["changes", "habits", "rules"]
SECTIONS: tuple[Section, ...] = get_args(Section)

# Promises in the manual.
MOST_FINDINGS = 250
MOST_CHANGES = 50
MOST_ALERTS = 300
LAST_PART = 0.25  # changes are sought in the last day, or in this share of less than four days

_MOST_PROBLEMS = 5
_WITHOUT_TIMES = Overall(state="unsure", sentence="Alerts need readings with times, and this data has none.")


class Verdict(TypedDict):
    """How some sensors stand. A period that ends before the data does has alerts, and no `overall`."""

    overall: Overall | None
    open: list[Alert]  # the gravest first


class Present(TypedDict):
    """How things stand. It is cheap to ask for, so the live page asks every few seconds."""

    start: float
    end: float
    offsets: list[tuple[float, float]]  # from each time on, the seconds by which local time is ahead of UTC
    sensors: list[SensorRow]  # each has a title
    unlisted_titles: dict[str, str]  # of what alerts name and `sensors` does not list, such as batteries
    active_words: list[str]
    resting_words: list[str]
    verdict: Verdict
    alerts: list[Alert]  # those that the verdict does not list, newest first
    learning: list[str]
    digest: list[str]
    mutes: list[Mute]
    warnings: list[str]
    sources: list[str]  # what the daemon listens to, and what has arrived
    next_step: str | None  # while there is nothing to judge


@dataclass(frozen=True)
class Facts:
    """`narrowing` may hold `where`, `last`, `since`, `until` and `timeout`.

    It remembers the status and the period, so make a new one to see how things stand later.
    """

    call: Call
    narrowing: dict[str, Any] = field(default_factory=dict)

    def present(self) -> Present:
        status, (start, end) = self._status, self._span
        is_daemon = "uptime" in status
        # Alerts first, since only their timeout is long enough to play a large recording.
        verdict, listed = self.verdict(), self._alerts(limit=MOST_ALERTS)
        sensors = self.call("sensors", until=self._period["until"])["sensors"]
        # The page lists the open alerts in its verdict, and all others without a command.
        told = [*(alert["sentence"] for alert in verdict["open"]), "gateway alerts"]
        digest = self._digest["sentences"] if end else []
        alerted = {name for alert in (*verdict["open"], *listed["alerts"]) for name in alert["sensors"]}
        unlisted = sorted(alerted - {sensor["name"] for sensor in sensors})
        return Present(
            start=start,
            end=end,
            offsets=_offsets(Calendar(zone_of(status)), start, end + DAY),
            sensors=[_named(sensor) for sensor in sensors],
            unlisted_titles={name: capitalised(name_of(SensorInfo(name))) for name in unlisted},
            active_words=sorted(ACTIVE),
            resting_words=sorted(RESTING),
            verdict=verdict,
            alerts=[alert for alert in listed["alerts"] if alert["cleared"] or not verdict["overall"]],
            learning=listed["learning"],
            digest=[line for line in digest if not any(each in line for each in told)],
            mutes=self.call("mute")["muted"] if is_daemon else [],
            warnings=status["warnings"],
            sources=_sources(status) if is_daemon else [],
            next_step=_next_step(status, sensors) if is_daemon else None,
        )

    def verdict(self, sensors: list[str] | None = None) -> Verdict:
        """On these sensors, or on the whole site."""
        if self._ends_early:
            return Verdict(overall=None, open=[])
        reply = self._alerts(sensors=sensors, open=True)
        return Verdict(overall=reply["overall"], open=gravest_first(reply["alerts"]))

    def findings(self, section: Section) -> Reply:
        asked = {**self.narrowing, "last": None, **self._period}
        if section == "changes":
            return self.ask(section, **{**asked, **self._recent_period()}, limit=MOST_CHANGES)
        if section == "rules":
            asked = self.narrowing  # `last` may count blocks of data that has no times
        return self.ask(section, **asked, evidence=True, limit=MOST_FINDINGS)

    def series(self, sensors: list[str], points: int) -> HistoryReply:
        reply: HistoryReply = self.call("history", sensors=sensors, points=points, **self._period)
        return reply

    def ask(self, method: str, /, **params: Any) -> Reply:
        """A note's advice is about parameters and commands, which the page does not offer."""
        reply: Reply = self.call(method, **params)
        sentences = re.split(r"(?<=\.) ", reply.get("note", ""))
        plain = (each for each in sentences if "`" not in each and not each.startswith("Try "))
        return {**reply, "note": " ".join(plain)}

    def _alerts(self, **params: Any) -> AlertsReply:
        if not self._span[1]:
            return AlertsReply(alerts=[], total=0, overall=_WITHOUT_TIMES, learning=[], complete=True)
        reply: AlertsReply = self.call("alerts", **params, **self._period)
        return reply

    def _recent_period(self) -> dict[str, Any]:
        """The period that was asked for, if something came before it, or else its last day."""
        start, end = self._span
        if not end or not self._status["transactions"]:
            return {"last": self.narrowing.get("last")}
        return {} if start > self._whole[0] else {"since": end - min(DAY, LAST_PART * (end - start))}

    @cached_property
    def _status(self) -> Status:
        status: Status = self.call("status")
        return status

    @cached_property
    def _digest(self) -> DigestReply:
        digest: DigestReply = self.call("digest", **self._period)
        return digest

    @cached_property
    def _period(self) -> dict[str, Any]:
        """The narrowing in time, as the history's queries take it."""
        period = {name: self.narrowing.get(name) for name in ("since", "until")}
        if last := self.narrowing.get("last"):
            blocks = self.call("count", itemsets=[], by_block=True, last=last, **period)["blocks"]
            period["since"] = next((block["start"] for block in blocks if block["start"]), None)
        return period

    @cached_property
    def _whole(self) -> tuple[float, float]:
        """The start and the end of the history."""
        if "history" in self._status and not self.narrowing:
            # A query would wait behind any search that is running, and these two do not.
            return self._status["history"]["start"] or self._digest["until"], self._digest["until"]
        reply: HistoryReply = self.call("history", sensors=[])
        return reply["start"], reply["end"]

    @cached_property
    def _span(self) -> tuple[float, float]:
        """The start and the end of what the page covers. Both are zero if the data has no times."""
        start, end = self._whole
        if not end or not any(self._period.values()):
            return start, end
        return self._digest["since"] if self._period["since"] else start, self._digest["until"]

    @property
    def _ends_early(self) -> bool:
        return self._period["until"] is not None and self._span[1] < self._whole[1]


def _named(sensor: SensorRow) -> SensorRow:
    """With the title and the device that the sentences give it."""
    name, device = sensor["name"], sensor.get("device") or ""
    info = SensorInfo(
        name,
        device,
        field=name.removeprefix(device),
        unit=sensor.get("unit"),
        device_class=sensor.get("device_class"),
        title=sensor.get("title"),
        entity_id=sensor.get("entity_id"),
    )
    # A device of one sensor, of the same name, is no group worth a view.
    group = "" if device_of(info) == name else as_words(device_of(info))
    return {**sensor, "title": capitalised(name_of(info)), "device": capitalised(group)}


def _sources(status: Status) -> list[str]:
    lines, headings = overview(status), {"Broker": "Broker", "Home": "Home Assistant", "Messages": "Messages"}
    return [
        *(f"{heading}: {lines[key]}" for key, heading in headings.items() if key in lines),
        *(
            f"{each['topic']} was {each['kind']}: {each['reason']}"
            for each in status["problems"][:_MOST_PROBLEMS]
        ),
    ]


def _next_step(status: Status, sensors: list[SensorRow]) -> str | None:
    # An alarm is monitored from its first message, so it does not show that the start is over.
    states = {sensor.get("monitoring") for sensor in sensors if sensor.get("role") != "alarm"}
    if "on" in states or (sensors and not states):
        return None
    if not (status["mqtt"]["connected"] or status.get("home_assistant", {}).get("connected")):
        return "Check the address and the password in the configuration. `gateway check` tries them."
    if sensors and not any(sensor.get("live") for sensor in sensors):
        return "Only imported sensors are known. One is monitored once it reports under the same name."
    if sensors:
        return "It needs some days to learn what is usual. To start sooner, run `gateway import FILE`."
    if status["messages"]["received"]:
        return "No message has held a reading yet. `gateway status` says what became of each."
    return (
        "Nothing has arrived yet. Open a door or press a switch, and its sensor appears here. "
        "If none does, check that your devices publish to this address."
    )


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
