"""The search for rules that are worth testing.

A rule is a row of item positions: its head, then its conditions. Rules grow one condition at a time. Every
rule with one condition is counted. Longer ones grow from the most promising seeds, or from all where that is
affordable.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints, Words
from gateway.findings.stats import bits
from gateway.findings.stats.series import STATE_RUN, Series
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint

# Promises in the manual.
MIN_COUNT = 5  # fewer occurrences cannot be significant
USUAL_SIZE, MAX_SIZE = 3, 6  # items in a rule. Each one more doubles the shorter rules that it must beat
_MIN_GAIN = 0.05  # a condition must add this much confidence
_MISSES_REMOVED = 0.25  # and must either double the confidence or remove this share of the misses

# Resource limits.
_FINALISTS = 4_000  # rules of each size that go on to the test, as the manual says
_FEWEST_A_HEAD = 4  # however many heads there are, each keeps this many rules in the running
_SEED_WORDS, _SEED_RULES = 2_000_000_000, 3_000_000  # to grow the seeds of one size: about a second each
_SWITCHING_SHARE = 0.25  # of the seeds, kept for pairs whose only link is that they switch together
_BATCH_FACTOR = 2  # counting reads every bitmap once a batch, so batches are larger than a cache would like

_Known = Callable[[Ints], Words]  # for each rule, the transactions in which its sensors have a reading


@dataclass(frozen=True)
class Wanted:
    """Which rules are asked for."""

    heads: Bools  # by item
    conditions: Bools
    min_count: int
    min_confidence: float
    max_size: int
    constraint: Constraint | None = None


class Scored(NamedTuple):
    """Rules of one size, and how promising each is."""

    rules: Ints
    scores: Floats


def improves(confidence: Floats, shorter: Floats) -> Bools:
    """Whether a rule is enough of an advance on the best confidence of a shorter one."""
    return confidence - shorter >= np.maximum(_MIN_GAIN, np.minimum(shorter, _MISSES_REMOVED * (1 - shorter)))


def candidates(series: Series, wanted: Wanted, budget: Budget) -> Iterator[Ints]:
    """The finalists of each size in turn, from two items up."""
    heads = np.flatnonzero(wanted.heads)[:, None]
    width = len(series.items)
    most_seeds = min(_SEED_WORDS // max(series.bitmaps.size, 1), _SEED_RULES // max(width, 1))
    seeds = heads
    for size in range(2, wanted.max_size + 1):
        finalists, seeds = _grow(series, series.known, seeds, wanted, budget)
        if budget.stopped:
            return
        yield finalists
        if size == 2 and len(heads) * wanted.conditions.sum() <= most_seeds:
            seeds = _all_pairs(series, wanted)
        elif size == 2 < wanted.max_size:
            switching = _changing_together(series, wanted, budget)[: int(most_seeds * _SWITCHING_SHARE)]
            seeds = np.vstack([switching, seeds])
        seeds = np.unique(seeds[:most_seeds], axis=0)


def _all_pairs(series: Series, wanted: Wanted) -> Ints:
    return np.argwhere(
        wanted.heads[:, None] & wanted.conditions & (series.sensors[:, None] != series.sensors)
    )


def _changing_together(series: Series, wanted: Wanted, budget: Budget) -> Ints:
    """Pairs that switch at the same moments. A lamp on two switches shows no other link to either."""
    slow = series.counts >= STATE_RUN * series.runs
    if not slow.any():
        return np.empty((0, 2), np.int64)
    switches = np.empty_like(series.bitmaps)
    for batch in bits.batches(*switches.shape):
        switches[batch] = (bits.earlier(series.bitmaps[batch]) ^ series.bitmaps[batch]) & series.rows
    heads = np.flatnonzero(wanted.heads & slow)[:, None]
    return _grow(
        replace(series, bitmaps=switches), series.known, heads, replace(wanted, constraint=None), budget
    )[1]


def _grow(series: Series, known: _Known, seeds: Ints, wanted: Wanted, budget: Budget) -> tuple[Ints, Ints]:
    """Add a condition to each seed. Return the best rules that are wanted, and the best to grow further."""
    nothing = Scored(np.empty((0, seeds.shape[1] + 1), np.int64), np.empty(0))
    finalists, promising = [nothing], [nothing]
    each = max(2 * _FINALISTS // max(int(wanted.heads.sum()), 1), _FEWEST_A_HEAD)
    for batch in bits.batches(len(seeds), max(series.bitmaps.shape) // _BATCH_FACTOR, budget):
        grown, confidences = _extensions(series, seeds[batch], known(seeds[batch]), wanted, budget)
        promising.append(_best(grown, each))
        keep = confidences >= wanted.min_confidence
        if wanted.constraint:
            keep[keep] = series.passes(wanted.constraint, grown.rules[keep])
        finalists.append(_best(Scored(grown.rules[keep], grown.scores[keep]), each))
    return _merge(finalists, each)[:_FINALISTS], _merge(promising, each)


def _extensions(
    series: Series, seeds: Ints, known: Words, wanted: Wanted, budget: Budget
) -> tuple[Scored, Floats]:
    """Each rule that improves on its seed and on its new condition alone, and its confidence."""
    whole, bodies = series.holding(seeds), series.holding(seeds[:, 1:]) & known
    both = bits.overlaps(whole, series.bitmaps, budget)
    seed, item = np.nonzero((both >= wanted.min_count) & wanted.conditions)
    counts, head = both[seed, item], seeds[seed, 0]
    narrowed = (bodies != series.rows).any(axis=1)  # the others need no counting
    body_counts = np.tile(series.counts, (len(seeds), 1))
    body_counts[narrowed] = bits.overlaps(bodies[narrowed], series.bitmaps, budget)
    confidence = counts / np.maximum(body_counts[seed, item], counts)
    shorter = bits.count(whole)[seed] / np.maximum(bits.count(bodies)[seed], counts)
    if seeds.shape[1] > 1:
        heads, positions = np.unique(seeds[:, 0], return_inverse=True)
        alone = bits.overlaps(series.bitmaps[heads], series.bitmaps, budget)[positions[seed], item]
        shorter = np.maximum(shorter, alone / series.counts[item])
    keep = np.flatnonzero(improves(confidence, shorter))
    keep = keep[(series.sensors[seeds[seed[keep]]] != series.sensors[item[keep], None]).all(axis=1)]
    head, item, confidence = head[keep], item[keep], confidence[keep]
    surprise = counts[keep] / confidence * _divergence(confidence, shorter[keep])
    rules = np.column_stack([seeds[seed[keep]], item])
    return Scored(rules, surprise * _independent_share(series, head, item)), confidence


def _divergence(share: Floats, expected: Floats) -> Floats:
    """Kullback and Leibler's, between two shares."""
    rest = np.maximum(1 - share, 1e-12)
    divergence: Floats = share * np.log(share / expected) + rest * np.log(rest / (1 - expected))
    return divergence


def _independent_share(series: Series, first: Ints, second: Ints) -> Floats:
    """Roughly what share of the transactions are independent samples of two items, going by their runs."""
    spread = series.counts * (1 - series.counts / len(series))
    autocorrelation = np.clip(1 - series.runs / np.maximum(spread, 1), 0, 1)
    shared = autocorrelation[first] * autocorrelation[second]
    return (1 - shared) / (1 + shared)


def _best(scored: Scored, each: int) -> Scored:
    """The best `each` rules of every head: all the heads' best, then their second best, and so on."""
    order = np.lexsort((-scored.scores, scored.rules[:, 0]))
    heads = scored.rules[order, 0]
    ranks = np.arange(len(order)) - np.searchsorted(heads, heads)
    order, ranks = order[ranks < each], ranks[ranks < each]
    order = order[np.lexsort((-scored.scores[order], ranks))]
    return Scored(scored.rules[order], scored.scores[order])


def _merge(parts: list[Scored], each: int) -> Ints:
    merged = Scored(np.vstack([part.rules for part in parts]), np.hstack([part.scores for part in parts]))
    rules = _best(merged, each).rules
    rules[:, 1:].sort(axis=1)
    return rules[np.sort(np.unique(rules, axis=0, return_index=True)[1])]
