"""A step is what a sensor does: it enters a state, passes an edge of its bins, or sends an event."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import HOUR
from gateway.core.items import Item
from gateway.core.readings import UNKNOWN, SensorInfo, States

# A sensor "ends" when it goes back to the state in which it spends most of its time.
StepKind = Literal["begins", "ends", "rises", "falls", "event"]

# Fewer occasions than this make no habit.
MIN_OCCASIONS = 5
# Steps closer together than this are one occasion: a door that swings, or a person who turns over in bed.
BURST = 120.0
# A number with fine bins takes part through the edges that it passes most often.
MOST_EDGES = 3
_LONGEST_COUNTED = 12 * HOUR


class Spells(NamedTuple):
    """The finished stays in one state."""

    starts: Floats
    lengths: Floats


@dataclass(frozen=True, eq=False)
class Step:
    """Row i lasts from `times[i]` to the next time. Row 0 starts at minus infinity, and is unknown."""

    sensor: SensorInfo
    item: Item  # the state or bin that it enters
    kind: StepKind
    times: Floats
    known: Bools  # by row: the sensor has a reading
    inside: Bools  # by row: it is in the state, or past the edge, so it cannot take the step
    taken: Bools  # by row: the row starts with the step
    edge: float | None = None

    @property
    def key(self) -> str:
        """The same for the same step in any period."""
        return f"{self.item.name} {self.kind}" if self.edge is not None else self.item.name

    @cached_property
    def entries(self) -> Floats:
        return self.times[self.taken]

    @cached_property
    def onsets(self) -> Floats:
        """The entries that can start something. A sensor has only ended once it stays at rest."""
        if self.kind != "ends":
            return self.entries
        lasts = np.diff(self.times, append=math.inf) >= BURST
        return self.times[self.taken & lasts]

    @cached_property
    def _next_entry(self) -> Floats:
        """By row: when the step is next taken, or NaN if the sensor is unknown or has taken it already."""
        following = np.append(self.entries, math.inf)[np.cumsum(self.taken)]
        return np.where(self.known & ~self.inside, following, np.nan)

    def rows_before(self, moments: Floats) -> Ints:
        return np.searchsorted(self.times, moments) - 1

    def next_from(self, moments: Floats) -> Floats:
        """When the step is next taken, whatever state the sensor is in. Infinity if it never is."""
        following: Floats = np.append(self.entries, math.inf)[np.searchsorted(self.entries, moments)]
        return following

    def waits(self, moments: Floats) -> Floats:
        """How long after each moment the step was taken. NaN where it could not be."""
        waits: Floats = self._next_entry[self.rows_before(moments)] - moments
        return waits

    def spells(self) -> Spells:
        """Stays that began and ended in plain sight."""
        rows = np.flatnonzero(self.taken[1:-1] & self.known[:-2] & self.known[2:]) + 1
        return Spells(self.times[rows], self.times[rows + 1] - self.times[rows])

    @property
    def nbytes(self) -> int:
        arrays_of_times = 4  # times, entries, onsets and next entries
        return arrays_of_times * self.times.nbytes


def first_in(times: Floats, quiet: float) -> Bools:
    """Which of these times have no other in the `quiet` seconds before."""
    return np.diff(times, prepend=-math.inf) > quiet


def steps_of(
    sensor: SensorInfo, states: States, end: float, outages: Sequence[tuple[float, float]]
) -> list[Step]:
    """The steps that a sensor takes often enough to have a habit."""
    if len(states.times) < MIN_OCCASIONS:
        return []
    if sensor.role == "event":
        steps = _events(sensor, states)
    else:
        states = _unknown_during(states, outages)
        steps = _crossings(sensor, states) if _is_level(states.items) else _state_changes(sensor, states, end)
    return [step for step in steps if len(step.entries) >= MIN_OCCASIONS]


def _is_level(items: Sequence[Item]) -> bool:
    """Numbers are levels, unless they only take exact values, as a switch's 0 and 1 do."""
    return any(item.attributes.get("low") != item.attributes.get("high") for item in items)


def _unknown_during(states: States, outages: Sequence[tuple[float, float]]) -> States:
    """A change that is first heard after an outage happened at no known time, so an outage starts afresh."""
    spans = np.array([span for span in outages if span[1] > states.times[0]], np.float64).reshape(-1, 2)
    if not len(spans):
        return states
    starts, stops = spans.T
    outside = np.searchsorted(spans.ravel(), states.times) % 2 == 0
    resumed = states.codes[np.searchsorted(states.times, stops, "right") - 1]
    times = np.concatenate((states.times[outside], starts, stops))
    codes = np.concatenate((states.codes[outside], np.full(len(starts), UNKNOWN, np.int32), resumed))
    order = np.argsort(times, kind="stable")
    return States(times[order], codes[order], states.items)


def _events(sensor: SensorInfo, states: States) -> Iterator[Step]:
    for code, item in enumerate(states.items):
        happened = states.times[states.codes == code]
        times = np.concatenate(([-math.inf, np.nextafter(states.times[0], 0)], happened))
        rows = np.arange(len(times))
        yield Step(sensor, item, "event", times, rows > 0, np.zeros(len(times), np.bool_), rows > 1)


def _state_changes(sensor: SensorInfo, states: States, end: float) -> Iterator[Step]:
    known = states.codes >= 0
    lengths = np.diff(states.times, append=end)
    # Capped, so that a switch that was once stuck on for a week still rests when it is off.
    time_in = np.bincount(
        states.codes[known], np.minimum(lengths[known], _LONGEST_COUNTED), len(states.items)
    )
    for code in np.flatnonzero(np.bincount(states.codes[known]) >= MIN_OCCASIONS).tolist():
        kind: StepKind = "ends" if code == time_in.argmax() else "begins"
        yield _step(sensor, states.items[code], kind, states.times, known, states.codes == code)


def _crossings(sensor: SensorInfo, states: States) -> Iterator[Step]:
    bins = [code for code, item in enumerate(states.items) if {"low", "high"} & item.attributes.keys()]
    bins.sort(key=lambda code: _bounds(states.items[code]))
    rank_of = np.full(len(states.items) + 1, UNKNOWN)
    rank_of[bins] = np.arange(len(bins))
    ranks = rank_of[np.where(states.codes >= 0, states.codes, len(states.items))]
    known = ranks >= 0
    passes = {rank: np.count_nonzero(np.diff(ranks[known] >= rank)) for rank in range(1, len(bins))}
    for rank in sorted(passes, key=lambda rank: -passes[rank])[:MOST_EDGES]:
        below, above = states.items[bins[rank - 1]], states.items[bins[rank]]
        edge = _bounds(above)[0]
        yield _step(sensor, above, "rises", states.times, known, ranks >= rank, edge)
        yield _step(sensor, below, "falls", states.times, known, ranks < rank, edge)


def _bounds(item: Item) -> tuple[float, float]:
    return float(item.attributes.get("low", -math.inf)), float(item.attributes.get("high", math.inf))


def _step(
    sensor: SensorInfo,
    item: Item,
    kind: StepKind,
    times: Floats,
    known: Bools,
    inside: Bools,
    edge: float | None = None,
) -> Step:
    times = np.concatenate(([-math.inf], times))
    known, inside = np.concatenate(([False], known)), np.concatenate(([False], inside & known))
    differs = np.concatenate(([True], np.diff(known) | np.diff(inside)))
    times, known, inside = times[differs], known[differs], inside[differs]
    taken = inside & np.concatenate(([False], known[:-1]))
    return Step(sensor, item, kind, times, known, inside, taken, edge)
