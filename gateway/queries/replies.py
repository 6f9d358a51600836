"""Turns arrays into the parts of a reply. Only the rows that are returned get their names."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import overload

import numpy as np

from gateway.api.declaring import Total
from gateway.api.mining import Block, Explanation, Itemset, Packed
from gateway.core.arrays import Ids, Ints, Rows
from gateway.mining.constraints import Constraint
from gateway.mining.search import Found
from gateway.window import View
from gateway.window.view import span_of


class NamedRows:
    """Rows that no longer depend on the view's ids."""

    def __init__(self, view: View, rows: Rows) -> None:
        items: Ids | Ints
        if len(rows.items) > 4 * len(view.counts):  # then naming every item costs less than renumbering
            ids, items = np.arange(len(view.counts)), rows.items
        else:
            ids, items = np.unique(rows.items, return_inverse=True)
        self.names = [item.name for item in map(view.items.__getitem__, ids.tolist())]
        self.offsets = rows.offsets
        self.items = items.astype(np.min_scalar_type(len(ids)))

    def lists(self, start: int, stop: int) -> list[list[str]]:
        offsets = self.offsets[start : stop + 1]
        flat = list(map(self.names.__getitem__, self.items[offsets[0] : offsets[-1]].tolist()))
        return [flat[first:last] for first, last in pairwise((offsets - offsets[0]).tolist())]


class Itemsets(Sequence[Itemset]):
    """Spelt out a slice at a time: as Python objects, a long answer would take ten times the memory."""

    def __init__(self, view: View, itemsets: Rows, counts: Ints) -> None:
        self._rows = NamedRows(view, itemsets)
        self._counts = counts

    def __len__(self) -> int:
        return len(self._counts)

    def __iter__(self) -> Iterator[Itemset]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> Itemset: ...
    @overload
    def __getitem__(self, index: slice) -> list[Itemset]: ...
    def __getitem__(self, index: int | slice) -> Itemset | list[Itemset]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return self[chosen : chosen + 1][0]
        if chosen.step != 1:
            return [self[position] for position in chosen]
        rows = zip(
            self._rows.lists(chosen.start, max(chosen.start, chosen.stop)),
            self._counts[index].tolist(),
            strict=True,
        )
        return [{"items": items, "count": count} for items, count in rows]

    def packed(self) -> Packed:
        rows = self._rows
        return {
            "names": rows.names,
            "item_bytes": rows.items.itemsize,
            "items": rows.items.astype(f"<u{rows.items.itemsize}", copy=False).tobytes(),
            "sizes": np.diff(rows.offsets).astype("<u2").tobytes(),
            "counts": self._counts.astype("<u4").tobytes(),
        }


def total_of(total: int) -> Total:
    # Decimal has no cap on digits, which int has when it is turned to text.
    return total if total < 1 << 64 else str(Decimal(total))


def blocks_of(view: View) -> list[Block]:
    return [
        {
            **span_of(view.start + start, view.start + stop),
            "start": float(view.times[start]) or None if stop > start else None,
            "end": float(view.times[stop - 1]) or None if stop > start else None,
        }
        for start, stop in pairwise(view.bounds.tolist())
    ]


def explanation(constraint: Constraint, found: Found) -> Explanation:
    return {
        "parts": constraint.explain(),
        "frequent_items": found.frequent_items,
        "searched_items": found.searched_items,
        "visited": found.visited,
        "pruned": found.pruned,
    }
