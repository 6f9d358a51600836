"""How interesting a rule is."""

import numpy as np

from gateway.core.arrays import Ints
from gateway.findings import weights
from gateway.findings.rules.dependence import Link
from gateway.findings.stats import meanings
from gateway.findings.stats.series import Series


def appeal(series: Series, link: Link) -> float:
    """From 0 to 1. Steadiness is left to the caller, since occasions are dear to count."""
    confidence, _, usual, shorter = link.shares
    count = confidence * link.shares.body * series.known_counts[link.rule].min()
    certainty = (confidence - usual) / (1 - usual)
    sureness = 1 - weights.DOUBT / (1 + link.evidence / weights.HALVING_EVIDENCE)
    experience = count / (count + weights.FEW_CASES)
    value = certainty * (1 + link.shares.correlation) / 2 * sureness * experience
    further_conditions = len(link.rule) - 2
    value *= min(weights.CONDITION + confidence - shorter, weights.BEST_CONDITION) ** further_conditions
    if meanings.are_alike([series.items[item] for item in link.rule]):
        value *= weights.ALIKE
    if link.backwards:
        value *= weights.BACKWARDS
    return float(value * (1 - weights.DULL * dullness(series, link.rule)))


def dullness(series: Series, itemset: Ints) -> float:
    """From 0 to 1: how much better the same sensors' other items would make the same point."""
    return sum(_dullness(series, item) for item in itemset.tolist()) / len(itemset)


def _dullness(series: Series, at: int) -> float:
    item = series.items[at]
    return max(
        weights.DULL_RESTING * meanings.is_resting(item),
        weights.DULL_TRANSITION * (item.kind == "transition"),
        weights.DULL_USUAL * bool(series.is_usual[at]),
        weights.DULL_LOWEST * meanings.is_lowest(item),
        weights.DULL_MIDDLING * meanings.is_middling(item),
    )


def is_exclusion(series: Series, rule: Ints) -> bool:
    """Whether it says that one thing is off while another is on. Nobody is in two places at once."""
    if series.is_clock[rule[0]]:
        return False
    # A low number may mean that something is off, or just be low.
    telling = [at for at in rule[1:] if not series.is_clock[at] and not meanings.is_lowest(series.items[at])]
    head, *conditions = (_is_idle(series, item) for item in (rule[0], *telling))
    return bool(conditions) and (not all(conditions) if head else all(conditions))


def _is_idle(series: Series, at: int) -> bool:
    """Off, or the usual state of a sensor whose words do not say which state is off."""
    item = series.items[at]
    if meanings.is_resting(item):
        return True
    if item.kind != "state" or meanings.is_numeric(item) or not series.is_usual[at]:
        return False
    labels = series.labels[int(series.sensors[at])]
    return not np.any([meanings.is_resting(series.items[label]) for label in labels])
