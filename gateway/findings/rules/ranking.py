"""Puts facts in order, strongest first, and leaves out those that earlier ones make old news."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from gateway.core.arrays import Floats, Ints, Words
from gateway.findings import weights
from gateway.findings.rules.appeal import is_exclusion
from gateway.findings.rules.facts import About, Fact
from gateway.findings.series import bits
from gateway.findings.series.series import Series
from gateway.mining.budget import Budget

# A rule is left out once this many rules that cover the same transactions have been shown.
MAX_ECHOES = 2.5
# Two rules whose squared correlation is lower than this have only a passing resemblance.
RESEMBLANCE = 0.25

# Rules are compared on a sample of this many words of their bitmaps.
SAMPLE_WORDS = 256


def rank(series: Series, facts: list[Fact], budget: Budget) -> list[Fact]:
    """Take the best fact, mark down or drop those that it makes old news, and repeat. Exclusions go last."""
    if not facts:
        return []
    coverage, ties = _Coverage(series, facts), _Ties(series)
    width = max(len(fact.about) for fact in facts)
    members = np.array([[*fact.about, *[-1] * (width - len(fact.about))] for fact in facts])
    appeals = np.array([fact.appeal for fact in facts])
    exclusions = np.array([is_exclusion(series, fact.link.rule) for fact in facts])
    echoes, mentions = np.zeros(len(facts)), np.zeros(len(facts))
    shown: list[Fact] = []
    for waiting in (~exclusions, exclusions):
        while (waiting := waiting & (echoes < MAX_ECHOES)).any() and budget.reason != "cancelled":
            scores = appeals / (1 + weights.ECHO * echoes + weights.MENTION * mentions)
            best = int(np.where(waiting, scores, -np.inf).argmax())
            waiting[best] = False
            if ties.add(facts[best].about):
                shown.append(facts[best])
                echoes += coverage.likeness(best)
                mentions += np.isin(members, list(facts[best].about)).sum(axis=1)
                for repeat in facts[best].repeats:
                    ties.add(repeat.about)
    return shown


class _Coverage:
    """Which transactions each rule is about."""

    def __init__(self, series: Series, facts: list[Fact]) -> None:
        sample = slice(None, None, -(-len(series.rows) // SAMPLE_WORDS))
        bitmaps = series.bitmaps[:, sample]
        self._bitmaps: Words = np.array([np.bitwise_and.reduce(bitmaps[fact.link.rule]) for fact in facts])
        self._rows = bits.count(series.rows[sample])
        self._shares = bits.count(self._bitmaps) / self._rows

    def likeness(self, rule: int) -> Floats:
        """Each rule's squared correlation with this one, where it is more than a passing resemblance."""
        both = bits.count(self._bitmaps & self._bitmaps[rule]) / self._rows
        spreads = self._shares * (1 - self._shares)
        squared = (both - self._shares * self._shares[rule]) ** 2 / np.maximum(spreads * spreads[rule], 1e-18)
        return np.where(squared > RESEMBLANCE, squared, 0)


class _Ties:
    """The subjects that the rules shown so far tie together."""

    def __init__(self, series: Series) -> None:
        self._is_clock = series.is_clock
        self._groups: Ints = np.arange(len(series.items))
        # Two things that each follow the clock may have a link of their own, so the clock joins no group.
        self._clocked: dict[int, list[int]] = defaultdict(list)
        self._refined: set[tuple[int, int]] = set()  # pairs within a rule that has several conditions

    def add(self, about: About) -> bool:
        """Take note of a rule, unless it follows from the others, as a-c does from a-b and b-c."""
        clocks = [subject for subject in about if self._is_clock[subject]]
        others = list(about.difference(clocks))
        groups = set(self._groups[others].tolist())
        tied = len(groups) == 1 and all(groups & set(self._groups[self._clocked[clock]]) for clock in clocks)
        pairs = set(combinations(sorted(about), 2)) if len(about) > 2 else set()
        if tied and (not pairs or pairs & self._refined):
            return False
        self._refined |= pairs
        for clock in clocks:
            self._clocked[clock] += others
        for group in groups:
            self._groups[self._groups == group] = min(groups)
        return True
