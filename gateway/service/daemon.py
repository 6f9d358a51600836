"""Puts the parts together, starts them in order and stops them in reverse."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AsyncExitStack
from importlib import metadata
from typing import TYPE_CHECKING, Any, Self

from gateway.api.status import SensorRow, Sensors, Status
from gateway.config import Config
from gateway.core.calendar import Calendar, zone_name
from gateway.core.errors import GatewayError
from gateway.findings.muting import Muted
from gateway.history import History
from gateway.ingest import Pipeline
from gateway.queries import QueryData
from gateway.service import tasks
from gateway.service.alerts import Alerting
from gateway.service.importer.importer import Importer
from gateway.service.mqtt.client import client_options
from gateway.service.mqtt.handover import Handover
from gateway.service.mqtt.session import BrokerSession
from gateway.service.mutes import Muting
from gateway.service.notify.destinations import destinations
from gateway.service.notify.notifier import Notifier
from gateway.service.parts import Part, SourceState
from gateway.service.publish.publisher import Publisher
from gateway.service.publish.subjects import AlertPublishing, HealthPublishing
from gateway.service.rpc.methods import Methods
from gateway.service.rpc.server import serving
from gateway.service.rpc.socket_file import listening
from gateway.service.rpc.workers import Workers
from gateway.service.state.corrections import BinLearning, ClockCorrecting, Renaming
from gateway.service.state.erasure import Forgetting, SecretErasing
from gateway.service.state.keeper import keeping_state
from gateway.service.state.rewriter import Rewriter
from gateway.service.system import footprint, kernels
from gateway.service.system.credentials import tls_context
from gateway.service.watches.registry import Watches, configured_question
from gateway.window import Window

if TYPE_CHECKING:
    from gateway.service.home_assistant.source import HomeAssistantSource

log = logging.getLogger(__name__)


def validate(config: Config) -> None:
    """Raise GatewayError for a watch, a login, a certificate or a notification URL that cannot work."""
    for settings in config.watches:
        configured_question(settings, config)
    client_options(config.mqtt)
    destinations(config.alerts)
    if config.home_assistant.url:
        from gateway.service.home_assistant.client import token_of  # aiohttp is slow to import

        token_of(config.home_assistant)
        tls_context(config.home_assistant.ca_file)


class Daemon:
    """The host of the parts. Making one checks the configuration and touches nothing.

    Entering returns once the window is loaded.
    """

    def __init__(self, config: Config, handover: Handover | None = None) -> None:
        """With a `handover`, the connection to the broker outlives this daemon."""
        self.config, self._handover = config, handover
        self.calendar = Calendar(config.transactions.timezone)
        self.pipeline = Pipeline(config)
        validate(config)
        self.notice: str | None = None  # one more warning for `status`
        self._started = time.monotonic()
        self._version = next((each.version for each in metadata.distributions(name="dss-gateway")), "unknown")
        self._memory = footprint.process_memory()
        self._stack = AsyncExitStack()
        self._tasks: list[asyncio.Task[None]] = []
        self._home_assistant: list[HomeAssistantSource] = []  # if it is configured
        self._parts: list[Part] = []  # empty until the window is loaded

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._keeper = keeper = await stack.enter_async_context(keeping_state(self.config, self.pipeline))
            handover = self._handover or await stack.enter_async_context(Handover())
            self._link = BrokerSession(
                self.config, keeper.held.found, keeper.intake, keeper.committer, handover
            )
            keeper.held.add_receipts(self._link.checkpoint)
            await self._serve(stack)
            await self._load()
            await self._start_work(stack)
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
        return self._keeper.committer.error

    @property
    def window(self) -> Window:
        return self._keeper.intake.window

    def now(self) -> float:
        return self._keeper.now()

    def sources(self) -> list[SourceState]:
        broker = [SourceState("the broker", self._link.connected)] if self._link.is_expected else []
        return [*broker, *(each.state() for each in self._home_assistant)]

    def stored(self, prefix: str) -> dict[str, bytes]:
        return self._keeper.held.under(prefix)

    def sensor_rows(self) -> list[SensorRow]:
        return self._keeper.history.sensor_rows(self._keeper.now())

    def open_history(self) -> History:
        return self._keeper.history.open(self.now())

    def is_renaming(self) -> bool:
        return bool(self._keeper.history.renames)

    def muted(self) -> Muted:
        return self._muting.muted()

    async def commit(self) -> None:
        if not await self._keeper.committer.commit():
            raise GatewayError("unavailable", self.storage_error or "")

    def commit_soon(self) -> None:
        self._keeper.committer.hurry()

    async def kernels_loaded(self) -> None:
        await self._workers.ready.wait()

    def status(self) -> Status:
        self._catch_up()
        counters, durable = self.pipeline.counters(), self._keeper.checkpoints.durable
        status: Status = {
            "transactions": max(self.window.transactions, durable),
            "durable": durable,
            "window": self.window.span(),
            "tree": self.window.describe(),
            "mode": self.config.transactions.mode,
            "sensors": self.pipeline.sensor_count,
            "messages": counters["messages"],
            "problems": counters["problems"],
            "mqtt": self._link.status(),
            "storage": self._keeper.status(),
            "history": self._keeper.history.status(self._keeper.now()),
            "queries": self._workers.status(),
            "watches": [],
            "warnings": self._warnings(),
            "timezone": zone_name(self.config.transactions.timezone),
            "version": self._version,
            "uptime": time.monotonic() - self._started,
        }
        for part in self._parts:
            part.add_status(status)
        return status

    async def _serve(self, stack: AsyncExitStack) -> None:
        settings = self.config.server
        self._workers = Workers(settings, self._query_data)
        stack.callback(self._workers.close)
        self._methods = Methods(self._workers, self.status, self._live_sensors)
        listener = stack.enter_context(listening(settings.socket))
        log.info("Listening on %s.", listener.getsockname())
        await stack.enter_async_context(serving(listener, self._methods.handle, settings.max_connections))

    async def _load(self) -> None:
        self._methods.hold_status(kernels.is_compiled("window"))
        await kernels.load("window")
        await self._keeper.load()
        if kernels.is_compiled("queries"):  # loading holds the GIL, which would slow the first messages
            await self._load_queries()
        self._parts = [*self._make_storage_parts(), *self._make_parts()]
        for part in self._parts:
            self._keeper.held.add_holder(part.prefix, part.changed_state)
        await self._clock_correcting.look()
        self._methods.open(each for part in self._parts for each in part.handlers())
        self._workers.release_memory_soon()
        log.info("The window has %s transactions.", f"{self.window.span()['transactions']:,}")
        for warning in self._warnings():
            log.warning("%s", warning)

    def _make_storage_parts(self) -> list[Part]:
        """Those that change the stored past. They take turns, through one rewriter."""
        intake, history, committer = self._keeper.intake, self._keeper.history, self._keeper.committer
        rewriter = Rewriter(self._keeper.store, intake, history, committer, self._window_replaced)
        self._clock_correcting = ClockCorrecting(intake, history, rewriter, self._clock_moved)
        self._importer = Importer(self, intake, history, committer, rewriter, self._history_changed)
        return [
            self._clock_correcting,
            self._importer,
            BinLearning(self.config, self.pipeline, rewriter),
            Renaming(intake, history, rewriter, self._sensors_renamed),
            SecretErasing(self, self.pipeline, history, rewriter),
            Forgetting(self, self.pipeline, history, rewriter, self._history_changed),
        ]

    def _make_parts(self) -> list[Part]:
        self._alerting, self._publisher = Alerting(self), Publisher(self)
        self._muting = Muting(self, self._alerting.case, self._workers.answer)
        if self.config.home_assistant.url:
            from gateway.service.home_assistant.source import HomeAssistantSource  # aiohttp is slow to import

            keeper, link = self._keeper, self._link
            self._home_assistant.append(
                HomeAssistantSource(
                    self, keeper.intake, keeper.committer, self._importer, lambda: link.is_catching_up
                )
            )
        return [
            *self._home_assistant,
            self._muting,
            self._alerting,
            self._publisher,
            Watches(self, self._publisher),
            HealthPublishing(self, self._publisher, self._alerting.sensor_rows, lambda: self._link.settled),
            AlertPublishing(self, self._publisher, self._alerting),
            Notifier(self, self._alerting),
        ]

    async def _load_queries(self) -> None:
        if not self._workers.ready.is_set():
            await kernels.load("queries")
            self._workers.ready.set()

    async def _start_work(self, stack: AsyncExitStack) -> None:
        def start(work: Coroutine[Any, Any, None]) -> None:
            self._tasks.append(asyncio.ensure_future(work))
            stack.push_async_callback(tasks.stop, self._tasks[-1])

        await self._link.prepare(self._publisher)
        committer, intake = self._keeper.committer, self._keeper.intake
        stack.push_async_callback(committer.commit_patiently)
        start(committer.run())
        start(intake.keep_time())
        start(self._load_queries())
        start(self._workers.release_memory_now_and_then())
        for part in self._parts:
            start(part.run())
        start(self._link.run(self._publisher))
        if self.config.transactions.mode == "snapshot":
            start(intake.take_snapshots())

    def _window_replaced(self) -> None:
        self._workers.forget_answers()
        for part in self._parts:
            part.window_replaced()

    def _history_changed(self) -> None:
        self._workers.forget_answers()
        for part in self._parts:
            part.history_imported()

    def _clock_moved(self, moved: Callable[[float], float]) -> None:
        for part in self._parts:
            part.clock_moved(moved)

    def _sensors_renamed(self, names: Mapping[str, str]) -> None:
        for part in self._parts:
            part.sensors_renamed(names)
        self._history_changed()

    def _catch_up(self) -> None:
        if self._parts:  # before that the window is still loading, and its clock must not move
            self._link.catch_up()
            self._keeper.intake.flush()

    def _live_sensors(self) -> Sensors:
        self._catch_up()
        return {"sensors": self._alerting.sensor_rows(), "window": self.window.span()}

    def _query_data(self) -> QueryData:
        self._catch_up()
        history = self.open_history()
        return QueryData(
            self.window.snapshot(),
            lambda: history,
            self.calendar,
            self.muted(),
            now=history.end,
            situation=self._alerting.situation(),
        )

    def _warnings(self) -> list[str]:
        return [
            *([self.notice] if self.notice else []),
            *self._keeper.warnings(),
            *self._link.warnings(),
            *footprint.forecast(self.config, self.window, self._memory),
            *(warning for part in self._parts for warning in part.warnings()),
            *([] if self._parts else ["The window is still loading."]),
        ]
