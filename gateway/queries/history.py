"""`history`: each sensor's changes, with their times and units."""

import math
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np

from gateway.api.history import HistoryParams, HistoryReply, SensorSeries
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.core.text import composed
from gateway.history.periods import clipped
from gateway.history.splicing import end_mark
from gateway.history.traces import picked, thinned_to
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData

# A time and a value as Python objects, and then packed.
_BYTES_A_ROW = 128


def answer(params: HistoryParams, data: QueryData, budget: Budget) -> HistoryReply:
    history, (since, until) = data.history, data.period(params)
    names = matching(params.sensors, history.sensors)
    series: list[SensorSeries] = []
    room = budget.memory // _BYTES_A_ROW
    for name in names:
        budget.progress[0] = len(series) / len(names)
        info = history.sensors[name]
        ended = min(until, end_mark(history, name))
        trace = _from(history.trace(name, since, ended), max(since, history.start), ended, info)
        shown = thinned_to(trace, params.points) if params.points else trace
        room -= len(shown.times)
        if series and (room < 0 or budget.stopped):
            break
        series.append(
            _series(info, shown, min(ended, history.end), thinned=len(shown.times) < len(trace.times))
        )
    reply: HistoryReply = {
        "series": series,
        "start": history.start,
        "end": history.end,
        "outages": [list(outage) for outage in clipped(history.outages, (since, until))],
        "complete": len(series) == len(names),
        "remaining": names[len(series) :],
    }
    if params.sensors and (note := _note(params.sensors, reply, history.sensors)):
        reply["note"] = note
    return reply


def matching(globs: Sequence[str], known: Collection[str]) -> list[str]:
    """A name stands for itself even if it has a glob's characters in it."""
    wanted = {composed(glob) for glob in globs}
    patterns = wanted - set(known)
    return sorted(
        name for name in known if name in wanted or any(fnmatchcase(name, each) for each in patterns)
    )


def _from(trace: Trace, since: float, until: float, info: SensorInfo) -> Trace:
    """A state that began earlier is shown from the start of the period. An earlier event is not shown."""
    if info.role == "event" or since >= until:
        return picked(trace, trace.times >= since)
    trace = trace.between(since, math.inf)
    return trace._replace(times=np.maximum(trace.times, since))


def _series(info: SensorInfo, trace: Trace, until: float, *, thinned: bool) -> SensorSeries:
    values: list[float | str | None] = trace.numbers.tolist()
    others = np.flatnonzero(trace.codes != NUMBER)
    for row, code in zip(others.tolist(), trace.codes[others].tolist(), strict=True):
        values[row] = trace.words[code] if code >= 0 else None
    return {
        "name": info.name,
        "unit": info.unit,
        "times": trace.times.tolist(),
        "values": values,
        "until": until,
        "thinned": thinned,
        "events": info.role == "event",
    }


def _note(globs: Sequence[str], reply: HistoryReply, known: Collection[str]) -> str | None:
    if not known:
        return "There is no history. It needs readings from sensors, with times."
    if reply["remaining"]:
        return (
            f"{len(reply['remaining']):,} more sensors did not fit in this answer. Ask for them by name, "
            "narrow the period with `since`, or thin the readings with `points`."
        )
    if not reply["series"]:
        near = [name for glob in globs[:3] for name in get_close_matches(glob[:100], list(known), 1)]
        advice = (
            f"Did you mean {near[0]}?" if near else 'A glob such as "*temperature*" matches part of a name.'
        )
        return f"No sensor has that name. {advice}"
    return None if any(each["times"] for each in reply["series"]) else "Nothing was read in that period."
