"""Read-only access to a stretch of the stream, safe from any thread while its snapshot is open."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from gateway.api.declaration import Span
from gateway.core.arrays import Floats, Ids, Ints, Rows, Words
from gateway.core.durations import parse_duration
from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.window.tree import DSSTree


def span_of(start: int, stop: int) -> Span:
    return {"first": start + 1, "last": stop, "transactions": stop - start}


class View:
    """Consecutive transactions. An item's id means that item only while the snapshot is open."""

    def __init__(self, tree: DSSTree, start: int, ends: Ids, times: Floats, block_starts: Ints) -> None:
        self.tree = tree
        self.start = start  # in the stream, from 0
        self.ends = ends
        self.times = times
        self.block_starts = block_starts  # in the stream; the first may lie before `start`
        self._ids = len(tree.catalogue.items)
        self._known: View | None = None  # an overlapping view whose counts cost nothing

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def stop(self) -> int:
        return self.start + len(self)

    @property
    def items(self) -> list[Item]:
        """By id. Only those of `present()` are sure to stay as they are."""
        return self.tree.catalogue.items

    @property
    def bounds(self) -> Ints:
        """Block b is transactions `bounds[b]` to `bounds[b + 1]` of this view."""
        return np.append(np.maximum(self.block_starts - self.start, 0), len(self))

    def span(self) -> Span:
        return span_of(self.start, self.stop)

    def slice(self, start: int, stop: int, block_starts: Ints | None = None) -> "View":
        """Transactions `start` to `stop` of this view, in the blocks that they touch unless told which."""
        if block_starts is None:
            first = np.searchsorted(self.block_starts, self.start + start, "right") - 1
            block_starts = self.block_starts[
                max(first, 0) : np.searchsorted(self.block_starts, self.start + stop)
            ]
        part = View(
            self.tree, self.start + start, self.ends[start:stop], self.times[start:stop], block_starts
        )
        part._ids, part._known = self._ids, self._known
        return part

    def know_counts(self, start: int, counts: Ints) -> None:
        """Take note of the item counts from a position in the stream to the end of this view."""
        self._known = self.slice(start - self.start, len(self), self.block_starts)
        self._known.counts = counts

    @cached_property
    def counts(self) -> Ints:
        """By id: how many transactions have the item."""
        known = self._known
        if known is None or abs(known.start - self.start) + known.stop - self.stop >= len(self):
            counts = np.zeros(self._ids, np.int64)
            self.tree.tally(self.ends, counts, 1)
            return counts
        counts = known.counts.copy()
        self.tree.tally(self.ends[: max(known.start - self.start, 0)], counts, 1)
        self.tree.tally(known.ends[: max(self.start - known.start, 0)], counts, -1)
        self.tree.tally(known.ends[self.stop - known.start :], counts, -1)
        return counts

    def present(self) -> Ids:
        return self.counts.nonzero()[0].astype(np.int32)

    def ids_by_name(self) -> dict[str, int]:
        return {self.items[item].name: item for item in self.present().tolist()}

    def positions(self, ids: Ids) -> Ids:
        """By id: where the item stands in `ids`, or -1."""
        positions = np.full(self._ids, -1, np.int32)
        positions[ids] = np.arange(len(ids), dtype=np.int32)
        return positions

    def bitmaps(self, ids: Ids) -> Words:
        """A line for each of these different items. Bit t of a line says whether transaction t has it."""
        bitmaps = np.zeros((len(ids), (len(self) + 63) // 64), np.uint64)
        self.tree.mark(self.ends, ids, bitmaps)
        return bitmaps

    def rows(self) -> Rows:
        """Each transaction's ids, rising."""
        rows = Rows(np.zeros(len(self) + 1, np.int64), np.empty(self.counts.sum(), np.int32))
        for first, (offsets, items) in self.tree.read(self.ends):
            start = rows.offsets[first]
            rows.offsets[first : first + len(offsets)] = start + offsets
            rows.items[start : start + len(items)] = items
        return rows


class Snapshot:
    """The window and its baseline at one moment. Their blocks stay in the tree until it is closed."""

    def __init__(
        self, everything: View, blocks: int | None, now: float, release: Callable[[], object]
    ) -> None:
        self.blocks = blocks
        self._everything = everything
        self._now = now
        self._release = release

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._release()

    def select(self, sealed: bool = False, last: int | str | None = None) -> View:
        """The window, less the filling block if `sealed`, narrowed to `last` blocks or a duration."""
        starts = self._everything.block_starts
        limits = [limit for limit in (self.blocks, last) if isinstance(limit, int)]
        starts = starts[-1 - min(len(starts) - 1, *limits, len(starts)) :]
        stop = int(starts[-1]) if sealed else self._everything.stop
        shown = starts[:-1] if stop == starts[-1] else starts  # an empty filling block is not shown
        view = self._between(int(starts[0]), stop, shown)
        if not isinstance(last, str) or not len(view):
            return view
        if not view.times[-1]:
            raise GatewayError(
                "bad_request", f"last = {last}: this data has no times. Give a number of blocks."
            )
        since = (view.times[-1] if sealed else self._now) - parse_duration(last)
        return view.slice(int(np.searchsorted(view.times, since, "right")), len(view))

    def before(self, view: View) -> View:
        """All that is kept from before a view."""
        return self._between(int(self._everything.block_starts[0]), view.start, None)

    def _between(self, start: int, stop: int, block_starts: Ints | None) -> View:
        origin = self._everything.start
        return self._everything.slice(start - origin, stop - origin, block_starts)
