"""The importer: its socket methods, and the call for sources inside the daemon."""

import asyncio
import math
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gateway.api import importing as api
from gateway.api.declaration import NoParams, OnProgress
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.readings import SensorInfo, Trace
from gateway.history.periods import union
from gateway.service.importer.merge import (
    Extent,
    ReadingsMerge,
    extent_of,
    first_with_room,
    longest_useful,
    new_transactions,
)
from gateway.service.importer.outcome import Outcome
from gateway.service.importer.upload import Upload, periods_of
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Handler, Peer, handler
from gateway.service.state.committer import Committer
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.intake import Intake
from gateway.service.state.overlay import Overlay, batches_in
from gateway.service.state.rewriter import Past, Revision, Rewriter

# No password is in these. The attributes file is left out, since the daemon applies it itself.
_SHARED_SETTINGS = {"sources", "transactions", "sensors", "items", "recordings"}
_UPLOAD = object()


class Importer(Part):
    """Takes one upload at a time. Its held state is the digests of recordings that had no times."""

    prefix = "imported/"

    def __init__(
        self,
        host: Host,
        intake: Intake,
        history: HistoryKeeper,
        committer: Committer,
        rewriter: Rewriter,
        on_import: Callable[[], None],
    ) -> None:
        self._host, self._intake, self._history, self._committer = host, intake, history, committer
        self._rewriter, self._on_import = rewriter, on_import
        self._uploads: dict[Peer, Upload] = {}
        self._turn = asyncio.Lock()  # a connection's requests are answered together, but pieces have an order
        self._digests = host.stored(self.prefix)

    def handlers(self) -> Iterable[Handler]:
        return [
            handler(api.IMPORT_BEGIN, self._begin),
            handler(api.IMPORT_READINGS, self._readings),
            handler(api.IMPORT_TRANSACTIONS, self._transactions),
            handler(api.IMPORT_FINISH, self._finish),
        ]

    def changed_state(self) -> Mapping[str, bytes | None]:
        return self._digests

    async def fill(
        self,
        pieces: AsyncIterable[tuple[SensorInfo, Trace]],
        since: float,
        until: float,
        *,
        complete: bool = True,
    ) -> api.ImportReply:
        """For a source in the daemon: add what it missed in a period. It is stored whole when this returns.

        A sensor may come in several pieces, in order of time. Giving the same readings again changes nothing.
        If `complete`, they are also taken where the daemon was listening to other sources.
        """
        self._require_a_working_disk()
        upload = self._new_upload()
        async for info, trace in pieces:
            if len(trace.times):
                await asyncio.to_thread(upload.add_trace, info, trace)
        # The source may have nothing of the period's start, which then stays an outage.
        start = max(since, min((first for first, _ in upload.extents.values()), default=until))
        return await self._store(upload, lambda now: Extent((start, min(until, now)), complete=complete))

    def _new_upload(self) -> Upload:
        return Upload(self._host.config.items.max_sensors, self._intake.restate)

    async def _begin(self, params: NoParams, peer: Peer) -> api.ImportTerms:
        self._require_no_other_upload(peer)
        self._require_a_working_disk()
        config = self._host.config
        self._uploads[peer] = self._new_upload()
        peer.on_close[_UPLOAD] = partial(self._uploads.pop, peer, None)
        settings = config.model_dump(
            mode="json",
            include=_SHARED_SETTINGS,
            exclude={"items": {"attributes_file"}},
            exclude_defaults=True,
        )
        return {"settings": settings, "longest": longest_useful(config), "now": self._host.now()}

    async def _readings(self, params: api.ReadingsParams, peer: Peer) -> api.Received:
        return await self._receive(peer, lambda upload: upload.add_readings(params))

    async def _transactions(self, params: api.TransactionsParams, peer: Peer) -> api.Received:
        return await self._receive(peer, lambda upload: upload.add_transactions(params))

    async def _receive(self, peer: Peer, add: Callable[[Upload], None]) -> api.Received:
        async with self._turn:
            upload = self._upload_of(peer)
            try:
                self._require_no_other_upload(peer)
                await asyncio.to_thread(add, upload)
            except Exception:
                self._uploads.pop(peer, None)  # so that a part of a recording is never taken for the whole
                raise
            return {"bytes": upload.size}

    async def _finish(self, params: api.FinishParams, peer: Peer) -> api.ImportReply:
        async with self._turn:
            upload = self._upload_of(peer)
            try:
                self._require_a_working_disk()
                extent = partial(
                    extent_of, upload, params.end, periods_of(params.outages), config=self._host.config
                )
                return await self._store(upload, extent, params.on_progress)
            finally:
                self._uploads.pop(peer, None)

    async def _store(
        self, upload: Upload, extent_at: Callable[[float], Extent], on_progress: OnProgress | None = None
    ) -> api.ImportReply:
        outcome = Outcome()
        outcome.changed = await self._rewriter.rewrite(
            partial(self._plan, upload, extent_at, outcome), on_progress
        )
        if outcome.changed and not await self._committer.commit_patiently():
            waits = "The import is in memory, and will be stored when a write succeeds."
            raise GatewayError("unavailable", f"{self._committer.error} {waits}")
        return outcome.reply(self._host.calendar, self._host.config.history.keep)

    def _upload_of(self, peer: Peer) -> Upload:
        if peer not in self._uploads:
            raise GatewayError("bad_request", "No import is under way on this connection. Call import_begin.")
        return self._uploads[peer]

    def _require_no_other_upload(self, peer: Peer) -> None:
        if any(upload.size for other, upload in self._uploads.items() if other is not peer):
            raise GatewayError("limit", "Another import is under way. Try again when it has finished.")

    def _require_a_working_disk(self) -> None:
        if error := self._committer.error:
            raise GatewayError("unavailable", f"{error} Import when the disk takes writes again.")

    def _plan(
        self, upload: Upload, extent_at: Callable[[float], Extent], outcome: Outcome, past: Past
    ) -> Revision | None:
        extent, pipeline = extent_at(past.history.end), self._intake.pipeline
        merge = ReadingsMerge(self._host.config, pipeline, past, extent, outcome)
        digest = upload.digest.hexdigest() if upload.batches and not upload.batches[-1].times[-1] else None
        added = list(filter(None, self._new_transactions(upload, digest, past, outcome)))
        if not (merge.merge(upload) or added):
            return None

        def on_swap() -> None:
            self._history.describe(merge.infos[name] for name in merge.rows if not pipeline.is_live(name))
            self._history.coverage.add_imported(extent.periods)
            self._history.list_imported(self._host.now())
            self._digests |= {digest: b""} if digest else {}
            self._on_import()

        revision = Revision(rows=merge.rows, bins=merge.bins, on_swap=on_swap)
        periods = [resampled] if (resampled := merge.changed_period()) else []
        periods += [(float(batch.times[0]), math.nextafter(batch.times[-1], math.inf)) for batch in added]
        if periods := union(periods):
            revision.replaced = old = past.between(periods[0][0], periods[-1][1])
            revision.batches = merge.snapshots(old) if resampled else batches_in(old)
        if added:
            revision.batches = Overlay({}).applied(revision.batches, added)
            outcome.transactions += sum(map(len, added))
        return revision

    def _new_transactions(
        self, upload: Upload, digest: str | None, past: Past, outcome: Outcome
    ) -> list[Batch]:
        """Those with no times are taken as arriving now, unless the same ones have been imported before."""
        now = past.history.end
        if not upload.batches or digest in self._digests:
            return []
        if digest:
            return [replace(batch, times=np.full(len(batch), now)) for batch in upload.batches]
        outcome.too_new += sum(int((batch.times > now).sum()) for batch in upload.batches)
        new = new_transactions(upload.batches, past)
        times = np.concatenate([batch.times for batch in new])
        since = first_with_room(self._host.config, past.transactions.times, times, now)
        return [batch.slice(int(batch.times.searchsorted(since)), len(batch)) for batch in new]
