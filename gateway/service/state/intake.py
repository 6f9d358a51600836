"""Carries messages through the pipeline into the window."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from gateway.config import Config
from gateway.core.calendar import MINUTE
from gateway.core.durations import format_duration
from gateway.core.items import Batch
from gateway.ingest import Pipeline
from gateway.service.state.clock import STEP, SteadyClock
from gateway.service.state.history import Coverage
from gateway.window import Window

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

    def __init__(self, config: Config, pipeline: Pipeline, first: int, coverage: Coverage) -> None:
        shape = config.window
        self.window = Window(**shape.model_dump(), first=first)
        self.pipeline = pipeline
        self.unstored: list[Batch] = []
        self.on_batch: Callable[[Batch], None] = lambda batch: None
        self.collect_readings: Callable[[float], None] = lambda now: None
        # Only blocks of time can be emptied by a leap.
        leap = max(STEP, shape.blocks * shape.block_duration / 4) if shape.block_duration else math.inf
        self.clock = SteadyClock(leap, time, self._leapt)
        self._coverage = coverage
        self._every = config.transactions.every
        self._pulse = min(1.0, (shape.block_duration or math.inf) / 4)
        self._loop = asyncio.get_running_loop()
        self._waiting_bytes = self._uncollected_bytes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._copies: list[Batch] | None = None

    async def load(self, stored: Iterable[Batch]) -> None:
        for batch in stored:
            for part in slices(batch):
                self.window.add(part)
                self.clock.not_before(float(part.times[-1]))
                await asyncio.sleep(0)
        self.window.advance(self.clock.now())

    def listen(self, broker_forgot: bool = False) -> None:
        """A connection begins, before any of its messages. `broker_forgot`: it had lost our session."""
        self._coverage.start_listening(now := self.clock.now())
        self.pipeline.listen(now, broker_forgot)

    def stop_listening(self) -> None:
        self._coverage.stop_listening(now := self.clock.now())
        self.pipeline.stop_listening(now)

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if not self._timer:
            self._timer = self._loop.call_later(_FLUSH_SECONDS, self.flush)
        self.pipeline.receive(topic, payload, retained, self.clock.now())
        self._waiting_bytes += len(payload) + _BYTES_A_MESSAGE
        if self._waiting_bytes > _FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Bring the window up to date with every message received."""
        if self._timer:
            self._timer.cancel()
            self._uncollected_bytes += self._waiting_bytes
            self._timer, self._waiting_bytes = None, 0
        if self._uncollected_bytes > _COLLECT_BYTES:
            self._uncollected_bytes = 0
            self.collect_readings(self.clock.now())
        if batch := self.pipeline.drain():
            self.unstored.append(batch)
            self.on_batch(batch)
            if self._copies is not None:
                self._copies.append(batch)
            self.window.add(batch)
        self.window.advance(self.clock.now())

    @contextmanager
    def copying(self) -> Iterator[list[Batch]]:
        """Yield a list that gains each new batch, for a window that is being built on the side."""
        self._copies = []
        try:
            yield self._copies
        finally:
            self._copies = None

    def replace_window(self, window: Window, newer: list[Batch]) -> None:
        """The new window's transactions are stored by the caller, and the newer ones in the usual way."""
        self.window, self.unstored = window, newer
        for batch in newer:
            window.add(batch)
        window.advance(self.clock.now())

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(self._pulse)
            self.flush()

    async def take_snapshots(self, listening: Callable[[], bool]) -> None:
        """Paced by the monotonic clock. Ticks that were missed are not made up."""
        due = time.monotonic()
        while True:
            due += self._every * (1 + max(0, time.monotonic() - due) // self._every)
            await asyncio.sleep(due - time.monotonic())
            if listening():
                self.pipeline.tick(self.clock.now())
                self.flush()

    def warnings(self) -> list[str]:
        if abs(lead := self.clock.lead) < MINUTE:
            return []
        return [
            f"The system clock stepped. The gateway's time is {format_duration(abs(lead))} "
            f"{'ahead of' if lead > 0 else 'behind'} it, and is closing the gap."
        ]

    def _leapt(self, before: float, after: float) -> None:
        self.collect_readings(before)  # what was read keeps the time that it was given
        self.pipeline.shift(after - before)
        self._coverage.skip(before, after)
