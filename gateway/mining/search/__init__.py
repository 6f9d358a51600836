"""Finds the frequent itemsets of a view."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from gateway.api.mining import Kind
from gateway.core.arrays import Ids, Ints, Rows, rows_of
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.mining.search import state
from gateway.mining.search.ranking import Ranking
from gateway.mining.search.root import plan_items
from gateway.mining.search.run import Kept, SearchRun
from gateway.window import View

__all__ = ["Found", "Goal", "search", "search_into"]

_KINDS = {"all": state.ALL, "closed": state.CLOSED, "maximal": state.MAXIMAL}
_NO_LIMIT = 1 << 62
_RENUMBERED_AT_ONCE = 1 << 16  # NumPy widens them to 64 bits meanwhile


@dataclass(frozen=True)
class Goal:
    """Which itemsets a search is for."""

    min_count: int
    kind: Kind = "all"
    max_size: int | None = None
    limit: int | None = None  # return this many, but count them all
    top: int | None = None  # look no further than this many
    constraint: Constraint | None = None
    left_out: tuple[int, ...] = ()  # ids of items to do without


@dataclass(frozen=True)
class Found:
    """Itemsets by falling count, then rising size, then name. Each holds its ids in name order."""

    itemsets: Rows = field(default_factory=lambda: rows_of([]))
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    total: int = 0
    complete: bool = True
    frequent_items: int = 0
    searched_items: int = 0
    visited: int = 0
    pruned: int = 0
    # How many itemsets have each count. It can be trusted only if it adds up to `total`.
    by_count: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.itemsets, self.counts, self.by_count))

    def head(self, size: int) -> "Found":
        offsets = self.itemsets.offsets[: size + 1]
        return replace(
            self, itemsets=Rows(offsets, self.itemsets.items[: offsets[-1]]), counts=self.counts[:size]
        )


def search(view: View, goal: Goal, budget: Budget) -> Found:
    limit = _NO_LIMIT if goal.limit is None else goal.limit
    if goal.top is None:
        return _search(view, goal, limit, budget)
    found = _search_top(view, goal, goal.top, budget).head(limit)
    return replace(found, total=len(found.counts)) if limit else found


def _frequent(view: View, goal: Goal) -> Ids:
    wanted = view.counts >= goal.min_count
    wanted[list(goal.left_out)] = False
    return wanted.nonzero()[0].astype(np.int32)


def _search_top(view: View, goal: Goal, top: int, budget: Budget) -> Found:
    """Try a high threshold first: a search that starts at 1 can sink deep among rare itemsets."""
    counts = np.sort(view.counts[_frequent(view, goal)])[::-1]
    least = int(counts[:top][-1]) if len(counts) and goal.kind != "maximal" else goal.min_count
    best = Found()
    while True:
        found = _search(view, replace(goal, min_count=least), top, budget)
        if len(found.counts) < len(best.counts):  # cut short, so the round before is the better answer
            found = replace(best, complete=False)
        best = replace(found, total=len(found.counts), visited=found.visited + best.visited)
        if best.total == top or least == goal.min_count or not best.complete:
            return best
        least = max(least // 3, goal.min_count)


def _search(view: View, goal: Goal, limit: int, budget: Budget) -> Found:
    found, run = search_into(Ranking, view, goal, limit, budget)
    if run is None or run.kept is None:
        return found
    (offsets, ranks), counts = run.kept.finish()
    for start in range(0, len(ranks), _RENUMBERED_AT_ONCE):
        part = ranks[start : start + _RENUMBERED_AT_ONCE]
        part[:] = run.by_name.take(part)
    return replace(found, itemsets=Rows(offsets, ranks), counts=counts)


def search_into(
    keeper: Callable[[int, int, int, int], Kept], view: View, goal: Goal, limit: int, budget: Budget
) -> tuple[Found, SearchRun[Kept] | None]:
    """Search once. The itemsets are left with the run's keeper, and only counted in what is found."""
    constraint = goal.constraint or Constraint(None, view)
    frequent = _frequent(view, goal)
    plan = plan_items(view, frequent, constraint)
    longest = min(view.tree.longest, len(plan.ids))
    max_size = min(size for size in (longest, goal.max_size, constraint.max_size) if size is not None)
    if max_size < 1:
        return Found(frequent_items=len(frequent)), None
    target = (_KINDS[goal.kind], goal.min_count, max_size, longest, 0, bool(goal.top))
    run: SearchRun[Kept] = SearchRun(view, plan, np.array([target], state.TARGET), budget)
    run.search(limit, keeper)
    found = Found(
        total=run.total,
        complete=run.complete,
        frequent_items=len(frequent),
        searched_items=len(plan.ids),
        visited=run.visited,
        pruned=run.pruned,
        by_count=run.by_count,
    )
    return found, run
