"""Changes the past, for an import, new bins, a rename, an erasure or a wrong clock.

1. A thread plans the change, and writes the new runs and segments on the side. Messages go on arriving.
2. At one instant they are handed to the history and the store. The next commit stores all of it in one
   transaction, so a kill leaves either the old past or the new.
3. The window takes the new segments one at a time, in place. A second window might not fit in memory.
"""

import asyncio
import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from gateway.api.declaration import OnProgress
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.readings import SensorInfo, Trace
from gateway.history.history import KeptHistory
from gateway.history.periods import ALWAYS, Period
from gateway.history.splicing import Backlog
from gateway.history.traces import joined, rows_in
from gateway.ingest import Pipeline
from gateway.sensors.bins import LearntBins
from gateway.service.state.committer import Committer
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.intake import Intake
from gateway.service.state.overlay import Overlay, batches_in, everything_in, snapshot_times
from gateway.store import Store, records
from gateway.store.archive import Archive, Place
from gateway.store.runs import decode_run, encode_runs
from gateway.store.segments import NewSegment, Rewrite, batch_of, item_reader, segments_of
from gateway.window import View

# Resource limits. Past this many bytes, new segments wait in a temporary file.
_SEGMENT_BYTES_IN_MEMORY = 8 << 20
# Replaced transactions stay in the tree while a watch or a query reads them. At about 60 MiB of them, watches
# are moved on to the window as it then is, and queries get this many seconds to finish.
_MOST_REPLACED_ITEMS, _READERS_PATIENCE = 32_000_000, 30.0
_READERS_POLL = 0.02
# The share of the work that planning takes, for the progress bar. The rest is making segments.
_PLANNING = 0.4


class NewRows(NamedTuple):
    """Runs to put in place of the rows that `Archive.read_to_replace` gave."""

    place: Place
    runs: Sequence[bytes]

    @classmethod
    def of(cls, name: str, place: Place, trace: Trace) -> "NewRows":
        return cls(place, list(encode_runs(name, trace)))


@dataclass(frozen=True)
class _RevisedRows:
    """The archive as it will be once these rows are in it."""

    archive: Archive
    new: Mapping[str, NewRows]

    def read(self, name: str, since: float, until: float) -> Trace:
        if name not in self.new:
            return self.archive.read(name, since, until)
        place, runs = self.new[name]
        start, end = place.period
        before = [self.archive.read(name, since, start)] if since < start else []
        after = [rows_in(self.archive.read(name, end, until), end, until)] if until > end else []
        return joined([*before, *map(decode_run, runs), *after]).between(since, until)

    def extents(self) -> Mapping[str, Period]:
        return {**self.archive.extents(), **dict.fromkeys(self.new, ALWAYS)}


@dataclass(frozen=True)
class Past:
    """The window and the history when a rewrite began. The history shows all that is on disk."""

    transactions: View
    history: KeptHistory
    archive: Archive
    listened: Sequence[Period]
    backlogs: Sequence[Backlog]
    before_history: Sequence[Period]
    live_since: Mapping[str, float]
    report: OnProgress  # call it often: it raises once the rewrite is cancelled

    def between(self, since: float, until: float) -> View:
        return self.transactions.slice(*self.transactions.times.searchsorted((since, until)).tolist())

    def history_with(self, rows: Mapping[str, NewRows], infos: Iterable[SensorInfo]) -> KeptHistory:
        """The history of these sensors alone, as it will be with the new rows."""
        described = {info.name: info for info in infos}
        return replace(self.history, rows=_RevisedRows(self.archive, rows), described=described)


@dataclass
class Revision:
    """How the past changes. `batches` take the place of `replaced`, and have no fewer transactions."""

    replaced: View | None = None
    batches: Iterable[Batch] = ()
    rows: dict[str, NewRows] = field(default_factory=dict)
    bins: dict[str, LearntBins] = field(default_factory=dict)  # then `replaced` must reach the window's end
    erases: bool = False  # what it removes must leave no trace in the file
    on_swap: Callable[[], None] | None = None  # called once the history is new, before the window is


