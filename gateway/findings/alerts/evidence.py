"""An alert's readings, from some days before it, beside what was expected of them."""

import math

import numpy as np

from gateway.api.alerts import Evidence
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR, WEEK, Calendar
from gateway.core.readings import Trace
from gateway.findings.alerts.cases import Case
from gateway.findings.alerts.detector import Trouble, Window
from gateway.findings.alerts.missed import MissedHabits
from gateway.findings.roles import Roles, column_quantiles
from gateway.history import History
from gateway.history.traces import thinned_to

# How far before and after the alert its evidence goes. What is slow needs a longer look.
_BEFORE, _SLOW_BEFORE, _AFTER = 3 * DAY, 4 * WEEK, 6 * HOUR
# The band holds what a sensor read at each hour, in these weeks before, but for its rarest readings.
_BAND_FROM, _BAND = 2 * WEEK, (0.02, 0.5, 0.98)
# Resource limits.
_MOST_SENSORS, _MOST_RELATED, _MOST_POINTS, _BAND_POINTS = 6, 4, 800, 200


def evidence_of(
    case: Case, history: History, calendar: Calendar, roles: Roles, habits: MissedHabits
) -> list[Evidence]:
    """The sensors that are in trouble come first, and then some that they were compared with."""
    alert, troubles = case.alert, {each.sensor: each for each in reversed(case.troubles)}
    since = alert["since"] - (_SLOW_BEFORE if alert["kind"] in ("drift", "battery") else _BEFORE)
    until = math.nextafter(min((alert["cleared"] or math.inf) + _AFTER, history.end), math.inf)
    window = Window(history, calendar, history.sensors, roles, since, until, {})
    names = dict.fromkeys([*alert["sensors"][:_MOST_SENSORS], *case.troubles[0].related[:_MOST_RELATED]])
    found = [_evidence(name, troubles.get(name), window) for name in names if name in history.sensors]
    if found and (occasions := habits.occasions(case.troubles[0].key, window)):
        found[0]["occasions"] = occasions
    return found


def _evidence(name: str, trouble: Trouble | None, window: Window) -> Evidence:
    trace = thinned_to(window.trace(name), _MOST_POINTS)
    times = np.maximum(trace.times, window.since)
    rows = np.arange(len(times))
    if trouble and len(times) and not np.isnan(trace.numbers).all():  # the band goes on while a number sticks
        times = np.union1d(times, np.linspace(times[0], window.until, _BAND_POINTS, endpoint=False))
        rows = trace.times.searchsorted(times, "right") - 1
    related = [each for each in trouble.related if each in window.sensors] if trouble else []
    low, expected, high = _band(trouble, trace, times, related, window) if trouble else (None, None, None)
    return Evidence(
        sensor=name,
        unit=window.described(name).unit,
        times=times.tolist(),
        values=[trace.value(row) for row in rows.tolist()],
        expected=_listed(expected),
        low=_listed(low),
        high=_listed(high),
        compared_with=related,
    )


def _band(
    trouble: Trouble, trace: Trace, times: Floats, related: list[str], window: Window
) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The lowest, the expected and the highest reading at each time."""
    if not len(times) or np.isnan(trace.numbers).all():
        return None, None, None
    if trouble.kind in ("limit", "running", "stopped") and not related:
        edge = np.full(len(times), trouble.expected)  # the days before show a load's usual runs and rests
        return (None, None, edge) if trouble.key.startswith(("above", "running")) else (edge, None, None)
    if trouble.kind not in ("unusual", "drift", "stuck") and not related:
        return None, None, None
    onset = trouble.since - (WEEK if trouble.kind == "drift" else _AFTER)  # it may have begun earlier
    ticks = np.arange(onset - _BAND_FROM, onset, HOUR / 4)
    before, peers = (
        window.table([trouble.sensor], ticks),
        [n for n in related if not _is_input(n, window.roles)],
    )
    if peers:  # it follows its peers, at its usual distance from them
        earlier, later = window.table(peers, ticks), window.table(peers, times)
        lowest, _, highest = column_quantiles(earlier, *_BAND)
        later[(later < 2 * lowest - highest) | (later > 2 * highest - lowest)] = np.nan  # they may fail too
        now, then = (column_quantiles(each.T, 0.5)[0] for each in (later, earlier))
        low, usual, high = np.nan_to_num(column_quantiles(before - then[:, None], *_BAND)) + now
    else:
        hours = window.calendar.times_of_day(ticks) // HOUR
        hourly = np.hstack([column_quantiles(before[hours == hour], *_BAND) for hour in range(24)])
        low, usual, high = hourly[:, (window.calendar.times_of_day(times) // HOUR).astype(np.int64)]
    if trouble.kind == "unusual" and trouble.margin:  # the band must show the reading that raised it outside
        row = max(int(times.searchsorted(trouble.noticed, "right")) - 1, 0)
        reading, expected = float(trouble.state or 0.0), trouble.expected or 0.0
        if low[row] <= reading <= high[row]:
            usual = usual + expected - usual[row]
            low, high = usual - trouble.margin, usual + trouble.margin
    return low, usual, high


def _is_input(name: str, roles: Roles) -> bool:
    return name in roles.profiles and roles.profiles[name].role == "input"


def _listed(values: Floats | None) -> list[float | None] | None:
    return None if values is None else [None if math.isnan(each) else each for each in values.tolist()]
