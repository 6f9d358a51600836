"""What is learnt of one group of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import WEEK
from gateway.findings.alerts.numbers.expectations import (
    Basis,
    Expectations,
    Moments,
    daily_profile,
    known_mean,
)
from gateway.findings.alerts.numbers.reach import Reach, Standard, reach_of
from gateway.findings.alerts.rounding import usual_roundness

# The reach is measured on each fifth of the lesson, against what the other four suggest.
_FOLDS = 5
# A sensor's drift is the share of its variance that lies between the tenths of the lesson. The more it has
# drifted, the less the lesson says of where it will go.
_DRIFT_PARTS = 10
# In a lesson shorter than a week, two sensors that drift more than this seem related whether they are or not.
_MOST_DRIFT = 0.5
# A sensor that is unknown more often than this would cost the others too many of their rows.
_MOST_UNKNOWN = 0.25
_ROWS_AN_INPUT = 5
# An average is judged once the lesson holds this many of its span.
_SPANS_IN_A_LESSON = 10
# The share of a sensor's variance that the hour or the others must explain, to be worth comparing with.
_LEAST_EXPLAINED = 0.3
# No reach is less than this share of the group's middle one, in case the lesson was calm by luck.
_LEAST_REACH = 0.5
# The spread that a constant is given, as a share of its value.
_SPREAD_OF_CONSTANT, _NO_SPREAD = 0.01, 1e-100
# In spreads. A farther reading would swamp the running sums of the ticks after it.
_FARTHEST = 1e6


@dataclass(frozen=True)
class GroupModel:
    """Readings are standardised by `mean` and `spread` before they meet the expectations."""

    names: Sequence[str]
    mean: Floats
    spread: Floats
    lowest: Floats
    highest: Floats
    expectations: Expectations
    reach: Reach
    roundness: Floats

    def departures(self, values: Floats, errors: Floats, hours: Ints, margin: float) -> Floats:
        """Less what the readings' rounding `errors` explain.

        A reading that is plainly wrong is kept out of relations, or it would make others look wrong.
        """
        readings = np.clip((values - self.mean) / self.spread, -_FARTHEST, _FARTHEST)
        below, above = (margin * side[0, Basis.LEVEL] for side in self.reach)
        trusted = np.where((readings < -below) | (readings > above), np.nan, readings)
        departures = self.expectations.departures(readings, trusted, _tick_before(trusted), hours)
        if (errors := errors / self.spread).any():
            play = self.expectations.play(errors, _tick_before(errors), hours)
            departures -= np.clip(departures, -play, play)
        return departures


def learn_group(
    names: Sequence[str], values: Floats, hours: Ints, step: float, standard: Standard
) -> GroupModel:
    mean = known_mean(values)
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    spread = np.sqrt(known_mean((values - mean) ** 2))
    spread = np.where(
        (highest > lowest) & (spread > _NO_SPREAD),
        spread,
        _SPREAD_OF_CONSTANT * np.where(np.abs(mean) > _NO_SPREAD, np.abs(mean), 1),
    )
    readings = (values - mean) / spread
    known = ~np.isnan(readings)
    watched = known.sum(axis=0) * step
    drift = np.var([known_mean(part) for part in np.array_split(readings, _DRIFT_PARTS)], axis=0)
    present = (known.mean(axis=0) >= 1 - _MOST_UNKNOWN) & known[-len(known) // _DRIFT_PARTS :].any(axis=0)
    linked = present & ((drift < _MOST_DRIFT) | (watched >= WEEK))
    resolution = _resolution(readings)
    expectations, departures, rows = _fit(readings, hours, present, linked)

    judged = np.zeros((len(Basis), len(names)), bool)
    judged[list(standard.bases)] = True
    judged[Basis.HOUR] &= (watched >= WEEK) & (expectations.hourly.var(axis=0) >= _LEAST_EXPLAINED)
    judged[Basis.OTHERS] &= linked & (1 - np.diag(expectations.others.weights) ** -2.0 >= _LEAST_EXPLAINED)
    judged[Basis.OTHERS] &= rows >= _ROWS_AN_INPUT * linked.sum()
    judged[Basis.COURSE] &= present & (rows >= _ROWS_AN_INPUT * 2 * present.sum())
    # A few days have not shown all that a week holds.
    youth = np.sqrt(np.maximum(standard.full_lesson / watched, 1))
    caution = (
        youth
        * (1 + standard.sampling_allowance / np.sqrt(known.sum(axis=0)))
        * (1 + standard.drift_allowance * drift)
    )
    reach = Reach(
        *(_widened(side, judged, resolution, caution, standard) for side in reach_of(departures, standard))
    )
    too_long = np.array(standard.spans)[:, None, None] * _SPANS_IN_A_LESSON > known.sum(axis=0)
    reach = Reach(*(np.where(too_long, np.inf, side) for side in reach))
    return GroupModel(names, mean, spread, lowest, highest, expectations, reach, usual_roundness(values))


def _tick_before(readings: Floats) -> Floats:
    return np.vstack([np.full_like(readings[:1], np.nan), readings[:-1]])


def _fit(readings: Floats, hours: Ints, present: Bools, linked: Bools) -> tuple[Expectations, Floats, int]:
    """The expectations, the held-out departures from them, and the rows that the regressions rest on."""
    before, sensors = _tick_before(readings), readings.shape[1]
    folds = [slice(*edges) for edges in pairwise(np.linspace(0, len(readings), _FOLDS + 1).astype(int))]
    parts = []
    for fold in folds:
        inputs = np.where(np.tile(present, 2), np.hstack([readings[fold], before[fold]]), 0.0)
        parts.append(Moments.of(inputs[~np.isnan(inputs).any(axis=1)]))
    whole = reduce(Moments.plus, parts)
    profile = daily_profile(readings, hours)

    def expectations(moments: Moments) -> Expectations:
        others, course = (moments.regression(used, sensors) for used in (linked, np.tile(present, 2)))
        return Expectations(others.centre, *profile, others, course)

    departures = np.empty((len(readings), len(Basis), sensors), np.float32)
    for fold, part in zip(folds, parts, strict=True):
        departures[fold] = expectations(whole.without(part)).departures(
            readings[fold], readings[fold], before[fold], hours[fold]
        )
    return expectations(whole), departures, whole.rows  # type: ignore[return-value]


def _resolution(readings: Floats) -> Floats:
    """The least step that each sensor has been seen to take."""
    steps = np.abs(np.diff(readings, axis=0))
    least: Floats = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.where(np.isfinite(least), least, 1.0)


def _widened(side: Floats, judged: Bools, resolution: Floats, caution: Floats, standard: Standard) -> Floats:
    middle = np.median(side[:, judged], axis=1)[:, None, None]
    side = np.maximum(side, np.maximum(_LEAST_REACH * middle, standard.least_reach))
    side[0, Basis.LEVEL] = np.maximum(side[0, Basis.LEVEL], resolution)
    return np.where(judged, side * caution, np.inf)
