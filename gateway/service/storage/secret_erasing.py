"""Takes a sensor's items out of the window when a late description shows that it is a secret."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial

import numpy as np

from gateway.core.items import Batch
from gateway.service.parts import Part
from gateway.service.storage.keeper import StateKeeper
from gateway.service.storage.overlay import batches_in
from gateway.service.storage.rewriting import Past, Revision, Rewriter
from gateway.store import records
from gateway.store.filtering import only_entries, row_of_each_entry

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0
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
