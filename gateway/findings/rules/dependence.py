"""Which rules are more than chance, on readings that mostly repeat the reading before.

A condition is tested by whether it helps to tell the head's next value once the head's last value is known,
so a state that is held for hours counts once, and a lamp that comes on the moment a door opens counts for
much. Either item may lead and either may be the cleaner series, so both take both roles, in both directions
of time. This is Granger's (1969) test on a first-order Markov chain. The risk is shared out between the
sizes of rule, half as much to each larger one, as in Webb's layered critical values (2008).
"""

from collections.abc import Iterable
from itertools import combinations
from math import comb, log, sqrt
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.findings.rules.candidates import Wanted, improves
from gateway.findings.rules.granger import Trials, scratch_for, weigh
from gateway.findings.stats import bits, evidence
from gateway.findings.stats.evidence import ENOUGH
from gateway.findings.stats.series import Series
from gateway.mining.budget import Budget

# Statistical levels.
_NEAR_PAIRS_SHARE = 1 / 8  # pairs within one device are few and likely, so they get this much of the risk
_TAIL_MARGIN = 3  # a statistic below 2 * (e - this) never gives evidence e, so it needs no more work

# Tuned on simulated streams.
_PARTINGS = (1, 16)  # each test is made of the whole window, and within parts that slow swings cannot blur
_CELLS = 128  # enough to see swings from half of the window down to under a hundredth of it
_CLEARLY = 2  # the conditions come after the head if the statistics for that order are this many times higher


class Shares(NamedTuple):
    """Of the transactions in which all of a rule's sensors are known."""

    confidence: float
    body: float
    head: float
    shorter: float  # the best confidence with fewer conditions

    @property
    def correlation(self) -> float:
        """Pearson's, between the conditions and the head."""
        spreads = self.body / ((1 - self.body) * self.head * (1 - self.head))
        return (self.confidence - self.head) * sqrt(spreads)


class Link(NamedTuple):
    """A rule that chance does not explain."""

    rule: Ints  # the head, then the conditions
    shares: Shares
    evidence: float  # for its weakest condition, corrected for the number of rules tried
    backwards: bool  # the conditions clearly come after the head
    by_movement: bool = False  # its sensors' readings proved it, against other days too


class _Statistics(NamedTuple):
    """By rule: how well one item tells the other's value, given that one's value before or after."""

    head_given_past: Floats
    head_given_future: Floats
    condition_given_past: Floats
    condition_given_future: Floats


def significant(series: Series, candidates: Iterable[Ints], wanted: Wanted, budget: Budget) -> list[Link]:
    links = []
    for rules in candidates:
        links += _test(series, rules, wanted, budget)
        budget.progress[0] = max(budget.progress[0], (rules.shape[1] - 1) / wanted.max_size)
    return links


