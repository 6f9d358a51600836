"""Gathers the troubles of one cause into one alert, which is raised once and cleared once."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from gateway.findings.alerts.case import Case
from gateway.findings.alerts.trouble import Period, Recovery, Report, Trouble

# What has happened this often is part of the sensor's life, and is learnt.
_RECURRING = 2
# The ended troubles that an alert remembers, so that one which stays open does not grow for ever.
_MOST_ENDED = 200


class Casebook:
    """Every alert that is remembered, oldest first."""

    def __init__(self, cases: Iterable[Case], pinned: bool) -> None:
        self.cases = {case.alert["id"]: case for case in sorted(cases, key=lambda case: case.alert["raised"])}
        self.changed: set[str] = set()  # ids, until the caller takes them
        self.troubles: dict[str, Trouble] = {}  # the open ones, by key
        self._case_of: dict[str, Case] = {}
        self._outdated_at = {
            key: case.outdated_at() for key, case in self.cases.items() if case.open_troubles
        }
        self._pinned = pinned
        self._accepted: set[str] = set()
        for case in self.cases.values():
            for trouble in case.open_troubles:
                self.troubles[trouble.key], self._case_of[trouble.key] = trouble, case
            if case.normal:
                self._accept(case)

    def record(self, reports: Iterable[Report], until: float) -> None:
        """Take in all that was noticed up to a time."""
        for moment, together in groupby(sorted(reports, key=attrgetter("noticed")), attrgetter("noticed")):
            self._replace_outdated(moment)
            touched = filter(None, map(self._record, sorted(together, key=_recoveries_then_blame)))
            for case in {case.alert["id"]: case for case in touched}.values():
                self._settle(case, moment)
        self._replace_outdated(until)

    def mark_normal(self, case: Case, now: float) -> None:
        """Its troubles stay open, unseen, so that they are not raised again before they end."""
        case.normal = True
        if case.alert["cleared"] is None:
            case.alert["cleared"] = max(now, case.alert["raised"])
        if case.open_troubles:
            self._outdated_at[case.alert["id"]] = math.inf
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
        joinable = (self.cases[alert_id] for alert_id in self._outdated_at)
        case = next((case for case in joinable if not case.normal and case.accounts_for(report)), None)
        return self._add(report, case or self._open(report, report.noticed))

    def _open(self, trouble: Trouble, moment: float) -> Case:
        case = Case.opened_by(trouble, moment)
        self.cases[case.alert["id"]], self._outdated_at[case.alert["id"]] = case, math.inf
        return case

    def _add(self, trouble: Trouble, case: Case) -> Case:
        case.troubles.append(trouble)
        self.troubles[trouble.key], self._case_of[trouble.key] = trouble, case
        return case

    def _settle(self, case: Case, moment: float) -> None:
        """Bring an alert up to date with its troubles."""
        alert = case.alert
        self.changed.add(alert["id"])
        if not alert["sensors"]:
            case.name_sensors()
        if case.open_troubles:
            surplus = set(map(id, [each for each in case.troubles[1:] if each.ended][:-_MOST_ENDED]))
            case.troubles = [each for each in case.troubles if id(each) not in surplus]
            self._outdated_at[alert["id"]] = case.outdated_at()
        else:
            del self._outdated_at[alert["id"]]
            alert["cleared"] = alert["cleared"] or moment

    def _replace_outdated(self, until: float) -> None:
        """An alert whose sentence is no longer true gives way to one about those still in trouble."""
        for alert_id, moment in [each for each in self._outdated_at.items() if each[1] < until]:
            old = self.cases[alert_id]
            left = [
                replace(each, sentence=each.alone or each.sentence, alone="", company=())
                for each in old.open_troubles
            ]
            old.troubles = [each for each in old.troubles if each.ended]
            self._settle(old, moment)
            new = self._open(left[0], moment)
            for trouble in left:
                self._add(trouble, new)
            self._settle(new, moment)


def _recoveries_then_blame(report: Report) -> float:
    return -math.inf if isinstance(report, Recovery) else -report.blame


def _period(trouble: Trouble) -> Period:
    return trouble.since, math.inf if trouble.ended is None else trouble.ended
