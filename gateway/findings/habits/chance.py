"""What chance would give: the same clock time on other days, and the test against it.

People and buildings keep daily and weekly hours. So the control for an occasion is the same local time on
nearby days of the same kind, and two things that are merely done at the same hour are not linked.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, Calendar, is_weekend

# Unrelated sensors yield a habit of one kind with at most this chance.
ALPHA = 0.025
# Near enough to share the season, and as many weeks as the history usually holds.
_SHIFTS = np.array([*range(1, 15), 21, 28])
_DAYS_A_WEEK = 7


class Tally(NamedTuple):
    """How many occasions there were, and on how many something held."""

    held: float
    occasions: float

    @classmethod
    def of(cls, held: Bools, occasions: Bools | None = None) -> Self:
        return cls(int(held.sum()), held.size if occasions is None else int(occasions.sum()))

    @property
    def share(self) -> float:
        return self.held / self.occasions if self.occasions else 0.0

    def thinned(self, factor: float) -> "Tally":
        return Tally(self.held / factor, self.occasions / factor)


def evidence(seen: Tally, control: Tally) -> float:
    """Minus the logarithm of the p-value of Fisher's exact test that `seen` holds more often than `control`.

    The tail is bounded by a geometric series from its first term, so the result errs on the low side.
    """
    if not control.occasions or seen.share <= control.share:
        return 0.0
    failed, control_failed = seen.occasions - seen.held, control.occasions - control.held
    first = (
        _log_choose(seen.occasions, seen.held)
        + _log_choose(control.occasions, control.held)
        - _log_choose(seen.occasions + control.occasions, seen.held + control.held)
    )
    ratio = failed * control.held / ((seen.held + 1) * (control_failed + 1))
    return max(math.log1p(-ratio) - first, 0.0)


def enough_for(tests: float) -> float:
    """The evidence that one of so many tests needs (Bonferroni)."""
    return math.log(max(tests, 1) / ALPHA)


def _log_choose(whole: float, part: float) -> float:
    return math.lgamma(whole + 1) - math.lgamma(part + 1) - math.lgamma(whole - part + 1)


class Controls(NamedTuple):
    """A line for each shift and a column for each occasion."""

    times: Floats
    comparable: Bools  # the same kind of day, within the period
    same_weekday: Bools


@dataclass(frozen=True)
class Period:
    """The stretch of history that habits are learnt from."""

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
        moved = self.moments(local + shifts * DAY)
        days = (local // DAY).astype(np.int64)
        comparable = (is_weekend(days + shifts) == is_weekend(days)) & self.covers(moved)
        return Controls(moved, comparable, comparable & (shifts % _DAYS_A_WEEK == 0))

    def moments(self, local: Floats) -> Floats:
        """When the wall clock read these times. Each day goes by its offset at noon."""
        rows = np.clip((local // DAY).astype(np.int64) - self.days[0], 0, len(self.days) - 1)
        moments: Floats = local - self._offsets[rows]
        return moments

    @cached_property
    def _offsets(self) -> Floats:
        noons = (self.days + 0.5) * DAY
        return self.calendar.local(noons) - noons

    def covers(self, times: Floats) -> Bools:
        return (times >= self.start) & (times <= self.end)
