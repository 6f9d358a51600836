"""Lists an answer of any length, a page at a time, within the budget's memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Ids, Rows, rows_of
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.mining.search import Found, Goal, search_into
from gateway.mining.search.run import SearchRun
from gateway.mining.search.stockpile import Page, Stockpile
from gateway.window import View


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
