"""`alerts`, and the monitor's cases as the alerts that owners see.

A recording is played through the monitor that the daemon runs, so both give the same answers.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from gateway.api.alerts import Alert, AlertsParams, AlertsReply, MonitorParams
from gateway.api.status import SensorRow
from gateway.core.calendar import WEEK, Calendar
from gateway.core.errors import GatewayError
from gateway.core.readings import HOME_ASSISTANT, UNKNOWN, SensorInfo, States, Trace
from gateway.findings.alerts import Case, Monitor
from gateway.findings.alerts.monitor import TRAINING_PERIOD
from gateway.findings.muting import Muted, Symptom
from gateway.findings.roles import device_of
from gateway.findings.verdict import HealthFault, SensorStatus, Situation
from gateway.history import History
from gateway.history.periods import Period
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.wording.names import the
from gateway.wording.readings import moment, moment_with_year

_HEALTH_KINDS = ("stuck", "flapping")
# A promise in the manual. A device on a battery may sleep for days, but after this long it may be dead.
_LONGEST_UNHEARD = WEEK
# A rough size, which only decides how many played recordings are remembered.
_PLAYED_BYTES = 4 << 20


class Played(NamedTuple):
    """A recording that has been played through a monitor."""

    monitor: Monitor
    situation: Situation
    note: str | None  # if the time ran out


def answer(params: AlertsParams, data: QueryData, budget: Budget) -> AlertsReply:
    period = data.period(params)
    monitor, situation, note = played(params, data, budget)
    reply = listing(situation, params, period)
    if params.id is not None:
        reply["alerts"] = [
            {**alert, "evidence": monitor.evidence(params.id, data.history)} for alert in reply["alerts"]
        ]
    return {**reply, "complete": False, "note": note} if note else reply


def listing(situation: Situation, params: AlertsParams, period: tuple[float, float]) -> AlertsReply:
    """The alerts that were open at some time in the period, newest first."""
    since, until = period

    def is_wanted(alert: Alert) -> bool:
        if alert["raised"] >= until or (alert["cleared"] and (params.open or alert["cleared"] < since)):
            return False
        return (
            alert.get("marked") == params.marked
            if params.marked
            else alert.get("muted", False) == params.muted
        )

    if params.id is not None:
        chosen = [alert_with_id(situation, params.id)]
    else:
        chosen = list(filter(is_wanted, situation.alerts_about(params.sensors)))
    chosen.sort(key=lambda alert: -alert["raised"])
    return {
        "alerts": chosen[: params.limit],
        "total": len(chosen),
        "overall": situation.overall(params.sensors),
        "learning": list(situation.learning),
        "complete": True,
    }


def alert_with_id(situation: Situation, alert_id: str) -> Alert:
    for alert in situation.alerts:
        if alert["id"] == alert_id:
            return alert
    raise GatewayError(
        "bad_request", f"No alert has the id {alert_id[:40]!r}. The list of alerts shows each one's id."
    )


def symptoms_of(case: Case) -> set[Symptom]:
    return {Symptom.of(trouble.kind, trouble.sensor, case.alert["priority"]) for trouble in case.troubles}


def alert_of(case: Case, muted: Muted) -> Alert:
    """A copy, with what the owner has said of it."""
    alert = case.alert.copy()
    if case.normal or case.confirmed:
        alert["marked"] = "normal" if case.normal else "confirmed"
    if muted.hides_alert(alert["id"], symptoms_of(case)):
        alert["muted"] = True
    return alert


def health_faults(cases: Iterable[Case]) -> list[HealthFault]:
    return [
        HealthFault(trouble.sensor, trouble.kind, trouble.noticed, trouble.ended or math.inf)
        for case in cases
        for trouble in case.troubles
        if trouble.kind in _HEALTH_KINDS and not case.normal
    ]


def trouble_periods(cases: Iterable[Case]) -> dict[str, list[Period]]:
    """By alert. An alert may stay open for hours after its troubles, in case they come back."""
    return {
        case.alert["id"]: [(trouble.since, trouble.ended or math.inf) for trouble in case.troubles]
        for case in cases
    }


def sensor_statuses(monitor: Monitor, sensors: Mapping[str, SensorInfo]) -> dict[str, SensorStatus]:
    return {
        name: SensorStatus(
            the(sensors[name]), device_of(sensors[name]), each.role, each.state, each.note, each.group
        )
        for name, each in monitor.monitoring().items()
        if name in sensors and name != HOME_ASSISTANT  # which only stands for a source that is offline
    }


def unheard_among(rows: Sequence[SensorRow], sensors: Mapping[str, SensorInfo], now: float) -> set[str]:
    """Those with no reading, and those of a long unheard device that does not speak only on a change."""
    heard = {
        row.get("device") or row["name"] for row in rows if (row["last_seen"] or now) > now - _LONGEST_UNHEARD
    }
    heard |= {sensor.device or name for name, sensor in sensors.items() if sensor.on_change}
    return {
        row["name"]
        for row in rows
        if row["health"] in ("unknown", "silent", "offline")
        or (row.get("device") or row["name"]) not in heard
    }


def situation_of(data: QueryData, budget: Budget) -> Situation:
    """The daemon's, or that at the end of the recording."""
    return data.situation or played(MonitorParams(), data, budget).situation


