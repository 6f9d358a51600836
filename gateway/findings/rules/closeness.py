"""How closely two numbers move together, whatever their bins and the tick.

Many rooms tie for the best wording of a fact, and the least change of a bin would pick another. Spearman's
rank correlation of the readings themselves picks the same example from one day to the next.
"""

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.findings.series.sampling import numbers_at
from gateway.findings.series.series import Series
from gateway.history import History

SAMPLES = 1_000  # evenly spaced: one every ten minutes of a week
MOST_READ = 256  # sensors, since reading a history is dear


class Closeness:
    """Compares the sensors of a series' rules, reading each one's history once."""

    def __init__(self, series: Series, history: History) -> None:
        self._series, self._history = series, history
        self._times = np.linspace(series.times.min(), series.times.max(), SAMPLES)
        self._readings: dict[str, Floats] = {}

    def of(self, rule: Ints) -> float:
        """From 0 to 1. It is 0 unless the rule is about just two numbers that are in the history."""
        names = self._series.sensor_names(rule)
        if not len(names) == len(rule) == 2:
            return 0.0
        one, other = map(self._numbers, names)
        known = ~np.isnan(one + other)
        first, second = _centred_ranks(one[known]), _centred_ranks(other[known])
        spread = np.sqrt((first @ first) * (second @ second))
        return float(abs(first @ second) / spread) if spread else 0.0

    def _numbers(self, name: str) -> Floats:
        if name not in self._readings:
            if len(self._readings) >= MOST_READ:
                return np.full(SAMPLES, np.nan)
            self._readings[name] = numbers_at(self._history, name, self._times)
        return self._readings[name]


def _centred_ranks(values: Floats) -> Floats:
    """Twice each value's rank, less their mean. Equal values share a rank."""
    ordered = np.sort(values)
    doubled = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    return (doubled - len(values)).astype(np.float64)
