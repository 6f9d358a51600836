"""Carries messages through the pipeline into the window."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator

from gateway.config import Config
from gateway.core.items import Batch, Item
from gateway.ingest import Pipeline
from gateway.service.state.clock import FAR_AHEAD, STEP, Correction, SteadyClock
from gateway.service.state.committer import Unstored
from gateway.service.state.history import HistoryKeeper
from gateway.window import Window

BROKER = "mqtt"
# Messages enter the window together, since each entry has a fixed cost. Neither limit holds up the loop, and
# a query does not wait for them.
_FLUSH_SECONDS = 0.25
_FLUSH_BYTES = 1 << 18
_BYTES_A_MESSAGE = 64
# Readings are thinned when they are collected. In a flood, too many would pile up before the next commit.
_COLLECT_BYTES = 1 << 23
# About five milliseconds of insertion.
_ITEMS_A_SLICE = 1 << 16


def slices(batch: Batch) -> Iterator[Batch]:
    weight = len(batch) + len(batch.rows.items)
    size = 1 + len(batch) * max(_ITEMS_A_SLICE, len(batch.items)) // max(weight, 1)
    return (batch.slice(start, start + size) for start in range(0, len(batch), size))


class Intake:
    """Gives each message and each snapshot its time, and puts the transactions in the window."""

    def __init__(
        self, config: Config, pipeline: Pipeline, window: Window, history: HistoryKeeper, unstored: Unstored
    ) -> None:
        self.pipeline, self.window, self.unstored = pipeline, window, unstored
        shape = config.window
        # Only blocks of time can be emptied by a leap.
        leap = max(STEP, shape.blocks * shape.block_duration / 4) if shape.block_duration else math.inf
        self.clock = SteadyClock(leap, time, self._leapt)
        self._history, self._coverage = history, history.coverage
        self._every = config.transactions.every
        self._pulse = min(1.0, (shape.block_duration or math.inf) / 4)
        self._loop = asyncio.get_running_loop()
        self._waiting_messages = self._waiting_bytes = self._uncollected_bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._listening: set[str] = set()  # the sources
        self._left_broker: float | None = None
        self._has_leapt = False

    def restate(self, item: Item) -> Item | None:
        """A stored or imported item as it is shown today, or None if it must not be kept."""
        return None if self.pipeline.is_private_item(item) else self.pipeline.restate(item)

    async def load(self, stored: Iterable[Batch]) -> None:
        for batch in stored:
            for part in slices(batch):
                self.window.add(part)
                self.clock.not_before(float(part.times[-1]))
                await asyncio.sleep(0)
        self.window.advance(self.clock.now())

    def listen(self, broker_forgot: bool = False, source: str = BROKER) -> None:
        """A connection begins, before any of its messages. `broker_forgot`: it had lost our session."""
        now = self.clock.now()
        if source == BROKER and source not in self._listening and not broker_forgot:
            self._coverage.expect_backlog(self._left_broker, now)
        if source == BROKER or not self._listening:
            self.pipeline.listen(now, broker_forgot)
        self._coverage.start_listening(now)
        self._listening.add(source)

    def stop_listening(self, source: str = BROKER) -> None:
        now = self.clock.now()
        if source == BROKER and source in self._listening:
            self._left_broker = now
        self._listening.discard(source)
        if not self._listening:
            self._coverage.stop_listening(now)
            self.pipeline.stop_listening(now)

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if not self._timer:
            self._timer = self._loop.call_later(_FLUSH_SECONDS, self.flush)
        self.pipeline.receive(topic, payload, retained, self.clock.now())
        self._waiting_messages += 1
        self._waiting_bytes += len(payload) + _BYTES_A_MESSAGE
        if self._waiting_bytes > _FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Bring the window up to date with every message received."""
        if self._timer:
            self._timer.cancel()
            self._uncollected_bytes += self._waiting_bytes
            self._coverage.count_messages(self._waiting_messages, self.clock.now())
            self._timer, self._waiting_messages, self._waiting_bytes = None, 0, 0
        if self._uncollected_bytes > _COLLECT_BYTES:
            self._uncollected_bytes = 0
            self._history.collect(self.clock.now())
        if batch := self.pipeline.drain():
            self.unstored.add(batch)
            self.window.add(batch)
        self.window.advance(self.clock.now())

    def set_back(self, correction: Correction) -> None:
        """The caller corrects the times of the stored readings and transactions."""
        self.clock.set_back(correction.seconds)
        # A leap moved every sensor on. A clock that was already ahead at the start stamped only those heard.
        self.pipeline.shift(-correction.seconds, -math.inf if self._has_leapt else correction.after)
        self._has_leapt = False
        self.window.set_back(self.clock.now())
        self._left_broker = self._left_broker and correction(self._left_broker)

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(self._pulse)
            self.flush()

    async def take_snapshots(self) -> None:
        """Paced by the monotonic clock. Ticks that were missed are not made up."""
        due = time.monotonic()
        while True:
            due += self._every * (1 + max(0, time.monotonic() - due) // self._every)
            await asyncio.sleep(due - time.monotonic())
            if self._listening:
                self.pipeline.tick(self.clock.now())
                self.flush()

    def _leapt(self, before: float, after: float) -> None:
        self._history.collect(before)  # what was read keeps the time that it was given
        self.pipeline.shift(after - before)
        self._coverage.skip(before, after)
        self._has_leapt |= after - before > FAR_AHEAD
