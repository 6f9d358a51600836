"""`sensors`: every sensor's value, now or at an earlier moment, and what the monitor makes of it."""

import math
from collections import defaultdict
from typing import cast

from gateway.api.alerts import MonitoringState, MonitorParams
from gateway.api.history import SensorsParams
from gateway.api.status import SensorRow, Sensors
from gateway.core.calendar import DAY, HOUR
from gateway.core.errors import GatewayError
from gateway.core.readings import OFFLINE, SILENT, UNKNOWN, SensorInfo, Trace
from gateway.findings.verdict import Situation
from gateway.history import History
from gateway.history.periods import clipped
from gateway.history.splicing import end_mark
from gateway.mining.budget import Budget
from gateway.queries.alerts import has_times, played
from gateway.queries.data import QueryData
from gateway.sensors.registry import described
from gateway.wording.readings import length, moment_with_year

_HEALTH = {UNKNOWN: "unknown", SILENT: "silent", OFFLINE: "offline"}
# Just under the edge of a bin, a number's label depends on the readings before it.
_LABEL_CONTEXT = HOUR
# Resource limits. Playing a day of one sensor takes about a millisecond.
_MOST_SENSOR_DAYS, _FEWEST_DAYS = 2_000, 4
_NOT_YET_SEEN: tuple[MonitoringState, str] = ("learning", "The monitor has not looked at it yet.")
_WITHOUT_TIMES: tuple[MonitoringState, str] = ("off", "Its readings have no times.")


def answer(params: SensorsParams, data: QueryData, budget: Budget) -> Sensors:
    if params.at is not None and params.until is not None:
        raise GatewayError("bad_request", "Give `at` or `until`, not both.")
    if params.at is None and params.since is None and params.until is None:
        reply: Sensors = {"sensors": data.sensor_rows(), "window": data.snapshot.select().span()}
    else:
        reply = _in_the_past(params, data)
    situation = data.situation or _played_lately(data, budget, reply.get("at", math.inf))
    reply["sensors"] = with_monitoring(reply["sensors"], situation, reply.get("at"))
    if budget.stopped:
        reply["note"] = "The time ran out before the monitor had seen all of the recording. Raise `timeout`."
    elif not data.situation and situation.since > data.history.start:
        days = length(situation.at - situation.since)
        reply.setdefault(
            "note", f"Health and alerts come from only {days}. `alerts` judges the whole recording."
        )
    return reply


def _played_lately(data: QueryData, budget: Budget, at: float) -> Situation:
    """A list of sensors is wanted quickly, so of a large recording only the days up to `at` are played."""
    history = data.history
    if not has_times(history):
        return Situation(at=0.0)
    affordable = max(_MOST_SENSOR_DAYS // len(history.sensors), _FEWEST_DAYS) * DAY
    if history.end - history.start <= affordable:
        return played(MonitorParams(), data, budget).situation
    until = min(max(at, history.start + affordable), history.end)
    return played(MonitorParams(), data, budget, until, since=until - affordable).situation


def with_monitoring(rows: list[SensorRow], situation: Situation, at: float | None = None) -> list[SensorRow]:
    """Health and alerts are as they were `at` that time. Role and monitoring are those of the situation."""
    at = situation.at if at is None else at
    faulty = {fault.sensor: fault.health for fault in situation.faults if fault.start <= at < fault.end}
    alerts_on: dict[str, list[str]] = defaultdict(list)
    battery_alerts: dict[str, list[str]] = defaultdict(list)  # by device, since a battery has no row
    for alert in situation.alerts:
        if alert["raised"] <= at < (alert["cleared"] or math.inf) and not alert.get("muted"):
            for name in alert["sensors"]:
                if alert["kind"] == "battery":
                    battery_alerts[situation.device_of(name)].append(alert["id"])
                else:
                    alerts_on[name].append(alert["id"])
    for row in rows:
        row["alerts"] = [*alerts_on[row["name"]], *battery_alerts[situation.device_of(row["name"])]]
        if row["name"] in situation.unheard and at >= situation.at:
            row["unheard"] = True
        if status := situation.sensors.get(row["name"]):
            row["role"], row["group"] = status.role, list(status.group)
            row["monitoring"], row["monitoring_note"] = status.monitoring, status.note
        else:
            row["group"] = []
            row["monitoring"], row["monitoring_note"] = _NOT_YET_SEEN if situation.at else _WITHOUT_TIMES
        if row["health"] == "ok":
            row["health"] = faulty.get(row["name"], "ok")
    return rows


def _in_the_past(params: SensorsParams, data: QueryData) -> Sensors:
    history, (since, until) = data.history, data.period(params)
    at = min(data.moment(params.at, math.nextafter(until, -math.inf)), history.end)
    after = math.nextafter(at, math.inf)
    rows = []
    for name, info in sorted(history.sensors.items()):
        # A sensor whose recording has ended is shown as it was then, as it is in the list of live ones.
        last = min(at, math.nextafter(end_mark(history, name), -math.inf))
        trace = history.trace(name, last, math.nextafter(last, math.inf))
        in_period = params.since is None or _was_read(info, history.trace(name, since, after), since)
        if info.role != "battery" and len(trace.times) and in_period:
            rows.append(_row(history, info, trace, last))
    reply: Sensors = {"sensors": rows, "window": data.snapshot.select().span(), "at": at}
    if not history.sensors:
        reply["note"] = "There is no history. It needs readings from sensors, with times."
    elif at < history.start:
        began = data.calendar.datetime(history.start)
        reply["note"] = f"The history begins later, at {moment_with_year(began)}."
    elif clipped(history.outages, (at, after)):
        reply["note"] = "Nothing was being recorded at that time. These are the last values from before it."
    return reply


def _was_read(info: SensorInfo, trace: Trace, since: float) -> bool:
    return bool((trace.times >= since).any() if info.role == "event" else (trace.codes > UNKNOWN).any())


def _row(history: History, info: SensorInfo, trace: Trace, at: float) -> SensorRow:
    states = history.states(info.name, at - _LABEL_CONTEXT, math.nextafter(at, math.inf))
    code = int(states.codes[-1])
    row = {
        "name": info.name,
        "value": trace.value(-1) if code >= 0 else None,
        "label": str(states.items[code].attributes["label"]) if code >= 0 else None,
        "health": _HEALTH.get(code, "ok"),
        "last_seen": None,  # the history keeps changes, and not the reports that repeat a value
        "last_changed": float(trace.times[-1]),
    }
    return cast(SensorRow, row | described(info))
