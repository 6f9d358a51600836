"""Puts the parts together, starts them in order and stops them in reverse."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from importlib import metadata
from typing import Any, Self

from gateway.api.history import SENSORS, SensorsParams
from gateway.api.status import SensorRow, Sensors, Status
from gateway.api.watches import WATCH
from gateway.config import Config
from gateway.core.calendar import Calendar
from gateway.core.errors import GatewayError
from gateway.findings.muting import Muted
from gateway.history import History
from gateway.history.memory import NO_HISTORY
from gateway.ingest import Pipeline
from gateway.queries import QueryData
from gateway.service import tasks
from gateway.service.alerting import Alerting
from gateway.service.mqtt import clients
from gateway.service.mqtt.link import Link
from gateway.service.muting import Muting
from gateway.service.parts import Part
from gateway.service.rpc.handlers import Handler, handler
from gateway.service.rpc.listener import listening
from gateway.service.rpc.methods import Methods
from gateway.service.rpc.server import Peer, Request, serving
from gateway.service.rpc.workers import Workers
from gateway.service.storage.committer import Checkpoint, Committer
from gateway.service.storage.retention import Retention
from gateway.service.storage.stream import Stream
from gateway.service.system import footprint, kernels
from gateway.service.watches import Watches, validate
from gateway.store import Store
from gateway.window import Window

log = logging.getLogger(__name__)

_INGEST = "ingest/"


class Daemon:
    """Making one checks the configuration and touches nothing. Entering returns once the window is loaded."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.calendar = Calendar(config.transactions.timezone)
        self.pipeline = Pipeline(config)
        validate(config)
        clients.client_options(config.mqtt)
        self._started = time.monotonic()
        self._version = next((each.version for each in metadata.distributions(name="dss-gateway")), "unknown")
        self.notice: str | None = None  # one more warning for `status`
        self._memory = footprint.process_memory()
        self._stack = AsyncExitStack()
        self._tasks: list[asyncio.Task[None]] = []
        self._parts: list[Part] = []
        self._loaded = False

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await self._open_store(stack)
            await self._serve(stack)
            await self._load()
            await self._ingest(stack)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    async def failure(self) -> None:
        """Wait until a part of the daemon fails, and raise its error."""
        done, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in done:
            task.result()

    @property
    def storage_error(self) -> str | None:
        return self._committer.error

    @property
    def window(self) -> Window:
        return self._stream.window

    def stored(self, prefix: str) -> dict[str, bytes]:
        found = self._found_state.items()
        return {key.removeprefix(prefix): value for key, value in found if key.startswith(prefix)}

    def sensor_rows(self) -> list[SensorRow]:
        return self.pipeline.sensors(time.time())

    def open_history(self) -> History:
        return NO_HISTORY

    def muted(self) -> Muted:
        return self._muting.muted()

    async def commit(self) -> None:
        if not await self._committer.commit():
            raise GatewayError("unavailable", self._committer.error or "")

    def commit_soon(self) -> None:
        self._committer.hurry()

    async def kernels_loaded(self) -> None:
        await self._workers.ready.wait()

    def status(self) -> Status:
        self._flush()
        counters = self.pipeline.counters()
        status: Status = {
            "transactions": max(self.window.transactions, self._store.durable),
            "durable": self._store.durable,
            "window": self.window.span(),
            "tree": self.window.describe(),
            "mode": self.config.transactions.mode,
            "sensors": len(self.pipeline.roster.sensors),
            "messages": counters["messages"],
            "problems": counters["problems"],
            "mqtt": self._link.status(),
            "storage": self._committer.status(),
            "queries": self._workers.status(),
            "watches": self._watches.status() if self._loaded else [],
            "warnings": self._warnings(),
            "version": self._version,
            "uptime": time.monotonic() - self._started,
        }
        for part in self._parts:
            part.add_status(status)
        return status

    def _make_parts(self) -> list[Part]:
        self._muting = Muting(self)
        return [self._muting, Alerting(self)]

    async def _sensors(self, params: SensorsParams, peer: Peer) -> Sensors:
        self._flush()
        return {"sensors": self.sensor_rows(), "window": self.window.span()}

    async def _watch(self, request: Request) -> Mapping[str, object]:
        reply = self._watches.subscribe(request.params, partial(request.peer.send, WATCH.name))
        request.peer.on_close[reply["id"]] = partial(self._watches.cancel, reply["id"])
        return reply

    async def _open_store(self, stack: AsyncExitStack) -> None:
        loop, settings = asyncio.get_running_loop(), self.config.storage
        thread = stack.enter_context(ThreadPoolExecutor(1, "store"))
        opening = thread.submit(Store, settings.directory)
        # Queued behind the opening and every commit, even when we are cancelled meanwhile.
        stack.callback(thread.submit, lambda: opening.result().close())
        self._store = store = await asyncio.wrap_future(opening, loop=loop)
        self._found_state = dict(store.state)
        self.pipeline.restore(self.stored(_INGEST))
        self._stream = Stream(self.config, self.pipeline, store.first)
        self._retention = Retention(self.config.window, store.state, store.durable + 1 - store.first)
        self._committer = Committer(store, thread, settings.sync_every, self._checkpoint)
        self._stream.on_batch = self._committer.expect
        self._link = Link(self.config, store.state, self._stream, self._committer)

    async def _serve(self, stack: AsyncExitStack) -> None:
        settings = self.config.server
        self._workers = Workers(settings, self._query_data)
        stack.callback(self._workers.close)
        self._methods = Methods(self._workers, self.status)
        listener = stack.enter_context(listening(settings.socket))
        log.info("Listening on %s.", listener.getsockname())
        await stack.enter_async_context(serving(listener, self._methods.handle, settings.max_connections))

    async def _load(self) -> None:
        self._methods.hold_status(kernels.is_compiled("window"))
        await kernels.load("window")
        await self._stream.load(self._store.transactions(self.pipeline.restate))
        if kernels.is_compiled("queries"):  # loading holds the GIL, which would slow the first messages
            await self._load_queries()
        self._watches = Watches(
            self.config,
            self.window,
            sensors=self.sensor_rows,
            stored=self._store.state,
        )
        self.window.seal_listeners.append(self._watches.block_sealed)
        self._parts, self._loaded = self._make_parts(), True
        own = [handler(SENSORS, self._sensors), Handler(WATCH.name, self._watch)]
        self._methods.open([*own, *(each for part in self._parts for each in part.handlers())])
        self._workers.release_memory_soon()
        log.info("The window has %s transactions.", f"{self.window.span()['transactions']:,}")
        for warning in self._warnings():
            log.warning("%s", warning)

    async def _load_queries(self) -> None:
        if not self._workers.ready.is_set():
            await kernels.load("queries")
            self._workers.ready.set()

    async def _run_watches(self) -> None:
        await self.kernels_loaded()
        await self._watches.run()

    async def _ingest(self, stack: AsyncExitStack) -> None:
        def start(work: Coroutine[Any, Any, None]) -> None:
            self._tasks.append(asyncio.ensure_future(work))
            stack.push_async_callback(tasks.stop, self._tasks[-1])

        if (settings := self.config.mqtt).embedded:
            from gateway.service.mqtt.broker import embedded_broker  # an extra, and slow to import

            login = {"username": settings.username, "password": clients.password(settings)}
            await stack.enter_async_context(embedded_broker(settings.host, settings.port, **login))
        stack.push_async_callback(self._committer.commit)
        start(self._committer.run())
        start(self._stream.keep_time())
        start(self._load_queries())
        start(self._run_watches())
        for part in self._parts:
            start(part.run())
        start(self._link.run(self._watches))
        if self.config.transactions.mode == "snapshot":
            start(self._stream.take_snapshots(lambda: self._link.connected))

    def _flush(self) -> None:
        if self._loaded:  # before that the window is still loading, and its clock must not move
            self._link.catch_up()
            self._stream.flush()

    def _query_data(self) -> QueryData:
        self._flush()
        history = self.open_history()
        return QueryData(self.window.snapshot(), lambda: history, self.calendar, self.muted())

    def _checkpoint(self) -> Checkpoint:
        self._stream.flush()
        batches, self._stream.unstored = self._stream.unstored, []
        state, acknowledge = self._link.checkpoint()
        state |= {_INGEST + key: value for key, value in self.pipeline.changed_state().items()}
        state |= self._watches.changed_state() | self._retention.state()
        for part in self._parts:
            state |= {part.prefix + key: value for key, value in part.changed_state().items()}
        return Checkpoint(batches, state, self._retention.first_kept(self.window), acknowledge)

    def _warnings(self) -> list[str]:
        return [
            *([self.notice] if self.notice else []),
            *self._committer.warnings(),
            *self._retention.warnings(),
            *self._stream.warnings(),
            *footprint.forecast(self.config, self.window, self._memory),
            *(self._watches.warnings() if self._loaded else ["The window is still loading."]),
            *(warning for part in self._parts for warning in part.warnings()),
        ]
