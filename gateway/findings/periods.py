"""Which earlier transactions the current ones are compared with."""

from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.findings import clock

# Data that arrived within this many seconds was replayed or is a quick trial: it has no time of day.
UNTIMED = 3 * clock.HOUR


@dataclass(frozen=True)
class Periods:
    """Each array has an entry for each transaction of the baseline and the current span together."""

    baseline: Bools  # those that are compared
    current: Bools
    strata: Ints  # a transaction is compared with those of its own stratum
    same_hours: bool = False  # the baseline was narrowed to the current span's hours
    lacks_hours: bool = False  # the baseline has not seen this time of day
    lacks_days: bool = False  # or this kind of day


def periods_of(times: Floats, first_current: int) -> Periods:
    current = np.arange(len(times)) >= first_current
    alike = np.zeros(len(times), np.int64)
    if clock.duration(times) < UNTIMED:
        return Periods(~current, current, alike)
    local = clock.local(times)
    start = local[current].min()
    into_day = (local - start) % clock.DAY
    hours = (into_day // clock.HOUR).astype(np.int64)
    # One step is added for the time that the last transaction stands for, less a little for jitter.
    span = local[current].max() - start + 0.9 * float(np.median(np.diff(times)))
    baseline = ~current & (into_day <= span)
    if _matched_share(hours, baseline, current) < 0.5:
        return Periods(~current, current, alike, lacks_hours=True)
    same_hours = bool(baseline.sum() < first_current)
    days = hours + 24 * clock.is_weekend(local)
    if _matched_share(days, baseline, current) < 0.5:
        return Periods(baseline, current, hours, same_hours, lacks_days=True)
    return Periods(baseline, current, days, same_hours)


def _matched_share(strata: Ints, baseline: Bools, current: Bools) -> float:
    return float(np.isin(strata[current], strata[baseline]).mean())
