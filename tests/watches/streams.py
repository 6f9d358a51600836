"""Seeded streams, and the brute force that they are checked against."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def drifting_block(random, number, size):
    """Rows over a few items whose odds wander, and whose names change so that the window reuses ids."""
    era = number // 6
    odds = {f"i{(era + item) % 23:02}": 0.1 + 0.6 * ((number // 2 * (item + 1)) % 5) / 4 for item in range(6)}
    return [[name for name, chance in odds.items() if random.random() < chance] for _ in range(size)]


def random_block(random, number, size):
    return [[name for name in "abcdefg" if random.random() < 0.45] for _ in range(size)]


def frequent_in(rows, min_support, max_size=3, passes=lambda items: True):
    counts = Counter(
        items for row in rows for size in range(1, max_size + 1) for items in combinations(sorted(row), size)
    )
    needed = Fraction(str(min_support)) * len(rows)
    return {items: count for items, count in counts.items() if count >= needed and passes(items)}


def counted(itemsets):
    found = {tuple(itemset["items"]): itemset["count"] for itemset in itemsets}
    assert len(found) == len(itemsets)
    return found


def apply(held, event):
    """What a subscriber holds after an event."""
    entered, left = counted(event["entered"]).keys(), set(map(tuple, event["left"]))
    assert left <= held
    assert not entered & held
    return (held - left) | entered
