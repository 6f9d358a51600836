"""The windows that a watch has yet to see: one snapshot for each sealed block."""

import asyncio
from collections import deque

from gateway.window import Window

# Waiting snapshots keep expired blocks in the tree, and take memory of their own.
MAX_TRANSACTIONS_BEHIND = 1_000_000
MAX_BYTES_BEHIND = 128 << 20
_SNAPSHOT_OVERHEAD = 2_000  # bytes, beside a number for each item and block


class SealedWindow:
    """A snapshot that all watches share. It closes when the last of them releases it."""

    def __init__(self, window: Window) -> None:
        self.source = window
        self.snapshot = window.snapshot()
        self.window = self.snapshot.select(sealed=True)
        kept = len(self.window.items) + len(self.window.block_starts) + window.baseline_blocks
        self.nbytes = _SNAPSHOT_OVERHEAD + 8 * kept
        self._holders = 1

    def hold(self) -> "SealedWindow":
        self._holders += 1
        return self

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self.snapshot.close()


class Backlog:
    """The sealed windows that wait for one watch, oldest first."""

    def __init__(self) -> None:
        self._waiting: deque[SealedWindow] = deque()
        self._arrived = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def full(self) -> bool:
        if not self._waiting:
            return False
        oldest, newest = self._waiting[0], self._waiting[-1]
        # After an import the window is another, numbered afresh.
        transactions = newest.window.stop - oldest.window.stop if newest.source is oldest.source else 0
        return transactions > MAX_TRANSACTIONS_BEHIND or len(self) * newest.nbytes > MAX_BYTES_BEHIND

    def put(self, sealed: SealedWindow) -> None:
        self._waiting.append(sealed.hold())
        self._arrived.set()

    async def get(self) -> SealedWindow:
        """The caller releases it."""
        while not self._waiting:
            self._arrived.clear()
            await self._arrived.wait()
        return self._waiting.popleft()

    def clear(self) -> None:
        while self._waiting:
            self._waiting.pop().release()