def extent(history: History, calendar: Calendar) -> str:
    return " to ".join(moment_with_year(calendar.datetime(edge)) for edge in (history.start, history.end))


def has_times(history: History) -> bool:
    return bool(history.sensors and history.end)


def played(
    params: MonitorParams,
    data: QueryData,
    budget: Budget,
    until: float = math.inf,
    since: float | None = None,
) -> Played:
    """The recording, played up to a time. It is remembered, since a page asks about it many times.

    With `since`, the monitor only learns from what came before that, as a daemon does from an import.
    """
    history = data.history
    if not has_times(history):
        raise GatewayError(
            "bad_request",
            "Alerts need sensors' readings with times, and this data has none. "
            "If it is a table with a column of times, name that column with `time_column`.",
        )
    baseline_until = _baseline_until(params, data)
    first_judged = baseline_until or since
    key = "played", baseline_until, since, min(until, history.end), data.muted
    whole_key = "played", baseline_until, None, history.end, data.muted
    if remembered := (since and data.memo.get(whole_key)) or data.memo.get(key):
        return cast(Played, remembered)
    if until < history.end:
        history = _Until(history, until, history.sensors)
        unheard = {name for name in history.sensors if _has_no_reading(history, name)}
    else:
        unheard = unheard_among(data.sensor_rows(), history.sensors, history.end)
    monitor = Monitor(data.calendar, baseline_until, judged=first_judged, sensitivity=data.sensitivity)
    monitor.advance(history, budget)
    cases = monitor.casebook.cases.values()
    situation = Situation(
        history.end,
        [alert_of(case, data.muted) for case in cases],
        sensor_statuses(monitor, history.sensors),
        monitor.learning(),
        health_faults(cases),
        unheard,
        _unrecorded_end(history, data.calendar),
        trouble_periods(cases),
        since=first_judged or -math.inf,
    )
    if budget.stopped:
        reached = moment(data.calendar.datetime(monitor.judged or history.start))
        doubt = f"The time ran out at {reached} in the recording."
        return Played(
            monitor, replace(situation, doubts=[doubt]), f"{doubt} To play it all, raise `timeout`."
        )
    data.memo.put(key, whole := Played(monitor, situation, None), _PLAYED_BYTES)
    return whole


def faults_before(until: float, history: History, monitor: Monitor, budget: Budget) -> list[Case]:
    """What a new monitor would have raised and cleared in the training period that ends then."""
    as_if_live = {name: replace(sensor, live=True) for name, sensor in history.sensors.items()}
    monitor.judged = max(history.start, until - TRAINING_PERIOD)
    monitor.advance(_Until(history, until, as_if_live), budget)
    return [case for case in monitor.casebook.cases.values() if not case.is_open]


def _baseline_until(params: MonitorParams, data: QueryData) -> float | None:
    if params.baseline_until is None:
        return None
    history, baseline_until = data.history, data.calendar.parse(params.baseline_until, data.now)
    if not history.start < baseline_until <= history.end:
        raise GatewayError(
            "bad_request",
            "`baseline_until` must lie within the recording, "
            f"which runs from {extent(history, data.calendar)}.",
        )
    return baseline_until


def _unrecorded_end(history: History, calendar: Calendar) -> list[str]:
    """The monitor judges nothing in an outage, and a recording has one wherever most of its sensors stop."""
    return [
        f"Most sensors have no readings after {moment(calendar.datetime(first))}."
        for first, last in history.outages
        if first < history.end <= last
    ]


def _has_no_reading(history: History, name: str) -> bool:
    codes = history.trace(name, history.end, math.nextafter(history.end, math.inf)).codes
    return not len(codes) or codes[-1] <= UNKNOWN


@dataclass(frozen=True)
class _Until:
    """A history as it stood at an earlier time."""

    whole: History
    end: float
    sensors: Mapping[str, SensorInfo]

    @property
    def start(self) -> float:
        return min(self.whole.start, self.end)

    @property
    def outages(self) -> list[tuple[float, float]]:
        return [(first, min(last, self.end)) for first, last in self.whole.outages if first < self.end]

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        return self.whole.trace(name, since, min(until, math.nextafter(self.end, math.inf)))

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        return self.whole.states(name, since, min(until, math.nextafter(self.end, math.inf)))
