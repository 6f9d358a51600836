"""Which rules are more than chance, on readings that mostly repeat the reading before.

A condition is tested by whether it helps to tell the head's next value once the head's last value is known,
so a state that is held for hours counts once, and a lamp that comes on the moment a door opens counts for
much. Either item may lead and either may be the cleaner series, so both take both roles, in both directions
of time.
"""

from collections.abc import Iterable
from itertools import combinations
from math import comb, log, sqrt
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.findings import bits, clock, evidence
from gateway.findings.candidates import Wanted, improves
from gateway.findings.evidence import ENOUGH
from gateway.findings.kernels import Cells, Trials, scratch_for, weigh
from gateway.findings.series import Series
from gateway.mining.budget import Budget

VIEWS = 4  # two roles by two directions of time
# Each view is taken of the whole window, and within each of 16 parts, which slow swings cannot blur.
PARTINGS = (1, 16)
CELLS = 128  # enough to see swings from half of the window down to under a hundredth of it

# With fewer days than this, an hour of the day comes round too seldom to tell a rhythm from a link.
RHYTHM_DAYS = 6


class Shares(NamedTuple):
    """Of the transactions in which all of a rule's sensors are known."""

    confidence: float
    body: float
    head: float
    shorter: float  # the best confidence with fewer conditions

    @property
    def correlation(self) -> float:
        return (self.confidence - self.head) * sqrt(
            self.body / ((1 - self.body) * self.head * (1 - self.head))
        )


class Finding(NamedTuple):
    rule: Ints  # the head, then the conditions
    cases: int  # the transactions that have all of it
    shares: Shares
    evidence: float  # for its weakest condition, corrected for the number of rules tried
    follows: bool  # the conditions clearly come after the head
    daily: bool  # the time of day explains it


def significant(series: Series, candidates: Iterable[Ints], wanted: Wanted, budget: Budget) -> list[Finding]:
    findings = []
    for rules in candidates:
        findings += _test(series, rules, wanted, budget)
        budget.progress[0] = max(budget.progress[0], (rules.shape[1] - 1) / wanted.max_size)
    return findings


