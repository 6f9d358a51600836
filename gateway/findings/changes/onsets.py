"""When, within the current period, a share began to differ from the baseline's.

    onset = the t that maximises (sum of the excess from t on)^2 / (transactions from t on)

The excess is the outcome less its share in the baseline at such hours. This is the least-squares estimate of
the time of a single step (Hinkley, 1970).
"""

import numpy as np

from gateway.core.arrays import Floats, Words
from gateway.findings.changes.periods import Periods
from gateway.findings.stats import bits


def onset(outcome: Words, context: Words, periods: Periods, *, rising: bool) -> int:
    """The first transaction of the change in the share of `context` that has `outcome`."""
    length, strata = len(periods.strata), periods.strata
    hits, counted = bits.unpack(outcome, length), bits.unpack(context, length)
    past, present = counted & periods.baseline, np.flatnonzero(counted & periods.current)
    if not past.any() or not len(present):
        return periods.first_current
    rows, found = np.bincount(strata, past), np.bincount(strata, past & hits)
    usual: Floats = np.where(rows > 0, found / np.maximum(rows, 1), hits[past].mean())
    excess = (hits[present] - usual[strata[present]]) * (1 if rising else -1)
    from_here = np.cumsum(excess[::-1])[::-1] / np.sqrt(np.arange(len(present), 0, -1))
    return int(present[from_here.argmax()])
