"""The ways in which a level is compared with what is expected of it.

Each measure gives a residual: how far each reading is from one expectation, in the sensor's own unit. Arrays
have a row for each tick and a column for each sensor, with NaN where nothing is known.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, cast

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.findings.alerts.detector import Window
from gateway.findings.alerts.thresholds import Rule
from gateway.findings.roles import column_quantiles, name_words

TICK = 5.0 * MINUTE
TICKS_A_DAY = round(DAY / TICK)
STEP_FROM = (20.0 * MINUTE, 40.0 * MINUTE, 60.0 * MINUTE)  # a step is from the middle one of these readings
Comparison = Literal["set_point", "peers", "baseline", "relation", "step", "roughness"]


class Parameters:
    """Tuned on the scoreboard's sites, unless they say otherwise."""

    SETTLING = 6.0 * HOUR  # a room takes this long to follow its set-point
    AVERAGED, RECENT_DAYS = 4.0 * HOUR, 3
    SET_POINT_BOUND = 2.0  # no room is taken to be farther from its peers than this many times its miss
    HOURLY_DAYS = 7  # with fewer days, the baseline is the same at all hours
    RANGE_DAYS = 9  # fewer days have not shown a level's whole range
    # A relation is used where the other sensors explain this share of the variance.
    EXPLAINED, RIDGE = 0.98, 1e-3


class SetPoint(NamedTuple):
    """A level's set-point, and the values that it usually has."""

    name: str
    cools: bool
    lowest: float
    highest: float


@dataclass
class Baseline:
    """What is usual for a block of levels."""

    names: Sequence[str]
    pace: Ints  # the ticks from one of each sensor's readings to the next
    peers: Sequence[Ints]  # the columns of each group
    set_points: Mapping[int, Sequence[SetPoint]]  # by column
    hourly: Floats = field(init=False)  # the median in each hour of the day
    extent: Floats = field(init=False)  # from the lowest usual reading to the highest
    extremes: Floats = field(init=False)  # a row of the lowest readings and a row of the highest
    shift: Floats = field(init=False)  # how far the last few days have been from the hourly median
    related: Ints = field(init=False)  # the columns that predict each other
    centre: Floats = field(init=False)
    # The residuals of the related columns are `(values - centre) @ weights`.
    weights: Floats = field(init=False)

    def fit(self, values: Floats, hours: Ints) -> None:
        """Every third tick is enough."""
        values, hours = values[::3], hours[::3]
        low, median, high = column_quantiles(values, 0.01, 0.5, 0.99)
        by_hour = np.full((np.bincount(hours).max(initial=0), 24, len(self.names)), np.nan, values.dtype)
        order = np.argsort(hours, kind="stable")
        places = np.arange(len(order)) - hours[order].searchsorted(hours[order])
        by_hour[places, hours[order]] = values[order]
        hourly = column_quantiles(by_hour.reshape(len(by_hour), 24 * len(self.names)), 0.5).reshape(24, -1)
        days = np.count_nonzero(~np.isnan(values), axis=0) * 3 / TICKS_A_DAY
        self.hourly = np.where((days >= Parameters.HOURLY_DAYS - 1) & ~np.isnan(hourly), hourly, median)
        extremes = column_quantiles(values, 0.001, 0.999)
        self.extremes = np.where(days >= Parameters.RANGE_DAYS, extremes, np.nan)
        self.extent, self.shift = high - low, np.zeros_like(median)
        alone = (high > low) & (days >= max(0.75 * days.max(), Parameters.HOURLY_DAYS - 1))
        alone[np.concatenate([np.empty(0, int), *self.peers])] = False
        self._fit_relations(values.clip(low, high), np.flatnonzero(alone))

    def partners(self, column: int) -> list[int]:
        """The one or two columns that a related sensor's expectation leans on most."""
        weights = np.abs(self.weights[:, self.related.tolist().index(column)]) * self.extent[self.related]
        heaviest = (each for each in np.argsort(-weights) if weights[each] > weights.max() / 4)
        return [int(self.related[each]) for each in heaviest if self.related[each] != column][:2]

    def note_shift(self, readings: "Readings") -> None:
        self.shift = column_quantiles(readings.from_hour[-Parameters.RECENT_DAYS * TICKS_A_DAY :: 3], 0.5)[0]

    def _fit_relations(self, values: Floats, columns: Ints) -> None:
        """Regresses each sensor on the others, by way of the inverse of their correlations."""
        self.related, self.centre, self.weights = columns[:0], np.empty(0), np.empty((0, 0))
        for _ in range(2):  # the second time, among only those that proved to be related
            rows = values[:, columns].astype(np.float64)
            rows = rows[~np.isnan(rows).any(axis=1)]
            if len(columns) < 2 or len(rows) < TICKS_A_DAY or not rows.std(axis=0).all():
                return
            precision = np.linalg.inv(np.corrcoef(rows.T) + Parameters.RIDGE * np.eye(len(columns)))
            explained = 1 - 1 / np.diag(precision) >= Parameters.EXPLAINED
            fitted, columns = columns, columns[explained]
        spread = rows.std(axis=0)
        self.related, self.centre = fitted, rows.mean(axis=0)
        self.weights = precision / np.diag(precision) * spread / spread[:, None]


