"""A sensor's readings at given times."""

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.readings import Trace
from gateway.history import History

MOST_READ = 256  # sensors in one query, since reading a history is dear


def numbers_at(history: History, sensor: str, times: Floats) -> Floats:
    """The number in force at each time, or NaN where the history has none."""
    if sensor not in history.sensors or not times.all():
        return np.full(len(times), np.nan)
    return numbers_in(history.trace(sensor, times.min(), np.nextafter(times.max(), np.inf)), times)


def numbers_in(trace: Trace, times: Floats) -> Floats:
    """The number in force at each time, or NaN."""
    numbers: Floats = np.append(np.nan, trace.numbers)[np.searchsorted(trace.times, times, "right")]
    return numbers
