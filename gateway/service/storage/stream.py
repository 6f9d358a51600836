"""Carries messages through the pipeline into the window, and holds the result until it is stored."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gateway.config import Config
from gateway.core.durations import format_duration
from gateway.core.items import Batch
from gateway.ingest import Pipeline
from gateway.service.storage.stream_clock import STEP, Clock
from gateway.window import Window

log = logging.getLogger(__name__)

# Messages enter the window together, since each entry has a fixed cost. Neither limit holds up the loop, and
# a query does not wait for them.
_FLUSH_SECONDS = 0.25
_FLUSH_BYTES = 1 << 18
_BYTES_A_MESSAGE = 64
# About five milliseconds of insertion.
_ITEMS_A_SLICE = 1 << 16


def slices(batch: Batch) -> Iterator[Batch]:
    weight = len(batch) + len(batch.rows.items)
    size = 1 + len(batch) * max(_ITEMS_A_SLICE, len(batch.items)) // max(weight, 1)
    return (batch.slice(start, start + size) for start in range(0, len(batch), size))


class Stream:
    def __init__(self, config: Config, pipeline: Pipeline, first: int) -> None:
        shape = config.window
        self.window = Window(**shape.model_dump(), first=first)
        self.pipeline = pipeline
        self.unstored: list[Batch] = []
        self.on_batch: Callable[[Batch], None] = lambda batch: None
        self._every = config.transactions.every
        # Only blocks of time can be emptied by a leap.
        leap = max(STEP, shape.blocks * shape.block_duration / 4) if shape.block_duration else math.inf
        self._clock = Clock(leap, time)
        self._pulse = min(1.0, (shape.block_duration or math.inf) / 4)
        self._loop = asyncio.get_running_loop()
        self._waiting_bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    async def load(self, history: Iterable[Batch]) -> None:
        for batch in history:
            for part in slices(batch):
                self._insert(part)
                await asyncio.sleep(0)
        self.window.advance(self._clock.now())

    def receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if not self._timer:
            self._read_clock()
            self._timer = self._loop.call_later(_FLUSH_SECONDS, self.flush)
        self.pipeline.receive(topic, payload, retained, time.time())
        self._waiting_bytes += len(payload) + _BYTES_A_MESSAGE
        if self._waiting_bytes > _FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        """Bring the window up to date with every message received."""
        if self._timer:
            self._timer.cancel()
            self._timer, self._waiting_bytes = None, 0
        batch = self.pipeline.drain()
        now = self._read_clock()
        if batch:
            # A step may have come between a message and this reading.
            self._keep(replace(batch, times=(batch.times + self._clock.lead).clip(now - 2 * STEP, now)))
        self.window.advance(now)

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
                self._read_clock()
                self.pipeline.tick(time.time())
                self.flush()

    def warnings(self) -> list[str]:
        if abs(lead := self._clock.lead) < 60:
            return []
        return [
            f"The system clock stepped. The window's time is {format_duration(abs(lead))} "
            f"{'ahead of' if lead > 0 else 'behind'} it, and is closing the gap."
        ]

    def _read_clock(self) -> float:
        if step := self._clock.take_step():
            log.warning(
                "The system clock stepped %s by %s.", "on" if step > 0 else "back", format_duration(abs(step))
            )
            self.pipeline.shift(step)
        return self._clock.now()

    def _keep(self, batch: Batch) -> None:
        self._insert(batch)
        self.unstored.append(batch)
        self.on_batch(batch)

    def _insert(self, batch: Batch) -> None:
        self.window.add(batch)
        self._clock.not_before(float(batch.times[-1]))
