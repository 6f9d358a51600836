"""The buffered sliding window: logs transactions as they arrive, and slides blocks through the tree."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gateway.api.declaration import Span
from gateway.core.arrays import Floats, Ids, Rows
from gateway.core.items import Batch
from gateway.window.tree import DSSTree
from gateway.window.view import Snapshot, View, span_of

# As the arrays fill, this many entries move to their successors for each new one, so no call moves them all.
_PACE = 32


class _Arrays(NamedTuple):
    origin: int  # the position in the stream of their first entry
    ends: Ids
    times: Floats

    def part(self, start: int, stop: int) -> tuple[Ids, Floats]:
        entries = slice(start - self.origin, stop - self.origin)
        return self.ends[entries], self.times[entries]


class ArrivalLog:
    """Addressed by position in the stream, from 0. An entry is never overwritten, so slices stay valid."""

    def __init__(self, start: int) -> None:
        self.start = start  # entries before this one may be dropped
        self.stop = start
        self._arrays = self._new_arrays(start)
        self._successors: _Arrays | None = None
        self._moved = start  # the successors have the entries before this one

    @property
    def nbytes(self) -> int:
        return self._arrays.ends.nbytes + self._arrays.times.nbytes

    def ends(self, start: int, stop: int) -> Ids:
        return self._arrays.part(start, stop)[0]

    def times(self, start: int, stop: int) -> Floats:
        return self._arrays.part(start, stop)[1]

    def extend(self, times: Floats) -> Ids:
        """Add entries, and return their ends for the caller to fill."""
        start, stop = self.stop, self.stop + len(times)
        while (room := self._arrays.origin + len(self._arrays.ends) - stop) < 0:
            self._arrays, self._successors = self._move(start, stop), None
        if start - _PACE * room > self.start:
            self._move(start - _PACE * room, stop)
        self.stop = stop
        self.times(start, stop)[:] = times
        return self.ends(start, stop)

    def replace(self, start: int, stop: int, ends: Ids, times: Floats) -> None:
        """Put other entries in place of these. It writes new arrays, so that earlier slices stay valid."""
        before, after = self._arrays.part(self.start, start), self._arrays.part(stop, self.stop)
        self.stop += len(ends) - (stop - start)
        self._arrays, self._successors = self._new_arrays(self.stop), None
        np.concatenate((before[0], ends, after[0]), out=self.ends(self.start, self.stop))
        np.concatenate((before[1], times, after[1]), out=self.times(self.start, self.stop))

    def _move(self, until: int, stop: int) -> _Arrays:
        if self._successors is None:
            self._successors, self._moved = self._new_arrays(stop), self.start
        old, new = (arrays.part(self._moved, until) for arrays in (self._arrays, self._successors))
        new[0][:], new[1][:] = old
        self._moved = until
        return self._successors

    def _new_arrays(self, stop: int) -> _Arrays:
        size = (stop - self.start) * 9 // 8 + 256
        return _Arrays(self.start, np.empty(size, np.int32), np.empty(size, np.float64))


# Where all blocks are kept, one silence adds no more empty ones than this.
_MOST_EMPTY_BLOCKS = 10_000


class _Pin(NamedTuple):
    """What an open snapshot needs: the transactions from `start` on, as they were in that edition."""

    start: int
    edition: int


class Window:
    """The last `blocks` sealed blocks and the one still filling, after `baseline_blocks` older ones.

    One thread changes it. Others read through a snapshot. A block that has expired leaves the tree a turn at
    a time, once no snapshot holds it, so neither a large block nor a slow query holds that thread up.
    """

    def __init__(
        self,
        *,
        block_size: int = 360,
        block_duration: float | None = None,
        blocks: int | None = 168,
        baseline_blocks: int = 168,
        first: int = 1,
    ) -> None:
        self.block_size = block_size
        self.block_duration = block_duration
        self.blocks = blocks
        self.baseline_blocks = baseline_blocks
        self.seal_listeners: list[Callable[[], None]] = []  # called in turn after each block is sealed
        self.edition = 0  # rises whenever transactions are replaced, after which their numbers mean others
        self.keep_from = math.inf  # a position in the stream from which nothing may expire for now
        self._tree = DSSTree()
        self._log = ArrivalLog(first - 1)
        # Where each kept block starts in the stream. The last is the filling block.
        self._starts = deque([first - 1], maxlen=None if blocks is None else blocks + baseline_blocks + 1)
        self._recent_from = first - 1  # the catalogue's `recent` counts cover the stream from here
        self._period: int | None = None  # the filling block's, in block durations since 1970
        self._now = 0.0
        self._pins: dict[object, _Pin] = {}
        self._replaced: deque[tuple[int, Ids]] = deque()  # an edition, and the ends that later ones lack

    @property
    def transactions(self) -> int:
        return self._log.stop

    @property
    def first_kept(self) -> int:
        return self._starts[0] + 1

    def span(self) -> Span:
        return span_of(self._window_start(), self._log.stop)

    def describe(self) -> dict[str, int | float | None]:
        return {
            "block_size": None if self.block_duration else self.block_size,
            "block_duration": self.block_duration,
            "blocks": self.blocks,
            "sealed_blocks": self._sealed_in_window(),
            "filling": self._log.stop - self._starts[-1],
            "baseline_blocks": self.baseline_blocks,
            "baseline_transactions": self._window_start() - self._starts[0],
            "nodes": self._tree.nodes,
            "items": len(self._tree.catalogue),
            "bytes": self._tree.nbytes + self._log.nbytes,
        }

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        # Times never fall, so that a span of time is always a span of transactions.
        times = np.maximum.accumulate(np.maximum(batch.times, self._now))
        with self._tree.admitting(batch.items, batch.rows) as ids:
            done = 0
            while done < len(batch):
                self._move_clock(float(times[done]))
                part = times[done : done + self._tree.turn_size]
                part = part[: self._room(part)]
                self._tree.insert(
                    Rows(batch.rows.offsets[done:], batch.rows.items), ids, self._log.extend(part)
                )
                done += len(part)
                self._now = float(part[-1])
                while not self.block_duration and self._filled_at() <= self._log.stop:
                    self._seal(self._filled_at())
                self._expire(max(len(part), self._tree.turn_size))

    def replace(self, start: int, stop: int, batch: Batch) -> None:
        """Put a batch in place of the transactions at these positions, which must not outnumber it.

        Open snapshots go on seeing the old ones, which leave the tree once those snapshots are closed.
        """
        log, catalogue = self._log, self._tree.catalogue
        old, new = log.ends(start, stop).copy(), np.empty(len(batch), np.int32)
        with self._tree.admitting(batch.items, batch.rows) as ids:
            self._tree.insert(batch.rows, ids, new)
            for item_id, item in zip(ids.tolist(), batch.items, strict=True):
                catalogue.items[item_id] = item  # a label may have new edges
        log.replace(start, stop, new, batch.times)
        # The `recent` counts lose the old transactions, and those new ones that lie before `_recent_from`.
        uncounted = max(self._recent_from - start, 0)
        self._tree.tally(old[uncounted:], catalogue.recent, -1)
        if self._recent_from > stop:
            uncounted = len(new)
            self._recent_from += len(new) - len(old)
        self._tree.tally(new[:uncounted], catalogue.recent, -1)
        self._replaced.append((self.edition, old))
        self.edition += 1
        self._now = max(self._now, float(batch.times[-1]))
        self._cut_into_blocks()
        self._expire(max(len(new), self._tree.turn_size))

    @property
    def replaced_transactions(self) -> int:
        """How many are still in the tree after being replaced."""
        return sum(len(ends) for _, ends in self._replaced)

    def set_back(self, now: float) -> None:
        """The clock was ahead, and the transactions that it stamped have been replaced."""
        self._now = now
        self._cut_into_blocks()

    def advance(self, now: float) -> None:
        """Let time pass: seal the blocks whose duration is over, and go on pruning."""
        self._move_clock(now)
        self._expire(self._tree.turn_size)

    def snapshot(self) -> Snapshot:
        start, stop = min(self._starts[0], self._recent_from), self._log.stop
        token = object()
        self._pins[token] = _Pin(start, self.edition)
        everything = View(
            self._tree,
            start,
            self._log.ends(start, stop),
            self._log.times(start, stop),
            np.fromiter(self._starts, np.int64, len(self._starts)),
        )
        everything.know_counts(self._recent_from, self._tree.catalogue.recent.copy())
        return Snapshot(everything, self.blocks, self._now, lambda: self._pins.pop(token, None))

    def _sealed_in_window(self) -> int:
        sealed = len(self._starts) - 1
        return sealed if self.blocks is None else min(sealed, self.blocks)

    def _window_start(self) -> int:
        return self._starts[-1 - self._sealed_in_window()]

    def _room(self, times: Floats) -> int:
        """How many of these transactions may go in before blocks are sealed."""
        if self.block_duration:
            return int(np.count_nonzero(times // self.block_duration == self._period))
        # A listener must see the window as it is at each seal.
        return self._filled_at() - self._log.stop if self.seal_listeners else len(times)

    def _filled_at(self) -> int:
        return (self._starts[-1] // self.block_size + 1) * self.block_size

    def _move_clock(self, now: float) -> None:
        self._now = max(self._now, now)
        if self.block_duration:
            period = int(self._now // self.block_duration)
            ended = 0 if self._period is None else period - self._period
            self._period = period
            for _ in range(min(ended, self._starts.maxlen or _MOST_EMPTY_BLOCKS)):
                self._seal(self._log.stop)

    def _cut_into_blocks(self) -> None:
        """Find the blocks' starts again, after transactions or times have changed."""
        log, starts = self._log, self._starts
        if not self.block_duration:
            starts.extend(range(self._filled_at(), log.stop + 1, self.block_size))
            return
        times = log.times(log.start, log.stop)
        self._period = int(self._now // self.block_duration)
        oldest = min(int(times[0] // self.block_duration), self._period) if len(times) else self._period
        oldest = max(oldest, self._period + 1 - (starts.maxlen or _MOST_EMPTY_BLOCKS))
        edges = np.arange(oldest, self._period + 1) * self.block_duration
        starts.clear()
        starts.extend((log.start + times.searchsorted(edges)).tolist())

    def _seal(self, stop: int) -> None:
        self._starts.append(stop)
        for listener in self.seal_listeners:
            listener()

    def _expire(self, most: int) -> None:
        log = self._log
        stop = min(self._window_start(), self._recent_from + most)
        if stop > self._recent_from:
            self._tree.tally(log.ends(self._recent_from, stop), self._tree.catalogue.recent, -1)
            self._recent_from = stop
        pins = self._pins.copy().values()
        if self._replaced and all(pin.edition > self._replaced[0][0] for pin in pins):
            self._tree.remove(self._replaced.popleft()[1])
        held_from = min([self.keep_from, *(pin.start for pin in pins)])
        stop = int(min(self._starts[0], self._recent_from, log.start + 2 * most, held_from))
        if stop > log.start:
            self._tree.remove(log.ends(log.start, stop))
            log.start = stop
