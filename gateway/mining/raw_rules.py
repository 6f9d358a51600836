"""The textbook rules of a list of itemsets: each item as the head, and the others as the body."""

import math
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints, Rows, Words
from gateway.jit.compiled import kernel, step
from gateway.mining.budget import Budget
from gateway.mining.counting import count_itemsets
from gateway.mining.measures import exact
from gateway.mining.search import Found
from gateway.window import View

_ITEMSETS_AT_ONCE = 1 << 15
_BYTES_A_RULE = 160  # with as many again that may beat it, and their share of sorting
_UNKNOWN = -1


class RawRules(NamedTuple):
    """Rule r is itemset `itemset[r]`, with the item at `head[r]` in the itemsets' `items` as its head."""

    itemset: Ints
    head: Ints
    body_count: Ints

    def pick(self, which: Ints | Bools | slice) -> "RawRules":
        return RawRules(*(column[which] for column in self))


def most_rules(found: Found, budget: Budget) -> int:
    """How many can be put in order at once."""
    return max(budget.memory - found.nbytes, budget.memory // 8) // _BYTES_A_RULE + 1


def raw_rules(
    view: View,
    found: Found,
    heads: Bools,
    min_confidence: float,
    limit: int,
    budget: Budget,
    after: RawRules | None = None,
) -> tuple[RawRules, int]:
    """The strongest `limit` rules that are weaker than the last of `after`, and how many there are in all.

    `heads` says by id which items may be one.
    """
    offsets, items = found.itemsets
    keys = np.random.default_rng(0).integers(1 << 64, size=len(heads), dtype=np.uint64)
    table = np.full(2 << len(found.counts).bit_length(), _UNKNOWN, np.int32)
    _fill_table(found.itemsets, keys, table)
    parts, total = [RawRules(*np.empty((3, 0), np.int64))], 0
    for first in range(0, len(found.counts), _ITEMSETS_AT_ONCE):
        sizes = np.diff(offsets[first : first + _ITEMSETS_AT_ONCE + 1])
        itemset = np.repeat(np.arange(first, first + len(sizes)), sizes)
        head = offsets[first] + np.arange(len(itemset))
        rules = RawRules(itemset, head, np.empty_like(head)).pick(
            heads[items[head]] & (sizes[itemset - first] > 1)
        )
        _look_up_bodies(found.itemsets, found.counts, keys, table, rules)
        if not _count_other_bodies(view, found.itemsets, rules, budget):
            break
        rules = rules.pick(found.counts[rules.itemset] >= _needed(min_confidence, rules.body_count))
        total += len(rules.head)
        parts.append(rules if after is None else _weaker(view, found, rules, after))
        if sum(len(part.head) for part in parts) > limit + limit // 2:
            parts = [_strongest(view, found, parts, limit)]
        if budget.stopped:
            break
    return _strongest(view, found, parts, limit), total


def _needed(min_confidence: float, body_counts: Ints) -> Ints:
    distinct, positions = np.unique(body_counts, return_inverse=True)
    confidence = exact(min_confidence)
    return np.array([math.ceil(confidence * count) for count in distinct.tolist()], np.int64)[positions]


def _weakness(view: View, found: Found, rules: RawRules) -> tuple[Floats, Ints, Ints]:
    """What rules are ordered by: falling confidence, then falling lift, then the order of their itemsets."""
    doubt = -found.counts[rules.itemset] / rules.body_count
    return doubt, view.counts[found.itemsets.items[rules.head]], rules.head


def _weaker(view: View, found: Found, rules: RawRules, after: RawRules) -> RawRules:
    last = _weakness(view, found, after.pick(slice(-1, None)))
    weaker, tied = np.zeros(len(rules.head), np.bool_), np.ones(len(rules.head), np.bool_)
    for measure, bound in zip(_weakness(view, found, rules), last, strict=True):
        weaker |= tied & (measure > bound)
        tied &= measure == bound
    return rules.pick(weaker)


def _strongest(view: View, found: Found, parts: list[RawRules], limit: int) -> RawRules:
    rules = RawRules(*map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()  # their memory is needed
    doubt, *_ = _weakness(view, found, rules)
    if 0 < limit < len(doubt):
        rules = rules.pick(doubt <= np.partition(doubt, limit)[limit])
    return rules.pick(np.lexsort(_weakness(view, found, rules)[::-1])[:limit])


def _count_other_bodies(view: View, itemsets: Rows, rules: RawRules, budget: Budget) -> bool:
    """A constraint, `kind` or `top` can leave a body out of the list. False if stopped while counting."""
    unknown = rules.body_count == _UNKNOWN
    if not unknown.any():
        return True
    rows = rules.itemset[unknown]
    starts = itemsets.offsets[rows]
    sizes = itemsets.offsets[rows + 1] - starts - 1
    offsets = np.append(0, sizes.cumsum())
    places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    places += places >= np.repeat(rules.head[unknown], sizes)
    rules.body_count[unknown] = count_itemsets(view, Rows(offsets, itemsets.items[places]), budget)
    return not budget.stopped


@step
def _slot(items: Ids, keys: Words, left_out: int, slots: int) -> int:
    key = np.uint64(0)
    for index, item in enumerate(items):
        if index != left_out:
            key ^= keys[item]
    return int(np.int64(key & np.uint64(slots - 1)))


@step
def _is_body(items: Ids, itemset: Ids, head: int) -> bool:
    same = len(items) == len(itemset) - 1
    for index in range(len(items)):
        same = same and items[index] == itemset[index + (index >= head)]
    return same


@kernel
def _fill_table(itemsets: Rows, keys: Words, table: Ids) -> None:
    offsets, items = itemsets
    for row in range(len(offsets) - 1):
        slot = _slot(items[offsets[row] : offsets[row + 1]], keys, len(keys), len(table))
        while table[slot] != _UNKNOWN:
            slot = (slot + 1) % len(table)
        table[slot] = row


@kernel
def _look_up_bodies(itemsets: Rows, counts: Ints, keys: Words, table: Ids, rules: RawRules) -> None:
    offsets, items = itemsets
    for rule, row in enumerate(rules.itemset):
        itemset, head = items[offsets[row] : offsets[row + 1]], rules.head[rule] - offsets[row]
        slot = _slot(itemset, keys, head, len(table))
        while table[slot] != _UNKNOWN:
            if _is_body(items[offsets[table[slot]] : offsets[table[slot] + 1]], itemset, head):
                break
            slot = (slot + 1) % len(table)
        rules.body_count[rule] = _UNKNOWN if table[slot] == _UNKNOWN else counts[table[slot]]
