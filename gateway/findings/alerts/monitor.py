"""Moves through a history. It trains the detectors now and then, and has them judge what is new."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gateway.api.alerts import Evidence, MonitoringState
from gateway.core.calendar import DAY, WEEK, Calendar
from gateway.core.readings import HOME_ASSISTANT, Grade, SensorInfo, Trace
from gateway.findings.alerts.absences import Absences
from gateway.findings.alerts.alarms import Alarms, Batteries, OwnLimits
from gateway.findings.alerts.cases import Case, Casebook
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training
from gateway.findings.alerts.drift import Drift
from gateway.findings.alerts.evidence import evidence_of
from gateway.findings.alerts.levels import Levels
from gateway.findings.alerts.missed import MissedHabits
from gateway.findings.alerts.pinned import PinnedBaseline
from gateway.findings.alerts.spells import NumberSpells
from gateway.findings.alerts.states import Flapping, StateSpells
from gateway.findings.alerts.twins import Outliers, Twins
from gateway.findings.roles import Roles, SensorRole, declared_role, find_roles, has_amounts, is_alarm
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.wording import alerts as wording

# A promise in the manual. It holds four of each weekday, and lies within the history that is kept by default.
TRAINING_PERIOD = 28 * DAY
# Resource limits. Training waits until this share of its period is new, but at least a day.
_NEW_SHARE = 1 / 4
_LONGEST_BATCH = 7 * DAY
_CLOCK_SLACK = 60.0


class Monitoring(NamedTuple):
    """What one sensor is, and whether the monitor can tell that it is well."""

    role: SensorRole
    state: MonitoringState
    note: str  # what is looked for, or why nothing is
    group: tuple[str, ...]  # its set-points, peers, twins or loads


class Monitor:
    """To go on from an earlier monitor, give its `cases`, and its `judged` as the time to go on from."""

    def __init__(
        self,
        calendar: Calendar,
        baseline_until: float | None = None,
        cases: Iterable[Case] = (),
        judged: float | None = None,
        sensitivity: Grade = "normal",
    ) -> None:
        self.casebook = Casebook(cases, calendar, pinned=baseline_until is not None)
        self.judged = judged  # all that came before this time has been judged
        self.trainings = 0
        self._calendar, self._baseline_until, self._sensitivity = calendar, baseline_until, sensitivity
        self._roles = Roles()
        self._trained_at, self._next_training = 0.0, -math.inf
        self._trained_on: set[str] = set()
        self._young: set[str] = set()  # those among them that are too new to have shown all that they do
        self._groups: dict[str, tuple[str, ...]] = {}
        self._newcomers: dict[str, SensorRole] = {}  # heard since the last training
        self._habits = MissedHabits()
        numbers = [Levels(), Drift(), Outliers()] if baseline_until is None else [PinnedBaseline()]
        self._detectors: list[Detector] = [
            *(Alarms(), OwnLimits(), Batteries(), Absences()),
            *(Flapping(), StateSpells(), self._habits),
            *(NumberSpells(), Twins(), *numbers),
        ]

    def advance(self, history: History, budget: Budget) -> None:
        """Judge all that is new. If the budget stops it, the next call goes on from there."""
        self.casebook.sensors, end = history.sensors, math.nextafter(history.end, math.inf)
        if self.judged is not None and (ahead := self.judged - history.end) > _CLOCK_SLACK:
            # The clock was put back while nobody could tell by how much.
            self.move_times(lambda moment: moment - ahead if moment > end else moment)
        start = self.judged = history.start if self.judged is None else self.judged
        while self.judged < end and not budget.stopped:
            self.judged = _past_long_outage(history, self.judged)
            if self.judged >= self._next_training:
                self._train(history, self.judged, budget)
                continue
            next_day = self._trained_at + ((self.judged - self._trained_at) // DAY + 1) * DAY
            all_known = self._trained_on >= history.sensors.keys()
            until = min(self._next_training, self.judged + _LONGEST_BATCH if all_known else next_day, end)
            self._judge(history, self.judged, until)
            self.judged = until
            has_newcomers = self._newcomers and self._baseline_until is None
            if has_newcomers or any(detector.outdated for detector in self._detectors):
                self._next_training = min(self._next_training, next_day)
            budget.progress[0] = (until - start) / (end - start)

    def learn_again(self) -> None:
        """Train before judging any more, since the past has changed."""
        self._next_training = -math.inf

    def mark_normal(self, alert_id: str) -> None:
        self.casebook.mark(alert_id, self.judged or 0.0, normal=True)
        self.learn_again()

    def confirm(self, alert_id: str) -> None:
        self.casebook.mark(alert_id, self.judged or 0.0, confirmed=True)
        self.learn_again()

    def unmark(self, alert_id: str) -> None:
        self.casebook.mark(alert_id, self.judged or 0.0)
        self.learn_again()

    def move_times(self, moved: Callable[[float], float]) -> None:
        """`moved` gives the right time for one that a wrong clock gave, and leaves others as they are."""
        self.casebook.move_times(moved)
        self.judged = None if self.judged is None else moved(self.judged)
        self.learn_again()

    def evidence(self, alert_id: str, history: History) -> list[Evidence]:
        return evidence_of(self.casebook.cases[alert_id], history, self._calendar, self._roles, self._habits)

    def monitoring(self) -> dict[str, Monitoring]:
        return {name: self._monitoring(name, sensor) for name, sensor in self.casebook.sensors.items()}

    def _monitoring(self, name: str, sensor: SensorInfo) -> Monitoring:
        profile = self._roles.profiles.get(name) if name in self._trained_on else None
        role = profile.role if profile else self._newcomers.get(name) or declared_role(sensor) or "state"
        watched = [each for detector in self._detectors for each in detector.watching.get(name, ())]
        waits = [detector.learning[name] for detector in self._detectors if name in detector.learning]
        state: MonitoringState
        if not sensor.live:
            state, note = "off", wording.NOT_HEARD
        elif watched:
            state, note = "on", wording.watched_for(watched)
        elif role == "input":
            state, note = "off", wording.AN_INPUT
        elif self._is_baseline_whole():
            state, note = "off", wording.NOT_IN_BASELINE
        elif waits or not profile or name in self._young:
            state, note = "learning", wording.learning_for(self._time_left(min(waits, default=DAY)))
        else:
            state, note = "off", wording.TOO_FEW_CHANGES
        return Monitoring(role, state, note, self._groups.get(name, ()))

    def learning(self) -> list[str]:
        """What cannot be judged yet."""
        pinned = self._is_baseline_whole()
        if self._baseline_until is not None and not pinned:
            return [wording.awaiting_baseline(self._calendar.datetime(self._baseline_until))]
        new = sum(role not in ("alarm", "battery", "input") for role in self._newcomers.values())
        sentences = [wording.newcomers(new, pinned)] if new else []
        for detector in self._detectors:
            if detector.learning:
                left = None if pinned else self._time_left(max(detector.learning.values()))
                sentences.append(wording.learning(detector.subject, len(detector.learning), left))
        return sentences

    def _is_baseline_whole(self) -> bool:
        return self._baseline_until is not None and (self.judged or 0.0) >= self._baseline_until

    def _time_left(self, lacking: float) -> float:
        ready = self._baseline_until or self._trained_at + math.ceil(lacking / DAY) * DAY
        return ready - (self.judged or 0.0)

    def _train(self, history: History, now: float, budget: Budget) -> None:
        pin = self._baseline_until
        if pin is None:
            since, until = min(max(now - TRAINING_PERIOD, history.start), now), now
        elif now < pin:  # the baseline is not whole yet, so only what needs no learning is judged
            since, until = now, now
        else:
            since, until = min(history.start, pin), pin
        starts = ((name, history.trace(name, since, until).times[:1]) for name in sorted(history.sensors))
        first_heard = {name: float(times[0]) for name, times in starts if len(times) and since < until}
        roles = find_roles(history, since, until, first_heard)
        training = Training(
            *(history, self._calendar, dict(sorted(history.sensors.items())), roles, since, until),
            self.casebook.troubles,
            now=now,
            pinned=pin is not None,
            sensitivity=self._sensitivity,
            past=self.casebook.past(),
            first_heard=first_heard,
            budget=budget,
        )
        for detector in self._detectors:
            if not budget.stopped:
                detector.watching, detector.learning = {}, {}
                detector.train(training)
        if budget.stopped:
            return
        self.trainings += 1
        self._roles, self._trained_on, self._trained_at, self._newcomers = roles, set(first_heard), now, {}
        self._young = {name for name in first_heard if training.lacking(name, WEEK) > 0}
        self._groups = {name: roles.group_of(name) for name in first_heard}
        if pin is not None:
            self._next_training = pin if now < pin else math.inf
        elif self._young or any(detector.learning for detector in self._detectors):
            self._next_training = now + DAY
        else:
            self._next_training = now + max(round(_NEW_SHARE * (until - since) / DAY), 1) * DAY

    def _judge(self, history: History, since: float, until: float) -> None:
        sensors = {name: sensor for name, sensor in sorted(history.sensors.items()) if sensor.live}
        traces = {name: history.trace(name, since, until) for name in sensors}
        troubles = self.casebook.troubles
        batch = Batch(history, self._calendar, sensors, self._roles, since, until, troubles, traces)
        gone = (key for key, trouble in troubles.items() if trouble.sensor not in sensors)
        reports: list[Report] = [Recovery(key, since) for key in gone]
        for detector in self._detectors:
            reports += detector.judge(batch)
        self.casebook.record(reports, until)
        for name in sensors.keys() - self._trained_on - {HOME_ASSISTANT}:
            if len(traces[name].times):
                self._newcomers[name] = _role_at_first_sight(sensors[name], traces[name])


def _role_at_first_sight(sensor: SensorInfo, trace: Trace) -> SensorRole:
    return declared_role(sensor) or (
        "alarm" if is_alarm(sensor, trace) else "level" if has_amounts(trace) else "state"
    )


def _past_long_outage(history: History, moment: float) -> float:
    """Months in which nobody listened are not worth going through day by day."""
    ends = (last for first, last in history.outages if first + _LONGEST_BATCH <= moment < last)
    return min(max(ends, default=moment), max(history.end, moment))
