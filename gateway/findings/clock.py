"""The local time of day and kind of day of each transaction."""

import time

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints

HOUR = 3_600
DAY = 86_400
_THURSDAY = 3  # the weekday of Unix time 0, counted from Monday


def duration(times: Floats) -> float:
    """The seconds that the transactions cover, or 0 if some have no time."""
    return float(np.ptp(times)) if len(times) and times.all() else 0.0


def local(times: Floats) -> Floats:
    """Seconds since 1970 on the wall clock, so that habits keep their hour when summer time begins."""
    hours, positions = np.unique(times // HOUR, return_inverse=True)
    offsets = np.array([time.localtime(hour * HOUR).tm_gmtoff for hour in hours])
    shifted: Floats = times + offsets[positions]
    return shifted


def is_weekend(local_times: Floats) -> Bools:
    return (local_times // DAY + _THURSDAY) % 7 >= 5


def hours_of_week(times: Floats) -> Ints:
    """The hour of the day, counted from 24 at the weekend."""
    local_times = local(times)
    return (local_times % DAY // HOUR + 24 * is_weekend(local_times)).astype(np.int64)
