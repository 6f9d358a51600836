"""The same time of day on other days, which is what findings are compared with.

People and buildings keep daily and weekly hours, so two things that merely happen at the same hour go
together just as well when one of them is taken from another day. The other days are near, which leaves out
the seasons, and of the same kind, weekday or weekend. `LocalPeriod` gives them for single moments, and
`Slots` for a whole series.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, WEEKDAYS, Calendar, is_weekend

# Promises in the manual.
_SHIFTS = np.array([*range(1, 15), 21, 28])  # a moment is compared with these many days before and after
_NEAREST_DAYS = 8  # a slot is compared with this many days
_DAYS_FOR_SAME_WEEKDAY = 56  # from then on, a Monday has enough other Mondays to be compared with them alone

HOURS_A_DAY = DAY // HOUR

Table = NDArray[np.float32]  # [day, slot]


def duration(times: Floats) -> float:
    """The seconds that the transactions cover, or 0 if some have no time."""
    return float(np.ptp(times)) if len(times) and times.all() else 0.0


def usual_step(times: Floats) -> float:
    """The seconds from one transaction to the next."""
    return float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 0.0


class Controls(NamedTuple):
    """Some moments on other days, with a row for each shift and a column for each moment."""

    times: Floats
    comparable: Bools  # the same kind of day, within the period
    same_weekday: Bools


@dataclass(frozen=True)
class LocalPeriod:
    """A stretch of the history, in local days."""

    start: float
    end: float
    calendar: Calendar

    @cached_property
    def days(self) -> Ints:
        first, last = self.calendar.days(np.array([self.start, self.end])).tolist()
        return np.arange(first, last + 1)

    def controls(self, times: Floats) -> Controls:
        """The same local times on other days."""
        shifts = _SHIFTS[self.end - self.start > _SHIFTS * DAY]
        shifts = np.concatenate((-shifts, shifts))[:, None]
        local = self.calendar.local(times)
        days = (local // DAY).astype(np.int64)
        moved = self.moments(days + shifts, local % DAY)
        comparable = (is_weekend(days + shifts) == is_weekend(days)) & self.covers(moved)
        return Controls(moved, comparable, comparable & (shifts % len(WEEKDAYS) == 0))

    def moments(self, days: Ints, times_of_day: Floats | float) -> Floats:
        """When the wall clock read these times on these days. Each day goes by its offset at noon."""
        moments: Floats = days * DAY + times_of_day - self._offsets.take(days - self.days[0], mode="clip")
        return moments

    def covers(self, times: Floats) -> Bools:
        return (times >= self.start) & (times <= self.end)

    @cached_property
    def _offsets(self) -> Floats:
        noons = (self.days + 0.5) * DAY
        return self.calendar.local(noons) - noons


class Slots:
    """Local times in slots of one length, as arrays of [day, slot]."""

    def __init__(self, local_times: Ints, length: int) -> None:
        day_of = local_times // DAY
        first = day_of.min()
        is_present = np.bincount(day_of - first) > 0
        days, rows = first + np.flatnonzero(is_present), np.cumsum(is_present) - 1
        self.shape = len(days), DAY // length
        self.numbers: Ints = rows[day_of - first] * (DAY // length) + local_times % DAY // length  # by time
        self._other_days = _other_days(days)
        self.other_days_count: Ints = (self._other_days >= 0).sum(axis=1)  # by day

    def means(self, values: Floats) -> Floats:
        """Of the values at those times. NaN is unknown."""
        known = ~np.isnan(values)
        sums, counts = (
            np.bincount(self.numbers[known], of, prod(self.shape)) for of in (values[known], None)
        )
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan).reshape(self.shape)

    def sum_on_other_days(self, table: Table) -> Table:
        padded = np.vstack([table, np.zeros_like(table[0])])
        total: Table = padded[self._other_days].sum(axis=1)
        return total


def _other_days(days: Ints) -> Ints:
    """By day: the nearest others of its kind, or of any kind if it has none. -1 fills the rest."""
    kinds = days % len(WEEKDAYS) if len(days) >= _DAYS_FOR_SAME_WEEKDAY else is_weekend(days)
    chosen = np.full((len(days), _NEAREST_DAYS), -1)
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        pool = own if len(own) > 1 else np.arange(len(days))
        # The nearest are among as many to either side.
        places = np.searchsorted(pool, own)[:, None] + np.r_[-_NEAREST_DAYS:0, 1 : _NEAREST_DAYS + 1]
        others = np.where((places >= 0) & (places < len(pool)), pool.take(places, mode="clip"), -1)
        distances = np.where(others >= 0, np.abs(days[others] - days[own, None]), np.inf)
        chosen[own] = np.take_along_axis(others, distances.argsort(kind="stable")[:, :_NEAREST_DAYS], axis=1)
    return chosen
