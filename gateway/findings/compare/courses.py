"""How a change went: when it began and ended, how far a number moved, and whether it left its range."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY
from gateway.findings.compare.conditions import MIN_SECONDS, UNUSUAL, Column, Condition, effect
from gateway.findings.compare.periods import Periods

# Promises in the manual. A level is beyond the baseline's range by so many widths of that range.
FAR, FAR_WITHOUT_A_DAY = 1, 5
MIN_READINGS, MIN_SHARE = 3, 0.25  # it lasts so many readings, and MIN_SECONDS or this share of the period
# Chosen by reading answers on real data.
MAX_GLITCHES = 0.002  # the share at each end of the baseline that its range may leave out
FEW_VALUES, STILL_WIDTH = 3, 0.1  # a number with so few values has a width of this share of its size
NEAR = 0.1  # a move starts and finishes within this share of its size from the two levels
ROUNDS = 3  # of estimating a stretch from its mean, and its mean from the stretch
SURELY_OVER = 3  # a change has ended once it has been absent for this many times its longest lull


class Course(NamedTuple):
    """A number's move. Moments are rows."""

    before: float  # its median at like hours of the baseline
    now: float  # and while it differed
    effect: float
    start: int
    reached: int
    end: int | None


def far_outside(column: Column, periods: Periods) -> Condition | None:
    """The condition of being far above the baseline's range, or else far below it, if that lasts."""
    known = ~np.isnan(column.values)
    before = np.sort(column.values[known & periods.otherwise])
    # A switch that sends 0 and 1 has no level.
    if len(before) < MIN_READINGS or np.isin(column.values[known], (0, 1)).all():
        return None
    lasting = max(MIN_READINGS, MIN_SECONDS / (periods.step or MIN_SECONDS))
    glitches = int(min(lasting - 1, MAX_GLITCHES * len(before)))
    low, high = before[glitches], before[-1 - glitches]
    width = max(high - low, STILL_WIDTH * abs(high) * (np.count_nonzero(np.diff(before)) < FEW_VALUES))
    margin = width * (FAR if len(before) * periods.step >= DAY else FAR_WITHOUT_A_DAY)
    enough = max(MIN_READINGS, min(lasting, MIN_SHARE * periods.during.sum()))
    sides = Condition(column, high=high + margin), Condition(column, low=low - margin)
    return next((side for side in sides if (side.holds & periods.during).sum() >= enough), None)


def course_of(condition: Condition, periods: Periods) -> Course | None:
    """None if there are no readings to tell it by."""
    values, rows = condition.column.values, np.arange(len(periods.times))
    usual = values[periods.samples[1]]
    first, end = stretch_of(condition.holds, condition.known, periods)
    differing = condition.holds & (rows >= first) & (rows < (end or len(rows)))
    before, now = median_of(usual), median_of(values[differing])
    if before == now:  # as for a fridge that is usually at rest, and now never runs
        before = median_of(values[periods.otherwise & ~condition.holds])
    if np.isnan(before + now) or before == now:
        return None
    progress = (values - before) / (now - before)
    start = int(rows[(rows < first) & (~(progress > NEAR) | ~periods.during)].max()) + 1
    start = first if condition.is_zero else start
    reached = int(rows[(rows >= start) & (progress >= 1 - NEAR)].min())
    if end is not None:  # it is over once the number is more than half of the way back
        end = next(iter(rows[(rows >= end) & (progress < 0.5)].tolist()), None)
    low, high = np.nanquantile(usual, (UNUSUAL, 1 - UNUSUAL))
    outside = ((values < low) | (values > high))[periods.during].mean()
    size = outside + effect(*(condition.holds[sample].mean() for sample in periods.samples)) / np.pi
    return Course(before, now, float(size), start, reached, end)


def median_of(values: Floats) -> float:
    """Of those that are known, or NaN if none is."""
    return np.nan if np.isnan(values).all() else float(np.nanmedian(values))


def stretch_of(holds: Bools, known: Bools, periods: Periods) -> tuple[int, int | None]:
    """The row from which something holds more often than at like hours, and that at which this ended.

    It is the stretch in which the excess is nearer to its own mean than to nothing, by the largest sum.
    """
    past, present = known & periods.otherwise, np.flatnonzero(known & periods.during)
    if not past.any() or not holds[present].any():
        return int(periods.during.argmax()), None
    rows, found = np.bincount(periods.strata, past), np.bincount(periods.strata, past & holds)
    usual = np.where(rows > 0, found / np.maximum(rows, 1), holds[past].mean())[periods.strata[present]]
    excess: Floats = holds[present] - usual
    first, stop = 0, len(excess)
    for _ in range(ROUNDS):
        sums = np.append(0, np.cumsum(excess - max(excess[first:stop].mean(), 0) / 2))
        stop = max(int((sums - np.minimum.accumulate(sums)).argmax()), 1)
        first = stop - 1 - int(sums[:stop][::-1].argmin())
    # Since then, it must have been as usual for longer than any lull while it lasted.
    lull = np.diff(np.flatnonzero(holds[present[first:stop]])).max(initial=1)
    is_over = (
        len(excess) - stop > SURELY_OVER * lull and excess[stop:].mean() < NEAR * excess[first:stop].mean()
    )
    return int(present[first]), int(present[stop]) if is_over else None
