"""From significant rules to a list that says each fact once, strongest first."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from gateway.core.arrays import Floats, Ints, Words
from gateway.findings import bits, names
from gateway.findings.dependence import Finding
from gateway.findings.restatements import subjects
from gateway.findings.series import Series
from gateway.mining.budget import Budget

# Things that merely share their hours are shown only if they are this close to being one and the same.
DAILY_CORRELATION = 0.9

# A rule that was met only this often counts for half, since its confidence is little more than a guess.
FEW_CASES = 10

# A pair is the shadow of a longer rule whose correlation is higher by this much.
SHADOW = 0.1

# A rule is left out once this many rules that cover the same transactions have been shown.
MAX_ECHOES = 2.5

# Rules are compared on a sample of this many words of their bitmaps.
SAMPLE_WORDS = 256


def strength(series: Series, finding: Finding) -> float:
    """From 0 to 1: how reliable the rule is, how much of its head it accounts for, and how sure we are."""
    confidence, _, head, shorter = finding.shares
    sureness = 1 - 5 / (10 + finding.evidence)
    value = (confidence - head) / (1 - head) * (1 + finding.shares.correlation) / 2 * sureness
    value *= finding.cases / (finding.cases + FEW_CASES)
    value *= min(0.6 + confidence - shorter, 0.95) ** (len(finding.rule) - 2)
    if names.are_alike([series.items[item] for item in finding.rule]):
        value *= 0.6
    return value / 2 if finding.daily else value


def appeal(series: Series, finding: Finding) -> float:
    """Chooses between wordings of one fact. It is best told of states that stand out, and cause first."""
    awkward = sum(series.dullness[item] for item in finding.rule) / len(finding.rule)
    return strength(series, finding) * (1 - 0.3 * awkward) * (0.85 if finding.follows else 1.0)


def is_telling(series: Series, finding: Finding, subject: Ints) -> bool:
    """Whether it is neither one quantity restated nor distant things that merely share their hours."""
    if len(set(subject[finding.rule].tolist())) < len(finding.rule):
        return False
    near = len(set(series.devices[finding.rule].tolist())) == 1
    return not finding.daily or near or finding.shares.correlation >= DAILY_CORRELATION


def best_wordings(
    series: Series, findings: list[Finding]
) -> tuple[list[Finding], list[frozenset[int]], Floats]:
    """One rule for each set of subjects, with that set and the strength of its strongest rule."""
    pairs = np.array([finding.rule for finding in findings if len(finding.rule) == 2], np.int64)
    subject = subjects(series, pairs.reshape(-1, 2))
    groups: dict[frozenset[int], list[Finding]] = {}
    for finding in findings:
        if is_telling(series, finding, subject):
            groups.setdefault(frozenset(subject[finding.rule].tolist()), []).append(finding)
    best = {about: max(group, key=lambda finding: appeal(series, finding)) for about, group in groups.items()}
    strengths = {about: appeal(series, finding) for about, finding in best.items()}
    # If two conditions tell the whole story, the pairs among them are its shadows and must not come first.
    for about, finding in best.items():
        for pair in map(frozenset, combinations(about, 2)):
            if pair in best and finding.shares.correlation >= best[pair].shares.correlation + SHADOW:
                strengths[about] = max(strengths[about], strengths[pair] * 1.001)
    return list(best.values()), list(best), np.array(list(strengths.values()))


def rank(series: Series, findings: list[Finding], budget: Budget) -> list[Finding]:
    """Take the strongest rule, mark down or drop those that it makes old news, and repeat."""
    findings, abouts, strengths = best_wordings(series, findings)
    if not findings:
        return []
    coverage = _Coverage(series, findings)
    links = _Links(series)
    width = max(map(len, abouts))
    members = np.array([[*about, *[-1] * (width - len(about))] for about in abouts])
    echoes, mentions = np.zeros(len(findings)), np.zeros(len(findings))
    shown: list[Finding] = []
    scores = strengths.copy()
    while scores[best := int(scores.argmax())] > 0 and budget.reason != "cancelled":
        strengths[best] = scores[best] = 0
        if not links.add(abouts[best]):
            continue
        shown.append(findings[best])
        echoes += coverage.likeness(best)
        mentions += sum((members == subject).sum(axis=1) for subject in abouts[best])
        scores = np.where(echoes < MAX_ECHOES, strengths / (1 + echoes / 2 + mentions / 4), 0)
    return shown


class _Coverage:
    """Which transactions each rule is about."""

    def __init__(self, series: Series, findings: list[Finding]) -> None:
        sample = slice(None, None, -(-len(series.rows) // SAMPLE_WORDS))
        bitmaps = series.bitmaps[:, sample]
        self._bitmaps: Words = np.array(
            [np.bitwise_and.reduce(bitmaps[finding.rule]) for finding in findings]
        )
        self._rows = bits.count(series.rows[sample])
        self._shares = bits.count(self._bitmaps) / self._rows

    def likeness(self, rule: int) -> Floats:
        """Each rule's squared correlation with this one, where it is more than a passing resemblance."""
        both = bits.count(self._bitmaps & self._bitmaps[rule]) / self._rows
        spreads = self._shares * (1 - self._shares)
        squared = (both - self._shares * self._shares[rule]) ** 2 / np.maximum(spreads * spreads[rule], 1e-18)
        return np.where(squared > 0.25, squared, 0)


class _Links:
    """The subjects that the rules shown so far tie together."""

    def __init__(self, series: Series) -> None:
        self._is_clock = series.is_clock
        self._groups: Ints = np.arange(len(series.items))
        # Two things that each follow the clock may have a link of their own, so the clock joins no group.
        self._clocked: dict[int, list[int]] = defaultdict(list)
        self._refined: set[tuple[int, int]] = set()  # pairs within a rule that has several conditions

    def add(self, about: frozenset[int]) -> bool:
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