def _tried(series: Series, rules: Ints, wanted: Wanted) -> Floats:
    """The correction: the log of how many rules of this size there could be, over their share of the risk."""
    size = rules.shape[1]
    by_head = int(wanted.heads.sum()) * comb(int(wanted.conditions.sum()), size - 1)
    by_itemset = comb(int(wanted.conditions.sum()), size) * (size if size > 2 else 1)
    tried = np.full(len(rules), log(max(min(by_head, by_itemset), 1) * 2 ** (size - 1)))
    if size == 2:
        members = np.bincount(series.devices[wanted.conditions])
        near = series.devices[rules[:, 0]] == series.devices[rules[:, 1]]
        tried[near] = tried[near].clip(
            max=log(max((members * (members - 1) // 2).sum(), 1) / _NEAR_PAIRS_SHARE)
        )
    return tried


def useful(series: Series, rules: Ints, wanted: Wanted, budget: Budget) -> tuple[Ints, list[Shares]]:
    """The rules that are confident enough and improve on every shorter one, and their shares."""
    shares: list[Shares] = []
    for batch in bits.batches(len(rules), len(series.rows), budget):
        shares += _shares(series, rules[batch])
    confidence = np.array([each.confidence for each in shares])
    gains = improves(confidence, np.array([each.shorter for each in shares]))
    kept = np.flatnonzero(gains & (confidence >= wanted.min_confidence))
    return rules[kept], [shares[at] for at in kept]


def _test(series: Series, rules: Ints, wanted: Wanted, budget: Budget) -> list[Link]:
    rules, shares = useful(series, rules, wanted, budget)
    corrected, backwards = _weakest(series, rules, _tried(series, rules, wanted), budget)
    return [
        Link(rules[at], shares[at], float(corrected[at]), bool(backwards[at]))
        for at in np.flatnonzero(corrected >= ENOUGH)
    ]


def _shares(series: Series, rules: Ints) -> list[Shares]:
    known = series.known(rules)
    heads = series.bitmaps[rules[:, 0]]
    confidences = []  # with no condition first, and with all of them last
    for size in range(rules.shape[1]):
        for columns in combinations(range(1, rules.shape[1]), size):
            body = known & series.holding(rules[:, list(columns)])
            confidences.append(bits.count(body & heads) / np.maximum(bits.count(body), 1))
    *shorter, whole = confidences
    body_share = bits.count(body) / np.maximum(bits.count(known), 1)
    return list(map(Shares, whole, body_share, shorter[0], np.max(shorter, axis=0)))


def _weakest(series: Series, rules: Ints, tried: Floats, budget: Budget) -> tuple[Floats, Bools]:
    """The corrected evidence for each rule's weakest condition, and whether its conditions follow."""
    ticks = np.arange(len(series.times))
    cell_size = -(-len(ticks) // _CELLS)
    layouts = [bits.cells_of(cell_size, ticks * parts // len(ticks))[0] for parts in _PARTINGS]
    weakest, leading, following = np.full(len(rules), np.inf), np.zeros(len(rules)), np.zeros(len(rules))
    least_evidence = ENOUGH - log(max(len(rules), 1))  # enough if every rule were a discovery
    least = 2 * float(tried.min(initial=np.inf) + least_evidence - _TAIL_MARGIN)
    for column in range(1, rules.shape[1]):
        live = np.flatnonzero(weakest >= least_evidence)
        strongest = np.zeros(len(rules))
        for batch in bits.batches(len(live), len(series.rows), budget):
            tested = live[batch]
            found = _weigh_condition(series, rules[tested], column, layouts, least)
            strongest[tested] = np.max(found, axis=0)
            leading[tested] += found.head_given_past + found.condition_given_future
            following[tested] += found.head_given_future + found.condition_given_past
        weakest[live] = np.minimum(weakest[live], evidence.of_statistic(strongest[live]) - tried[live])
    return weakest + log(evidence.discoveries(weakest, series.sensors[rules])), following > _CLEARLY * leading


def _weigh_condition(
    series: Series, rules: Ints, column: int, layouts: list[bits.TimeCells], least: float
) -> _Statistics:
    """Test one condition of each rule, where its other conditions hold."""
    known = series.known(rules)
    context = known & series.holding(np.delete(rules, [0, column], axis=1))

    def best_of_layouts(trials: Trials) -> Floats:
        statistics = np.zeros((len(layouts), len(rules)))
        for cells, row in zip(layouts, statistics, strict=True):
            weigh(trials, cells, scratch_for(cells), least, row)
        best: Floats = statistics.max(axis=0)
        return best

    def given_past_and_future(outcomes: Ints, predictors: Ints) -> tuple[Floats, Floats]:
        outcome, predictor = series.bitmaps[outcomes], series.bitmaps[predictors]
        steps = known & bits.earlier(known) & series.chances(outcomes)
        # Only for a state that lasts does the last value say anything about the next.
        held = outcome * series.is_held[outcomes, None]
        return (
            best_of_layouts(Trials(outcome, bits.earlier(held), predictor, context & steps)),
            best_of_layouts(Trials(outcome, bits.later(held), predictor, context & bits.later(steps))),
        )

    heads, conditions = rules[:, 0], rules[:, column]
    return _Statistics(*given_past_and_future(heads, conditions), *given_past_and_future(conditions, heads))


def warm() -> None:
    """Compile or load the kernels of rules and changes ahead of the first query."""
    bitmaps, cells = np.ones((1, 1), np.uint64), bits.cells_of(1, np.zeros(1, np.int64))[0]
    bits.overlaps(bitmaps, bitmaps, Budget())
    bits.count_by_cell(bitmaps, cells)
    weigh(Trials(bitmaps, bitmaps, bitmaps, bitmaps), cells, scratch_for(cells), 0.0, np.zeros(1))
