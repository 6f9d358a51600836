"""Which rules are more than the hours that their sensors share.

Time is cut into slots, and each item's step from one slot to the next is noted as up, down or none. A link
may be quick or slow, so several lengths of slot are tried. Then

    surplus = one item's step * (the other's step - that one's mean step at this time on other days)
    z       = sum of the surpluses / sqrt(sum of their squares)

with neighbouring slots summed before they are squared. This is a self-normalised sum (Efron, 1969), which a
few large terms cannot make large. Where steps are rare, a dozen that coincide say more than z can show, so
Bennett's (1962) bound is taken if it is stronger. With S that sum, and E the coincidences on other days:

    evidence = ((E + S) * log(1 + S / E) - S) / the size of a usual term
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache, partial
from itertools import compress
from math import log, log1p, prod
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Ints, Words
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.findings.stats import bits, days, evidence, meanings
from gateway.findings.stats.days import Slots, Table
from gateway.findings.stats.series import Series
from gateway.mining.budget import Budget

# Promise in the manual.
_MIN_SECONDS = 1.5 * DAY  # with less, most of a recording has no other day to be compared with

# Statistical levels.
_TESTS_A_LINK = 4  # the wordings of one link and the lengths of slot mostly agree, so they count as this many
_EXPECTED_MARGIN = 2  # what other days lead us to expect is itself uncertain, so it is multiplied by this

# Resource limits.
_MAX_SLOTS = 50_000  # a length that makes more is passed over, which bounds the work for one rule
_CACHED_SLOTS = 1_200_000  # of each length: about 16 MB

# Tuned on the public recordings, with their sensors shifted apart.
_SLOT_LENGTHS = (MINUTE, 3 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR)  # each divides a day
_JITTER = 0.9  # a logger's step may be a little over its nominal length
BLOCK = 4  # slots that are summed, since the two ends of one pulse are not two pieces of evidence
_MIN_SURPLUS = 0.25  # at least this share of the coincidences must be beyond what other days predict


def can_tell(series: Series) -> bool:
    """Whether there are other days to compare with, and several transactions a day."""
    return days.duration(series.times) >= _MIN_SECONDS and bool(slot_lengths(series))


def beyond_rhythm(
    series: Series,
    rules: list[Ints],
    budget: Budget,
    patterns: Sequence[Hashable | None] = (),
    untested: int = 0,
) -> Bools:
    """By rule: whether every condition, but for the clock, goes with the head more than on other days.

    Once a rule has passed, the others with its pattern are expected, and need no correction for many tests.
    The `untested` links were left out as dull. They count in the correction, so that the rest gain nothing.
    """
    passed = np.ones(len(rules), np.bool_)
    if not rules or not can_tell(series):
        return passed
    grids = [cache(partial(_DayGrid, series, length)) for length in slot_lengths(series)]  # made if needed
    # Links within one device are few and likely, so they are not held to the standard of all the rest.
    families: dict[bool, list[int]] = defaultdict(list)
    for at, rule in enumerate(rules):
        if conditions := _conditions(series, rule):
            families[bool((series.devices[conditions] == series.devices[rule[0]]).all())].append(at)
    # Other days are never quite like this one, and that error adds up, so a long recording must show more.
    weeks = max(days.duration(series.times) / WEEK, 1)
    found = np.zeros(len(rules))
    for is_near, family in families.items():
        links = _link_numbers(series, [rules[at] for at in family])
        tried = log((links.max() + 1 + (0 if is_near else untested)) * _TESTS_A_LINK * weeks)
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


def slot_lengths(series: Series, most_slots: int = _MAX_SLOTS) -> list[int]:
    least = max(_JITTER * days.usual_step(series.times), days.duration(series.times) / most_slots)
    return [length for length in _SLOT_LENGTHS if length >= least]


def _weakest(series: Series, rule: Ints, grids: Sequence[Callable[[], "_DayGrid"]], tried: float) -> float:
    """The evidence for a rule's weakest condition, at the length of slot that suits that one best."""
    head, weakest = int(rule[0]), np.inf
    for condition in _conditions(series, rule):
        others = tuple(rule[(rule != head) & (rule != condition)].tolist())
        best = 0.0
        for grid in reversed(grids):  # the cheapest first
            best = max(best, grid().evidence(head, condition, others))
            if best - tried >= evidence.ENOUGH:
                break
        weakest = min(weakest, best)
        if weakest < evidence.ENOUGH:  # too weak even if every rule were a discovery
            break
    return weakest


