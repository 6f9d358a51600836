"""Turns arrays into the parts of a reply. Only the rows that are returned get their names."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from gateway.api.declaration import Total
from gateway.api.mining import COUNT_BYTES, SIZE_BYTES, Block, Explanation, Packed
from gateway.client.pages import Computed
from gateway.core.arrays import Ids, Ints, Rows
from gateway.mining.constraints import Constraint
from gateway.mining.search import Found
from gateway.window import View
from gateway.window.view import span_of

# A longer answer is not streamed: it would fill a disk, and is more likely a mistake than a wish.
MOST_STREAMED = 100_000_000


def names_of(view: View, ids: Ids) -> list[str]:
    return [item.name for item in map(view.items.__getitem__, ids.tolist())]


def named(view: View, rows: Rows) -> tuple[list[str], Rows]:
    """Names, and the rows as positions among them, so that they no longer depend on the view's ids."""
    if len(rows.items) > 4 * len(view.counts):  # then naming every item costs less than renumbering
        return [item.name for item in view.items[: len(view.counts)]], rows
    ids, items = np.unique(rows.items, return_inverse=True)
    return names_of(view, ids), Rows(rows.offsets, items.astype(np.int32))


def packed(names: list[str], itemsets: Rows, counts: Ints) -> Packed:
    width = np.min_scalar_type(len(names)).itemsize
    return {
        "names": names,
        "item_bytes": width,
        "items": itemsets.items.astype(f"<u{width}").tobytes(),
        "sizes": np.diff(itemsets.offsets).astype(f"<u{SIZE_BYTES}").tobytes(),
        "counts": counts.astype(f"<u{COUNT_BYTES}").tobytes(),
    }


def joined(pages: list[Packed]) -> Packed:
    """Pages that share their names, as one."""
    return {
        **pages[0],
        "items": b"".join(page["items"] for page in pages),
        "sizes": b"".join(page["sizes"] for page in pages),
        "counts": b"".join(page["counts"] for page in pages),
    }


def total_of(total: int) -> Total:
    # Decimal has no cap on digits, which int has when it is turned to text.
    return total if total < 1 << 64 else str(Decimal(total))


def blocks_of(view: View) -> Sequence[Block]:
    origin, times, bounds = view.start, view.times, view.bounds

    def block(start: int, stop: int) -> Block:
        return {
            **span_of(origin + start, origin + stop),
            "start": float(times[start]) or None if stop > start else None,
            "end": float(times[stop - 1]) or None if stop > start else None,
        }

    return Computed(
        len(bounds) - 1, lambda first, end: list(starmap(block, pairwise(bounds[first : end + 1].tolist())))
    )


def type_for_counts(bounds: Ints) -> np.dtype[Any]:
    """The narrowest that holds a count in any of these blocks."""
    return np.min_scalar_type(int(np.diff(bounds).max(initial=0)))


def explanation(constraint: Constraint, found: Found) -> Explanation:
    return {
        "parts": constraint.explain(),
        "frequent_items": found.frequent_items,
        "searched_items": found.searched_items,
        "visited": found.visited,
        "pruned": found.pruned,
    }
