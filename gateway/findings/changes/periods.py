"""Which of the baseline's transactions the current ones are compared with."""

from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, Calendar, is_weekend
from gateway.findings.stats import days

# Data that arrived within this many seconds was replayed or is a quick trial: it has no time of day.
UNTIMED = 3 * HOUR
# The baseline has seen the current hours, or kind of day, if it matches this share of the transactions.
MATCHED = 0.5
# The last transaction stands for one more step, less a little for jitter.
LAST_STEP = 0.9


@dataclass(frozen=True)
class Periods:
    """Each array has an entry for each transaction of the baseline and the current span together."""

    baseline: Bools  # those that are compared
    current: Bools
    strata: Ints  # a transaction is compared with those of its own stratum
    same_hours: bool = False  # the baseline was narrowed to the current span's hours
    lacks_hours: bool = False  # the baseline has not seen this time of day
    lacks_days: bool = False  # or this kind of day

    @property
    def first_current(self) -> int:
        return int(self.current.argmax())


def periods_of(times: Floats, first_current: int, calendar: Calendar) -> Periods:
    """`times` has the baseline's transactions, then the current ones."""
    current = np.arange(len(times)) >= first_current
    alike = np.zeros(len(times), np.int64)
    if days.duration(times) < UNTIMED:
        return Periods(~current, current, alike)
    local = calendar.local(times)
    start = local[current].min()
    into_day = (local - start) % DAY
    by_hour = (into_day // HOUR).astype(np.int64)
    span = local[current].max() - start + LAST_STEP * days.usual_step(times)
    baseline = ~current & (into_day <= span)
    if not _matches(by_hour, baseline, current):
        return Periods(~current, current, alike, lacks_hours=True)
    same_hours = bool(baseline.sum() < first_current)
    by_day_and_hour = by_hour + days.HOURS_A_DAY * is_weekend((local // DAY).astype(np.int64))
    if not _matches(by_day_and_hour, baseline, current):
        return Periods(baseline, current, by_hour, same_hours, lacks_days=True)
    return Periods(baseline, current, by_day_and_hour, same_hours)


def _matches(strata: Ints, baseline: Bools, current: Bools) -> bool:
    return bool(np.isin(strata[current], strata[baseline]).mean() >= MATCHED)
