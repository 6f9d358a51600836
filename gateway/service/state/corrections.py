"""The parts that correct the stored past: for new bins, a renamed sensor and a clock that was ahead."""

import asyncio
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gateway.api.status import Status
from gateway.config import Config
from gateway.core.calendar import HOUR, WEEK
from gateway.core.durations import format_duration
from gateway.core.readings import Trace
from gateway.history.periods import ALWAYS
from gateway.history.traces import in_order_of_time, rows_in, without_repeats
from gateway.ingest import Pipeline
from gateway.service.parts import Part
from gateway.service.state.clock import FAR_AHEAD, Correction, correction_for
from gateway.service.state.history import HistoryKeeper, Renames
from gateway.service.state.intake import Intake
from gateway.service.state.overlay import Overlay, batches_in, snapshot_times
from gateway.service.state.rewriter import NewRows, Past, Revision, Rewriter, relabelled
from gateway.service.tasks import repeat

log = logging.getLogger(__name__)

# Both are stated in the manual. Bins are checked after this many ticks, which is a minute after the start and
# then hourly at the usual pace, and follow this much of a sensor's past.
_FIRST_CHECK, _LATER_CHECKS = 6, 360
LEARNT_FROM = WEEK


class BinLearning(Part):
    """The pipeline judges the bins and keeps them. This part chooses the moment, and relabels the window."""

    def __init__(self, config: Config, pipeline: Pipeline, rewriter: Rewriter) -> None:
        self._settings, self._pipeline, self._rewriter = config.transactions, pipeline, rewriter

    async def run(self) -> None:
        if self._settings.mode == "snapshot":
            first, later = (
                min(ticks * self._settings.every, HOUR) for ticks in (_FIRST_CHECK, _LATER_CHECKS)
            )
            await repeat(self.look, "Learning bins", first=first, every=later)

    async def look(self) -> None:
        await self._rewriter.rewrite(self._plan)

    def add_status(self, status: Status) -> None:
        status["learnt"] = self._pipeline.learnt_bins()

    def _plan(self, past: Past) -> Revision | None:
        history, bins = past.history, {}
        for name, info in history.sensors.items():
            past.report(0)
            if info.role == "state" and info.live:
                trace = history.trace(name, history.end - LEARNT_FROM)
                if proposed := self._pipeline.propose_bins(info, trace, history.end):
                    bins[name] = proposed
        if not bins:
            return None
        log.info("Learnt bins for %d sensors. `gateway status` lists them.", len(bins))
        return Revision(
            past.transactions, relabelled(self._pipeline, history, bins, past.transactions), bins=bins
        )


class Renaming(Part):
    """Moves a renamed sensor's readings and snapshots to its new name. `on_renamed` gets new names by old."""

    def __init__(
        self,
        intake: Intake,
        history: HistoryKeeper,
        rewriter: Rewriter,
        on_renamed: Callable[[Mapping[str, str]], None],
    ) -> None:
        self._intake, self._history, self._rewriter, self._on_renamed = intake, history, rewriter, on_renamed
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        await repeat(self.look, "Renaming a sensor's past")

    async def look(self) -> None:
        self._history.collect(self._intake.clock.now())
        async with self._turn:
            while self._history.renames:
                await self._rewriter.rewrite(partial(self._plan, self._history.renames[0]))

    def _plan(self, renames: Renames, past: Past) -> Revision:
        names, cut = renames.names, math.nextafter(renames.until, math.inf)
        rows: dict[str, NewRows] = {}
        for name in {*names, *names.values()}:
            past.report(0)
            own, place = past.archive.read_to_replace(name, *ALWAYS)
            inherited = [self._moving(old, past, cut) for old, new in names.items() if new == name]
            kept = rows_in(own, self._cut_for(name, cut), math.inf) if name in names else own
            whole, info = in_order_of_time([*inherited, kept]), past.history.described.get(name)
            # The new name's first row may only say again what held under the old one.
            rows[name] = NewRows.of(
                name, place, without_repeats(whole) if info and info.role != "event" else whole
            )

        def on_swap() -> None:
            self._history.finish_renames()
            self._on_renamed(names)

        described = past.history.described
        history = past.history_with(
            rows, [described[name] for name in rows.keys() & described if rows[name].runs]
        )
        extents = past.archive.extents()
        since = min((extents[old][0] for old in names if old in extents), default=math.inf)
        replaced = past.between(since, math.inf)
        if not len(times := snapshot_times(replaced)):
            return Revision(rows=rows, on_swap=on_swap)
        fresh = self._intake.pipeline.with_bins({}).replay_at(history, times)
        batches = Overlay({name: [ALWAYS] for name in rows}).applied(batches_in(replaced), fresh)
        return Revision(replaced, batches, rows, on_swap=on_swap)

    def _moving(self, name: str, past: Past, cut: float) -> Trace:
        return past.archive.read(name, -math.inf, self._cut_for(name, cut))

    def _cut_for(self, name: str, cut: float) -> float:
        """Later rows stay under an old name only if another sensor has taken it."""
        is_taken = any(name in each.names.values() for each in self._history.renames)
        return cut if is_taken or self._intake.pipeline.is_live(name) else math.inf


class ClockCorrecting(Part):
    """Moves back what a clock that was far ahead has stamped, once it has been put right.

    `on_moved` is given the right date of any time, for whatever else was stored with one.
    """

    def __init__(
        self,
        intake: Intake,
        history: HistoryKeeper,
        rewriter: Rewriter,
        on_moved: Callable[[Correction], None],
    ) -> None:
        self._intake, self._history, self._rewriter, self._on_moved = intake, history, rewriter, on_moved
        self._is_judged = False  # the present lead has been found to be no sign of a clock that was ahead
        self._notices: list[str] = []

    async def run(self) -> None:
        await repeat(self.look, "Correcting stored times")

    async def look(self) -> None:
        clock = self._intake.clock
        clock.now()
        if clock.lead > FAR_AHEAD and not self._is_judged:
            await self._rewriter.rewrite_at_once(self._plan)
        self._is_judged = clock.lead > FAR_AHEAD

    def warnings(self) -> list[str]:
        return self._notices

    def _plan(self, past: Past) -> Revision | None:
        extents = past.archive.extents()
        stamps = np.concatenate((past.transactions.times, np.ravel([*extents.values(), *past.listened])))
        if not (correction := correction_for(stamps, past.history.end, self._intake.clock.lead)):
            return None
        replaced = past.between(correction.after, math.inf)
        batches = (replace(batch, times=correction.of_array(batch.times)) for batch in batches_in(replaced))
        revision = Revision(replaced, batches, on_swap=partial(self._set_back, correction))
        for name in (name for name, (_, last) in extents.items() if last > correction.after):
            trace, place = past.archive.read_to_replace(name, correction.after - correction.seconds, math.inf)
            times = np.maximum.accumulate(correction.of_array(trace.times))
            revision.rows[name] = NewRows.of(name, place, trace._replace(times=times))
        return revision

    def _set_back(self, correction: Correction) -> None:
        self._history.move(correction)
        self._intake.set_back(correction)
        self._on_moved(correction)
        lead = format_duration(correction.seconds)
        self._notices = [f"The system clock was {lead} ahead. Its times have been moved back."]
        log.warning("%s", self._notices[0])
