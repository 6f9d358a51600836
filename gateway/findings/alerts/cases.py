"""Gathers the troubles of one cause into one alert, which is raised once and cleared once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter

from gateway.api.alerts import PRIORITIES, Alert, AlertKind
from gateway.core.calendar import DAY, HOUR, MINUTE, Calendar
from gateway.core.readings import SensorInfo
from gateway.findings.alerts.detector import PastTrouble, Recovery, Report, Trouble
from gateway.findings.muting import finding_id
from gateway.findings.roles import device_of
from gateway.wording import alerts as wording
from gateway.wording.readings import moment as worded_moment

_WRONG_NUMBER: tuple[AlertKind, ...] = ("unusual", "stuck", "stopped", "running", "limit", "drift")
_AWAY: tuple[AlertKind, ...] = ("silent", "offline")
# The kinds of open trouble that can account for a new one of each kind, beside that kind itself.
_ACCOUNTED_FOR_BY: dict[AlertKind, tuple[AlertKind, ...]] = {
    "unusual": (*_WRONG_NUMBER, "missed"),
    "stuck": (*_WRONG_NUMBER, *_AWAY),  # a sensor with no beat stands still when its network fails
    **dict.fromkeys(("drift", "stopped", "running"), _WRONG_NUMBER),
    "too_long": ("unusual",),
    "missed": ("quiet", "too_long", "flapping", *_WRONG_NUMBER, *_AWAY),
    "quiet": ("missed", "unusual"),
    "silent": (*_AWAY, "stuck"),
    "offline": _AWAY,
}
# These have a size, and their detectors allow for the size that the owner has called normal.
_SIZED: tuple[AlertKind, ...] = ("unusual", "too_long", "quiet", "stuck", "running", "stopped", "drift")


class Parameters:
    """What counts as one cause. All but the last are promises in the manual."""

    WHOLE_PLACE = 3  # from this many sensors on, an alert for stillness takes in the rest
    SAME_MOVE = 12.0 * HOUR  # a peer that moved along with a number has this long to pass its own threshold
    SAME_DEVICE = 2.0 * DAY  # numbers of one device that go wrong within this time have one cause
    # The sensors of one cause recover over a while. After a holiday, some cupboards stay shut for days.
    LEAST_STRAGGLING = 10.0 * MINUTE
    STRAGGLING: Mapping[AlertKind, float] = {
        "unusual": 6.0 * HOUR,
        "stopped": 6.0 * HOUR,
        "quiet": 4.0 * DAY,
        "missed": 4.0 * DAY,
    }
    # After this many like troubles in a day, an alert stays open for a while and takes in the repeats.
    FOLDED_AFTER, FOLDED_FOR, ALARM_FOLDED_FOR = 2, 12.0 * HOUR, 1.0 * HOUR
    MOST_ENDED = 200  # a resource limit: the ended troubles that one alert remembers


@dataclass
class Case:
    """An alert, the troubles behind it, and what the owner has said of it."""

    alert: Alert
    troubles: list[Trouble]
    normal: bool = False
    confirmed: bool = False

    @property
    def open_troubles(self) -> list[Trouble]:
        return [trouble for trouble in self.troubles if trouble.ended is None]

    @property
    def is_open(self) -> bool:
        """A normal one's troubles stay open, unseen, so that they are not raised again before they end."""
        return self.alert["cleared"] is None or bool(self.open_troubles)

    def folds_until(self) -> float:
        first = self.troubles[0]
        if first.repeats < Parameters.FOLDED_AFTER or self.normal:
            return -math.inf
        wait = Parameters.ALARM_FOLDED_FOR if first.kind == "alarm" else Parameters.FOLDED_FOR
        return self.alert["raised"] + wait

    def due(self) -> float:
        """When it must clear though nothing more is reported, or infinity.

        That is when it stops folding repeats, or when it stops waiting for the last sensors after those that
        its sentence tells of have recovered.
        """
        left, first = self.open_troubles, self.troubles[0]
        if not left:
            return self.folds_until()
        if self.normal or len(left) == len(self.troubles):
            return math.inf
        if any((each.sensor, each.priority) == (first.sensor, first.priority) for each in left):
            told_of = {first.sensor, *first.company} if first.alone else {first.sensor}
            if 2 * len(told_of & {each.sensor for each in left}) > len(told_of):
                return math.inf
        waits = (max(Parameters.STRAGGLING.get(e.kind, Parameters.LEAST_STRAGGLING), e.nearby) for e in left)
        return max(max(each.ended or 0, each.noticed) for each in self.troubles) + max(waits)

    def accounts_for(self, new: Trouble, device: Callable[[str], str]) -> bool:
        """What is more urgent than an alert is never hidden in it."""
        if self.normal or PRIORITIES.index(new.priority) > PRIORITIES.index(self.alert["priority"]):
            return False
        if new.noticed < self.folds_until() and any(old.key == new.key for old in self.troubles):
            return True
        kinds = (new.kind, *_ACCOUNTED_FOR_BY.get(new.kind, ()))
        left = [old for old in self.open_troubles if old.kind in kinds]
        if sum(old.kind == "quiet" for old in left) >= Parameters.WHOLE_PLACE:
            return True
        return any(_share_a_cause(old, new, device) for old in left)


