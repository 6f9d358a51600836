"""The times that are asked about, and the other times that they are compared with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, Calendar, is_weekend
from gateway.findings.stats import days

# Promises in the manual.
UNTIMED = 3 * HOUR  # data that covers less is a replay or a quick trial, and has no time of day
MATCHED = 0.5  # the other times have seen an hour or kind of day if they match this share of the rows
# A resource limit: a number's threshold is chosen on this many rows of each kind.
SAMPLE_ROWS = 1_500


@dataclass(frozen=True)
class Periods:
    """Each array has an entry for each row, which is one moment or one transaction."""

    times: Floats
    during: Bools
    otherwise: Bools
    strata: Ints  # a row is compared with those of its own hour and kind of day
    lacks_hours: bool = False  # the other times have not seen this time of day
    lacks_days: bool = False  # or this kind of day

    @cached_property
    def step(self) -> float:
        """The seconds from one row to the next, or 0 if they have no times."""
        return days.usual_step(self.times)

    @cached_property
    def spans(self) -> Ints:
        """The first row of each unbroken run of `during`, and the row after its last."""
        return runs_of(self.during)

    @cached_property
    def weights(self) -> Floats:
        """By row: Mantel and Haenszel's weights, which give the other times the same hours as `during`."""
        asked, others = (np.bincount(self.strata, rows) for rows in (self.during, self.otherwise))
        weights: Floats = (asked / np.maximum(asked + others, 1))[self.strata] * self.otherwise
        return weights

    @cached_property
    def samples(self) -> tuple[Ints, Ints]:
        """Rows that are spread evenly over the times asked about, and over like hours of the others."""
        positions = (np.arange(SAMPLE_ROWS) + 0.5) / SAMPLE_ROWS
        asked, others = np.cumsum(self.during), np.cumsum(self.weights)
        return asked.searchsorted(positions * asked[-1]), others.searchsorted(positions * others[-1])


def periods_of(times: Floats, during: Bools, otherwise: Bools, calendar: Calendar) -> Periods:
    """There must be a row of each kind."""
    unstratified = np.zeros(len(times), np.int64)
    if days.duration(times) < UNTIMED:
        return Periods(times, during, otherwise, unstratified)

    def matches(strata: Ints) -> bool:
        return bool((np.bincount(strata, otherwise) > 0)[strata[during]].mean() >= MATCHED)

    local = calendar.local(times)
    by_hour = ((local - local[during.argmax()]) % DAY // HOUR).astype(np.int64)
    by_day_and_hour = by_hour + days.HOURS_A_DAY * is_weekend((local // DAY).astype(np.int64))
    if days.duration(times) < DAY or not matches(by_hour):
        return Periods(times, during, otherwise, unstratified, lacks_hours=True)
    if not matches(by_day_and_hour):
        return Periods(times, during, otherwise, by_hour, lacks_days=True)
    return Periods(times, during, otherwise, by_day_and_hour)


def runs_of(flags: Bools) -> Ints:
    """The first row of each run of true flags, and the row after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
