"""Constraints that select a share of the items, each with the filter that would stand in for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from benchmarks.kit.daemon import EVERYTHING
from benchmarks.kit.timing import best_time
from gateway.client import Client
from gateway.core.items import Batch, Item


class Selection(NamedTuple):
    """`where` selects the items whose price is at most `cheap`."""

    where: str
    cheap: int
    needs_all: bool  # or else needs one


def priced(batch: Batch) -> Batch:
    """The same transactions, with the prices 1, 2, 3... dealt at random to the items that occur."""
    present, positions = np.unique(batch.rows.items, return_inverse=True)
    prices = np.random.default_rng(0).permutation(len(present)) + 1
    items = [
        Item(batch.items[at].name, {"price": int(price)}) for at, price in zip(present, prices, strict=True)
    ]
    return replace(batch, items=items, rows=batch.rows._replace(items=positions.astype(np.int32)))


def selections(batch: Batch, percent: int) -> dict[str, Selection]:
    cheap = len(batch.items) * percent // 100
    return {
        "succinct": Selection(f"min(price) <= {cheap}", cheap, needs_all=False),
        "anti-monotone": Selection(f"max(price) <= {cheap}", cheap, needs_all=True),
    }


def pushed(client: Client, min_count: int, selection: Selection) -> tuple[float, Any]:
    """Seconds to get the passing itemsets, packed, and those itemsets."""
    query = {"min_count": min_count, "where": selection.where, "limit": EVERYTHING, "packed": True}
    return best_time(lambda: client.mine(**query)["itemsets"])


def filtered(client: Client, batch: Batch, min_count: int, selection: Selection) -> tuple[float, int]:
    """Seconds to get all itemsets, packed, and filter them in NumPy, and how many pass."""
    selected = {batch.items[position].name for position in _selected(batch, selection)}
    combine = np.logical_and if selection.needs_all else np.logical_or

    def mine_then_filter() -> int:
        found: Any = client.mine(min_count=min_count, limit=EVERYTHING, packed=True)["itemsets"]
        chosen = np.array([name in selected for name in found.names])[np.asarray(found.items)]
        sizes = np.asarray(found.sizes, np.int64)
        return int(combine.reduceat(chosen, sizes.cumsum() - sizes).sum())

    return best_time(mine_then_filter)


def filtered_in_python(client: Client, batch: Batch, min_count: int, selection: Selection) -> float:
    """Seconds to do the same with a plain loop over the itemsets."""
    selected = {batch.items[position].name for position in _selected(batch, selection)}
    passes = selected.issuperset if selection.needs_all else selected.intersection

    def mine_then_filter() -> int:
        found = client.mine(min_count=min_count, limit=EVERYTHING, packed=True)["itemsets"]
        return sum(1 for itemset in found if passes(itemset["items"]))

    return best_time(mine_then_filter)[0]


def list_filter(batch: Batch, selection: Selection) -> Callable[[list[Any]], list[Any]]:
    """The filter for PyFIM's list of (items, count)."""
    selected = _selected(batch, selection)
    if selection.needs_all:
        return lambda found: [itemset for itemset in found if selected.issuperset(itemset[0])]
    return lambda found: [itemset for itemset in found if not selected.isdisjoint(itemset[0])]


def _selected(batch: Batch, selection: Selection) -> set[int]:
    return {at for at, item in enumerate(batch.items) if int(item.attributes["price"]) <= selection.cheap}
