"""The condition on one sensor that best tells some times from the others: a state, or a threshold."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import MINUTE
from gateway.core.items import Item
from gateway.findings.compare.periods import MANY_SPANS, Periods
from gateway.findings.compare.significance import MIN_FREEDOM, MeanTest, Tested
from gateway.findings.roles import find_roles
from gateway.findings.stats import bits
from gateway.findings.stats.evidence import ENOUGH
from gateway.history.history import NO_HISTORY, History

# Promises in the manual.
MIN_EFFECT = 0.5  # Cohen's h between two shares, such as 75% against 50%, or 6% against none
MIN_EFFECT_IF_SCANT = 1.1  # such as 27% against none
UNUSUAL = 0.005  # a number's usual range leaves out this share of its readings at each end
MIN_SECONDS, MIN_READINGS = 5 * MINUTE, 3  # what lasts less is a glitch
BRIEF = 0.1  # less of the spans than this is no excursion, and is not let sway a mean
STUCK_RUNS = 50  # a number other than zero is stuck once it has lasted this many times as long as usual
# Tuned on labelled faults, and on spans placed at random in real recordings.
OTHER_FAULTS = 0.02  # the share at each end of the other times that may be faulty too
# An excursion passes the range by so many of its widths, over the root of the degrees of freedom.
MARGIN, MIN_MARGIN = 1.1, 0.15
MIN_OTHER_ROWS = 30  # fewer do not show a range
# Chosen by reading answers on real data.
ROUNDING_COST = 0.03  # a rounder threshold may lose this much of the effect
TWO_SIDED = 0.25  # a number swings if it spends this share of its time outside the usual range on each side
OFTEN_ZERO = 0.05  # a number that is zero for this share of the time is also something that is on or off
WORKING = 0.25  # in its working hours, a machine gives this share of its best, and stops for less of the time
FEW_VALUES, STILL_WIDTH = 3, 0.1  # a number with so few values has a width of this share of its size

JUST_ABOVE_ZERO = math.ulp(0)
STUCK = Item("stuck")  # the state of a number that has stopped changing


class Column(NamedTuple):
    """A sensor's number in each row, or 1 and 0 for whether it has one state. NaN is unknown."""

    sensor: str
    values: Floats
    state: Item | None = None
    entering: "Column | None" = None  # whether it entered that state since the row before


@dataclass(frozen=True)
class Condition:
    """That a column is below `low` or above `high`, and how well that tells the periods apart."""

    column: Column
    low: float = -math.inf
    high: float = math.inf
    effect: float = 0.0
    evidence: float = 0.0  # corrected for the number of tests

    @cached_property
    def holds(self) -> Bools:
        return (self.column.values < self.low) | (self.column.values > self.high)

    @cached_property
    def known(self) -> Bools:
        return ~np.isnan(self.column.values)

    @property
    def is_zero(self) -> bool:
        return self.low == JUST_ABOVE_ZERO


