"""What one service has been told, and so what it is owed.

No service lets us send and record in one step. So a notification is recorded, as in doubt, before it is sent.
One that stays in doubt, after a crash or for want of an answer, has most likely arrived. But an alert must
not be lost either: if it is still open after DOUBT seconds, it is sent once more.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from gateway.api.alerts import Alert
from gateway.config.alerts import AlertSettings
from gateway.core.calendar import DAY, WEEK
from gateway.core.text import listed, printable
from gateway.findings.verdict import Situation, gravest_first
from gateway.service.notify.destinations import Notification
from gateway.wording.sentences import counted

# Promises in the manual.
DOUBT = 900.0
_OWED_FOR = WEEK  # after it cleared
_REMINDER_GROWTH, _LONGEST_BETWEEN_REMINDERS = 4, DAY
# A phone shows only so much, and some services take no more than a few thousand characters.
_MOST_LINES, _MOST_NAMED = 8, 3

Reason = Literal["raised", "grown", "reminder", "cleared", "passed"]  # in the order that they are told
_TITLES: dict[Reason, Callable[[int], str]] = {
    "raised": lambda count: counted(count, "new alert"),
    "grown": lambda count: f"{counted(count, 'alert')} spread",
    "reminder": lambda count: f"{counted(count, 'alert')} still open",
    "cleared": lambda count: f"{counted(count, 'alert')} cleared",
    "passed": lambda count: f"{counted(count, 'alert')} came and went",
}


class Owed(NamedTuple):
    """Something that a service has yet to be told."""

    reason: Reason
    alert: Alert
    newcomers: Sequence[str] = ()  # the titles of the devices by which it has grown

    @property
    def is_urgent(self) -> bool:
        return self.alert["priority"] == "high"

    @property
    def line(self) -> str:
        lead_in = {
            "raised": "",
            "grown": f"Now in trouble too: {listed(self.newcomers, _MOST_NAMED)}. The alert so far: ",
            "reminder": "Still open: ",
            "cleared": "Over now: ",
            "passed": "Over now: ",
        }
        return lead_in[self.reason] + self.alert["sentence"]


class Told(NamedTuple):
    """The last that a service was told of one alert. The names of the fields are keys in the store."""

    is_open: bool
    at: float
    sensors: int | None = None  # how many it had, if that is known
    reminders: int = 0
    doubts: int = 0  # how many times in a row it was sent and not known to have arrived


class Ledger:
    """One service's record. A service that is new is not told of what was over before it came."""

    def __init__(self, stored: bytes | None, settings: AlertSettings, now: float) -> None:
        self._settings = settings
        record = json.loads(stored or "{}")
        self._since: float = record.get("since", now)  # nothing is owed of alerts that cleared before this
        self.digested: float = record.get("digested", now)  # the end of the period of the last digest
        self.told = {key: Told(**each) for key, each in record.get("told", {}).items()}
        # Release 0.2.0 stored whether each alert of the last day was told as open, and which were under way.
        if "told_open" in record:
            self._since = now - DAY
            for key, is_open in (record["told_open"] | record["under_way"]).items():
                self.told[key] = Told(is_open, now, doubts=int(key in record["under_way"]))

    def encode(self) -> bytes:
        told = {key: each._asdict() for key, each in self.told.items()}
        return json.dumps({"since": self._since, "digested": self.digested, "told": told}).encode()

    def owed(self, situation: Situation, now: float) -> list[Owed]:
        """The gravest first. It forgets the alerts of which nothing more can be owed."""
        oldest = max(self._since, now - _OWED_FOR)
        recent = [
            alert for alert in situation.alerts if alert["cleared"] is None or alert["cleared"] >= oldest
        ]
        # An alert may be out of the list for a while, when an outage seems to explain it.
        ids = {alert["id"] for alert in recent}
        self.told = {key: told for key, told in self.told.items() if key in ids or told.at >= oldest}
        for alert in recent:
            # The owner has seen to these, and must not hear of them when a mute or a mark is lifted.
            if alert["cleared"] is not None and alert.get("muted"):
                self.told[alert["id"]] = Told(is_open=False, at=alert["cleared"])
            elif alert.get("marked") == "normal":  # which opens again if the mark is lifted
                self.told.setdefault(alert["id"], Told(is_open=False, at=now))
        owed = []
        for alert in gravest_first(recent):
            newcomers = self._newcomers(alert, situation)
            if reason := self._reason(alert, now, has_grown=bool(newcomers)):
                owed.append(Owed(reason, alert, newcomers))
        return owed

    def record(self, sent: Iterable[Owed], now: float, *, in_doubt: bool) -> None:
        for reason, alert, _ in sent:
            before = self.told.get(alert["id"], Told(is_open=False, at=now))
            self.told[alert["id"]] = Told(
                is_open=alert["cleared"] is None,
                at=now,
                sensors=len(alert["sensors"]),
                reminders=before.reminders + (reason == "reminder"),
                doubts=before.doubts + 1 if in_doubt else 0,
            )

    def move_times(self, moved: Callable[[float], float]) -> None:
        self._since, self.digested = moved(self._since), moved(self.digested)
        self.told = {key: told._replace(at=moved(told.at)) for key, told in self.told.items()}

    def _newcomers(self, alert: Alert, situation: Situation) -> list[str]:
        """The devices that have joined it, but for those that the service knows to be in trouble."""
        told = self.told.get(alert["id"])
        if not told or told.sensors is None or told.sensors >= len(alert["sensors"]):
            return []
        known = {
            situation.device_of(name)
            for other in situation.alerts
            if other["cleared"] is None and other["kind"] == alert["kind"] and other["id"] in self.told
            for name in other["sensors"][: self.told[other["id"]].sensors]
        }
        joined = alert["sensors"][told.sensors :]
        return situation.device_titles(name for name in joined if situation.device_of(name) not in known)

    def _reason(self, alert: Alert, now: float, *, has_grown: bool) -> Reason | None:
        told = self.told.get(alert["id"])
        if alert.get("muted") or alert.get("marked") == "normal" or alert["priority"] == "low":
            return None
        if alert["cleared"] is not None:
            if told is None:
                return "passed"
            return "cleared" if told.is_open and self._settings.notify_cleared else None
        if told is None or not told.is_open or (told.doubts == 1 and now >= told.at + DOUBT):
            return "raised"
        if has_grown:
            return "grown"
        # An owner who has confirmed an alert knows of it.
        is_due = alert["priority"] == "high" and not alert.get("marked") and now >= self._next_reminder(told)
        return "reminder" if is_due else None

    def _next_reminder(self, told: Told) -> float:
        first_wait = self._settings.remind_after
        growth = min(_REMINDER_GROWTH**told.reminders, _LONGEST_BETWEEN_REMINDERS / first_wait)
        return told.at + first_wait * max(float(growth), 1)


def notification(owed: Sequence[Owed]) -> Notification:
    """One message for them all, with what is still wrong first."""
    by_reason = {reason: [each for each in owed if each.reason == reason] for reason in get_args(Reason)}
    lines = [each.line for group in by_reason.values() for each in group]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES:,} more. See: gateway alerts"]
    body = "\n".join(map(printable, lines))
    reason, group = next((reason, group) for reason, group in by_reason.items() if group)
    title = _TITLES[reason](len(group))
    # Smoke that came and went before it could be sent is still urgent news.
    if any(each.is_urgent and each.reason != "cleared" for each in owed):
        return Notification(f"Gateway, urgent: {title}", body, "failure")
    is_all_over = all(each.alert["cleared"] is not None for each in owed)
    return Notification(f"Gateway: {title}", body, "success" if is_all_over else "warning")