def _tried(series: Series, rules: Ints, wanted: Wanted) -> Floats:
    """The log of how many rules could have been found, met or not, over this size's share of the risk."""
    size = rules.shape[1]
    by_head = int(wanted.heads.sum()) * comb(int(wanted.conditions.sum()), size - 1)
    by_itemset = comb(int(wanted.conditions.sum()), size) * (size if size > 2 else 1)
    tried = np.full(len(rules), log(max(min(by_head, by_itemset), 1) * 2 ** (size - 1)))
    if size == 2:
        # Pairs within one device are few and likely, so they have a share of their own.
        members = np.bincount(series.devices[wanted.conditions])
        near = series.devices[rules[:, 0]] == series.devices[rules[:, 1]]
        tried[near] = tried[near].clip(max=log(max((members * (members - 1) // 2).sum(), 1) * 8))
    return tried


def _test(series: Series, rules: Ints, wanted: Wanted, budget: Budget) -> list[Finding]:
    shares = np.zeros((len(rules), 4))
    for batch in bits.batches(len(rules), len(series.rows), budget):
        shares[batch] = _shares(series, rules[batch])
    useful = improves(shares[:, 0], shares[:, 3]) & (shares[:, 0] >= wanted.min_confidence)
    rules, shares = rules[useful], shares[useful]
    ticks = np.arange(len(series.times))
    layouts = [_cells(ticks * parts // len(ticks)) for parts in PARTINGS]
    corrected, follows = _weakest(series, rules, layouts, _tried(series, rules, wanted), budget)
    passed = np.flatnonzero(corrected >= ENOUGH)
    daily = _explained_by_clock(series, rules[passed], budget)
    counts = (int(bits.count(series.holding(rule[None]))[0]) for rule in rules[passed])
    return [
        Finding(rules[at], count, Shares(*shares[at].tolist()), corrected[at], follows[at], is_daily)
        for at, count, is_daily in zip(passed, counts, daily, strict=True)
    ]


def _shares(series: Series, rules: Ints) -> Floats:
    """For each rule, its `Shares`."""
    known = series.known(rules)
    head = series.bitmaps[rules[:, 0]]
    confidences = []
    for size in range(rules.shape[1]):
        for columns in combinations(range(1, rules.shape[1]), size):
            body = known & series.holding(rules[:, list(columns)])
            confidences.append(bits.count(body & head) / np.maximum(bits.count(body), 1))
    body_share = bits.count(body) / np.maximum(bits.count(known), 1)
    return np.column_stack([confidences[-1], body_share, confidences[0], np.max(confidences[:-1], axis=0)])


def _explained_by_clock(series: Series, rules: Ints, budget: Budget) -> Bools:
    """Test again, comparing only like hours. These few have passed once, so the correction is lighter."""
    days = clock.duration(series.times) / clock.DAY
    if days < RHYTHM_DAYS or not len(rules):
        return np.zeros(len(rules), np.bool_)
    strata = clock.hours_of_week(series.times)
    links = len(np.unique(np.sort(series.sensors[rules], axis=1), axis=0))
    tried = np.full(len(rules), log(links * VIEWS))
    return _weakest(series, rules, [_cells(strata)], tried, budget, skipped=series.is_clock)[0] < ENOUGH


def _cells(strata: Ints) -> Cells:
    return bits.cells_of(-(-len(strata) // CELLS), strata)[0]


def _weakest(
    series: Series,
    rules: Ints,
    layouts: list[Cells],
    tried: Floats,
    budget: Budget,
    skipped: Bools | None = None,
) -> tuple[Floats, Bools]:
    """The corrected evidence for each rule's weakest condition, and whether its conditions follow."""
    weakest, leading, following = np.full(len(rules), np.inf), np.zeros(len(rules)), np.zeros(len(rules))
    hopeful = ENOUGH - log(max(len(rules), 1))  # enough if every rule were a discovery
    least = 2 * float(tried.min(initial=np.inf) + hopeful - 3)  # no lower statistic gives that evidence
    for column in range(1, rules.shape[1]):
        live = np.flatnonzero(weakest >= hopeful)
        live = live if skipped is None else live[~skipped[rules[live, column]]]
        views = np.zeros((VIEWS, len(live)))
        for batch in bits.batches(len(live), len(series.rows), budget):
            views[:, batch] = _weigh_views(series, rules[live[batch]], column, layouts, least)
        weakest[live] = np.minimum(weakest[live], evidence.of_statistic(views.max(axis=0)) - tried[live])
        leading[live] += views[0] + views[3]
        following[live] += views[1] + views[2]
    return weakest + log(evidence.discoveries(weakest, series.sensors[rules])), following > 2 * leading


def _weigh_views(series: Series, rules: Ints, column: int, layouts: list[Cells], least: float) -> Floats:
    """One condition's statistics, given the others: the head as outcome, both ways, then the condition."""
    known = series.known(rules)
    context = known & series.holding(np.delete(rules, [0, column], axis=1))
    statistics = np.zeros((len(layouts), 2, 2, len(rules)))
    for role, items in enumerate([rules[:, [0, column]], rules[:, [column, 0]]]):
        outcome, predictor = series.bitmaps[items[:, 0]], series.bitmaps[items[:, 1]]
        steps = known & bits.earlier(known) & series.chances(items[:, 0])
        held = outcome * series.is_held[items[:, :1]]  # only a state that lasts makes its next value old news
        forwards = Trials(outcome, bits.earlier(held), predictor, context & steps)
        backwards = Trials(outcome, bits.later(held), predictor, context & bits.later(steps))
        for cells, (ahead, behind) in zip(layouts, statistics[:, role], strict=True):
            weigh(forwards, cells, scratch_for(cells), least, ahead)
            weigh(backwards, cells, scratch_for(cells), least, behind)
    return np.reshape(statistics.max(axis=0), (VIEWS, -1))
