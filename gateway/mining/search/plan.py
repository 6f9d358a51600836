"""Which items a search takes, and in which order. This is where succinct constraints do their work."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Ids, rows_of
from gateway.mining.constraints import Constraint, possible
from gateway.mining.constraints.verdicts import NEVER, NO_ITEM, Judge, judge_itemsets
from gateway.window import View


class Plan(NamedTuple):
    """The items that a search takes, in order, and the constraint over them."""

    ids: Ids  # the kernels know an item by its position here
    judge: Judge
    constrained: bool
    optional: int  # every passing itemset has an item from this position on


def plan_items(view: View, frequent: Ids, constraint: Constraint) -> Plan:
    """The items that the constraint lets in, commonest first, but with those that it asks for last.

    A branch grows only by earlier items, so every branch that would lack them is then closed at the root.
    """
    translation = constraint.translate(frequent, less_size_limits=True)
    judge, sought = translation.judge(), translation.sought()
    order = np.lexsort((-view.counts[frequent], sought))
    order = order[possible(judge)[order]]
    judge = judge._replace(values=judge.values[np.append(order, NO_ITEM)], harmless=judge.harmless[order])
    unsought = np.arange(np.count_nonzero(~sought[order]), dtype=np.int32)
    needed = sought.any() and judge_itemsets(judge, rows_of([[]]), unsought)[0] == NEVER
    return Plan(frequent[order], judge, bool(constraint), len(unsought) if needed else 0)
