"""Lays fresh transactions over those of the window.

A fresh snapshot with the time of an old one gives it the items of the covered sensors, and leaves the rest
of it alone. Any other fresh transaction is a new one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Rows, rows_of_sizes
from gateway.core.items import Batch
from gateway.history.periods import Period, within
from gateway.store.batches import clock_entries, row_of_each_entry, snapshot_rows
from gateway.window import Snapshot, View

_ITEMS_A_BATCH = 1 << 18
_OF_A_SENSOR = ("state", "event", "transition")
_EMPTY = Batch.of([], [])


def everything_in(snapshot: Snapshot) -> View:
    """The window and its baseline."""
    window = snapshot.select()
    return snapshot.before(window.slice(len(window), len(window)))


def batches_in(view: View) -> Iterator[Batch]:
    size = max(1, _ITEMS_A_BATCH * len(view) // (int(view.counts.sum()) + len(view) + 1))
    for start in range(0, len(view), size):
        part = view.slice(start, start + size)
        ids, rows = part.present(), part.rows()
        items = [view.items[number] for number in ids.tolist()]
        yield Batch(items, Rows(rows.offsets, part.positions(ids)[rows.items]), np.array(part.times))


def snapshot_times(view: View) -> Floats:
    batches = batches_in(view)
    return np.concatenate([np.empty(0), *(batch.times[snapshot_rows(batch)] for batch in batches)])


@dataclass(frozen=True)
class Overlay:
    """`covered` says when each sensor is taken from the fresh snapshots. In `spared`, old items also stay."""

    covered: Mapping[str, Sequence[Period]]
    spared: Sequence[Period] = ()

    def applied(self, old: Iterable[Batch], fresh: Iterable[Batch]) -> Iterator[Batch]:
        """Both are in order of time, and so is the result."""
        sources = [filter(None, old), filter(None, fresh)]
        pair = [_EMPTY, _EMPTY]
        while any(pair := [batch or next(more, _EMPTY) for batch, more in zip(pair, sources, strict=True)]):
            reached = min(batch.times[-1] for batch in pair if batch)
            cuts = [(batch, int(batch.times.searchsorted(reached, "right"))) for batch in pair]
            if combined := self._combined(*(batch.slice(0, cut) for batch, cut in cuts)):
                yield combined
            pair = [batch.slice(cut, len(batch)) for batch, cut in cuts]

    def _combined(self, old: Batch, fresh: Batch) -> Batch:
        old_snapshots, fresh_snapshots = snapshot_rows(old), snapshot_rows(fresh)
        is_added = ~(fresh_snapshots & np.isin(fresh.times, old.times[old_snapshots]))
        times = np.concatenate((old.times, fresh.times[is_added]))
        order = np.argsort(times, kind="stable")
        places = np.argsort(order).astype(np.int32)
        times, is_new = times[order], order >= len(old)
        old_places, fresh_places = places[: len(old)], np.empty(len(fresh), np.int32)
        fresh_places[is_added] = places[len(old) :]
        partners = old.times[old_snapshots].searchsorted(fresh.times[~is_added])
        fresh_places[~is_added] = old_places[old_snapshots][partners]

        old_rows, old_lines = old_places[row_of_each_entry(old)], self._lines(old)
        fresh_rows, fresh_lines = fresh_places[row_of_each_entry(fresh)], self._lines(fresh)
        is_fresh = self._is_covered(times, otherwise=is_new)
        is_fresh[:, old_places[~old_snapshots]] = False
        if (spared := within(times, self.spared)).any():
            is_fresh[old_lines[spared[old_rows]], old_rows[spared[old_rows]]] = False
        stays, comes = ~is_fresh[old_lines, old_rows], is_fresh[fresh_lines, fresh_rows]

        # A new snapshot in which no sensor is known is not taken.
        is_kept = ~is_new
        is_kept[fresh_rows[comes & ~clock_entries(fresh)]] = True
        comes &= is_kept[fresh_rows]
        rows = np.concatenate((old_rows[stays], fresh_rows[comes]))
        codes = np.concatenate((old.rows.items[stays], fresh.rows.items[comes] + len(old.items)))
        sizes = np.bincount(rows, minlength=len(times))[is_kept]
        in_order = rows_of_sizes(sizes, codes[np.argsort(rows, kind="stable")])
        return Batch([*old.items, *fresh.items], in_order, times[is_kept])

    def _is_covered(self, times: Floats, otherwise: Bools) -> Bools:
        """A line for each covered sensor and a last one for all other items, with a column for each time."""
        covered_in = cache(partial(within, times))  # most sensors of a recording have the same periods
        return np.array([*(covered_in(tuple(periods)) for periods in self.covered.values()), otherwise])

    def _lines(self, batch: Batch) -> Ids:
        """For each item of each row, its line in `_is_covered`."""
        line_of = {name: line for line, name in enumerate(self.covered)}
        sensors = (
            str(item.attributes["sensor"]) if item.kind in _OF_A_SENSOR else "" for item in batch.items
        )
        return np.array([line_of.get(name, len(line_of)) for name in sensors], np.int32)[batch.rows.items]
