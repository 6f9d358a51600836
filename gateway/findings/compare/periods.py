"""The times that are asked about, and the other times that they are compared with."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, Calendar, is_weekend
from gateway.findings.stats import days

# Promises in the manual.
UNTIMED = 3 * HOUR  # data that covers less is a replay or a quick trial, and has no time of day
MATCHED = 0.5  # the other times have seen an hour or kind of day if they match this share of the rows
MANY_SPANS, MANY_DAYS = 5, 3  # with fewer of both, a difference may only be a slow drift
# A resource limit: a number's threshold is chosen on this many rows of each kind.
SAMPLE_ROWS = 1_500


class Samples(NamedTuple):
    """Rows that are spread evenly over the times asked about, and over like hours of the others."""

    during: Ints
    otherwise: Ints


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
    def has_a_day(self) -> bool:
        """Whether the other times are long enough to show how far things wander in a day."""
        return bool(self.otherwise.sum() * self.step >= DAY)

    @cached_property
    def is_scant(self) -> bool:
        """Whether a few spans are compared with too short a time to show how far things drift."""
        return len(self.spans) < MANY_SPANS and bool(0 < self.otherwise.sum() * self.step < MANY_DAYS * DAY)

    @cached_property
    def extrapolation(self) -> float:
        """How many times farther a random walk drifts in the spans than in shorter other times, or else 1."""
        return math.sqrt(max(self.during.sum() / self.otherwise.sum(), 1))

    @property
    def may_be_drift(self) -> bool:
        return self.is_scant and self.extrapolation > 1

    @cached_property
    def spans(self) -> Ints:
        """The first row of each span, and the row after its last. Rows of neither kind do not end one."""
        runs = runs_of(self.during)
        is_apart = np.diff(np.cumsum(self.otherwise)[runs[:, 0]]) > 0
        return np.column_stack([runs[np.append(True, is_apart), 0], runs[np.append(is_apart, True), 1]])

    @cached_property
    def weights(self) -> Floats:
        """By row: Mantel and Haenszel's weights, which give the other times the same hours as `during`."""
        asked, others = (np.bincount(self.strata, rows) for rows in (self.during, self.otherwise))
        weights: Floats = (asked / np.maximum(asked + others, 1))[self.strata] * self.otherwise
        return weights

    @cached_property
    def samples(self) -> Samples:
        positions = (np.arange(SAMPLE_ROWS) + 0.5) / SAMPLE_ROWS
        asked, others = np.cumsum(self.during), np.cumsum(self.weights)
        return Samples(asked.searchsorted(positions * asked[-1]), others.searchsorted(positions * others[-1]))

    def share_of_spans(self, holds: Bools, known: Bools) -> float:
        return float((holds & self.during).sum() / max((known & self.during).sum(), 1))

    def mean_at_like_hours(self, values: Floats | Bools, rows: Bools) -> Floats:
        """By row: the mean of the values in those rows of its stratum, or in all of them if it has none."""
        counts, sums = (np.bincount(self.strata, each) for each in (rows, np.where(rows, values, 0)))
        means: Floats = np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / max(counts.sum(), 1))
        return means[self.strata]


def periods_of(times: Floats, during: Bools, otherwise: Bools, calendar: Calendar) -> Periods:
    """There must be a row of each kind."""
    unstratified = np.zeros(len(times), np.int64)
    if days.duration(times) < UNTIMED:
        return Periods(times, during, otherwise, unstratified)

    def matches(strata: Ints) -> bool:
        return bool(np.isin(strata[during], np.unique(strata[otherwise])).mean() >= MATCHED)

    local = calendar.local(times)
    by_hour = ((local - local[during.argmax()]) % DAY // HOUR).astype(np.int64)
    by_day_and_hour = by_hour + days.HOURS_A_DAY * is_weekend((local // DAY).astype(np.int64))
    if days.duration(times) < DAY or not matches(by_hour):
        # A whole day has the others' hours too, so most of what differs in it is not due to the hour.
        lacks_hours = days.duration(times[during]) < DAY or len(runs_of(during)) > 1
        return Periods(times, during, otherwise, unstratified, lacks_hours)
    if not matches(by_day_and_hour):
        return Periods(times, during, otherwise, by_hour, lacks_days=True)
    return Periods(times, during, otherwise, by_day_and_hour)


def runs_of(flags: Bools) -> Ints:
    """The first row of each run of true flags, and the row after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
