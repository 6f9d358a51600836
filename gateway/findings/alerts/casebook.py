"""Gathers the troubles of one cause into one alert, which is raised once and cleared once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from gateway.api.alerts import Alert, AlertKind
from gateway.findings.alerts.trouble import Period, Recovery, Report, Trouble
from gateway.findings.muting import Muted, finding_id
from gateway.wording import alerts as wording

# The kinds of open trouble that can account for a new one of each kind.
_ACCOUNTED_FOR_BY: dict[AlertKind, tuple[AlertKind, ...]] = {
    "unusual": ("unusual", "stuck", "missed"),
    "too_long": ("too_long", "unusual"),
    "missed": ("missed", "quiet", "too_long", "unusual", "stuck", "flapping", "silent", "offline"),
    "quiet": ("quiet", "missed", "unusual"),
    "silent": ("silent", "offline"),
    "offline": ("silent", "offline"),
    "stuck": ("stuck",),
    "flapping": ("flapping",),
    "battery": ("battery",),
}
# From this many sensors on, an alert for stillness is about the whole place, and takes in the rest.
_WHOLE_PLACE = 3
# What has happened this often is part of the sensor's life, and is learnt.
_RECURRING = 2
# The ended troubles that an alert remembers, so that one which stays open does not grow for ever.
_MOST_ENDED = 200


@dataclass
class Case:
    """An alert and the troubles behind it. Once the alert is raised, only its `cleared` changes."""

    alert: Alert
    troubles: list[Trouble]
    normal: bool = False  # the owner said so

    @property
    def open_troubles(self) -> list[Trouble]:
        return [trouble for trouble in self.troubles if trouble.ended is None]

    def is_hidden(self, muted: Muted) -> bool:
        """A muted sensor hides an alert only if no other sensor has a trouble of its own in it."""
        return self.alert["id"] in muted.targets or all(muted.hides_sensor(t.sensor) for t in self.troubles)

    def accounts_for(self, new: Trouble) -> bool:
        alike = [old for old in self.open_troubles if old.kind in _ACCOUNTED_FOR_BY[new.kind]]
        if new.kind in ("quiet", "missed") and sum(old.kind == "quiet" for old in alike) >= _WHOLE_PLACE:
            return True
        return any(_share_a_cause(old, new) for old in alike)


def _share_a_cause(old: Trouble, new: Trouble) -> bool:
    if old.sensor == new.sensor or old.sensor in new.company:
        return True
    if new.sensor in old.company and old.kind != "missed":
        return True
    if "unusual" in (old.kind, new.kind) and old.kind != new.kind:  # a number's timing ties it to no state
        return False
    apart = abs(new.since - old.since)
    if new.kind == "unusual":  # when a number began to stray is only an estimate
        apart = min(apart, new.noticed - old.noticed)
    return apart < min(old.nearby, new.nearby)


class Casebook:
    """Every alert that is remembered, oldest first."""

    def __init__(self, cases: Iterable[Case], pinned: bool) -> None:
        self.cases = {case.alert["id"]: case for case in sorted(cases, key=lambda case: case.alert["raised"])}
        self.changed: set[str] = set()  # ids, until the caller takes them
        self.troubles: dict[str, Trouble] = {}  # the open ones, by key
        self._case_of: dict[str, Case] = {}
        self._pinned = pinned
        self._accepted: set[str] = set()
        for case in self.cases.values():
            for trouble in case.open_troubles:
                self.troubles[trouble.key], self._case_of[trouble.key] = trouble, case
            if case.normal:
                self._accept(case)

    def record(self, reports: Iterable[Report]) -> None:
        for moment, together in groupby(sorted(reports, key=attrgetter("noticed")), attrgetter("noticed")):
            known = set(self.cases)
            touched = [self._record(report) for report in sorted(together, key=_recoveries_then_blame)]
            for case in {id(case): case for case in touched if case}.values():
                if case.alert["id"] not in known:
                    _word(case)
                elif not case.open_troubles and case.alert["cleared"] is None:
                    case.alert["cleared"] = moment
                self.changed.add(case.alert["id"])

    def mark_normal(self, case: Case, now: float) -> None:
        """Its troubles stay open, unseen, so that they are not raised again before they end."""
        case.normal = True
        if case.alert["cleared"] is None:
            case.alert["cleared"] = max(now, case.alert["raised"])
        self._accept(case)
        self.changed.add(case.alert["id"])

    def forget(self, before: float, most: int) -> None:
        """Drop the alerts that were over by then, and the oldest beyond a number. Normal ones go last."""
        over = [case for case in self.cases.values() if not case.open_troubles]
        for case in sorted(over, key=attrgetter("normal")):
            if len(self.cases) > most or (not case.normal and (case.alert["cleared"] or 0) < before):
                del self.cases[case.alert["id"]]
                self.changed.add(case.alert["id"])

    def faults(self, since: float) -> dict[str, list[Period]]:
        """When each sensor was in a trouble that is still open, or was grave and has not recurred."""
        found: dict[str, list[Period]] = defaultdict(list)
        ended: dict[str, dict[str, list[Period]]] = defaultdict(lambda: defaultdict(list))
        for case in self.cases.values():
            for trouble in () if case.normal else case.troubles:
                if trouble.kind in ("unusual", "stuck", "flapping"):
                    if trouble.ended is None:
                        found[trouble.sensor].append(_period(trouble))
                    elif trouble.ended > since and not trouble.slight:
                        ended[trouble.sensor][case.alert["id"]].append(_period(trouble))
        for sensor, by_alert in ended.items():
            if len(by_alert) < _RECURRING:
                found[sensor] += [period for periods in by_alert.values() for period in periods]
        return found

    def ended(self) -> dict[str, float]:
        troubles = (trouble for case in self.cases.values() for trouble in case.troubles)
        return dict(sorted((trouble.key, trouble.ended) for trouble in troubles if trouble.ended is not None))

    def passing(self, since: float) -> int:
        alerts = (case.alert for case in self.cases.values())
        return sum(alert["kind"] == "unusual" and (alert["cleared"] or -math.inf) > since for alert in alerts)

    def normal(self) -> dict[str, list[Period]]:
        found: dict[str, list[Period]] = defaultdict(list)
        for case in self.cases.values():
            for trouble in case.troubles if case.normal else ():
                found[trouble.sensor].append(_period(trouble))
        return found

    def _accept(self, case: Case) -> None:
        """Where learning cannot make a trouble usual, it is never raised again. A battery always is."""
        for trouble in case.troubles:
            if trouble.kind in ("silent", "offline", "missed") or (
                self._pinned and trouble.kind != "battery"
            ):
                self._accepted.add(trouble.key)

    def _record(self, report: Report) -> Case | None:
        if isinstance(report, Recovery):
            if trouble := self.troubles.pop(report.key, None):
                trouble.ended, trouble.slight = report.noticed, report.slight
            return self._case_of.pop(report.key, None)
        if report.key in self.troubles or report.key in self._accepted:
            return None
        open_cases = {id(case): case for case in self._case_of.values() if not case.normal}
        case = next((case for case in open_cases.values() if case.accounts_for(report)), None)
        case = case or self._open(report)
        ended = [trouble for trouble in case.troubles if trouble.ended is not None]
        if len(ended) > _MOST_ENDED:
            case.troubles.remove(ended[0])
        case.troubles.append(report)
        self.troubles[report.key], self._case_of[report.key] = report, case
        return case

    def _open(self, trouble: Trouble) -> Case:
        alert = Alert(
            id=finding_id("a", [trouble.key, repr(trouble.noticed)]),
            kind=trouble.kind,
            sensors=[],
            sentence=trouble.sentence,
            since=trouble.since,
            raised=trouble.noticed,
            cleared=None,
        )
        self.cases[alert["id"]] = case = Case(alert, [])
        return case


def _recoveries_then_blame(report: Report) -> float:
    return -math.inf if isinstance(report, Recovery) else -report.blame


def _period(trouble: Trouble) -> Period:
    return trouble.since, math.inf if trouble.ended is None else trouble.ended


def _word(case: Case) -> None:
    """Name every sensor whose trouble was noticed as the alert was raised."""
    first, *others = case.troubles
    company: Sequence[str] = [name for trouble in case.troubles for name in trouble.company]
    case.alert["sensors"] = list(dict.fromkeys([first.sensor, *(each.sensor for each in others), *company]))
    unnamed = {each.sensor for each in others} - {first.sensor, *first.company}
    if unnamed and first.kind not in ("silent", "offline"):  # those sentences count their own
        case.alert["sentence"] += " " + wording.others_too(len(unnamed))
