"""The condition on one sensor that best tells some times from the others: a state, or a threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import MINUTE
from gateway.core.items import Item
from gateway.findings.compare.periods import Periods
from gateway.findings.compare.significance import MeanTest, Tested
from gateway.findings.roles import find_roles
from gateway.findings.stats import bits
from gateway.findings.stats.evidence import ENOUGH
from gateway.history.history import NO_HISTORY, History

# Promises in the manual.
MIN_EFFECT = 0.5  # Cohen's h between two shares, such as 75% against 50%, or 6% against none
MIN_EFFECT_WITHIN_A_DAY = 0.8  # where no other day shows how far things wander
UNUSUAL = 0.005  # a number's usual range leaves out this share of its readings at each end
MIN_SECONDS = 5 * MINUTE  # what lasts less is a glitch
# Tuned on spans placed at random in days of real data, where Student's p-values are this much too small.
OPTIMISM = 20
# Chosen by reading answers on real data.
ROUNDING_COST = 0.03  # a rounder threshold may lose this much of the effect
TWO_SIDED = 0.25  # a number swings if it spends this share of its time outside the usual range on each side
OFTEN_ZERO = 0.05  # a number that is zero for this share of the time is also something that is on or off
WORKING = 0.25  # in its working hours, a machine gives this share of its best, and stops for less of the time
GLITCHES = 0.1  # this share of the readings asked about may be extreme, and is not let sway the mean


class Column(NamedTuple):
    """A sensor's number in each row, or 1 and 0 for whether it has one state. NaN is unknown."""

    sensor: str
    values: Floats
    state: Item | None = None


@dataclass(frozen=True)
class Condition:
    """That a column is below `low` or above `high`, and how well that tells the periods apart."""

    column: Column
    low: float = -math.inf
    high: float = math.inf
    evidence: float = 0.0  # corrected for the number of tests
    freedom: float = 0.0

    @cached_property
    def holds(self) -> Bools:
        return (self.column.values < self.low) | (self.column.values > self.high)

    @cached_property
    def known(self) -> Bools:
        return ~np.isnan(self.column.values)

    @property
    def is_zero(self) -> bool:
        return self.low == math.ulp(0)


class Comparison:
    """Finds conditions for one pair of periods. `tests` is how many are tried in the whole answer."""

    def __init__(self, periods: Periods, tests: int, history: History = NO_HISTORY) -> None:
        self._history = history
        self.periods, self._test = periods, MeanTest(periods, OPTIMISM if periods.strata.any() else 1)
        self._least = MIN_EFFECT if periods.has_a_day else MIN_EFFECT_WITHIN_A_DAY
        self._tried = math.log(max(tests, 1))

    def candidates(self, column: Column) -> list[tuple[float, Condition]]:
        """Each condition whose effect is large enough to matter, after that effect. The largest is first."""
        asked, others = self._sampled(column.values)
        found = _candidates(column, asked, others) if len(asked) and len(others) else ()
        return sorted((each for each in found if each[0] >= self._least), key=lambda each: -each[0])

    def best(self, candidates: list[tuple[float, Condition]]) -> Condition | None:
        """The first that is significant."""
        return next(filter(None, (self.confirmed(each, each.known) for _, each in candidates)), None)

    def confirmed(self, condition: Condition, context: Bools) -> Condition | None:
        """The condition with its evidence, if it tells the periods apart among the rows of the context."""
        tested = self._tested(condition, context)
        evidence = float(tested.evidence[0]) - self._tried
        if evidence < ENOUGH or tested.difference[0] <= 0:
            return None
        return replace(condition, evidence=evidence, freedom=float(tested.freedom[0]))

    def stoppage(self, column: Column, least_share: float = 0) -> Condition | None:
        """That one of several like machines, such as inverters, gave nothing in its working hours.

        That is a fault however often it has happened before, so it needs no evidence.
        """
        periods, values = self.periods, column.values
        if column.state or not periods.has_a_day or not (values[periods.during] == 0).any():
            return None
        past = periods.otherwise & ~np.isnan(values)
        usual = np.bincount(periods.strata, np.where(past, values, 0)) / np.bincount(
            periods.strata, past
        ).clip(1)
        working = (usual > WORKING * usual.max())[periods.strata]
        stopped = Condition(column._replace(values=np.where(working, values, np.nan)), low=math.ulp(0))
        flags = stopped.holds[periods.during]
        lasts = flags.sum() * periods.step >= MIN_SECONDS and flags.mean() >= least_share
        is_rare = (stopped.holds & past).sum() < WORKING * (working & past).sum()
        return stopped if lasts and is_rare and column.sensor in self._twins else None

    @cached_property
    def _twins(self) -> set[str]:
        roles = find_roles(self._history, self.periods.times.min(), self.periods.times.max())
        return {name for group in roles.twins for name in group}

    def _sampled(self, values: Floats) -> list[Floats]:
        """Sorted samples of the known values, at the times asked about and at the others."""
        return [np.sort(sample[~np.isnan(sample)]) for sample in map(values.take, self.periods.samples)]

    def _tested(self, condition: Condition, context: Bools) -> Tested:
        """A threshold was chosen to fit, so it is the number itself that is tested."""
        column, needed = condition.column, ENOUGH + self._tried
        if column.state or condition.is_zero:
            return self._test.of_shares(bits.pack(condition.holds)[None], bits.pack(context)[None], needed)
        beyond = np.fmax(condition.low - column.values, column.values - condition.high)
        asked, others = self._sampled(beyond)
        ends = [*_range(asked, GLITCHES), *_range(others, GLITCHES / 2)]
        return self._test.of_numbers(np.where(context, beyond.clip(min(ends), max(ends)), np.nan), needed)