class _Steps(NamedTuple):
    """One item's steps into each slot."""

    taken: Table  # 1 for up, -1 for down, 0 for none
    unusual: Table  # the same, less their mean on other days
    expected: Table  # how likely any step is at this time, going by other days
    known: Bools


class _DayGrid:
    """A series' items in slots of one length."""

    def __init__(self, series: Series, length: int) -> None:
        self._series, self._slots = series, Slots(series.local_times, length)
        self._shape = self._slots.shape
        self._cells = bits.cells_of(len(series.times), self._slots.numbers)[0]
        self._rows = self._counts(series.rows)
        remembered = lru_cache(max(_CACHED_SLOTS // prod(self._shape), 2))
        self._steps, self._context = remembered(self._steps_of), remembered(self._context_of)
        self._coverage = lru_cache(2)(self._coverage_of)  # most sensors are known at the same times

    def evidence(self, head: int, condition: int, others: tuple[int, ...]) -> float:
        """Each item in turn is the one that is taken from other days, and the weaker result counts."""
        one, other = self._steps(head), self._steps(condition)
        counted = one.known & other.known
        if others:
            counted &= self._context(others)
        first = _evidence(one, other, counted)
        return first and min(first, _evidence(other, one, counted))

    def _context_of(self, items: tuple[int, ...]) -> Bools:
        """A step counts where the other conditions hold more than they usually do, in its two slots."""
        holding = self._series.holding(np.array([items]))[0]
        excess = self._counts(holding) - self._rows * np.float32(bits.count(holding) / len(self._series))
        return excess + np.roll(excess, 1) >= 0

    def _counts(self, bitmap: Words) -> Table:
        by_cell = bits.count_by_cell(bitmap[None], self._cells)[0]
        by_slot = np.bincount(self._cells.strata, by_cell, prod(self._shape))
        return by_slot.astype(np.float32).reshape(self._shape)

    def _coverage_of(self, known_bitmap: bytes) -> tuple[Table, Bools, Table]:
        """By slot: its transactions with a reading, whether it can show a step, and on how many days."""
        rows = self._counts(np.frombuffer(known_bitmap, np.uint64).copy())
        known = (rows > 0) & np.roll(rows > 0, 1)
        known[0, 0] = False
        return rows, known, self._slots.sum_on_other_days(known.astype(np.float32))

    def _steps_of(self, item: int) -> _Steps:
        rows, known, known_days = self._coverage(self._series.known(np.array([[item]])).tobytes())
        shares = self._counts(self._series.bitmaps[item]) / np.maximum(rows, 1)
        is_moment = meanings.is_moment(self._series.items[item])  # which is itself a step
        taken = np.sign(shares if is_moment else shares - np.roll(shares, 1)) * known
        usual, moves = self._slots.sum_on_other_days(taken) / np.maximum(known_days, 1), np.abs(taken)
        # A few days may show no step at this very time by luck, so the rate over the whole day is added.
        expected = self._slots.sum_on_other_days(moves) / np.maximum(known_days, 1)
        expected += moves.sum() / max(np.count_nonzero(known), 1)
        return _Steps(taken, taken - usual, expected.astype(np.float32), known & (known_days > 0))


def _evidence(fixed: _Steps, moved: _Steps, counted: Bools) -> float:
    taken = fixed.taken * counted
    blocks = (taken * moved.unusual).reshape(-1, BLOCK) @ np.ones(BLOCK, np.float32)
    surplus, squares = float(blocks.sum()), float(blocks @ blocks)
    if surplus <= max(_MIN_SURPLUS * float(np.vdot(taken, moved.taken)), 0):
        return 0.0
    by_spread = float(evidence.of_statistic(np.array([surplus**2 / squares]))[0])
    expected = _EXPECTED_MARGIN * float(np.vdot(np.abs(taken), moved.expected))
    usual_term = max(squares / float(np.abs(blocks).sum()), 1)
    by_rarity = ((expected + surplus) * log1p(surplus / expected) - surplus) / usual_term
    return max(by_spread, by_rarity)
