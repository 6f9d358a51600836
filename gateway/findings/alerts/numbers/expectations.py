"""What each number of a group is expected to read, in four ways.

Arrays of readings have a row for each tick and a column for each sensor, with NaN where one is unknown.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints

HOURS = 24
# Keeps the regressions well behaved when two sensors say the same thing.
_RIDGE = 3e-4
# A relation that leans this much on sensors that are unknown, in its own errors, is not judged.
_MOST_LEANING = 1.0
# No hour is taken to be steadier than this share of the sensor's whole spread.
_LEAST_HOURLY_SPREAD = 0.25


class Basis(IntEnum):
    """What a reading is compared with."""

    LEVEL = 0  # the sensor's own mean
    HOUR = 1  # its mean at that time of day
    OTHERS = 2  # what the other sensors suggest
    COURSE = 3  # what they and the tick before suggest


class Regression(NamedTuple):
    """Each sensor's error is `(inputs - centre) @ weights`, in units of its usual error."""

    centre: Floats
    weights: Floats  # a row for each input and a column for each sensor; the sensors are the first inputs

    def errors(self, inputs: Floats) -> Floats:
        unknown = np.isnan(inputs)
        errors: Floats = np.where(unknown, 0.0, inputs - self.centre) @ self.weights
        if unknown.any():
            errors[unknown @ np.abs(self.weights) > _MOST_LEANING] = np.nan
            errors[unknown[:, : errors.shape[1]]] = np.nan
        return errors


class Moments(NamedTuple):
    """The sums from which a regression is fitted. Those of two periods add up."""

    rows: int
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, inputs: Floats) -> "Moments":
        return cls(len(inputs), inputs.sum(axis=0), inputs.T @ inputs)

    def plus(self, part: "Moments") -> "Moments":
        return Moments(self.rows + part.rows, self.sums + part.sums, self.products + part.products)

    def without(self, part: "Moments") -> "Moments":
        return Moments(self.rows - part.rows, self.sums - part.sums, self.products - part.products)

    def regression(self, linked: Bools, sensors: int) -> Regression:
        """Each of the first `sensors` inputs from the other linked ones. Only `len(linked)` are used."""
        used = len(linked)
        centre = self.sums[:used] / max(self.rows, 1)
        covariance = self.products[:used, :used] / max(self.rows, 1) - np.outer(centre, centre)
        covariance *= np.outer(linked, linked) | np.eye(used, dtype=bool)
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(used))[:, :sensors]
        return Regression(centre, precision / np.sqrt(np.diag(precision)))


class Expectations(NamedTuple):
    """All four, for standardised readings."""

    level: Floats
    hourly: Floats  # a row for each hour of the day
    hourly_spread: Floats
    others: Regression
    course: Regression

    def departures(self, readings: Floats, trusted: Floats, before: Floats, hours: Ints) -> Floats:
        """By tick, basis and sensor. Relations see only `trusted` readings, and those of the tick before."""
        return np.stack(
            [
                readings - self.level,
                (readings - self.hourly[hours]) / self.hourly_spread[hours],
                self.others.errors(trusted),
                self.course.errors(np.hstack([trusted, before])),
            ],
            axis=1,
            dtype=np.float32,
        )

    def play(self, errors: Floats, before: Floats, hours: Ints) -> Floats:
        """How far such errors in the readings, and in those of the tick before, move each departure."""
        both = np.nan_to_num(np.hstack([errors, before]))
        others, course = errors @ np.abs(self.others.weights), both @ np.abs(self.course.weights)
        return np.stack([errors, errors / self.hourly_spread[hours], others, course], axis=1)

    def unit(self, basis: Basis, hour: int, column: int) -> float:
        """The change in a standardised reading that moves its departure by one."""
        if basis == Basis.HOUR:
            return float(self.hourly_spread[hour, column])
        if basis == Basis.LEVEL:
            return 1.0
        return float(1 / (self.others if basis == Basis.OTHERS else self.course).weights[column, column])


def known_mean(values: Floats) -> Floats:
    """Of each column, or 0 if none of it is known."""
    known = ~np.isnan(values)
    mean: Floats = np.where(known, values, 0.0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return mean


def daily_profile(readings: Floats, hours: Ints) -> tuple[Floats, Floats]:
    """The mean and the spread in each hour. The hours on either side count, since no day is on time."""
    known = ~np.isnan(readings)
    filled = np.where(known, readings, 0.0)
    apart = (np.arange(HOURS)[:, None] - np.arange(HOURS)) % HOURS
    near = np.isin(apart, (0, 1, HOURS - 1)).astype(np.float64)[:, hours]
    counts = np.maximum(near @ known, 1)
    mean = near @ filled / counts
    spread = np.sqrt(np.maximum(near @ filled**2 / counts - mean**2, 0))
    return mean, np.maximum(spread, _LEAST_HOURLY_SPREAD)
