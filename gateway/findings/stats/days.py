"""The same time of day on other days, which is what findings are compared with."""

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import DAY, HOUR, Calendar, is_weekend

HOURS_A_DAY = DAY // HOUR


def duration(times: Floats) -> float:
    """The seconds that the transactions cover, or 0 if some have no time."""
    return float(np.ptp(times)) if len(times) and times.all() else 0.0


def usual_step(times: Floats) -> float:
    """The seconds from one transaction to the next."""
    return float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 0.0


def hours_of_week(times: Floats, calendar: Calendar) -> Ints:
    """The local hour of the day, counted from 24 at the weekend."""
    days, seconds = np.divmod(calendar.local(times).astype(np.int64), DAY)
    hours: Ints = seconds // HOUR + HOURS_A_DAY * is_weekend(days)
    return hours