def effect(during: Floats | float, otherwise: Floats | float) -> Floats:
    """Cohen's h, by which 20% against none counts for more than 60% against 40%."""
    size: Floats = 2 * (np.arcsin(np.sqrt(during)) - np.arcsin(np.sqrt(otherwise)))
    return size


def _candidates(column: Column, asked: Floats, others: Floats) -> Iterator[tuple[float, Condition]]:
    """Each with its effect."""
    if column.state:
        yield float(effect(asked.mean(), others.mean())), Condition(column, high=0)
        return
    values = np.union1d(asked, others)
    at_most = [sample.searchsorted(values, "right") / len(sample) for sample in (asked, others)]
    lower = effect(*at_most)
    size, threshold = _threshold(values, lower)
    yield size, Condition(column, low=threshold)
    size, threshold = _threshold(values, -lower)
    yield size, Condition(column, high=threshold)
    if values[0] == 0 and lower[0] > 0 and (column.values == 0).mean() >= OFTEN_ZERO:
        yield float(lower[0]) + ROUNDING_COST, Condition(column, low=math.ulp(0))
    low, high = _range(others, UNUSUAL)
    below, above = (asked < low).mean(), (asked > high).mean()
    if min(below, above) > TWO_SIDED * (below + above):
        margin = ROUNDING_COST * (high - low)
        low, high = _roundest(low - margin, low), _roundest(high, high + margin)
        outside = [((sample < low) | (sample > high)).mean() for sample in (asked, others)]
        yield float(effect(*outside)), Condition(column, low, high)


def _threshold(values: Floats, effects: Floats) -> tuple[float, float]:
    """The best effect and a round threshold for it. `effects` are those of cutting just above each value."""
    best = int(effects[:-1].argmax()) if len(values) > 1 else 0
    if effects[best] < MIN_EFFECT:
        return 0.0, 0.0
    worse = np.flatnonzero(effects < effects[best] - ROUNDING_COST)  # the last effect is always zero
    first, last = worse[worse < best].max(initial=-1) + 1, worse[worse > best][0]
    return float(effects[best]), _roundest(values[first], values[last])


def _range(ordered: Floats, left_out: float) -> tuple[float, float]:
    return ordered[int(left_out * len(ordered))], ordered[-1 - int(left_out * len(ordered))]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies between two others."""
    middle = float(low + high) / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(16))
    return next((number for number in rounded if low < number < high), middle)
