"""Numbers sampled at even ticks, in groups that are small enough to be compared with each other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import HOUR
from gateway.core.readings import Trace
from gateway.findings.alerts.trouble import Lesson, Period, Stretch
from gateway.findings.stats.series import numbers_in

# Relations are sought within a group. Its cost grows with the square of its size.
GROUP_SIZE = 48
# A year by the hour, or four weeks at five minutes. More would add cost and little knowledge.
MOST_TICKS = 9_000
# A sensor's pace is that of its quicker changes, since a reading that repeats leaves no trace.
_QUICK = 0.25
# The samples from which sensors are sorted into groups.
_SKETCH_TICKS = 500
# A broken sensor may send the largest float there is, whose square would overflow.
_LARGEST = 1e100


class Grid(NamedTuple):
    """Ticks that are `step` seconds apart, one of which falls on `origin`."""

    origin: float
    step: float

    def ticks(self, since: float, until: float) -> Floats:
        first, last = (math.floor((edge - self.origin) / self.step) for edge in (since, until))
        ticks = self.origin + self.step * np.arange(first, last + 2, dtype=np.float64)
        return ticks[(ticks >= since) & (ticks < until)]


def listened(since: float, until: float, outages: Sequence[Period]) -> list[Period]:
    """The parts of a period that lie outside the outages."""
    parts = []
    for first, last in [*sorted(outages), (until, until)]:
        if since < min(first, until):
            parts.append((since, min(first, until)))
        since = max(since, last)
    return parts


def pace_of(trace: Trace) -> float | None:
    gaps = np.sort(np.diff(trace.times))
    return float(gaps[int(_QUICK * len(gaps))]) if len(gaps) else None


def grid_for(paces: Sequence[float], origin: float, span: float, least_step: float) -> Grid:
    """A whole number of the quicker sensors' pace, so that the ticks of a table fall on its rows."""
    pace = sorted(paces)[int(_QUICK * len(paces))] if paces else least_step
    return Grid(origin, pace * math.ceil(max(span / MOST_TICKS, least_step) / pace))


def sample(trace: Trace, ticks: Floats) -> Floats:
    """The number in force at each tick, or NaN."""
    return numbers_in(trace, ticks).clip(-_LARGEST, _LARGEST)


def samples(stretch: Stretch, names: Sequence[str], ticks: Floats) -> Floats:
    """A row for each tick and a column for each sensor. Nothing is known while nobody is listening."""
    values = np.full((len(ticks), len(names)), np.nan)
    if len(ticks):
        until = math.nextafter(ticks[-1], math.inf)
        for column, name in enumerate(names):
            if name in stretch.sensors:
                values[:, column] = sample(stretch.history.trace(name, ticks[0], until), ticks)
        for first, last in stretch.history.outages:
            values[np.searchsorted(ticks, first, "right") : np.searchsorted(ticks, last)] = np.nan
    return values


def hours_of(stretch: Stretch, ticks: Floats) -> Ints:
    return (stretch.calendar.times_of_day(ticks) // HOUR).astype(np.int64)


def sketch(trace: Trace, lesson: Lesson) -> Floats:
    """A few samples, scaled so that the product of two sketches is their correlation."""
    values = sample(trace, np.linspace(lesson.since, lesson.until, _SKETCH_TICKS, endpoint=False))
    known = ~np.isnan(values)
    centred = np.where(known, values - values[known].sum() / max(known.sum(), 1), 0.0)
    return centred / (float(np.linalg.norm(centred)) or 1.0)


def grouped(names: Sequence[str], sketches: Sequence[Floats]) -> list[list[str]]:
    """Each group grows by the sensor that is most like one of its members."""
    if len(names) <= GROUP_SIZE:
        return [list(names)] if names else []
    size = math.ceil(len(names) / math.ceil(len(names) / GROUP_SIZE))
    table, free = np.array(sketches, np.float32), np.ones(len(names), bool)
    groups = []
    while free.any():
        members: list[int] = []
        likeness = np.zeros(len(names))
        while len(members) < size and free.any():
            members.append(int(np.argmax(np.where(free, likeness, -1))))
            free[members[-1]] = False
            likeness = np.maximum(likeness, np.abs(table @ table[members[-1]]))
        groups.append([names[member] for member in sorted(members)])
    return groups
