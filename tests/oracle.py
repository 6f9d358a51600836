"""Brute force, written from the definitions and sharing nothing with the miner."""

import operator
from collections import Counter
from decimal import Decimal
from fnmatch import fnmatchcase
from fractions import Fraction
from itertools import combinations

import numpy as np

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
}
AGGREGATES = {"min": min, "max": max, "avg": lambda v: sum(v) / len(v), "range": lambda v: max(v) - min(v)}


def subsets(items):
    items = sorted(set(items))
    return (subset for size in range(1, len(items) + 1) for subset in combinations(items, size))


def count_all(rows):
    counts = Counter()
    for row, weight in Counter(map(frozenset, rows)).items():
        counts.update(dict.fromkeys(subsets(row), weight))
    return counts


def mine(counts, min_count, kind="all", passes=lambda itemset: True, max_size=None):
    found = {
        itemset: count
        for itemset, count in counts.items()
        if count >= min_count and len(itemset) <= (max_size or len(itemset)) and passes(itemset)
    }
    beaten = set()
    for itemset, count in found.items() if kind != "all" else ():
        beaten.update(
            s for s in subsets(itemset) if s != itemset and (kind == "maximal" or counts[s] == count)
        )
    kept = sorted(found.keys() - beaten, key=lambda itemset: (-found[itemset], len(itemset), itemset))
    return [{"items": list(itemset), "count": found[itemset]} for itemset in kept]


def mine_few_items(has, names, min_count, kind, size_passes):
    """As `mine`, from a table of which row has which item, by tabulating every possible itemset."""

    def over_supersets(table, combine):
        table = table.copy()
        for item in range(len(names)):
            halves = table.reshape(-1, 2, 1 << item)
            halves[:, 0] = combine(halves[:, 0], halves[:, 1])
        return table

    masks = np.arange(1 << len(names))
    counts = over_supersets(np.bincount(has @ (1 << np.arange(len(names))), minlength=len(masks)), np.add)
    passing = (counts >= min_count) & np.vectorize(size_passes)(np.bitwise_count(masks)) & (masks > 0)
    best = over_supersets(counts * passing, np.maximum)
    rival = np.max([best[masks | 1 << item] * (masks >> item & 1 == 0) for item in range(len(names))], axis=0)
    kept = passing & {"all": True, "closed": rival < counts, "maximal": rival == 0}[kind]
    found = [
        {"items": [name for item, name in enumerate(names) if mask >> item & 1], "count": int(counts[mask])}
        for mask in masks[kept].tolist()
    ]
    return sorted(found, key=lambda itemset: (-itemset["count"], len(itemset["items"]), itemset["items"]))


def random_attributes(rng, names):
    """Negative, decimal and missing values. The first item has every attribute, so that all are known."""
    makers = {
        "x": lambda: rng.randint(-6, 12) / 10,
        "price": lambda: rng.randint(0, 9),
        "room": lambda: rng.choice(["hall", "den", "loft"]),
    }
    return {
        name: {key: make() for key, make in makers.items() if name == names[0] or rng.random() < 0.8}
        for name in names
    }


def random_constraint(rng, attributes, depth=2):
    """Its text, and a function that says whether an itemset passes."""
    if not depth or rng.random() < 0.4:
        return _random_condition(rng, attributes)
    left, left_passes = random_constraint(rng, attributes, depth - 1)
    right, right_passes = random_constraint(rng, attributes, depth - 1)
    return rng.choice(
        [
            (f"not ({left})", lambda s: not left_passes(s)),
            (f"({left}) and ({right})", lambda s: left_passes(s) and right_passes(s)),
            (f"({left}) or ({right})", lambda s: left_passes(s) or right_passes(s)),
        ]
    )


def _random_condition(rng, attributes):
    sign = rng.choice(list(COMPARISONS))
    compare, key, size = COMPARISONS[sign], rng.choice(["x", "price"]), rng.randint(0, 4)
    number = Decimal(rng.randint(-5, 12)) / 10 if key == "x" else Decimal(rng.randint(0, 24)) / 2
    aggregate, glob = rng.choice(list(AGGREGATES)), "*" + rng.choice(list(attributes))[-1]

    def values(itemset):
        return [Fraction(str(attributes[name][key])) for name in itemset if key in attributes[name]]

    def rooms(itemset):
        return [attributes[name]["room"] for name in itemset if "room" in attributes[name]]

    def passing(itemset):
        return sum(compare(value, number) for value in values(itemset))

    by_aggregate = (
        f"{aggregate}({key}) {sign} {number}",
        lambda s: bool(values(s)) and compare(AGGREGATES[aggregate](values(s)), number),
    )
    return rng.choice(
        [
            *[by_aggregate] * 4,
            (f"all({key} {sign} {number})", lambda s: passing(s) == len(s)),
            (f"any({key} {sign} {number})", lambda s: passing(s) > 0),
            (f'any(room {sign} "hall")', lambda s: any(compare(room, "hall") for room in rooms(s))),
            (f"sum({key}) {sign} {number}", lambda s: compare(sum(values(s)), number)),
            (f"size {sign} {size}", lambda s: compare(len(s), size)),
            (f"distinct(room) {sign} {size}", lambda s: compare(len(set(rooms(s))), size)),
            (f'has("{glob}")', lambda s: any(fnmatchcase(name, glob) for name in s)),
        ]
    )
