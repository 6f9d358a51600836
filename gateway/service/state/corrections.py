"""The parts that correct the stored past: for new bins, a wrong clock and secrets."""

import asyncio
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gateway.api.status import Status
from gateway.core.arrays import Floats
from gateway.core.calendar import HOUR, WEEK
from gateway.core.durations import format_duration
from gateway.core.items import Batch
from gateway.service.parts import Part
from gateway.service.state.keeper import StateKeeper
from gateway.service.state.overlay import batches_in
from gateway.service.state.rewriter import NewRuns, Past, Revision, Rewriter, relabelled
from gateway.store import records
from gateway.store.batches import only_entries, row_of_each_entry
from gateway.store.runs import encode_runs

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


# A sensor's name, with its device and its field.
Secrets = Mapping[str, tuple[str, str]]


class SecretErasing(Part):
    """Its held state is the secrets that are still in the window, so that a kill does not leave them."""

    prefix = "erasing/"

    def __init__(self, keeper: StateKeeper, rewriter: Rewriter) -> None:
        self._keeper, self._rewriter = keeper, rewriter
        self._changes: dict[str, bytes | None] = {}
        self._waiting = {
            name: tuple(records.unpack(data)) for name, data in keeper.stored(self.prefix).items()
        }

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_LOOK_EVERY)
                await self.look()
        except Exception:
            log.exception("Erasing a secret from the window failed. The next start will try again.")

    async def look(self) -> None:
        self._collect()
        if self._waiting:
            await self._rewriter.rewrite(partial(self._plan, dict(self._waiting)))

    def changed_state(self) -> Mapping[str, bytes | None]:
        self._collect()
        changes, self._changes = self._changes, {}
        return changes

    def _collect(self) -> None:
        for info in self._keeper.pipeline.take_late_secrets():
            self._waiting[info.name] = info.device, info.field
            self._changes[info.name] = records.pack([info.device, info.field])

    def _plan(self, secrets: Secrets, past: Past) -> Revision:
        def forget() -> None:
            for name in secrets:
                del self._waiting[name]
                self._changes[name] = None

        return Revision((_without(secrets, batch) for batch in batches_in(past.transactions)), on_swap=forget)


def _without(secrets: Secrets, batch: Batch) -> Batch:
    codes, rows = batch.rows.items, row_of_each_entry(batch)
    sensors = np.array([item.attributes.get("sensor") for item in batch.items], object)
    senders = np.array([item.kind == "sender" and item.attributes["device"] for item in batch.items], object)
    is_secret = np.array([sensor in secrets for sensor in sensors], bool)[codes]
    # In a message, an item names only a field, which is innocent on other devices.
    for device, field in secrets.values():
        is_secret |= (sensors == field)[codes] & np.isin(rows, rows[(senders == device)[codes]])
    return only_entries(batch, ~is_secret)
