"""Judges a whole branch of the search against a constraint.

A constraint is `and`, `or` and `not` over atoms, and an atom says that a measure of the itemset is at least
some bound. A branch is a base itemset plus any subset of a pool. Bounding each measure over the branch gives
NEVER, MAYBE or ALWAYS for each atom, and so for the constraint. With an empty pool the verdict is exact.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Bools, Bytes, Ids, Ints, Rows
from gateway.jit.compiled import kernel, step

NEVER, MAYBE, ALWAYS = 0, 1, 2  # so `and` is min, `or` is max and `not` is ALWAYS minus
SUM, RANGE, DISTINCT = 0, 1, 2
NOT, AND, OR = -1, -2, -3

LARGEST = 1 << 61  # no value or sum reaches this
MISSING = -LARGEST  # the value, for RANGE and DISTINCT, of an item that lacks the attribute
NO_ITEM = -1

ATOM = np.dtype(
    [
        ("measure", np.int64),
        ("bound", np.int64),
        # SUM: the base's sum twice, and the pool's negative and positive sums. RANGE: least and greatest
        # values. DISTINCT: the base's different values twice, and 0 and the pool's items that have one.
        ("base_low", np.int64),
        ("base_high", np.int64),
        ("pool_low", np.int64),
        ("pool_high", np.int64),
    ]
)


class Judge(NamedTuple):
    """Holds the base and pool being judged, so each thread needs its own `atoms` and `stack`."""

    atoms: NDArray[Any]  # ATOM
    values: Ints  # [item, atom]; the last row, NO_ITEM, changes no measure
    formula: Ids  # postfix: atom numbers, NOT, AND, OR
    stack: Bytes
    harmless: Bools  # by item: adding it to an itemset that passes gives one that passes


@step
def _base_with(judge: Judge, index: int, base: Ids, item: int) -> tuple[int, int]:
    atom, value = judge.atoms[index], judge.values[item, index]
    low, high = atom["base_low"], atom["base_high"]
    if atom["measure"] == SUM:
        return low + value, high + value
    if value == MISSING:
        return low, high
    if atom["measure"] == RANGE:
        return min(low, value), max(high, value)
    for other in base:
        if judge.values[other, index] == value:
            return low, high
    return low + 1, high + 1


@step
def _empty(atom: Any) -> tuple[int, int]:
    return (LARGEST, -LARGEST) if atom["measure"] == RANGE else (0, 0)


@step
def clear_pool(judge: Judge) -> None:
    for atom in judge.atoms:
        atom["pool_low"], atom["pool_high"] = _empty(atom)


@step
def set_base(judge: Judge, base: Ids) -> None:
    for index, atom in enumerate(judge.atoms):
        atom["base_low"], atom["base_high"] = _empty(atom)
        for size, item in enumerate(base):
            atom["base_low"], atom["base_high"] = _base_with(judge, index, base[:size], item)


@step
def add_to_pool(judge: Judge, item: int) -> None:
    for index, atom in enumerate(judge.atoms):
        value = judge.values[item, index]
        if atom["measure"] == SUM:
            atom["pool_low"] += min(value, 0)
            atom["pool_high"] += max(value, 0)
        elif value != MISSING and atom["measure"] == RANGE:
            atom["pool_low"] = min(atom["pool_low"], value)
            atom["pool_high"] = max(atom["pool_high"], value)
        elif value != MISSING:
            atom["pool_high"] += 1


@step
def _atom_verdict(judge: Judge, index: int, base: Ids, item: int) -> int:
    atom = judge.atoms[index]
    low, high = _base_with(judge, index, base, item)
    if atom["measure"] == RANGE:
        least, most = high - low, max(high, atom["pool_high"]) - min(low, atom["pool_low"])
    else:
        least, most = low + atom["pool_low"], high + atom["pool_high"]
    return ALWAYS if least >= atom["bound"] else MAYBE if most >= atom["bound"] else NEVER


@step
def verdict(judge: Judge, base: Ids, item: int) -> int:
    """On the base that was set, plus this item, plus any part of the pool."""
    stack = judge.stack
    top = -1
    for code in judge.formula:
        if code >= 0:
            top += 1
            stack[top] = _atom_verdict(judge, code, base, item)
        elif code == NOT:
            stack[top] = ALWAYS - stack[top]
        else:
            top -= 1
            stack[top] = min(stack[top], stack[top + 1]) if code == AND else max(stack[top], stack[top + 1])
    return int(stack[0])


@kernel
def judge_itemsets(judge: Judge, itemsets: Rows, pool: Ids) -> Bytes:
    """The verdict on each itemset plus any part of the pool."""
    verdicts = np.empty(len(itemsets.offsets) - 1, np.uint8)
    clear_pool(judge)
    for item in pool:
        add_to_pool(judge, item)
    for row in range(len(verdicts)):
        base = itemsets.items[itemsets.offsets[row] : itemsets.offsets[row + 1]]
        set_base(judge, base)
        verdicts[row] = verdict(judge, base, NO_ITEM)
    return verdicts