class Comparison:
    """Finds conditions for one pair of periods. `tests` is how many are tried in the whole answer."""

    def __init__(self, periods: Periods, tests: int, history: History = NO_HISTORY) -> None:
        self.periods, self._history, self._test = periods, history, MeanTest(periods)
        self._least_effect = MIN_EFFECT_IF_SCANT if periods.is_scant else MIN_EFFECT
        self._correction = math.log(max(tests, 1))

    def candidates(self, column: Column) -> list[Condition]:
        """The conditions whose effect is large enough to matter, the largest first."""
        asked, others = self._sampled(column.values)
        if not len(asked) or not len(others):
            return []
        large = [each for each in _candidates(column, asked, others) if each.effect >= self._least_effect]
        return sorted(large, key=lambda each: -each.effect)

    def first_confirmed(self, candidates: list[Condition]) -> Condition | None:
        return next(filter(None, (self.confirmed(each, each.known) for each in candidates)), None)

    def confirmed(self, condition: Condition, context: Bools) -> Condition | None:
        """The condition with its evidence, if it tells the periods apart among the rows of the context."""
        tested = self._tested(condition, context)
        evidence = float(tested.evidence[0]) - self._correction
        is_significant = evidence >= ENOUGH and tested.difference[0] > 0
        return replace(condition, evidence=evidence) if is_significant else None

    def excursion(self, column: Column) -> Condition | None:
        """That a number went well beyond its range, as it did in no other stretch of the spans' length.

        A mean misses this if it fills only a part of the spans, or if the number drifts at other times.
        """
        periods = self.periods
        if column.state or len(periods.spans) >= MANY_SPANS:
            return None
        others = known_values(column.values[periods.otherwise])
        asked, at_like_hours = self._sampled(column.values)
        if len(others) < MIN_OTHER_ROWS or not len(asked) or not len(at_like_hours):
            return None
        ordered = np.sort(others)
        (low, high), (trough, peak) = trimmed_range(ordered, OTHER_FAULTS), trimmed_range(asked, BRIEF)
        distance = max(peak - high, low - trough)
        width = width_of(ordered, low, high) * periods.extrapolation
        if distance <= MIN_MARGIN * width:
            return None
        if peak - high >= low - trough:
            found, as_far = Condition(column, high=_roundest(high, high + distance / 2)), others >= peak
        else:
            found, as_far = Condition(column, low=_roundest(low - distance / 2, low)), others <= trough
        if _largest_share(as_far, int(periods.during.sum())) >= BRIEF:
            return None
        freedom = MIN_FREEDOM if periods.is_scant else self._test.freedom_of(column.values.clip(low, high))
        if distance < MARGIN * width / math.sqrt(freedom):
            return None
        return replace(found, evidence=float(self._tested(found, found.known).evidence[0]) - self._correction)

    def stoppage(self, column: Column, least_share: float = 0) -> Condition | None:
        """That one of several like machines, such as inverters, gave nothing in its working hours.

        That is a fault however often it has happened before, so it needs no evidence.
        """
        periods, values = self.periods, column.values
        if column.state or not periods.has_a_day or not (values[periods.during] == 0).any():
            return None
        past = periods.otherwise & ~np.isnan(values)
        usual = periods.mean_at_like_hours(values, past)
        working = usual > WORKING * usual.max()
        stopped = Condition(column._replace(values=np.where(working, values, np.nan)), low=JUST_ABOVE_ZERO)
        in_spans = stopped.holds[periods.during]
        lasts = in_spans.sum() * periods.step >= MIN_SECONDS and in_spans.mean() >= least_share
        is_rare = (stopped.holds & past).sum() < WORKING * (working & past).sum()
        return stopped if lasts and is_rare and column.sensor in self._twins else None

    @cached_property
    def _twins(self) -> set[str]:
        roles = find_roles(self._history, self.periods.times.min(), self.periods.times.max())
        return {name for group in roles.twins for name in group}

    def _sampled(self, values: Floats) -> list[Floats]:
        """Sorted samples of the known values, at the times asked about and at the others."""
        return [np.sort(known_values(values[rows])) for rows in self.periods.samples]

    def _tested(self, condition: Condition, context: Bools) -> Tested:
        """A threshold was chosen to fit, so it is the number itself that is tested."""
        column, needed = condition.column, ENOUGH + self._correction
        if column.state or condition.is_zero:
            return self._test.of_shares(bits.pack(condition.holds)[None], bits.pack(context)[None], needed)
        beyond = np.fmax(condition.low - column.values, column.values - condition.high)
        asked, others = self._sampled(beyond)
        ends = [*trimmed_range(asked, BRIEF), *trimmed_range(others, BRIEF / 2)]
        return self._test.of_numbers(np.where(context, beyond.clip(min(ends), max(ends)), np.nan), needed)


