"""What a standing query asks, put to the same search and counting as `mine` and `count`."""

from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Ints, Rows
from gateway.core.errors import GatewayError
from gateway.mining.budget import DEFAULT_MEMORY, Budget, Reason
from gateway.mining.constraints import Constraint
from gateway.mining.counting import count_itemsets
from gateway.mining.measures import threshold
from gateway.mining.search import Found, Goal, search
from gateway.window import View

NARROW = "Raise min_support, lower max_size, or narrow it with where."

_LEAST_MEMORY = 8 << 20
_BYTES_AN_ITEMSET = 160  # to hold and sort it
_BYTES_AN_OCCURRENCE = 64  # of an item in a transaction, over all the projections


class SlideBudget(Budget):
    """A budget whose searches can each run out of memory without stopping the slide."""

    def __init__(self, memory: int = DEFAULT_MEMORY) -> None:
        super().__init__(memory)
        self._part = Budget()

    def part(self, memory: int) -> Budget:
        self._part = Budget(min(memory, self.memory))
        if self.reason:
            self._part.stop(self.reason)
        return self._part

    def stop(self, reason: Reason) -> None:
        super().stop(reason)
        self._part.stop(reason)

    def check(self) -> None:
        if self.reason:
            spent = "memory" if self.reason == "memory" else "time"
            raise GatewayError("limit", f"One block took this watch past its {spent} budget. {NARROW}")


@dataclass(frozen=True)
class Question:
    """What a watch asks of each window."""

    min_support: float
    max_size: int = 3
    where: str | None = None
    delay: int = 0  # blocks

    def min_count(self, view: View) -> int:
        return threshold(self.min_support, len(view))

    def doubt(self, view: View) -> str | None:
        """What `mine` would refuse in the constraint just now, such as a misspelt attribute."""
        try:
            Constraint(self.where, view)
        except GatewayError as error:
            return error.message
        return None

    def mine(self, view: View, at_most: int, budget: SlideBudget) -> Found | None:
        """The frequent itemsets, or None if they are more than `at_most` or than memory holds."""
        # A watch outlives items, so an attribute that none has just now is no mistake.
        constraint = Constraint(self.where, view, strict=False) if self.where else None
        goal = Goal(self.min_count(view), max_size=self.max_size, constraint=constraint)
        # With no more memory than such an answer needs, a search that finds far too much ends early.
        memory = _LEAST_MEMORY + _BYTES_AN_ITEMSET * at_most + _BYTES_AN_OCCURRENCE * int(view.counts.sum())
        found = search(view, goal, budget.part(memory))
        budget.check()
        return found if found.complete and found.total <= at_most else None


def count_in(view: View, itemsets: Rows, budget: SlideBudget) -> Ints:
    if not len(view) or not len(itemsets.items):
        return np.zeros(len(itemsets.offsets) - 1, np.int64)
    counts = count_itemsets(view, itemsets, budget)
    budget.check()
    return counts
