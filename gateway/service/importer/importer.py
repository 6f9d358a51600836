"""The importer: its socket methods, and the call for sources inside the daemon."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from gateway.api import importing as api
from gateway.api.declaration import NoParams
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.service.importer.merge import ReadingsMerge, first_with_room, longest_useful, unheard, unheld
from gateway.service.importer.outcome import Outcome
from gateway.service.importer.upload import Upload, periods_of
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Handler, Peer, handler
from gateway.service.state.keeper import StateKeeper
from gateway.service.state.overlay import Overlay, batches_in
from gateway.service.state.rewriter import Past, Revision, Rewriter

# No password is in these. The attributes file is left out, since the daemon applies it itself.
_SHARED_SETTINGS = {"sources", "transactions", "sensors", "items", "recordings"}
_UPLOAD = object()


class Importer(Part):
    """Takes one upload at a time. Its held state is the digests of recordings that had no times."""

    prefix = "imported/"

    def __init__(
        self, host: Host, keeper: StateKeeper, rewriter: Rewriter, on_import: Callable[[], None]
    ) -> None:
        self._host, self._keeper, self._rewriter, self._on_import = host, keeper, rewriter, on_import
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

    async def _begin(self, params: NoParams, peer: Peer) -> api.ImportTerms:
        self._require_no_other_upload(peer)
        self._require_a_working_disk()
        config = self._host.config
        self._uploads[peer] = Upload(config.items.max_sensors, self._keeper.restate)
        peer.on_close[_UPLOAD] = partial(self._uploads.pop, peer, None)
        settings = config.model_dump(
            mode="json",
            include=_SHARED_SETTINGS,
            exclude={"items": {"attributes_file"}},
            exclude_defaults=True,
        )
        return {"settings": settings, "longest": longest_useful(config), "now": self._keeper.now()}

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
            upload, outcome = self._upload_of(peer), Outcome()
            try:
                self._require_a_working_disk()
                await self._rewriter.rewrite(partial(self._plan, upload, params, outcome), params.on_progress)
            finally:
                self._uploads.pop(peer, None)
        if outcome.changed and not await self._keeper.committer.commit_patiently():
            waits = "The import is in memory, and will be stored when a write succeeds."
            raise GatewayError("unavailable", f"{self._keeper.committer.error} {waits}")
        return outcome.reply(self._host.calendar, self._host.config.history.keep)

    def _upload_of(self, peer: Peer) -> Upload:
        if peer not in self._uploads:
            raise GatewayError("bad_request", "No import is under way on this connection. Call import_begin.")
        return self._uploads[peer]

    def _require_no_other_upload(self, peer: Peer) -> None:
        if any(upload.size for other, upload in self._uploads.items() if other is not peer):
            raise GatewayError("limit", "Another import is under way. Try again when it has finished.")

    def _require_a_working_disk(self) -> None:
        if error := self._keeper.committer.error:
            raise GatewayError("unavailable", f"{error} Import when the disk takes writes again.")

    def _plan(
        self, upload: Upload, params: api.FinishParams, outcome: Outcome, past: Past
    ) -> Revision | None:
        merge = ReadingsMerge(self._keeper, past, upload, outcome, params.end, periods_of(params.outages))
        revision = merge.revision()
        digest = upload.digest.hexdigest() if upload.batches and not upload.batches[-1].times[-1] else None
        if added := list(filter(None, self._new_transactions(upload, digest, past, outcome))):
            old = batches_in(past.transactions) if revision.batches is None else revision.batches
            revision.batches = Overlay({}).applied(old, added)
            outcome.transactions += sum(map(len, added))
        outcome.changed = bool(revision.runs or added)

        def on_swap() -> None:
            self._keeper.history.coverage.add_imported(merge.periods)
            self._keeper.pipeline.take_over(self._keeper.open_history())
            self._digests |= {digest: b""} if digest else {}

        revision.on_swap, revision.on_done = on_swap, self._on_import
        return revision if outcome.changed else None

    def _new_transactions(
        self, upload: Upload, digest: str | None, past: Past, outcome: Outcome
    ) -> Iterator[Batch]:
        """Those with no times are taken as arriving now, unless the same ones have been imported before."""
        now, view = past.history.end, past.transactions
        if digest and digest not in self._digests:
            yield from (replace(batch, times=np.full(len(batch), now)) for batch in upload.batches)
        elif upload.batches and not digest:
            outcome.too_new += sum(int((batch.times > now).sum()) for batch in upload.batches)
            new = list(unheld(unheard(upload.batches, past), batches_in(view), now))
            since = first_with_room(
                self._host.config, view.times, np.concatenate([each.times for each in new]), now
            )
            yield from (batch.slice(int(batch.times.searchsorted(since)), len(batch)) for batch in new)