def unusual(column: Column, usual_rows: Bools) -> Condition:
    """That a number is outside the range that it usually has in those rows. With none known, it never is."""
    usual = np.sort(known_values(column.values[usual_rows]))
    return Condition(column, *trimmed_range(usual, UNUSUAL)) if len(usual) else Condition(column)


def stuck_column(number: Column) -> Column | None:
    """Whether the number is stuck, if it ever is."""
    values = number.values
    lengths = np.diff(np.flatnonzero(np.diff(values, prepend=np.nan) != 0), append=len(values))
    length_by_row = lengths.repeat(lengths)
    stuck = (length_by_row >= STUCK_RUNS * np.median(length_by_row)) & (values != 0)
    return Column(number.sensor, np.where(np.isnan(values), np.nan, stuck), STUCK) if stuck.any() else None


def known_values(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def trimmed_range(ordered: Floats, left_out: float) -> tuple[float, float]:
    """The lowest and the highest value, without that share at each end."""
    count = int(left_out * len(ordered))
    return ordered[count], ordered[-1 - count]


def width_of(ordered: Floats, low: float, high: float) -> float:
    """That of a range of these values. A number that hardly moves has none of its own to judge a move by."""
    is_still = np.count_nonzero(np.diff(ordered)) < FEW_VALUES
    return max(high - low, STILL_WIDTH * abs(high) if is_still else 0)


def _largest_share(flags: Bools, length: int) -> float:
    """Of true flags, in any stretch of that length."""
    length, counts = min(length, len(flags)), np.append(0, np.cumsum(flags))
    return float((counts[length:] - counts[:-length]).max() / length)


def effect(during: Floats | float, otherwise: Floats | float) -> Floats:
    """Cohen's h, by which 20% against none counts for more than 60% against 40%."""
    size: Floats = 2 * (np.arcsin(np.sqrt(during)) - np.arcsin(np.sqrt(otherwise)))
    return size


def _candidates(column: Column, asked: Floats, others: Floats) -> Iterator[Condition]:
    """A state; or a number being low, high, zero, or outside its usual range on either side."""
    if column.state:
        yield Condition(column, high=0, effect=float(effect(asked.mean(), others.mean())))
        return
    values = np.union1d(asked, others)
    shares_at_most = [sample.searchsorted(values, "right") / len(sample) for sample in (asked, others)]
    effects_at_most = effect(*shares_at_most)
    size, threshold = _best_threshold(values, effects_at_most)
    yield Condition(column, low=threshold, effect=size)
    size, threshold = _best_threshold(values, -effects_at_most)
    yield Condition(column, high=threshold, effect=size)
    if values[0] == 0 and effects_at_most[0] > 0 and (column.values == 0).mean() >= OFTEN_ZERO:
        yield Condition(column, low=JUST_ABOVE_ZERO, effect=float(effects_at_most[0]) + ROUNDING_COST)
    low, high = trimmed_range(others, UNUSUAL)
    below, above = (asked < low).mean(), (asked > high).mean()
    if min(below, above) > TWO_SIDED * (below + above):
        slack = ROUNDING_COST * (high - low)
        low, high = _roundest(low - slack, low), _roundest(high, high + slack)
        outside = [((sample < low) | (sample > high)).mean() for sample in (asked, others)]
        yield Condition(column, low, high, float(effect(*outside)))


def _best_threshold(values: Floats, effects: Floats) -> tuple[float, float]:
    """The best effect and a round threshold for it. `effects` are those of cutting just above each value."""
    best = int(effects[:-1].argmax()) if len(values) > 1 else 0
    if effects[best] < MIN_EFFECT:
        return 0.0, 0.0
    worse = np.flatnonzero(effects < effects[best] - ROUNDING_COST)  # the last effect is always zero
    first, last = worse[worse < best].max(initial=-1) + 1, worse[worse > best][0]
    return float(effects[best]), _roundest(values[first], values[last])


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies between two others."""
    middle = float(low + high) / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(sys.float_info.dig + 1))
    return next((number for number in rounded if low < number < high), middle)
