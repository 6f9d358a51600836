"""The window, the history and the held state together, and what goes into each commit."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

from gateway.api.status import StorageStatus
from gateway.config import Config
from gateway.core.calendar import HOUR
from gateway.core.items import Item
from gateway.history.history import KeptHistory
from gateway.ingest import Pipeline
from gateway.sensors.secrets import is_secret_item
from gateway.service.state.committer import Checkpoint, Committer
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.intake import Intake
from gateway.service.state.overlay import everything_in
from gateway.service.state.retention import Retention
from gateway.store import Store
from gateway.store.records import StateChanges

log = logging.getLogger(__name__)

INGEST, HISTORY = "ingest/", "history/"
_BYTES_A_ROW = 20

# What must be stored for the messages so far, and what to call once it is.
Receipts = Callable[[], tuple[StateChanges, Callable[[], None]]]


class StateKeeper:
    """All that the daemon stores. Others add their held state to `holders`, each with its keys' prefix."""

    def __init__(self, config: Config, pipeline: Pipeline, store: Store, thread: Executor) -> None:
        self.config, self.pipeline, self.store = config, pipeline, store
        self.durable = store.durable  # moves on the loop, together with the committer's `error`
        self.found = dict(store.state)  # as at the start
        pipeline.restore(self.stored(INGEST))
        self.history = HistoryKeeper(config, pipeline, store.archive, self.stored(HISTORY))
        self.intake = Intake(config, pipeline, store.first, self.history.coverage)
        self.committer = Committer(
            config.storage.directory, thread, config.storage.sync_every, self._checkpoint
        )
        self.intake.on_batch = self.committer.expect
        self.intake.collect_readings = self.history.collect
        self.holders: list[tuple[str, Callable[[], StateChanges]]] = [
            (INGEST, pipeline.changed_state),
            (HISTORY, lambda: self.history.changed_state(self.now())),
        ]
        self.receipts: Receipts = lambda: ({}, lambda: None)
        self._retention = Retention(config, store.state, store.durable + 1 - store.first)
        self._faults: dict[str, str] = {}
        self._tidied = -math.inf

    def stored(self, prefix: str) -> dict[str, bytes]:
        return {
            key.removeprefix(prefix): value for key, value in self.found.items() if key.startswith(prefix)
        }

    def now(self) -> float:
        return self.intake.clock.now()

    def restate(self, item: Item) -> Item | None:
        """A stored or imported item as it is shown today, or None for a secret."""
        return None if is_secret_item(item) else self.pipeline.restate(item)

    async def load(self) -> None:
        await self.intake.load(self.store.transactions(self.restate))
        with self.intake.window.snapshot() as snapshot:
            times = everything_in(snapshot).times
            span = (float(times[0]), float(times[-1])) if len(times) else None
        newest = max([span[1] if span else 0.0, *(last for _, last in self.store.archive.extents().values())])
        self.history.coverage.resume(span, newest)
        self.intake.clock.not_before(newest)
        self.pipeline.take_over(self.open_history())

    def open_history(self) -> KeptHistory:
        return self.history.open(self.now())

    def status(self) -> StorageStatus:
        return {"bytes": self.store.size, "error": self.committer.error}

    def warnings(self) -> list[str]:
        troubles = [*self.committer.warnings(), *self.store.notices, *self._faults.values()]
        return [
            *troubles,
            *self._retention.warnings(),
            *self.intake.warnings(),
            *self.pipeline.warnings(self.now()),
        ]

    def _checkpoint(self) -> Checkpoint:
        """What can fail comes first. Once something has been taken from its holder, it must be written."""
        self.intake.flush()
        self.history.collect(now := self.now())
        kept = self.history.periods_on_disk(now, self._retention.history_keep())
        if abs(now - self._tidied) >= HOUR:
            self._tidied = now
            self.history.forget_before(kept[0][0])
        first_kept, state = self._retention.first_kept(self.intake.window), self._retention.state()
        receipts, acknowledge = self.receipts()
        state |= receipts
        for prefix, changed_state in self.holders:
            state |= {prefix + key: value for key, value in self._ask(prefix, changed_state).items()}
        batches, self.intake.unstored = self.intake.unstored, []
        readings = self.store.archive.take_changes()
        write = partial(
            self.store.commit, batches, state, first_kept=first_kept, readings=readings, history_kept=kept
        )
        return Checkpoint(
            write,
            partial(self._stored, acknowledge),
            _BYTES_A_ROW * sum(len(rows.times) for _, rows in readings.added),
        )

    def _stored(self, acknowledge: Callable[[], None]) -> None:
        self.durable = self.store.durable
        acknowledge()

    def _ask(self, prefix: str, changed_state: Callable[[], StateChanges]) -> Mapping[str, bytes | None]:
        """One holder's fault must not keep the transactions and the history from the disk."""
        try:
            return changed_state()
        except Exception as error:
            if prefix not in self._faults:
                log.exception("The held state under %r could not be packed.", prefix)
            self._faults[prefix] = (
                f"Some held state ({prefix.rstrip('/')}) was not stored, through {type(error).__name__}, "
                "a fault in the gateway. Transactions and history are safe. See its log."
            )
            return {}


@asynccontextmanager
async def keeping_state(config: Config, pipeline: Pipeline) -> AsyncIterator[StateKeeper]:
    """Opens the store on a thread of its own. The window is empty until `load`."""
    with ThreadPoolExecutor(1, "store") as thread:
        opening = thread.submit(Store, config.storage.directory)
        try:
            yield StateKeeper(config, pipeline, await asyncio.wrap_future(opening), thread)
        finally:
            # Queued behind the opening and every commit, even when we are cancelled meanwhile.
            thread.submit(lambda: opening.result().close())
