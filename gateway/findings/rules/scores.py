"""Which rules an owner would care for, and how much. Nothing here decides whether a rule is true.

interest = (confidence - usual) / (1 - usual)    the certainty factor (Shortliffe and Buchanan, 1975)
         * (1 + correlation) / 2                 how much of the outcome it accounts for
         * each of the weights below that applies
"""

from itertools import combinations
from statistics import fmean

import numpy as np

from gateway.core.arrays import Bools, Ints
from gateway.findings.relations import Relations
from gateway.findings.rules.dependence import Link
from gateway.findings.stats import meanings
from gateway.findings.stats.series import Series

# Promise in the manual.
_LEAST_GAIN, _LEAST_LIFT = 0.25, 2.0  # a rule must raise a sensor's usual share by this, or this many times

# Tuned on the public recordings.
_WEAKEST_EVIDENCE = 0.5  # the weight of a rule that only just passed its test
_HALF_EVIDENCE = 10  # this much evidence, a p-value of 1 in 20,000, makes up half of the difference
_HALF_COUNT = 10  # the confidence of a rule that was met this seldom is little more than a guess
_ALWAYS_FAILING = 0.3  # a few long occasions can make a high share of the time
_FURTHER_CONDITION = 0.6  # plus the confidence that it gains: a longer rule is harder to take in
_BEST_CONDITION = 0.95  # so that of two rules that say as much, the shorter comes first
_BACKWARDS = 0.85  # a rule reads best with what happens first as its condition
# One point can be made with duller items or with better ones. A rule loses this much for a dullness of 1.
_DULL = 0.3
_RESTING = 1.0  # "on" is better than "off"
_TRANSITION = 1.0  # "is on" is better than "turns on", and that is better than "turns off"
_USUAL = 0.8  # what is so most of the time says little
_LOWEST = 0.5  # "bright when busy" is better than "dim when quiet"
_MIDDLING = 0.5  # a high or a low level is easier to picture than one between


def interest(series: Series, link: Link) -> float:
    """From 0 to 1, before `steadiness`, whose occasions are slow to count."""
    confidence, body, usual, shorter = link.shares
    count = confidence * body * series.known_counts[link.rule].min()
    value = (confidence - usual) / (1 - usual) * (1 + link.shares.correlation) / 2
    value *= 1 - (1 - _WEAKEST_EVIDENCE) / (1 + link.evidence / _HALF_EVIDENCE)
    value *= count / (count + _HALF_COUNT)
    value *= min(_FURTHER_CONDITION + confidence - shorter, _BEST_CONDITION) ** (len(link.rule) - 2)
    if link.backwards:
        value *= _BACKWARDS
    return float(value * (1 - _DULL * fmean(_dullness(series, at) for at in link.rule.tolist())))


def steadiness(held: Bools) -> float:
    """The weight for how often a rule's occasions held."""
    return 1 - (1 - _ALWAYS_FAILING) * np.count_nonzero(~held) / max(len(held), 1)


def _dullness(series: Series, at: int) -> float:
    item = series.items[at]
    return _TRANSITION * (item.kind == "transition") + max(
        _RESTING * meanings.is_resting(item),
        _USUAL * bool(series.is_usual[at]),
        _LOWEST * meanings.is_lowest(item),
        _MIDDLING * meanings.is_middling(item),
    )


def is_obvious(series: Series, link: Link, relations: Relations) -> bool:
    """Whether two of its sensors go together by their nature, as a plug and the house's meter do."""
    return any(relations.is_obvious(*pair) for pair in combinations(series.sensor_names(link.rule), 2))


def is_unremarkable(series: Series, link: Link, relations: Relations) -> bool:
    """Whether it is only worth telling to someone who asks about its outcome."""
    if series.is_clock[link.rule[0]]:
        return False
    head, *others = names = series.sensor_names(link.rule)
    is_slight = link.shares.confidence < min(link.shares.head + _LEAST_GAIN, link.shares.head * _LEAST_LIFT)
    if relations.is_weather(head) or (is_slight and relations.is_on_record(head)):
        return True
    outcome = series.items[link.rule[0]]
    if outcome.kind == "transition" and meanings.is_resting(outcome) and is_exclusion(series, link.rule):
        return True  # a brief pulse starts and ends in one snapshot, and its start says the same
    if len(link.rule) > 2 and any(relations.are_alike(*pair) for pair in combinations(names, 2)):
        return True  # the simpler rule between those two says it
    if not all(map(relations.is_level, names)):
        return False
    if not others:  # nearly every level swings with the day
        return not (relations.is_supply(head) or relations.is_set_point(head))
    is_high_or_low = series.sides[link.rule].all()
    if not any(map(relations.is_air, names)):
        return len(link.rule) > 2 and not is_high_or_low  # that only cuts a link of two levels finer
    if len(link.rule) > 2 or all(map(relations.is_outdoors, names)) or not is_high_or_low:
        return True
    return relations.are_apart(*names) and not relations.are_alike(*names)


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
