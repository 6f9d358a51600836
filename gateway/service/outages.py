"""The alert for a source that is away. The monitor cannot raise it, since it sees only readings."""

from collections.abc import Callable, Iterable, Sequence

from gateway.api.alerts import Alert, Priority
from gateway.core.calendar import Calendar
from gateway.findings.alerts import Case, Trouble
from gateway.findings.muting import finding_id
from gateway.service.parts import SourceState
from gateway.wording.names import capitalised
from gateway.wording.readings import length, moment

# Promises in the manual. A restart of the source is listed at most, and only a longer absence is sent.
LISTED_AFTER, SENT_AFTER = 30.0, 300.0
# Sensors that go and return within this many seconds of their source share its alert.
_SAME_MOMENT = 60.0
_MOST_KEPT = 100


class Outages:
    """One case for each time that a source was away. Its one trouble bears the source's title."""

    def __init__(self, cases: Iterable[Case], calendar: Calendar) -> None:
        self.cases = {case.alert["id"]: case for case in sorted(cases, key=lambda case: case.alert["raised"])}
        self._calendar = calendar
        self._away_since: dict[str, float] = {}

    def update(self, sources: Sequence[SourceState], now: float) -> set[str]:
        """Returns the ids of the cases that changed or were forgotten."""
        self._away_since = {
            source.title: self._away_since.get(source.title, now)
            for source in sources
            if not source.connected
        }
        open_cases = {case.troubles[0].sensor: case for case in self.cases.values() if case.open_troubles}
        changed = {
            self._clear(case, now) for title, case in open_cases.items() if title not in self._away_since
        }
        for title, since in self._away_since.items():
            case, priority = open_cases.get(title), _priority(now - since)
            if priority and not case:
                changed.add(self._raise(title, since, now, priority))
            elif case and priority == "normal" and case.alert["priority"] == "low":
                case.alert["priority"] = priority
                changed.add(case.alert["id"])
        for alert_id in [key for key, case in self.cases.items() if not case.open_troubles][:-_MOST_KEPT]:
            del self.cases[alert_id]
            changed.add(alert_id)
        return changed

    def explain(self, alert: Alert, now: float) -> bool:
        """Whether this alert only says that the sensors of an absent source are offline."""
        if alert["kind"] != "offline" or not alert["sensors"]:
            return False
        periods = [(case.alert["since"], case.alert["cleared"] or now) for case in self.cases.values()]
        periods += [(since, now) for since in self._away_since.values()]
        return any(
            abs(alert["since"] - start) <= _SAME_MOMENT and (alert["cleared"] or now) <= end + _SAME_MOMENT
            for start, end in periods
        )

    def move_times(self, moved: Callable[[float], float]) -> None:
        self._away_since = {title: moved(since) for title, since in self._away_since.items()}
        for case in self.cases.values():
            alert = case.alert
            alert["since"], alert["raised"] = moved(alert["since"]), moved(alert["raised"])
            alert["cleared"] = alert["cleared"] and moved(alert["cleared"])
            alert["sentence"] = self._sentence(case.troubles[0].sensor, alert["since"], alert["cleared"])

    def _raise(self, title: str, since: float, now: float, priority: Priority) -> str:
        sentence = self._sentence(title, since, None)
        alert = Alert(
            id=finding_id("a", [title, repr(since)]),
            kind="offline",
            priority=priority,
            sensors=[],
            sentence=sentence,
            since=since,
            raised=now,
            cleared=None,
        )
        trouble = Trouble(
            key=title, kind="offline", sensor=title, since=since, noticed=now, sentence=sentence
        )
        self.cases[alert["id"]] = Case(alert, [trouble])
        return alert["id"]

    def _clear(self, case: Case, now: float) -> str:
        alert, [trouble] = case.alert, case.troubles
        alert["cleared"] = trouble.ended = max(now, alert["raised"])
        alert["sentence"] = self._sentence(trouble.sensor, alert["since"], alert["cleared"])
        return alert["id"]

    def _sentence(self, title: str, since: float, cleared: float | None) -> str:
        source, began = capitalised(title), moment(self._calendar.datetime(since))
        if cleared is None:
            return f"{source} has been out of reach since {began}, so its sensors are not monitored."
        return f"{source} was out of reach for {length(cleared - since)} from {began}."


def _priority(seconds_away: float) -> Priority | None:
    return "normal" if seconds_away >= SENT_AFTER else "low" if seconds_away >= LISTED_AFTER else None
