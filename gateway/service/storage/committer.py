"""Decides when to commit, and does it off the loop. What arrives during a commit joins the next."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from gateway.api.status import StorageStatus
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.store import Store

log = logging.getLogger(__name__)

RETRY = 2.0
# What may wait in memory for a failing disk: about two days of a 200-sensor house.
MOST_UNSTORED_BYTES = 64 << 20
_BATCH_OVERHEAD = 1000


class Checkpoint(NamedTuple):
    """All that changed since the last one, taken at one instant."""

    batches: list[Batch]
    state: dict[str, bytes | None]
    first_kept: int
    on_stored: Callable[[], None]


class Committer:
    def __init__(self, store: Store, thread: Executor, every: float, take: Callable[[], Checkpoint]) -> None:
        self._store, self._thread, self._every, self._take = store, thread, every, take
        self._wanted = asyncio.Event()
        self._turn = asyncio.Lock()
        self._unstored_bytes = 0
        self.error: str | None = None
        self.has_room, self.is_full = asyncio.Event(), asyncio.Event()
        self.has_room.set()

    def status(self) -> StorageStatus:
        return {"bytes": self._store.size, "error": self.error}

    def warnings(self) -> list[str]:
        waiting = "New data waits in memory, and QoS 1 messages are not acknowledged, until a write succeeds."
        return [*([f"{self.error} {waiting}"] if self.error else []), *self._store.notices]

    def hurry(self) -> None:
        if not self.error:
            self._wanted.set()

    def expect(self, batch: Batch) -> None:
        """Count a batch that the next checkpoint will hold."""
        size = batch.rows.items.nbytes + 16 * len(batch) + 8 * len(batch.items) + _BATCH_OVERHEAD
        self._set_unstored(self._unstored_bytes + size)
        if self._unstored_bytes > MOST_UNSTORED_BYTES // 8:
            self.hurry()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        due = loop.time() + self._every
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await self._wanted.wait()
            started = loop.time()
            await self.commit()
            due = loop.time() + min(RETRY, self._every) if self.error else started + self._every

    async def commit(self) -> bool:
        """Try once, and say whether it worked. After a failure nothing is let go, and `error` says why."""
        # Shielded, because a checkpoint that was taken must reach the store.
        await asyncio.shield(self._commit())
        return not self.error

    async def _commit(self) -> None:
        async with self._turn:
            self._wanted.clear()
            batches, state, first_kept, on_stored = self._take()
            taken = self._unstored_bytes
            write = partial(self._store.commit, batches, state, first_kept=first_kept)
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, write)
            except GatewayError as error:
                if not self.error:
                    log.error("%s", error.message)
                self.error = error.message
                return
            if self.error:
                log.info("The disk takes writes again, and everything that waited is stored.")
            self.error = None
            self._set_unstored(self._unstored_bytes - taken)
            on_stored()

    def _set_unstored(self, size: int) -> None:
        self._unstored_bytes = size
        on, off = (
            (self.is_full, self.has_room) if size > MOST_UNSTORED_BYTES else (self.has_room, self.is_full)
        )
        on.set()
        off.clear()