def set_points_of(name: str, window: Window) -> list[SetPoint]:
    found = []
    for each in window.roles.set_points.get(name, ()):
        low, high = column_quantiles(window.table([each], window.ticks(HOUR)), 0.05, 0.95)[:, 0].tolist()
        cools = bool(name_words(window.sensors[each]) & {"cool", "cooling", "high", "fridge", "freezer"})
        found.append(SetPoint(each, cools, low, high))
    return found


def lagged(values: Floats, ticks: int) -> Floats:
    earlier = np.empty_like(values)
    earlier[:ticks], earlier[ticks:] = np.nan, values[: max(len(values) - ticks, 0)]
    return earlier


def rolling(extreme: np.ufunc, values: Floats, ticks: int) -> Floats:
    """The least or the most of the last so many ticks, in a few passes that each double the span."""
    span = 1
    while span < ticks:
        more = min(span, ticks - span)
        values, span = extreme(values, lagged(values, more)), span + more
    return values


def _middle(first: Floats, second: Floats, third: Floats) -> Floats:
    middle: Floats = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    return middle


def _towards_zero(residual: Floats, bound: Floats) -> Floats:
    """The residual, but no farther from zero than the bound, and zero if their signs differ."""
    return _middle(residual, bound, np.zeros_like(residual))


