"""Decides when to commit, and does it off the loop."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import NamedTuple

from gateway.config.service import Storage
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.service.tasks import first_of

log = logging.getLogger(__name__)

# All three are stated in the manual. The first is the seconds between tries after a failed write.
RETRY = 2.0
# A tired SD card can take a few seconds over a write. One that takes this long is reported.
HUNG_AFTER = 10.0
# What may wait in memory for a failing disk: about two days of a 200-sensor house.
MOST_UNSTORED_BYTES = 64 << 20
_BATCH_OVERHEAD, _BYTES_A_REFERENCE = 1000, 8
_SHARE_THAT_HURRIES = 1 / 8  # with this much of that waiting, the next commit starts at once


class Checkpoint(NamedTuple):
    """All that changed since the last one, taken at one instant."""

    write: Callable[[], None]  # blocks. If it raises, the next checkpoint's write makes up for it
    on_stored: Callable[[], None]
    size: int = 0  # the bytes that it holds besides its batches


class Unstored:
    """The batches that wait for the next commit, and how much memory all that is not yet on disk takes."""

    def __init__(self) -> None:
        self.bytes = 0
        self.commit_wanted = asyncio.Event()
        self.is_failing = False  # then the next try waits for its time
        self.has_room, self.is_full = asyncio.Event(), asyncio.Event()
        self.has_room.set()
        self._batches: list[Batch] = []

    def add(self, batch: Batch) -> None:
        self._batches.append(batch)
        arrays = (*batch.rows, batch.times)
        self.count(
            sum(each.nbytes for each in arrays) + _BYTES_A_REFERENCE * len(batch.items) + _BATCH_OVERHEAD
        )
        if self.bytes > _SHARE_THAT_HURRIES * MOST_UNSTORED_BYTES:
            self.hurry()

    def take(self) -> list[Batch]:
        batches, self._batches = self._batches, []
        return batches

    def hurry(self) -> None:
        if not self.is_failing:
            self.commit_wanted.set()

    def count(self, change: int) -> None:
        self.bytes += change
        is_full = self.bytes > MOST_UNSTORED_BYTES
        (self.is_full if is_full else self.has_room).set()
        (self.has_room if is_full else self.is_full).clear()


class Committer:
    """Runs one commit at a time. `error` says why the last one failed, or that the present one hangs."""

    def __init__(
        self, settings: Storage, thread: Executor, unstored: Unstored, take: Callable[[], Checkpoint]
    ) -> None:
        self._directory, self._every = settings.directory, settings.sync_every
        self._thread, self._unstored, self._take = thread, unstored, take
        self._wanted, self._hung = unstored.commit_wanted, asyncio.Event()
        self.turn = asyncio.Lock()  # while it is held, the store's thread is the holder's or idle
        self.error: str | None = None
        self.has_room, self.is_full = unstored.has_room, unstored.is_full

    def warnings(self) -> list[str]:
        waiting = "New data waits in memory, and QoS 1 messages are not acknowledged, until a write succeeds."
        return [f"{self.error} {waiting}"] if self.error else []

    def hurry(self) -> None:
        self._unstored.hurry()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        due = loop.time() + self._every
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(due):
                    await self._wanted.wait()
            started = loop.time()
            await self.commit_patiently()
            due = loop.time() + min(RETRY, self._every) if self.error else started + self._every

    async def commit(self) -> bool:
        """Try once, and say whether it worked. It does not wait for a disk that hangs."""
        if not self._hung.is_set():
            await first_of(self.commit_patiently(), self._hung.wait())
        return not self.error

    async def commit_patiently(self) -> bool:
        # Shielded, because a checkpoint that was taken must reach the store.
        await asyncio.shield(self._commit())
        return not self.error

    async def _commit(self) -> None:
        async with self.turn:
            self._wanted.clear()
            try:
                await self._store(self._take())
            except GatewayError as error:
                self._fail(error.message)
            except Exception as error:
                cause = f"{type(error).__name__}, a fault in the gateway. See its log"
                self._fail(f"Cannot write to {self._directory}: {cause}.", error)

    async def _store(self, checkpoint: Checkpoint) -> None:
        loop = asyncio.get_running_loop()
        self._unstored.count(checkpoint.size)
        taken = self._unstored.bytes
        alarm = loop.call_later(HUNG_AFTER, self._report_hang)
        try:
            await loop.run_in_executor(self._thread, checkpoint.write)
        finally:
            alarm.cancel()
            self._hung.clear()
        if self.error:
            log.info("The disk takes writes again, and everything that waited is stored.")
        self.error, self._unstored.is_failing = None, False
        self._unstored.count(-taken)
        checkpoint.on_stored()

    def _report_hang(self) -> None:
        self._fail(f"A write to {self._directory} has not finished after {HUNG_AFTER:g} s. Check the disk.")
        self._hung.set()

    def _fail(self, message: str, fault: Exception | None = None) -> None:
        if message != self.error:
            log.error("%s", message, exc_info=fault)
        self.error, self._unstored.is_failing = message, True
