"""The history as the search for habits may see it: by its past alone.

A recording's bins are learnt from the whole file, its future too. So a number is cut only at its triggers:
the levels at which some switch is seen to act, as a fan does when the humidity reaches 70%.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Floats
from gateway.core.items import Item, Value
from gateway.core.readings import NUMBER, UNKNOWN, SensorInfo, States, Trace
from gateway.findings.alerts.numbers.grid import sample
from gateway.findings.alerts.trouble import Lesson
from gateway.history import History

# A switch's entries into a state are judged by this many, spread over the lesson.
_ENTRIES = 15
# At those times, the middle half of a number's readings lie within this share of their usual spread.
_NARROW = 0.2
# The reading that sets a switch off has overshot the trigger, so the trigger is near the least of them.
_NEAR_END = 1
_SAMPLES = 200


@dataclass(frozen=True)
class Unbinned:
    """A history whose states are its words, and its numbers cut at their triggers."""

    source: History
    start: float
    end: float
    sensors: Mapping[str, SensorInfo]
    outages: Sequence[tuple[float, float]]
    triggers: Mapping[str, Sequence[float]]

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        return self.source.trace(name, since, until)

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        trace = self.trace(name, since, until)
        if edges := self.triggers.get(name):
            codes = np.where(trace.codes == NUMBER, np.searchsorted(edges, trace.numbers, "right"), UNKNOWN)
            items = [_bin(name, rank, *ends) for rank, ends in enumerate(pairwise([None, *edges, None]))]
        else:
            words, codes = np.unique(labels_of(trace), return_inverse=True)
            codes = np.where(trace.codes >= NUMBER, codes, UNKNOWN)
            items = [Item(f"{name}={word}", {"label": word}, "state") for word in words.tolist()]
        return States(trace.times, codes.astype(np.int32), items)


def unbinned(lesson: Lesson, names: Sequence[str]) -> tuple[Unbinned, list[str]]:
    """That history, and which of these sensors have states in it."""
    switches = [name for name in names if not lesson.outlines[name].measure]
    entries = [times for name in switches for times in _entries(lesson.trace(name))]
    triggers = {}
    for name in sorted({*names} - {*switches}) if entries else ():
        if edges := _triggers(lesson.trace(name), np.array(entries), lesson):
            triggers[name] = edges
    source, until = lesson.history, lesson.until
    outages = [(first, min(last, until)) for first, last in source.outages if first < until]
    return Unbinned(source, source.start, until, lesson.sensors, outages, triggers), [*switches, *triggers]


def labels_of(trace: Trace) -> NDArray[np.str_]:
    """Each row's word, which is empty if it is unknown. A switch may be written as 0 and 1."""
    words = np.array([*trace.words, "", "0", "1"])
    unknown = len(trace.words)
    numbered = np.where(trace.codes == NUMBER, unknown + 1 + (trace.numbers != 0), unknown)
    return words[np.where(trace.codes >= 0, trace.codes, numbered)]


def _bin(name: str, rank: int, low: float | None, high: float | None) -> Item:
    """Named by its rank, so that a habit keeps its id when the trigger is learnt a little differently."""
    ends: dict[str, Value] = {key: end for key, end in (("low", low), ("high", high)) if end is not None}
    return Item(f"{name}={rank}", {"label": str(rank), **ends}, "state")


def _entries(trace: Trace) -> list[Floats]:
    labels = labels_of(trace)
    found = (trace.times[labels == word] for word in np.unique(labels).tolist() if word)
    return [
        times[np.linspace(0, len(times) - 1, _ENTRIES).astype(int)]
        for times in found
        if len(times) >= _ENTRIES
    ]


def _triggers(trace: Trace, entries: Floats, lesson: Lesson) -> list[float]:
    """The sharpest level at which a switch acts as the number rises, and the sharpest as it falls."""
    usual = sample(trace, np.linspace(max(lesson.since, trace.times[0]), trace.times[-1], _SAMPLES))
    usual = usual[~np.isnan(usual)]
    if not len(usual):
        return []
    rows = np.searchsorted(trace.times, entries, "right") - 1
    readings, changes = np.sort(trace.numbers[rows]), np.diff(trace.numbers, prepend=np.nan)[rows]
    widths = readings[:, -1 - _ENTRIES // 4] - readings[:, _ENTRIES // 4]
    narrow = widths < _NARROW * np.ptp(usual)
    edges = set()
    for direction in (1, -1):
        steady = narrow & (np.count_nonzero(direction * changes > 0, axis=1) >= _ENTRIES - _NEAR_END)
        if steady.any():
            sharpest = readings[np.argmin(np.where(steady, widths, np.inf))]
            lowest, highest = float(sharpest[_NEAR_END]), float(sharpest[-1 - _NEAR_END])
            above = trace.numbers[trace.numbers > highest]
            edges |= {lowest} if direction > 0 else {float(above.min())} if len(above) else set()
    return sorted(edge for edge in edges if not math.isnan(edge))