class Readings:
    """A block's readings at some ticks, and each measure's residuals."""

    def __init__(self, baseline: Baseline, window: Window, ticks: Floats) -> None:
        self.baseline, self.ticks, self._window = baseline, ticks, window
        offsets = window.calendar.offset(float(ticks[0])), window.calendar.offset(float(ticks[-1]))
        local = ticks + offsets[0] if offsets[0] == offsets[1] else window.calendar.local(ticks)
        self.hours = (local / HOUR).astype(np.int64) % 24
        # Single precision is enough, and takes half the time.
        self.values = cast(Floats, window.table(baseline.names, ticks).astype(np.float32))
        self._jitter = np.full_like(self.values, np.nan)
        for column, (name, pace) in enumerate(zip(baseline.names, baseline.pace.tolist(), strict=True)):
            raw = self.values[:, column]
            self._jitter[:, column] = self._jitter_of(name, raw, pace)
            # The middle one of the last three readings, so that a single wild one is passed over.
            self.values[:, column] = _middle(raw, lagged(raw, pace), lagged(raw, 2 * pace))

    def _jitter_of(self, name: str, raw: Floats, pace: int) -> Floats | float:
        """How far it has moved in each of its last three intervals, beyond where it was going."""
        if name not in self._window.history.sensors:
            return np.nan
        trace = self._window.trace(name, self.ticks[0])
        known = ~np.isnan(trace.numbers)
        moves = np.abs(np.diff(trace.numbers[known].clip(-1e9, 1e9)))
        travelled = np.concatenate([[0.0, 0.0], np.cumsum(moves)])[
            trace.times[known].searchsorted(self.ticks, "right")
        ]
        moved = travelled - lagged(travelled, pace)
        least = np.minimum(moved, np.minimum(lagged(moved, pace), lagged(moved, 2 * pace)))
        jitter: Floats = np.maximum(least - np.abs(raw - lagged(raw, 3 * pace)) / 3, 0)
        return jitter

    @cached_property
    def _settings(self) -> dict[str, Floats]:
        names = sorted({each.name for own in self.baseline.set_points.values() for each in own})
        return dict(zip(names, self._window.table(names, self.ticks).T, strict=True))

    def setting(self, set_point: SetPoint, row: int) -> float:
        return float(self._settings[set_point.name][row])

    def _unexplained(self, residual: Floats) -> Floats:
        """A level may stray as far as its set-point has lately strayed from its usual values."""
        settling = round(Parameters.SETTLING / TICK)
        for column, set_points in self.baseline.set_points.items():
            for name, _, lowest, highest in set_points:
                settings = self._settings[name]
                if np.any((settings < lowest) | (settings > highest)):
                    lowered = np.fmin(rolling(np.fmin, settings, settling) - lowest, 0)
                    raised = np.fmax(rolling(np.fmax, settings, settling) - highest, 0)
                    residual[:, column] -= residual[:, column].clip(lowered, raised)
        return residual

    @cached_property
    def from_hour(self) -> Floats:
        return np.subtract(self.values, self.baseline.hourly[self.hours], order="F")

    @cached_property
    def is_sound(self) -> Bools:
        """A reading that is far out says nothing of what the others should read."""
        return np.abs(self.from_hour) <= self.baseline.extent

    @cached_property
    def from_baseline(self) -> Floats:
        """A level may stay where its last few days have been, since the seasons move it."""
        shift = self.baseline.shift
        return self._unexplained(self.from_hour - self.from_hour.clip(np.fmin(shift, 0), np.fmax(shift, 0)))

    @cached_property
    def averaged(self) -> Floats:
        """The mean residual of some hours, which shows a fault in a level that swings widely."""
        ticks, residual = round(Parameters.AVERAGED / TICK), self.from_baseline
        sums = np.cumsum(np.nan_to_num(residual).clip(-1e9, 1e9), axis=0, dtype=np.float64)
        return _towards_zero(((sums - lagged(sums, ticks)) / ticks).astype(residual.dtype), residual)

    @cached_property
    def from_range(self) -> Floats:
        """How far it is beyond all that it has read."""
        return _towards_zero(self.values - self.values.clip(*self.baseline.extremes), self.from_baseline)

    @cached_property
    def from_peers(self) -> Floats:
        """What is left once the peers' common move is taken off. One that has not moved is never blamed."""
        residual = np.full_like(self.values, np.nan)
        for columns in self.baseline.peers:
            own = self.from_hour[:, columns]
            sound = self.is_sound[:, columns]
            ordered, known = np.sort(np.where(sound, own, np.nan), axis=1), sound.sum(axis=1)
            rows = np.arange(len(own))
            # If half have moved, as the thermometers of one room do, the half that has not is believed.
            common = _towards_zero(ordered[rows, (known - 1) // 2], ordered[rows, known // 2])
            residual[:, columns] = _towards_zero(own - np.where(known > 1, common, np.nan)[:, None], 2 * own)
        # A room that is as it is set to be is well.
        for column, set_points in self.baseline.set_points.items():
            bound = Parameters.SET_POINT_BOUND * self.from_set_point[:, column]
            low = np.fmin(bound, 0) if not all(each.cools for each in set_points) else -np.inf
            high = np.fmax(bound, 0) if any(each.cools for each in set_points) else np.inf
            unset = np.isnan(bound)
            residual[:, column] = np.where(unset, residual[:, column], residual[:, column].clip(low, high))
        return self._unexplained(residual)

    @cached_property
    def from_set_point(self) -> Floats:
        """Only on the side that the set-point guards: heating cannot cool a room in summer."""
        residual = np.full_like(self.values, np.nan)
        for column, set_points in self.baseline.set_points.items():
            misses = [self.values[:, column] - self._settings[each.name] for each in set_points]
            sides = (np.maximum if each.cools else np.minimum for each in set_points)
            residual[:, column] = sum(side(miss, 0) for side, miss in zip(sides, misses, strict=True))
        return residual

    @cached_property
    def from_relations(self) -> Floats:
        residual, baseline = np.full_like(self.values, np.nan), self.baseline
        columns = baseline.related
        sound = np.where(self.is_sound[:, columns], self.values[:, columns], np.nan)
        residual[:, columns] = (sound - baseline.centre) @ baseline.weights
        return residual

    @cached_property
    def step(self) -> Floats:
        """Coming back to the baseline is no step."""
        before = _middle(*(lagged(self.values, round(seconds / TICK)) for seconds in STEP_FROM))
        return _towards_zero(self.values - before, 2 * self.from_baseline)

    @property
    def roughness(self) -> Floats:
        return np.where(np.isnan(self.values), np.nan, self._jitter)


class Measure(NamedTuple):
    """A residual, how long it must last, and the rule for its threshold."""

    comparison: Comparison
    residual: Callable[[Readings], Floats]
    lasting: float
    rule: Rule
    least: float  # in amounts that a person would notice

    def applies(self, baseline: Baseline) -> bool:
        needs = {"set_point": baseline.set_points, "peers": baseline.peers, "relation": baseline.related}
        return self.comparison not in needs or len(needs[self.comparison]) > 0

    def sustained(self, readings: Readings) -> tuple[Floats, Floats]:
        """How far below and how far above it has stayed throughout the time that it must last."""
        residual, ticks = self.residual(readings), round(self.lasting / TICK) + 1
        return -rolling(np.maximum, residual, ticks), rolling(np.minimum, residual, ticks)


# The most telling first. The multiples and times are tuned on the scoreboard's sites.
MEASURES = (
    Measure("set_point", lambda each: each.from_set_point, 1.0 * HOUR, Rule(2.5), 1.0),
    Measure("peers", lambda each: each.from_peers, 45.0 * MINUTE, Rule(2.5), 1.0),
    Measure("baseline", lambda each: each.from_baseline, 30.0 * MINUTE, Rule(3.0), 2.0),
    Measure("baseline", lambda each: each.averaged, 30.0 * MINUTE, Rule(3.0), 2.0),
    Measure("baseline", lambda each: each.from_range, 30.0 * MINUTE, Rule(0.0, 0.0), 1.0),
    Measure("relation", lambda each: each.from_relations, 30.0 * MINUTE, Rule(4.0, 2.0), 0.12),
    Measure("step", lambda each: each.step, 0.0, Rule(3.0), 2.0),
    Measure("roughness", lambda each: each.roughness, 0.0, Rule(4.0), 2.0),
)
