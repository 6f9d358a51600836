"""Lists an answer of any length, a page at a time, within the budget's memory.

The itemsets are spelt out and sorted afterwards, a few counts at a time, so that a page fits the cache.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Floats, Ids, Ints, Rows, rows_of
from gateway.core.errors import GatewayError
from gateway.jit.compiled import in_python
from gateway.mining.budget import Budget
from gateway.mining.search import Found, Goal, search_into
from gateway.mining.search.ranking import Ranking, longest_page
from gateway.mining.search.run import SearchRun
from gateway.mining.search.state import FAMILY, SPARE_MEMBERS, Families, standing
from gateway.window import View

PAGE = 1 << 14  # itemsets
_BYTES_A_FAMILY = 3 * FAMILY.itemsize  # its head, and its share of sorting
_BYTES_A_MEMBER = 6  # some are copied while the worst families are dropped
_MOST_MEMBERS = (1 << 31) - 1


class Page(NamedTuple):
    """Consecutive itemsets of an answer, as name ranks, and their counts."""

    itemsets: Rows
    counts: Ints


class Stockpile:
    """The families that hold the best `limit` itemsets with a count under `below`.

    When they outgrow its memory, it either overflows or, if `sheds`, drops those with the lowest counts.
    """

    def __init__(
        self, items: int, limit: int, max_size: int, memory: int, *, below: int, sheds: bool
    ) -> None:
        self.overflowed = False
        self.least_count = 0  # families under this have been dropped
        self._items, self._limit, self._max_size = items, limit, max_size
        self._below, self._sheds = below, sheds
        self._page_memory = memory // 3  # about what the search gives back before any page is made
        self._memory = memory
        self._heads = np.empty(0, FAMILY)
        self._members = np.empty(0, np.int32)
        self._families = self._filled = 0

    @property
    def bar(self) -> int:
        return in_python(standing)(self.least_count, self._max_size)

    def add(self, families: Families) -> None:
        counts = families.heads["count"]
        heads, members = _chosen(families, (counts >= self.least_count) & (counts < self._below))
        if self._filled + len(members) > len(self._members) or self._families + len(heads) > len(self._heads):
            self._make_room(len(heads), len(members))
        added = self._heads[self._families : self._families + len(heads)]
        added[:], self._members[self._filled : self._filled + len(members)] = heads, members
        added["start"] += self._filled
        self._families += len(heads)
        self._filled += len(members)
        if self._families > 2 * self._limit:
            self._keep_best(self._limit)
            self._limit = max(self._limit, self._families)  # with many ties, do not try again at once
        if self._sheds:
            self._shed()
        self.overflowed |= self._share_used() > 1

    def pages(self) -> Iterator[Page]:
        """Every itemset that is held, in the order of an answer."""
        heads = self._held().heads
        order = np.argsort(_falling(heads["count"]), kind="stable")
        counts, ends = heads["count"].take(order), self._itemsets_in(heads).take(order).cumsum()
        most = longest_page(self._items, self._max_size, self._page_memory)
        start = 0
        while start < len(order):
            before = ends[start - 1] if start else 0
            stop = max(int(np.searchsorted(ends, before + min(PAGE, most), "right")), start)
            stop = _whole_counts(counts, start, stop)
            families = Families(heads.take(order[start:stop]), self._members)
            yield from self._spelt_out(families, ends[stop - 1] - before, most)
            start = stop

    def _spelt_out(self, families: Families, itemsets: float, most: int) -> Iterator[Page]:
        """Only families that share one count can need more than one page."""
        limit, after = int(min(itemsets, most)), np.empty(0, np.int32)
        while itemsets > 0:
            ranking = Ranking(self._items, limit, self._max_size, self._page_memory, after)
            ranking.add_in_order(families)
            page = Page(*ranking.finish())
            after = page.itemsets.items[page.itemsets.offsets[-2] :].copy()
            itemsets -= limit
            yield page

    def _itemsets_in(self, heads: NDArray[Any]) -> Floats:
        """How many each family stands for: exact as far as any answer can be read."""
        aside = heads["aside"]
        most_aside = int(aside.max(initial=0))
        most_chosen = min(most_aside, self._max_size)
        # Row n, column k: the ways to choose at most k of n, by Pascal's rule.
        ways = np.ones((most_aside + 1, most_chosen + 1))
        for options in range(1, most_aside + 1):
            ways[options, 1:] = np.minimum(ways[options - 1, 1:] + ways[options - 1, :-1], 2.0**40)
        itemsets: Floats = ways[aside, np.minimum(self._max_size - heads["size"], most_chosen)]
        return itemsets

    def _held(self) -> Families:
        return Families(self._heads[: self._families], self._members[: self._filled])

    def _share_used(self) -> float:
        return max(
            (self._families * _BYTES_A_FAMILY + self._filled * _BYTES_A_MEMBER) / max(self._memory, 1),
            2 * self._filled / _MOST_MEMBERS,
        )

    def _make_room(self, families: int, members: int) -> None:
        """A short answer gets short arrays, and a longer one all it may need: untouched pages are free."""
        held = self._held()
        if self._families:
            families = max(2 * families, self._families + families + self._memory // _BYTES_A_FAMILY)
            members = max(2 * members, self._filled + members + self._memory // _BYTES_A_MEMBER)
        self._heads, self._members = (
            np.empty(families, FAMILY),
            np.empty(members + SPARE_MEMBERS, np.int32)[:members],
        )
        self._heads[: self._families], self._members[: self._filled] = held

    def _keep_best(self, families: int) -> None:
        """Keep that many, and those that tie with the last."""
        self._drop_under(int(np.partition(self._held().heads["count"], -families)[-families]))

    def _shed(self) -> None:
        """Drop the worse half until the rest fits, or only one count is left."""
        while self._share_used() > 1 and np.ptp(counts := self._held().heads["count"]):
            self._drop_under(min(int(np.median(counts)) + 1, int(counts.max())))

    def _drop_under(self, count: int) -> None:
        self.least_count = max(self.least_count, count)
        held = self._held()
        heads, members = _chosen(held, held.heads["count"] >= self.least_count)
        self._families, self._filled = len(heads), len(members)
        self._heads[: len(heads)], self._members[: len(members)] = heads, members


def _chosen(families: Families, wanted: NDArray[np.bool_]) -> Families:
    if wanted.all():
        return families
    lengths = families.heads["size"] + families.heads["aside"]
    heads = families.heads[wanted]
    heads["start"] = lengths[wanted].cumsum() - lengths[wanted]
    return Families(heads, families.members[np.repeat(wanted, lengths)])


def _falling(counts: NDArray[np.int32]) -> NDArray[Any]:
    """Keys that sort the highest count first. NumPy sorts 16 bits or fewer in linear time."""
    keys: NDArray[Any] = counts.max(initial=0) - counts
    return keys.astype(np.min_scalar_type(keys.max(initial=0)))


def _whole_counts(counts: NDArray[np.int32], start: int, stop: int) -> int:
    """Move `stop` back to where a count begins, or else on to where the first count ends."""
    if stop == len(counts):
        return stop
    rising = counts[::-1]
    begins = len(counts) - bisect_right(rising, counts[stop])
    return begins if begins > start else len(counts) - bisect_left(rising, counts[start])


class Listed(NamedTuple):
    """An answer that has been counted, and is spelt out as its pages are read."""

    found: Found  # with no itemsets
    ids: Ids  # by name rank
    pages: Iterator[Page]

    def whole(self) -> Found:
        pages = [Page(rows_of([]), self.found.counts), *self.pages]
        sizes = np.concatenate([np.diff(page.itemsets.offsets) for page in pages])
        items = np.concatenate([self.ids.take(page.itemsets.items) for page in pages])
        counts = np.concatenate([page.counts for page in pages])
        return replace(self.found, itemsets=Rows(np.append(0, sizes.cumsum()), items), counts=counts)


def listed(view: View, goal: Goal, limit: int, budget: Budget) -> Listed:
    """If the budget streams, reading the pages may search the view again, for the counts that did not fit."""
    found, run = _search_below(len(view) + 1, view, goal, limit, budget)
    if run is None or run.kept is None:
        return Listed(found, np.empty(0, np.int32), iter(()))
    pages = _every_page(run.kept, view, goal, limit, budget) if found.complete else run.kept.pages()
    return Listed(found, run.by_name, first_of(pages, min(limit, found.total)))


def first_of(pages: Iterator[Page], itemsets: int) -> Iterator[Page]:
    while itemsets > 0 and (page := next(pages, None)):
        offsets = page.itemsets.offsets[: itemsets + 1]
        yield Page(Rows(offsets, page.itemsets.items[: offsets[-1]]), page.counts[:itemsets])
        itemsets -= len(page.counts)


def _search_below(
    count: int, view: View, goal: Goal, limit: int, budget: Budget
) -> tuple[Found, SearchRun[Stockpile] | None]:
    return search_into(partial(Stockpile, below=count, sheds=budget.streams), view, goal, limit, budget)


def _every_page(stockpile: Stockpile, view: View, goal: Goal, limit: int, budget: Budget) -> Iterator[Page]:
    while True:
        yield from stockpile.pages()
        count = stockpile.least_count
        if count <= goal.min_count:
            return
        del stockpile  # before its successor fills
        stockpile = _stockpile_below(count, view, goal, limit, budget)


def _stockpile_below(count: int, view: View, goal: Goal, limit: int, budget: Budget) -> Stockpile:
    found, run = _search_below(count, view, goal, limit, budget)
    if run is None or run.kept is None or not found.complete:
        raise GatewayError(
            "limit",
            f"The list ends early: too many itemsets under a count of {count:,} tie to be put in order. "
            f"Try `min_count={count}`, a smaller `max_size` or a larger server.query_memory_mb.",
        )
    return run.kept
