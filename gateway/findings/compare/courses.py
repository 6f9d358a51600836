"""How a change went: when it began and ended, how far a number moved, and whether it left its range."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY
from gateway.findings.compare.conditions import (
    MIN_READINGS,
    MIN_SECONDS,
    Column,
    Condition,
    effect,
    known_values,
    unusual,
    width_of,
)
from gateway.findings.compare.periods import Periods

# Promises in the manual. A level is beyond the baseline's range by so many widths of that range.
FAR, FAR_WITHOUT_A_DAY = 1, 5
MIN_SHARE = 0.25  # it lasts for MIN_READINGS, and for MIN_SECONDS or this share of the period
# Chosen by reading answers on real data.
MAX_GLITCHES = 0.002  # the share at each end of the baseline that its range may leave out
NEAR = 0.1  # a move starts and finishes within this share of its size from the two levels
HALFWAY = 0.5  # and is over once the number has come this share of the way back
ROUNDS = 3  # of estimating a stretch from its mean, and its mean from the stretch
SURELY_OVER = 3  # a change has ended once it has been absent for this many times its longest lull


class Course(NamedTuple):
    """A number's move. Moments are rows."""

    before: float  # its median at like hours of the baseline
    now: float  # and while it differed
    outside: float  # the share of the period in which it was outside its usual range
    effect: float
    start: int
    reached: int
    end: int | None
    is_stuck: bool = False
    began_unseen: bool = False  # it had moved already when the period began


def far_outside(column: Column, periods: Periods) -> Condition | None:
    """The condition of being far above the baseline's range, or else far below it, if that lasts."""
    before = np.sort(known_values(column.values[periods.otherwise]))
    is_switch = np.isin(known_values(column.values), (0, 1)).all()
    if len(before) < MIN_READINGS or is_switch:
        return None
    lasting_rows = max(MIN_READINGS, MIN_SECONDS / (periods.step or MIN_SECONDS))
    glitches = int(min(lasting_rows - 1, MAX_GLITCHES * len(before)))
    low, high = before[glitches], before[-1 - glitches]
    margin = width_of(before, low, high) * (FAR if len(before) * periods.step >= DAY else FAR_WITHOUT_A_DAY)
    enough_rows = max(MIN_READINGS, min(lasting_rows, MIN_SHARE * periods.during.sum()))
    sides = Condition(column, high=high + margin), Condition(column, low=low - margin)
    return next((side for side in sides if (side.holds & periods.during).sum() >= enough_rows), None)


def course_of(condition: Condition, periods: Periods) -> Course | None:
    """None if there are no readings to tell it by."""
    values, rows = condition.column.values, np.arange(len(periods.times))
    first, end = stretch_of(condition.holds, condition.known, periods)
    differing = condition.holds & (rows >= first) & (rows < (end or len(rows)))
    before, now = median_of(values[periods.samples.otherwise]), median_of(values[differing])
    if before == now:  # as for a fridge that is usually at rest, and now never runs
        before = median_of(values[periods.otherwise & ~condition.holds])
    if np.isnan(before + now) or before == now:
        return None
    progress = (values - before) / (now - before)
    is_under_way = (progress > NEAR) & periods.during
    start = first if condition.is_zero else int(rows[(rows < first) & ~is_under_way].max()) + 1
    reached = int(rows[(rows >= start) & (progress >= 1 - NEAR)].min())
    if end is not None:
        end = next(iter(rows[(rows >= end) & (progress < HALFWAY)].tolist()), None)
    outside = periods.share_of_spans(unusual(condition.column, periods.otherwise).holds, condition.known)
    size = effect(*(condition.holds[sample].mean() for sample in periods.samples))
    is_after_gap = abs(periods.times[start] - periods.times[start - 1]) > MIN_READINGS * periods.step
    began_unseen = not periods.during[start - 1] and bool(is_after_gap or progress[start - 1] > HALFWAY)
    return Course(before, now, outside, float(size), start, reached, end, began_unseen=began_unseen)


def stuck_course(stuck: Condition, number: Column, periods: Periods) -> Course:
    start, end = stretch_of(stuck.holds, stuck.known, periods)
    before = median_of(number.values[periods.samples.otherwise])
    value = float(number.values[start])
    began_unseen = bool(number.values[start - 1] == value)
    return Course(
        before, value, 0.0, stuck.effect, start, start, end, is_stuck=True, began_unseen=began_unseen
    )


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
    excess: Floats = holds[present] - periods.mean_at_like_hours(holds, past)[present]
    first, stop = 0, len(excess)
    for _ in range(ROUNDS):
        sums = np.append(0, np.cumsum(excess - max(excess[first:stop].mean(), 0) / 2))
        rises = sums - np.minimum.accumulate(sums)
        stop = max(int(rises.argmax()), 1)
        first = stop - 1 - int(sums[:stop][::-1].argmin())  # the last of the lowest points before it
    longest_lull = np.diff(np.flatnonzero(holds[present[first:stop]])).max(initial=1)
    is_long_past = len(excess) - stop > SURELY_OVER * longest_lull
    is_over = is_long_past and excess[stop:].mean() < NEAR * excess[first:stop].mean()
    return int(present[first]), int(present[stop]) if is_over else None
