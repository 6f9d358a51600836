"""LSWIM's steps and its auxiliary arrays: a block expires, a block arrives, and the window is judged.

An itemset that is frequent in the window is frequent in one of its blocks, so the tree of the blocks'
frequent itemsets holds the answer. A pattern was infrequent in every block before the one that brought it,
which caps its count there. Older blocks are read only for a pattern whose cap lets it reach the window's
threshold; on a steady stream that is rare, so a slide reads two blocks whatever the delay.
"""

import numpy as np
from numpy.typing import NDArray

from gateway.api.declaration import Span
from gateway.core.arrays import Ints
from gateway.lswim.patterns import NEVER, PatternTree
from gateway.lswim.question import Question, SlideBudget, count_in
from gateway.window import View

# One entry is one pattern in one window. Its count lacks the blocks from the next to expire up to `until`.
_ENTRY = np.dtype(
    [(name, np.int64) for name in ("node", "count", "until", "min_count", "first", "last", "transactions")]
)
Entries = NDArray[np.void]


class Auxiliary:
    """The counts that a watch with a delay has yet to complete."""

    def __init__(self) -> None:
        self.entries: Entries = np.zeros(0, _ENTRY)
        self._proven: list[Entries] = []

    def __len__(self) -> int:
        return len(self.entries)

    def open(self, nodes: Ints, counts: Ints, until: Ints, window: Span, min_count: int) -> None:
        added = np.zeros(len(nodes), _ENTRY)
        added["node"], added["count"], added["until"], added["min_count"] = nodes, counts, until, min_count
        added[["first", "last", "transactions"]] = (window["first"], window["last"], window["transactions"])
        self.entries = np.concatenate([self.entries, added])

    def add_block(self, block: int, counts: Ints) -> None:
        """Add each entry's count in the oldest block that it lacks, and close those that are then whole."""
        self.entries["count"] += counts
        whole = self.entries["until"] == block + 1
        self._proven.append(self.entries[whole & (self.entries["count"] >= self.entries["min_count"])])
        self.entries = self.entries[~whole]

    def take_proven(self) -> Entries:
        """The closed entries whose pattern was frequent in their window."""
        proven = np.concatenate([self.entries[:0], *self._proven])
        self._proven.clear()
        return proven

    def renumber(self, new_numbers: Ints) -> None:
        self.entries["node"] = new_numbers[self.entries["node"]]


# Entries, at 56 bytes each. Past this, patterns are counted at once, as if there were no delay.
MAX_AUXILIARY = 100_000
# Starting on a full window mines every block. This many itemsets take a few seconds.
MAX_START_ITEMSETS = 4_000_000
# Mining a block takes at least as long as finding this many itemsets.
BLOCK_OVERHEAD = 1_000


class TooManyPatternsError(Exception):
    """Following the blocks would cost more than the bound allows. The message is for `status`."""


