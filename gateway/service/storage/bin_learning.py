"""Now and then, finds the numbers that their bins cannot see vary, and gives them bins of their own."""

import asyncio
import logging
from functools import partial

from gateway.api.status import Status
from gateway.core.calendar import HOUR, WEEK
from gateway.service.parts import Part
from gateway.service.storage.keeper import StateKeeper
from gateway.service.storage.overlay import batches_in
from gateway.service.storage.rewriting import Past, Revision, Rewriter, relabelled

log = logging.getLogger(__name__)

# In ticks: a minute after the start and then hourly, at the usual pace.
_FIRST_LOOK, _LATER_LOOKS = 6, 360
# Bins follow this much of a sensor's past.
LEARNT_FROM = WEEK


class BinLearning(Part):
    """The pipeline judges the bins and keeps them. This part chooses the moment, and relabels the window."""

    def __init__(self, keeper: StateKeeper, rewriter: Rewriter) -> None:
        self._keeper, self._rewriter = keeper, rewriter

    async def run(self) -> None:
        settings, ticks = self._keeper.config.transactions, _FIRST_LOOK
        while settings.mode == "snapshot":
            await asyncio.sleep(min(ticks * settings.every, HOUR))
            ticks = _LATER_LOOKS
            try:
                await self.look()
            except Exception:
                log.exception("Learning bins failed. The window keeps the bins that it has.")

    async def look(self) -> None:
        await self._rewriter.rewrite(self._plan)

    def add_status(self, status: Status) -> None:
        status["learnt"] = self._keeper.pipeline.learnt_bins()

    def _plan(self, past: Past) -> Revision | None:
        history, bins = past.history, {}
        for name, info in history.sensors.items():
            past.report(0)
            if info.role == "state" and info.live:
                trace = history.trace(name, history.end - LEARNT_FROM)
                if proposed := self._keeper.pipeline.propose_bins(info, trace, history.end):
                    bins[name] = proposed
        if not bins:
            return None
        log.info("Learnt bins for %d sensors. `gateway status` lists them.", len(bins))
        return Revision(
            relabelled(self._keeper, history, bins, partial(batches_in, past.transactions)), bins=bins
        )
