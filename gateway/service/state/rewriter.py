"""Changes the past on the side, and swaps it in at one instant.

Messages go on entering the old window meanwhile, and are added to the new one at the swap. The next commit
stores all of it in one transaction, so a kill leaves either the old past or the new.
"""

import asyncio
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from gateway.api.declaration import OnProgress
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.readings import SensorInfo
from gateway.history.history import KeptHistory
from gateway.history.periods import ALWAYS, Period
from gateway.sensors.bins import LearntBins
from gateway.service.state.keeper import StateKeeper
from gateway.service.state.overlay import Overlay, everything_in, snapshot_times
from gateway.store.segments import Rewrite, segments_of
from gateway.window import View, Window

# The share of the work that planning takes, for the progress bar. The rest is building the window.
_PLANNING = 0.4


class Past(NamedTuple):
    """The window and the history when a rewrite began. The history shows all that is on disk."""

    transactions: View
    history: KeptHistory
    listened: Sequence[Period]
    live_since: Mapping[str, float]
    report: OnProgress  # call it often: it raises once the rewrite is cancelled


class NewRuns(NamedTuple):
    """A sensor's rows up to a position, as `Archive.read_with_position` gave it."""

    runs: Sequence[bytes]
    position: int


@dataclass
class Revision:
    """How the past changes. `batches` is the whole new window, or None if the window stays."""

    batches: Iterable[Batch] | None = None
    runs: dict[str, NewRuns] = field(default_factory=dict)
    infos: list[SensorInfo] = field(default_factory=list)
    bins: dict[str, LearntBins] = field(default_factory=dict)
    on_swap: Callable[[], None] = lambda: None  # called once the history is new, before the window is
    on_done: Callable[[], None] = lambda: None


class _Built(NamedTuple):
    revision: Revision
    window: Window | None = None
    segments: Rewrite | None = None


Plan = Callable[[Past], Revision | None]


class Rewriter:
    """Runs one rewrite at a time. `on_new_window` is called at each swap that replaces the window."""

    def __init__(self, keeper: StateKeeper, on_new_window: Callable[[], None]) -> None:
        self._keeper, self._on_new_window = keeper, on_new_window
        self._turn = asyncio.Lock()

    async def rewrite(self, plan: Plan, on_progress: OnProgress | None = None) -> None:
        """The plan runs in a thread. If this is cancelled or raises, nothing has changed."""
        loop, cancelled = asyncio.get_running_loop(), threading.Event()

        def report(share: float) -> None:
            if cancelled.is_set():
                raise GatewayError("cancelled", "The rewrite was cancelled.")
            if on_progress:
                loop.call_soon_threadsafe(on_progress, share)

        async with self._turn:
            with self._holding_past(report) as (past, newer):
                job = loop.run_in_executor(None, self._build, plan, past, report)
                try:
                    built = await asyncio.shield(job)
                finally:
                    cancelled.set()
                    await asyncio.gather(asyncio.shield(job), return_exceptions=True)
                if built:
                    async with self._keeper.committer.turn:
                        self._swap(built, newer)

    async def rewrite_at_once(self, plan: Plan) -> None:
        """For the rare change during which no message may arrive. It holds up the loop."""
        async with self._turn, self._keeper.committer.turn:
            with self._holding_past(lambda share: None) as (past, newer):
                if built := self._build(plan, past, past.report):
                    self._swap(built, newer)

    @contextmanager
    def _holding_past(self, report: OnProgress) -> Iterator[tuple[Past, list[Batch]]]:
        keeper, intake = self._keeper, self._keeper.intake
        intake.flush()
        history = replace(keeper.open_history(), shown=[ALWAYS])
        heard = keeper.history.coverage.listened(history.end), dict(keeper.history.live_since)
        keeper.store.archive.keeps_positions = True
        try:
            with intake.window.snapshot() as snapshot, intake.copying() as newer:
                yield (
                    Past(everything_in(snapshot), history, *heard, lambda share: report(_PLANNING * share)),
                    newer,
                )
        finally:
            keeper.store.archive.keeps_positions = False

    def _build(self, plan: Plan, past: Past, report: OnProgress) -> _Built | None:
        if not (revision := plan(past)) or revision.batches is None:
            return _Built(revision) if revision else None
        first = past.transactions.start + 1
        window, segments = Window(**self._keeper.config.window.model_dump(), first=first), []
        began = math.inf
        for batch in revision.batches:
            segments += segments_of(batch, window.transactions + 1)
            window.add(batch)
            began = min(began, float(batch.times[0]))
            done = (float(batch.times[-1]) - began) / max(past.history.end - began, 1)
            report(_PLANNING + (1 - _PLANNING) * min(done, 1))
        return _Built(revision, window, Rewrite(first, segments))

    def _swap(self, built: _Built, newer: list[Batch]) -> None:
        keeper, revision = self._keeper, built.revision
        keeper.intake.flush()
        keeper.history.collect(keeper.now())
        for name, (runs, position) in revision.runs.items():
            keeper.store.archive.replace(name, runs, position)
        keeper.history.describe(info for info in revision.infos if not keeper.pipeline.is_live(info.name))
        keeper.store.rewrite(built.segments)
        if revision.bins:
            keeper.pipeline.adopt_bins(revision.bins)
            newer = list(relabelled(keeper, keeper.open_history(), revision.bins, partial(iter, newer)))
        revision.on_swap()
        if built.window:
            keeper.intake.replace_window(built.window, list(newer))
            self._on_new_window()
        revision.on_done()
        keeper.committer.hurry()


def relabelled(
    keeper: StateKeeper,
    history: KeptHistory,
    bins: Mapping[str, LearntBins],
    old: Callable[[], Iterable[Batch]],
) -> Iterator[Batch]:
    """The old transactions with these sensors under these bins, as far back as each has a history."""
    extents = history.rows.extents()
    theirs = replace(history, described={name: history.described[name] for name in bins if name in extents})
    fresh = keeper.pipeline.with_bins(bins).replay_at(theirs, snapshot_times(old()))
    return Overlay({name: [(extents[name][0], math.inf)] for name in theirs.described}).applied(old(), fresh)