class Incremental:
    """Every `View` is a window of sealed blocks, the first of which has the number `oldest`."""

    def __init__(
        self, question: Question, tree: PatternTree, auxiliary: Auxiliary, max_patterns: int
    ) -> None:
        self._question = question
        self._tree = tree
        self._auxiliary = auxiliary
        self._max_patterns = max_patterns
        self._caps: Ints = np.zeros(0, np.int64)  # by block: the most that an infrequent itemset can have
        self.oldest = 0

    def start(self, window: View, budget: SlideBudget) -> None:
        effort, blocks = 0, blocks_in(window)
        for block in range(blocks):
            effort += BLOCK_OVERHEAD + self._mine_next(self._blocks(window, block, block + 1), budget)
            if effort / (block + 1) * blocks > MAX_START_ITEMSETS:
                raise TooManyPatternsError("mining its blocks one by one would take too long")
        patterns = self.patterns()
        self._tree.nodes["count"][patterns] = self._count(window, patterns, budget)
        self._tree.nodes["counted_from"] = self.oldest

    def expire(self, previous: View, budget: SlideBudget) -> None:
        """Take out the oldest block of the previous window."""
        block = self._blocks(previous, self.oldest, self.oldest + 1)
        nodes, patterns = self._tree.nodes, self.patterns()
        counted = patterns[nodes["counted_from"][patterns] <= self.oldest]
        nodes["count"][counted] -= self._count(block, counted, budget)
        self._complete(previous, self.oldest, budget)
        nodes["last_frequent"][nodes["last_frequent"] == self.oldest] = NEVER
        self._caps = self._caps[1:]
        self.oldest += 1

    def arrive(self, window: View, budget: SlideBudget) -> None:
        """Take in the window's newest block."""
        newest = self._next
        block = self._blocks(window, newest, newest + 1)
        kept = self.patterns()
        self._mine_next(block, budget)
        unmined = kept[self._tree.nodes["last_frequent"][kept] != newest]
        self._tree.nodes["count"][unmined] += self._count(block, unmined, budget)

    def frequent(self, window: View, full: int, budget: SlideBudget) -> Ints:
        """The patterns known to be frequent. Those that may be are counted, now or within the delay."""
        nodes, min_count = self._tree.nodes, self._question.min_count(window)
        patterns = self.patterns()
        suspects = self._suspects(patterns, min_count)
        delay = self._question.delay if len(self._auxiliary) + len(suspects) <= MAX_AUXILIARY else 0
        # The blocks before this one expire within the delay, and are counted then.
        self._count_back(window, suspects, max(self.oldest, self._next - full + delay), budget)
        if len(waiting := self._suspects(suspects, min_count)):
            counts, until = nodes["count"][waiting], nodes["counted_from"][waiting]
            self._auxiliary.open(waiting, counts, until, window.span(), min_count)
        whole = nodes["counted_from"][patterns] <= self.oldest
        return patterns[whole & (nodes["count"][patterns] >= min_count)]

    def abandon(self, window: View, budget: SlideBudget) -> None:
        """Settle every count that is still owed, and forget the patterns."""
        for block in range(self.oldest, self._auxiliary.entries["until"].max(initial=0)):
            self._complete(window, block, budget)
        self._tree.nodes["last_frequent"] = NEVER

    def patterns(self) -> Ints:
        return np.flatnonzero(self._tree.nodes["last_frequent"] != NEVER)

    @property
    def _next(self) -> int:
        return self.oldest + len(self._caps)

    def _mine_next(self, block: View, budget: SlideBudget) -> int:
        """Add the next block's frequent itemsets to the tree, with their counts. Return how many it has."""
        found = self._question.mine(block, self._max_patterns, budget)
        if found is None:
            raise TooManyPatternsError(f"one block has over {self._max_patterns:,} frequent itemsets")
        frequent = self._tree.insert(found.itemsets)
        nodes = self._tree.nodes
        new = frequent[nodes["last_frequent"][frequent] == NEVER]
        nodes["count"][new] = 0
        nodes["counted_from"][new] = self._next
        nodes["count"][frequent] += found.counts
        nodes["last_frequent"][frequent] = self._next
        self._caps = np.append(self._caps, self._question.min_count(block) - 1)
        if np.count_nonzero(nodes["last_frequent"] != NEVER) > self._max_patterns:
            raise TooManyPatternsError(f"its blocks have over {self._max_patterns:,} frequent itemsets")
        return len(frequent)

    def _suspects(self, patterns: Ints, min_count: int) -> Ints:
        """The patterns that lack old blocks, and could be frequent with them."""
        lacking = (self._tree.nodes["counted_from"][patterns] - self.oldest).clip(0)
        at_most = self._tree.nodes["count"][patterns] + np.append(0, np.cumsum(self._caps))[lacking]
        suspects: Ints = patterns[(lacking > 0) & (at_most >= min_count)]
        return suspects

    def _count_back(self, window: View, patterns: Ints, first: int, budget: SlideBudget) -> None:
        """Extend these patterns' counts back to block `first`, reading each block once."""
        nodes = self._tree.nodes
        patterns = patterns[nodes["counted_from"][patterns] > first]
        start = first
        for stop in np.unique(nodes["counted_from"][patterns]).tolist():
            lacking = patterns[nodes["counted_from"][patterns] >= stop]
            nodes["count"][lacking] += self._count(self._blocks(window, start, stop), lacking, budget)
            start = stop
        nodes["counted_from"][patterns] = first

    def _complete(self, window: View, block: int, budget: SlideBudget) -> None:
        if len(self._auxiliary):
            patterns, which = np.unique(self._auxiliary.entries["node"], return_inverse=True)
            counts = self._count(self._blocks(window, block, block + 1), patterns, budget)
            self._auxiliary.add_block(block, counts[which])

    def _count(self, view: View, nodes: Ints, budget: SlideBudget) -> Ints:
        """The verifier."""
        return count_in(view, self._tree.itemsets(nodes), budget)

    def _blocks(self, window: View, start: int, stop: int) -> View:
        return window.slice(*window.bounds[[start - self.oldest, stop - self.oldest]].tolist())


def blocks_in(window: View) -> int:
    return len(window.block_starts)