def _share_a_cause(old: Trouble, new: Trouble, device: Callable[[str], str]) -> bool:
    if old.sensor == new.sensor:
        return True
    if old.sensor in new.company or (new.sensor in old.company and old.kind != "missed"):
        return not old.kind == new.kind == "unusual" or new.noticed - old.noticed < Parameters.SAME_MOVE
    if new.kind in _WRONG_NUMBER and old.kind in _WRONG_NUMBER and device(old.sensor) == device(new.sensor):
        return new.noticed - old.noticed < Parameters.SAME_DEVICE
    kinds = {old.kind, new.kind}
    if len(kinds) > 1 and kinds & {*_WRONG_NUMBER} and not ("stuck" in kinds and kinds & {*_AWAY}):
        return False  # a number's timing ties it to no other kind of trouble
    apart = abs(new.since - old.since)
    if new.kind == "unusual":  # when a number began to stray is only an estimate
        apart = min(apart, new.noticed - old.noticed)
    return apart < (new.nearby if new.kind == "silent" else min(old.nearby, new.nearby))


class Casebook:
    """Every alert that is remembered, oldest first."""

    def __init__(self, cases: Iterable[Case], calendar: Calendar, pinned: bool) -> None:
        self.cases = {case.alert["id"]: case for case in sorted(cases, key=lambda case: case.alert["raised"])}
        self.changed: set[str] = set()  # ids, until the caller takes them
        self.sensors: Mapping[str, SensorInfo] = {}  # for their names and devices
        self._calendar, self._pinned = calendar, pinned
        self._index()

    def _index(self) -> None:
        self._due = {key: case.due() for key, case in self.cases.items() if case.is_open}
        self.troubles = {each.key: each for case in self.cases.values() for each in case.open_troubles}
        self._case_of = {each.key: case for case in self.cases.values() for each in case.open_troubles}
        self._noticed: dict[str, list[float]] = defaultdict(list)
        self._never_again: set[str] = set()
        for case in self.cases.values():
            for trouble in case.troubles:
                self._noticed[trouble.key].append(trouble.noticed)
                is_hazard = trouble.kind == "alarm" and trouble.priority == "high"
                if case.normal and not is_hazard and (self._pinned or trouble.kind not in _SIZED):
                    self._never_again.add(trouble.key)

    def record(self, reports: Iterable[Report], until: float) -> None:
        """Take in all that was noticed up to a time."""
        for moment, together in groupby(sorted(reports, key=attrgetter("noticed")), attrgetter("noticed")):
            self._clear_due(moment)
            touched = filter(None, map(self._record, sorted(together, key=_recoveries_then_blame)))
            for case in {case.alert["id"]: case for case in touched}.values():
                self._settle(case, moment)
        self._clear_due(until)

    def mark(self, alert_id: str, now: float, *, normal: bool = False, confirmed: bool = False) -> None:
        """With neither mark, an alert whose trouble goes on is open again."""
        case = self.cases[alert_id]
        case.normal, case.confirmed = normal, confirmed
        if case.open_troubles and not normal:
            case.alert["cleared"] = None
        self._settle(case, now)
        self._index()

    def move_times(self, moved: Callable[[float], float]) -> None:
        """Put right the dates that a wrong clock gave, in sentences too."""
        for alert_id, case in self.cases.items():
            before, alert = repr(case), case.alert
            for each in case.troubles:
                wrong, right = self._clock(each.since), self._clock(moved(each.since))
                each.sentence, each.alone = (
                    each.sentence.replace(wrong, right),
                    each.alone.replace(wrong, right),
                )
                each.since, each.noticed = moved(each.since), moved(each.noticed)
                each.ended = None if each.ended is None else max(moved(each.ended), each.since)
            alert["since"], alert["raised"] = moved(alert["since"]), moved(alert["raised"])
            if alert["cleared"] is not None:
                alert["cleared"] = max(moved(alert["cleared"]), alert["raised"])
            if repr(case) != before:
                self._word(case)
                self.changed.add(alert_id)
        self._index()

    def rename(self, names: Mapping[str, str]) -> None:
        """Carry alerts over to their sensors' new names. Their ids stay as they are."""
        for alert_id, case in self.cases.items():
            if names.keys().isdisjoint(
                name for e in case.troubles for name in (e.sensor, *e.company, *e.related)
            ):
                continue
            for each in case.troubles:
                if each.sensor in names and each.key.endswith(f" {each.sensor}"):
                    each.key = each.key.removesuffix(each.sensor) + names[each.sensor]
                each.sensor = names.get(each.sensor, each.sensor)
                each.company = [names.get(name, name) for name in each.company]
                each.related = [names.get(name, name) for name in each.related]
            case.alert["sensors"] = [names.get(name, name) for name in case.alert["sensors"]]
            self.changed.add(alert_id)
        self._index()

    def remember(self, over: Iterable[Case]) -> None:
        """Take in alerts that another monitor raised and cleared, before any of these."""
        earlier = {case.alert["id"]: case for case in over}
        self.cases = earlier | self.cases
        self.changed.update(earlier)

    def forget(self, before: float, most: int) -> None:
        """Drop the alerts that were over by then, and the oldest beyond a number. Marked ones go last."""
        over = [case for key, case in self.cases.items() if key not in self._due]
        for case in sorted(over, key=lambda case: case.normal or case.confirmed):
            is_old = not (case.normal or case.confirmed) and (case.alert["cleared"] or 0) < before
            if len(self.cases) > most or is_old:
                del self.cases[case.alert["id"]]
                self.changed.add(case.alert["id"])

    def past(self) -> dict[str, list[PastTrouble]]:
        found = defaultdict(list)
        for case in self.cases.values():
            for trouble in case.troubles:
                found[trouble.key].append(PastTrouble(trouble, case.normal, case.confirmed))
        return dict(found)

    def _record(self, report: Report) -> Case | None:
        if isinstance(report, Recovery):
            if trouble := self.troubles.pop(report.key, None):
                trouble.ended = max(report.since or report.noticed, trouble.since)
                trouble.accepted = report.accepted
            return self._case_of.pop(report.key, None)
        if known := self.troubles.get(report.key):
            known.sentence = known.sentence if known.alone else report.sentence
            if report.farthest > known.farthest:  # once it is over, it is told at its worst
                known.farthest, known.figures = report.farthest, report.figures
            return self._case_of[report.key]
        if report.key in self._never_again:
            return None
        # On a test bench, each departure is timed exactly, so none is folded.
        recent = [
            each for each in self._noticed[report.key] if each > report.noticed - DAY and not self._pinned
        ]
        report.repeats, self._noticed[report.key] = len(recent), [*recent, report.noticed]
        report.priority = self._sensor(report.sensor).priority or report.priority
        joinable = [self.cases[key] for key in self._due]
        joinable = [case for case in joinable if case.accounts_for(report, self._device_of)]
        device = self._device_of(report.sensor)
        own = (case for case in joinable if self._device_of(case.troubles[0].sensor) == device)
        case = next(chain(own, joinable), None)
        return self._add(report, case or self._open(report, report.noticed))

    def _sensor(self, name: str) -> SensorInfo:
        return self.sensors.get(name) or SensorInfo(name)

    def _device_of(self, name: str) -> str:
        return device_of(self._sensor(name)) or name

    def _clock(self, moment: float) -> str:
        return worded_moment(self._calendar.datetime(moment))

    def _open(self, trouble: Trouble, moment: float) -> Case:
        alert = Alert(
            id=finding_id("a", [trouble.key, repr(moment)]),
            kind=trouble.kind,
            priority=trouble.priority,
            sensors=[],
            sentence=trouble.sentence,
            since=trouble.since,
            raised=moment,
            cleared=None,
        )
        case = self.cases[alert["id"]] = Case(alert, [])
        self._due[alert["id"]] = math.inf
        return case

    def _add(self, trouble: Trouble, case: Case) -> Case:
        case.troubles.append(trouble)
        self.troubles[trouble.key], self._case_of[trouble.key] = trouble, case
        return case

    def _settle(self, case: Case, moment: float) -> None:
        """Bring an alert up to date with its troubles."""
        alert = case.alert
        self.changed.add(alert["id"])
        own, involved = [e.sensor for e in case.troubles], [n for e in case.troubles for n in e.company]
        wrong = {each.sensor for each in case.open_troubles}
        # A device that is back is no part of an open alert for others that are still away.
        back = set(own) - wrong if wrong and alert["kind"] in _AWAY else ()
        named = dict.fromkeys([*alert["sensors"], *own, *involved])
        alert["sensors"] = [name for name in named if name not in back]
        surplus = set(map(id, [each for each in case.troubles[1:] if each.ended][: -Parameters.MOST_ENDED]))
        case.troubles = [each for each in case.troubles if id(each) not in surplus]
        goes_on = bool(case.open_troubles) or (alert["cleared"] is None and moment < case.folds_until())
        if goes_on:
            self._due[alert["id"]] = max(case.due(), moment)
        else:
            self._due.pop(alert["id"], None)
        if alert["cleared"] is None and (case.normal or not goes_on):
            alert["cleared"] = max(moment, alert["raised"])
        self._word(case)

    def _word(self, case: Case) -> None:
        """While it is open, it tells of what is still wrong."""
        first, cleared = case.troubles[0], None if case.open_troubles else case.alert["cleared"]
        troubles = (case.open_troubles if cleared is None else []) or case.troubles
        first = first if first.alone else troubles[0]
        told = {first.sensor, *(first.company if first.alone else ())}
        untold = dict.fromkeys(each.sensor for each in troubles if each.sensor not in told)
        is_away = first.kind in _AWAY  # then the sentence names the whole device
        own_device = self._device_of(first.sensor) if is_away else None
        others = [self._sensor(name) for name in untold if self._device_of(name) != own_device]
        if cleared is None:
            repeats = first.repeats if first.repeats >= Parameters.FOLDED_AFTER else 0
            case.alert["sentence"] = wording.while_open(first.sentence, others, repeats)
            return
        own = [each for each in case.troubles if each.key == first.key]
        seconds = sum((each.ended or cleared) - each.since for each in own)
        over = wording.Over(seconds, self._clock(first.since), len(own), own[-1].accepted)
        words = wording.Words(sentence=first.sentence, past=first.past, figures=first.figures)
        case.alert["sentence"] = wording.once_over(words, over, others)

    def _clear_due(self, until: float) -> None:
        """An alert whose sentence is no longer true gives way to one about those still in trouble."""
        for alert_id, moment in sorted(
            (each for each in self._due.items() if each[1] < until), key=lambda e: e[1]
        ):
            old = self.cases[alert_id]
            left = [
                replace(e, sentence=e.alone or e.sentence, alone="", company=()) for e in old.open_troubles
            ]
            for trouble in old.open_troubles:
                trouble.ended = moment
            old.alert["cleared"] = max(moment, old.alert["raised"])
            self._settle(old, moment)
            if left:
                new = self._open(left[0], moment)
                for trouble in left:
                    self._add(trouble, new)
                self._settle(new, moment)


def _recoveries_then_blame(report: Report) -> tuple[float, float]:
    if isinstance(report, Recovery):
        return -math.inf, 0.0
    return -PRIORITIES.index(report.priority), -report.blame
