"""Moves back what was stamped by a clock that was far ahead, once the clock has been put right."""

import asyncio
import logging
import math
from dataclasses import replace

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import HOUR
from gateway.core.durations import format_duration
from gateway.service.parts import Part
from gateway.service.storage.keeper import StateKeeper
from gateway.service.storage.overlay import batches_in
from gateway.service.storage.rewriting import NewRuns, Past, Revision, Rewriter
from gateway.store.runs import encode_runs

log = logging.getLogger(__name__)

# A smaller lead is soon closed by running at half speed.
_FAR = HOUR
_LOOK_EVERY = 1.0


class ClockMending(Part):
    """A lead may mean that the clock was ahead, or that it is behind now, as after a boot with no network.

    It was ahead if the stored times jump over the present by a long way, from times that are past. Times
    that all lie ahead are moved only if they are too few to matter.
    """

    def __init__(self, keeper: StateKeeper, rewriter: Rewriter) -> None:
        self._keeper, self._rewriter = keeper, rewriter
        self._judged = False
        self._notices: list[str] = []

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            await self.look()

    async def look(self) -> None:
        self._keeper.now()
        is_ahead = self._keeper.intake.clock.lead > _FAR
        if is_ahead and not self._judged:
            await self._rewriter.rewrite_at_once(self._plan)
        self._judged = self._keeper.intake.clock.lead > _FAR

    def warnings(self) -> list[str]:
        return self._notices

    def _plan(self, past: Past) -> Revision | None:
        now, lead = past.history.end, self._keeper.intake.clock.lead
        wall, extents = now - lead, past.history.rows.extents()
        stamps = np.concatenate(
            (past.transactions.times, np.ravel([*extents.values(), *past.listened]), [now])
        )
        earlier, ahead = stamps[stamps <= wall], stamps[stamps > wall].min()
        if ahead - wall < _FAR or (not len(earlier) and now - ahead > _FAR):
            return None
        last_right = earlier.max(initial=0)

        def moved(times: Floats) -> Floats:
            return np.where(times > wall, np.maximum(times - lead, last_right), times)

        def set_back() -> None:
            self._keeper.history.move(lambda moment: float(moved(np.array(moment))))
            self._keeper.intake.clock.set_back(lead)
            self._keeper.pipeline.shift(-lead)
            self._notices = [
                f"The system clock was {format_duration(lead)} ahead. Its times have been moved back."
            ]
            log.warning("%s", self._notices[0])

        batches = (replace(batch, times=moved(batch.times)) for batch in batches_in(past.transactions))
        revision = Revision(batches, on_swap=set_back)
        for name in (name for name, (_, last) in extents.items() if last > wall):
            trace, position = self._keeper.store.archive.read_with_position(name, -math.inf, math.inf)
            trace = trace._replace(times=np.maximum.accumulate(moved(trace.times)))
            revision.runs[name] = NewRuns(list(encode_runs(name, trace)), position)
        return revision
