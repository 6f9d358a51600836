"""Which rules are more than the hours that their sensors share. `other_days` has the statistic.

A link may be quick or slow, so each is tried at several lengths of slot.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import compress
from math import log

import numpy as np

from gateway.core.arrays import Bools, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.findings.rules.other_days import DayGrid
from gateway.findings.stats import days, evidence
from gateway.findings.stats.series import Series
from gateway.mining.budget import Budget

# Seconds. Each divides a day, and the last leaves a day enough slots to have a shape.
SLOT_LENGTHS = (MINUTE, 3 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR)
MAX_SLOTS = 50_000  # a length that makes more is passed over, which bounds the work for one rule
JITTER = 0.9  # a logger's step may be a little over its nominal length

# With less than this, most of the recording has no other day to be compared with.
MIN_SECONDS = 1.5 * DAY

# The wordings of one link and the lengths of slot mostly agree, so together they count as this many tests.
LOOKS = 4


def can_tell(series: Series) -> bool:
    """Whether there are other days to compare with, and several transactions a day."""
    return days.duration(series.times) >= MIN_SECONDS and bool(slot_lengths(series))


def beyond_rhythm(
    series: Series, rules: list[Ints], budget: Budget, patterns: Sequence[Hashable | None] = ()
) -> Bools:
    """By rule: whether every condition, but for the clock, goes with the head more than on other days.

    Once a rule has passed, others with its pattern are no longer a search, and need no correction for one.
    """
    passed = np.ones(len(rules), np.bool_)
    if not rules or not can_tell(series):
        return passed
    grids = [DayGrid(series, length) for length in slot_lengths(series)]
    # Links within one device are few and likely, so they are not held to the standard of all the rest.
    families: dict[bool, list[int]] = defaultdict(list)
    for at, rule in enumerate(rules):
        if conditions := _conditions(series, rule):
            families[bool((series.devices[conditions] == series.devices[rule[0]]).all())].append(at)
    # Other days are never quite like this one, and that error adds up, so a long recording must show more.
    weeks = max(days.duration(series.times) / WEEK, 1)
    found = np.zeros(len(rules))
    for family in families.values():
        links = _link_numbers(series, [rules[at] for at in family])
        tried = log((links.max() + 1) * LOOKS * weeks)
        best = np.zeros(links.max() + 1)
        for at, link in zip(family, links, strict=True):
            # Once one wording has proved a link, the others need no test.
            is_settled = best[link] - tried >= evidence.ENOUGH or budget.stopped
            found[at] = best[link] if is_settled else _weakest(series, rules[at], grids, tried)
            best[link] = max(best[link], found[at])
        corrected = found[family] - tried
        passed[family] = corrected + log(evidence.discoveries(corrected, links[:, None])) >= evidence.ENOUGH
    proven = set(compress(patterns, passed)) - {None}
    for at, pattern in enumerate(patterns):
        passed[at] |= pattern in proven and found[at] >= evidence.ENOUGH
    return passed


def _link_numbers(series: Series, rules: list[Ints]) -> Ints:
    """By rule: a number that those about the same sensors share."""
    numbers: dict[frozenset[int], int] = {}
    return np.array([numbers.setdefault(frozenset(series.sensors[rule]), len(numbers)) for rule in rules])


def _conditions(series: Series, rule: Ints) -> list[int]:
    """The conditions to test. A rule about the clock claims a rhythm, not a link."""
    head, *conditions = rule.tolist()
    return [] if series.is_clock[head] else [item for item in conditions if not series.is_clock[item]]


def slot_lengths(series: Series, most_slots: int = MAX_SLOTS) -> list[int]:
    least = max(JITTER * days.usual_step(series.times), days.duration(series.times) / most_slots)
    return [length for length in SLOT_LENGTHS if length >= least]


def _weakest(series: Series, rule: Ints, grids: list[DayGrid], tried: float) -> float:
    """The evidence for a rule's weakest condition, at the length of slot that suits that one best."""
    head, weakest = int(rule[0]), np.inf
    for condition in _conditions(series, rule):
        others = rule[(rule != head) & (rule != condition)]
        context = series.holding(others[None])[0] if len(others) else None
        best = 0.0
        for grid in reversed(grids):  # the cheapest first
            best = max(best, grid.evidence(head, condition, context))
            if best - tried >= evidence.ENOUGH:
                break
        weakest = min(weakest, best)
        if weakest < evidence.ENOUGH:  # too weak even if every rule were a discovery
            break
    return weakest