Plan = Callable[[Past], Revision | None]


class _Spool:
    """New segments, until the window and the store have both taken them. Any thread may load one."""

    def __init__(self, directory: Path) -> None:
        self._file = SpooledTemporaryFile(_SEGMENT_BYTES_IN_MEMORY, dir=str(directory))  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)  # when no segment needs it any more

    def add(self, batch: Batch) -> Iterator[NewSegment]:
        for data in segments_of(batch):
            offset = self._file.tell()
            self._file.write(data)
            self._file.flush()  # so that a full disk shows now
            yield NewSegment(len(records.numbers(data)), partial(self._read, offset, len(data)))

    def _read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


class Rewriter:
    """Runs one rewrite at a time. `on_new_window` is called when transactions have been replaced."""

    def __init__(
        self,
        store: Store,
        intake: Intake,
        history: HistoryKeeper,
        committer: Committer,
        on_new_window: Callable[[], None],
    ) -> None:
        self._store, self._intake, self._history, self._committer = store, intake, history, committer
        self._window, self._on_new_window = intake.window, on_new_window
        self._turn = asyncio.Lock()

    async def rewrite(self, plan: Plan, on_progress: OnProgress | None = None) -> bool:
        """Runs the plan in a thread, and carries out all of its revision or none. False if it gave none."""
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        def report(share: float) -> None:
            if cancelled.is_set():
                raise GatewayError("cancelled", "The rewrite was cancelled.")
            if on_progress:
                loop.call_soon_threadsafe(on_progress, share)

        async with self._turn:
            with self._nothing_expiring():
                async with self._committer.turn:  # a fold that is under way may still be merging runs
                    self._intake.flush()
                with self._window.snapshot() as snapshot:
                    past = self._past(everything_in(snapshot), report)
                    job = loop.run_in_executor(None, self._prepare, plan, past, report)
                    try:
                        revision, segments = await asyncio.shield(job)
                    finally:
                        cancelled.set()
                        await asyncio.gather(asyncio.shield(job), return_exceptions=True)
                    if not revision:
                        return False
                    async with self._committer.turn:
                        rewrite = self._swap(revision, segments)
                if rewrite:
                    await self._update_window(rewrite)
        return True

    async def rewrite_at_once(self, plan: Plan) -> None:
        """For the rare change during which no message may arrive. It holds up the loop."""
        async with self._turn, self._committer.turn:
            with self._nothing_expiring():
                self._intake.flush()
                with self._window.snapshot() as snapshot:
                    past = self._past(everything_in(snapshot), lambda share: None)
                    revision, segments = self._prepare(plan, past, past.report)
                    rewrite = self._swap(revision, segments) if revision else None
                if rewrite:
                    for _ in self._replace_segments(rewrite):
                        pass
                    self._announce_window()

    @contextmanager
    def _nothing_expiring(self) -> Iterator[None]:
        """Nothing that the rewrite may replace expires or is merged meanwhile."""
        self._store.archive.keeps_places, self._window.keep_from = True, 0
        try:
            yield
        finally:
            self._store.archive.keeps_places, self._window.keep_from = False, math.inf

    def _past(self, transactions: View, report: OnProgress) -> Past:
        history = replace(self._history.open(self._intake.clock.now()), shown=[ALWAYS])
        coverage = self._history.coverage
        return Past(
            transactions,
            history,
            self._store.archive,
            coverage.listened(history.end),
            coverage.backlogs,
            coverage.before_history,
            dict(self._history.live_since),
            lambda share: report(_PLANNING * share),
        )

    def _prepare(
        self, plan: Plan, past: Past, report: OnProgress
    ) -> tuple[Revision | None, list[NewSegment]]:
        revision, spool, began = plan(past), _Spool(self._store.path), math.inf
        segments: list[NewSegment] = []
        try:
            for batch in revision.batches if revision else ():
                segments += spool.add(batch)
                began = min(began, float(batch.times[0]))
                done = (float(batch.times[-1]) - began) / max(past.history.end - began, 1)
                report(_PLANNING + (1 - _PLANNING) * min(done, 1))
        except OSError as error:
            raise GatewayError(
                "unavailable", f"Cannot write to {self._store.path}: {error.strerror}."
            ) from None
        return revision, segments

    def _swap(self, revision: Revision, segments: list[NewSegment]) -> Rewrite | None:
        self._intake.flush()
        self._history.collect(self._intake.clock.now())
        for name, (place, runs) in revision.rows.items():
            self._store.archive.replace(name, place, runs)
        self._store.rewrite(None)
        if revision.on_swap:
            revision.on_swap()
        rewrite = None
        if (replaced := revision.replaced) is not None:
            stop = (
                self._adopt_bins(revision.bins, replaced.stop, segments) if revision.bins else replaced.stop
            )
            rewrite = Rewrite(range(replaced.start + 1, stop + 1), segments)
            self._store.rewrite(rewrite)
        if revision.erases:
            self._store.wipe_deleted()
        self._committer.hurry()
        return rewrite

    def _adopt_bins(self, bins: Mapping[str, LearntBins], stop: int, segments: list[NewSegment]) -> int:
        """Also relabels what arrived during the planning. Returns where the replaced transactions now end."""
        pipeline = self._intake.pipeline
        pipeline.adopt_bins(bins)
        with self._window.snapshot() as snapshot:
            kept = everything_in(snapshot)
            if kept.start > stop:
                return stop
            history = self._history.open(self._intake.clock.now())
            for batch in relabelled(pipeline, history, bins, kept.slice(stop - kept.start, len(kept))):
                segments += map(NewSegment.of, segments_of(batch))
            return kept.stop

    async def _update_window(self, rewrite: Rewrite) -> None:
        """The store has the change already, so a cancellation must wait for the end of this."""
        cancellation: asyncio.CancelledError | None = None
        for items_each in self._replace_segments(rewrite):
            try:
                replaced_items = self._window.replaced_transactions * items_each
                if replaced_items > _MOST_REPLACED_ITEMS and not cancellation:
                    await self._wait_for_readers()
                await asyncio.sleep(0)
            except asyncio.CancelledError as error:
                cancellation = error
        self._announce_window()
        if cancellation:
            raise cancellation

    def _replace_segments(self, rewrite: Rewrite) -> Iterator[float]:
        """Between segments it yields the mean size of the last one's transactions."""
        window, item_of = self._window, item_reader(lambda item: item)
        position, left = rewrite.numbers.start - 1, len(rewrite.numbers)
        for number, segment in enumerate(rewrite.segments, 1):
            record = records.decode(segment.load())
            batch = batch_of(record.transactions, list(map(item_of, record.items)))
            replaced = min(len(batch), left)
            window.seal_listeners.clear()  # a watch must not slide over a half-changed window
            window.replace(position, position + replaced, batch)
            position, left = position + len(batch), left - replaced
            window.keep_from = position
            if number < len(rewrite.segments):
                yield len(batch.rows.items) / len(batch)

    async def _wait_for_readers(self) -> None:
        self._announce_window()
        with suppress(TimeoutError):
            async with asyncio.timeout(_READERS_PATIENCE):
                while waiting := self._window.replaced_transactions:
                    self._intake.flush()  # which prunes the tree
                    await asyncio.sleep(_READERS_POLL * (self._window.replaced_transactions == waiting))

    def _announce_window(self) -> None:
        self._window.seal_listeners.clear()
        self._intake.flush()
        self._on_new_window()


def relabelled(
    pipeline: Pipeline, history: KeptHistory, bins: Mapping[str, LearntBins], old: View
) -> Iterator[Batch]:
    """The old transactions with these sensors under these bins, as far back as each has a history."""
    extents = history.rows.extents()
    theirs = replace(history, described={name: history.described[name] for name in bins if name in extents})
    fresh = pipeline.with_bins(bins).replay_at(theirs, snapshot_times(old))
    covered = {name: [(extents[name][0], math.inf)] for name in theirs.described}
    return Overlay(covered).applied(batches_in(old), fresh)
