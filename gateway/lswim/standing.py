"""A standing query: windows in, the changes to its frequent itemsets out."""

from itertools import pairwise

import numpy as np

from gateway.api.declaration import Span
from gateway.api.mining import Itemset
from gateway.api.watches import LateItemset, WatchChanges
from gateway.core.arrays import Ints
from gateway.core.errors import GatewayError
from gateway.lswim.incremental import Auxiliary, Incremental, TooManyPatternsError, blocks_in
from gateway.lswim.patterns import NEVER, PatternTree
from gateway.lswim.question import NARROW, Question, SlideBudget
from gateway.window import View

# About 60 bytes each, so 30 MB a watch.
MAX_PATTERNS = 500_000
# The first event names them all, in about 20 MB.
MAX_ITEMSETS = 200_000
# Trying LSWIM again reads the whole window, so wait a turnover, and at least this many blocks.
MIN_RETRY_BLOCKS = 16


class StandingQuery:
    """Follows a window of `blocks` sealed blocks by LSWIM or, past `max_patterns`, by mining it.

    Patterns hold item ids, which the window reuses. So the snapshot behind each view must stay open until
    the next call to `slide` returns: no id that the tree holds can then change its meaning.
    """

    def __init__(self, question: Question, blocks: int, max_patterns: int = MAX_PATTERNS) -> None:
        self._question = question
        self._blocks = blocks
        self._max_patterns = max_patterns
        self._forget()

    def _forget(self) -> None:
        self._tree = PatternTree()
        self._auxiliary = Auxiliary()
        self._incremental: Incremental | None = None
        self._previous: View | None = None
        self._retry_in = 0
        self.fallback: str | None = None  # why it mines the window, while it does

    @property
    def patterns(self) -> int:
        return len(self._tree)

    @property
    def itemsets(self) -> int:
        return int(np.count_nonzero(self._tree.nodes["reported"]))

    def slide(self, window: View, budget: SlideBudget) -> WatchChanges:
        """Take the window one sealed block on. The first call takes any window, and all enters."""
        frequent = self._follow(window, budget) if self._retry_in == 0 else None
        if frequent is None:
            self._retry_in -= 1
            frequent = self._mine(window, budget)
        changes = self._changes(window, frequent)
        nodes = self._tree.nodes
        self._auxiliary.renumber(self._tree.prune(nodes["reported"] | (nodes["last_frequent"] != NEVER)))
        self._previous = window
        return changes

    def start_again(self, window: View, budget: SlideBudget) -> WatchChanges:
        """Take a window that does not follow from the last, as after an import. Say only what differs."""
        reported = np.flatnonzero(self._tree.nodes["reported"])
        before = set(map(tuple, self._names(reported, window if self._previous is None else self._previous)))
        self._forget()
        changes = self.slide(window, budget)
        now = {tuple(itemset["items"]): itemset for itemset in changes["entered"]}
        changes["entered"] = [itemset for items, itemset in now.items() if items not in before]
        changes["left"] = sorted(map(list, before - now.keys()))
        return changes

    def _follow(self, window: View, budget: SlideBudget) -> Ints | None:
        lswim = self._incremental or Incremental(
            self._question, self._tree, self._auxiliary, self._max_patterns
        )
        try:
            if self._incremental and self._previous is not None:
                if blocks_in(self._previous) == blocks_in(window):
                    lswim.expire(self._previous, budget)
                lswim.arrive(window, budget)
            else:
                lswim.start(window, budget)
        except TooManyPatternsError as error:
            lswim.abandon(window, budget)
            self._incremental, self.fallback = None, str(error)
            self._retry_in = max(self._blocks, MIN_RETRY_BLOCKS)
            return None
        self._incremental, self.fallback = lswim, None
        return lswim.frequent(window, self._blocks, budget)

    def _mine(self, window: View, budget: SlideBudget) -> Ints:
        found = self._question.mine(window, MAX_ITEMSETS, budget)
        if found is None:
            raise _too_many()
        frequent = self._tree.insert(found.itemsets)
        self._tree.nodes["count"][frequent] = found.counts
        return frequent

    def _changes(self, window: View, frequent: Ints) -> WatchChanges:
        if len(frequent) > MAX_ITEMSETS:
            raise _too_many()
        nodes = self._tree.nodes
        before = nodes["reported"].copy()
        nodes["reported"] = False
        nodes["reported"][frequent] = True
        new = frequent[~before[frequent]]
        entered = [
            Itemset(items=items, count=count)
            for items, count in zip(self._names(new, window), nodes["count"][new].tolist(), strict=True)
        ]
        previous = window if self._previous is None else self._previous
        return WatchChanges(
            window=window.span(),
            min_count=self._question.min_count(window),
            total=len(frequent),
            entered=sorted(entered, key=_rank),
            left=sorted(self._names(np.flatnonzero(before & ~nodes["reported"]), previous)),
            late=self._late(previous),
        )

    def _late(self, view: View) -> list[LateItemset]:
        proven = self._auxiliary.take_proven()
        details = proven[["count", "first", "last", "transactions"]].tolist()
        late = [
            LateItemset(items=items, count=count, window=Span(first=first, last=last, transactions=size))
            for items, (count, first, last, size) in zip(
                self._names(proven["node"], view), details, strict=True
            )
        ]
        return sorted(late, key=lambda itemset: (itemset["window"]["last"], _rank(itemset)))

    def _names(self, nodes: Ints, view: View) -> list[list[str]]:
        rows, items = self._tree.itemsets(nodes), view.items
        names = [items[item].name for item in rows.items.tolist()]
        return [sorted(names[start:stop]) for start, stop in pairwise(rows.offsets.tolist())]


def _rank(itemset: Itemset) -> tuple[int, int, list[str]]:
    return -itemset["count"], len(itemset["items"]), itemset["items"]


def _too_many() -> GatewayError:
    return GatewayError(
        "limit", f"This watch has over {MAX_ITEMSETS:,} frequent itemsets to follow. {NARROW}"
    )
