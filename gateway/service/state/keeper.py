"""The window, the history and the held state together, and what goes into each commit."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from gateway.api.status import StorageStatus
from gateway.config import Config
from gateway.core.calendar import HOUR
from gateway.ingest import Pipeline
from gateway.service.state.committer import Checkpoint, Committer, Unstored
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.intake import Intake
from gateway.service.state.overlay import everything_in
from gateway.service.state.retention import Retention
from gateway.store import Store
from gateway.store.records import StateChanges
from gateway.window import Window

log = logging.getLogger(__name__)

INGEST, HISTORY = "ingest/", "history/"
_BYTES_A_ROW = 20

# What must be stored for the messages so far, and what to call once it is.
Receipts = Callable[[], tuple[StateChanges, Callable[[], None]]]


class HeldState:
    """All that is stored besides transactions and readings, as bytes by key. Each holder has a prefix."""

    def __init__(self, found: Mapping[str, bytes]) -> None:
        self.found = dict(found)  # as at the start
        self._holders: list[tuple[str, Callable[[], StateChanges]]] = []
        self._receipts: list[Receipts] = []
        self._faults: dict[str, str] = {}

    def under(self, prefix: str) -> dict[str, bytes]:
        """What was found under a prefix, by key without it."""
        return {key.removeprefix(prefix): data for key, data in self.found.items() if key.startswith(prefix)}

    def add_holder(self, prefix: str, changed_state: Callable[[], StateChanges]) -> None:
        self._holders.append((prefix, changed_state))

    def add_receipts(self, receipts: Receipts) -> None:
        self._receipts.append(receipts)

    def take_changes(self) -> tuple[dict[str, bytes | None], list[Callable[[], None]]]:
        """What has changed, and what to call once that is stored."""
        taken = [receipts() for receipts in self._receipts]
        changes = {key: data for receipts, _ in taken for key, data in receipts.items()}
        for prefix, changed_state in self._holders:
            changes |= {prefix + key: data for key, data in self._ask(prefix, changed_state).items()}
        return changes, [acknowledge for _, acknowledge in taken]

    def warnings(self) -> list[str]:
        return list(self._faults.values())

    def _ask(self, prefix: str, changed_state: Callable[[], StateChanges]) -> StateChanges:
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


class Checkpoints:
    """Gathers, at one instant, all that a commit must write."""

    def __init__(
        self, store: Store, intake: Intake, history: HistoryKeeper, held: HeldState, retention: Retention
    ) -> None:
        self.durable = store.durable  # moves on the loop, together with the committer's `error`
        self._store, self._intake, self._history = store, intake, history
        self._held, self._retention = held, retention
        self._expired_at = -math.inf

    def take(self) -> Checkpoint:
        """What can fail comes first. Once something has been taken from its holder, it must be written."""
        self._intake.flush()
        self._history.collect(now := self._intake.clock.now())
        kept = self._history.periods_on_disk(now, self._retention.history_keep())
        if abs(now - self._expired_at) >= HOUR and not self._store.archive.keeps_places:
            self._expired_at = now
            self._history.delete_expired(kept[0][0])
        first_kept, state = self._retention.first_kept(self._intake.window), self._retention.state()
        changes, acknowledgements = self._held.take_changes()
        batches, readings = self._intake.unstored.take(), self._store.archive.take_changes()

        def write() -> None:
            self._store.commit(
                batches, state | changes, first_kept=first_kept, readings=readings, history_kept=kept
            )

        size = _BYTES_A_ROW * sum(len(rows.times) for _, rows in readings.added)
        return Checkpoint(write, partial(self._stored, acknowledgements), size)

    def _stored(self, acknowledgements: list[Callable[[], None]]) -> None:
        self.durable = self._store.durable
        for acknowledge in acknowledgements:
            acknowledge()


@dataclass(frozen=True)
class StateKeeper:
    """The parts that store things, for the daemon to hand out. `keeping_state` puts them together."""

    pipeline: Pipeline
    store: Store
    held: HeldState
    history: HistoryKeeper
    intake: Intake
    retention: Retention
    checkpoints: Checkpoints
    committer: Committer

    def now(self) -> float:
        return self.intake.clock.now()

    async def load(self) -> None:
        await self.intake.load(self.store.transactions(self.intake.restate))
        with self.intake.window.snapshot() as snapshot:
            times = everything_in(snapshot).times
            span = (float(times[0]), float(times[-1])) if len(times) else None
        newest = max([span[1] if span else 0.0, *(last for _, last in self.store.archive.extents().values())])
        self.history.coverage.resume(span, newest)
        self.intake.clock.not_before(newest)
        self.history.list_imported(self.now())

    def status(self) -> StorageStatus:
        return {"bytes": self.store.size, "error": self.committer.error}

    def warnings(self) -> list[str]:
        return [
            *self.committer.warnings(),
            *self.store.notices,
            *self.held.warnings(),
            *self.retention.warnings(),
            *self.history.warnings(),
            *self.intake.clock.warnings(),
            *self.pipeline.warnings(self.now()),
        ]


def _assemble(config: Config, pipeline: Pipeline, store: Store, thread: Executor) -> StateKeeper:
    held, unstored = HeldState(store.state), Unstored()
    pipeline.restore(held.under(INGEST))
    history = HistoryKeeper(config, pipeline, store, held.under(HISTORY))
    intake = Intake(
        config, pipeline, Window(**config.window.model_dump(), first=store.first), history, unstored
    )
    held.add_holder(INGEST, pipeline.changed_state)
    held.add_holder(HISTORY, lambda: history.changed_state(intake.clock.now()))
    retention = Retention(config, store.state, store.durable + 1 - store.first)
    checkpoints = Checkpoints(store, intake, history, held, retention)
    committer = Committer(config.storage, thread, unstored, checkpoints.take)
    return StateKeeper(pipeline, store, held, history, intake, retention, checkpoints, committer)


@asynccontextmanager
async def keeping_state(config: Config, pipeline: Pipeline) -> AsyncIterator[StateKeeper]:
    """Opens the store on a thread of its own. The window is empty until `load`."""
    with ThreadPoolExecutor(1, "store") as thread:
        opening = thread.submit(Store, config.storage.directory)
        try:
            yield _assemble(config, pipeline, await asyncio.wrap_future(opening), thread)
        finally:
            # Queued behind the opening and every commit, even when we are cancelled meanwhile.
            thread.submit(lambda: opening.result().close())
