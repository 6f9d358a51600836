"""All the daemon's watches: those of the configuration, and those that clients ask for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

import aiomqtt

from gateway.api.status import SensorRow
from gateway.config import Config
from gateway.config.watches import WatchSettings
from gateway.core.errors import GatewayError
from gateway.service.watches.announcer import Announcer
from gateway.service.watches.backlog import Moment
from gateway.service.watches.board import Posting
from gateway.service.watches.hysteresis import HealthLatch, ItemsetLatch
from gateway.service.watches.messages import HEALTH
from gateway.service.watches.requests import configured_question, requested_question
from gateway.service.watches.runner import Runner
from gateway.window import Window

log = logging.getLogger(__name__)

Send = Callable[[dict[str, Any]], Awaitable[None]]

# Clients' watches. Each may hold a full pattern tree, and they share one thread.
MAX_SUBSCRIPTIONS = 32
# A configured watch that passed its budget may fit a later window.
RETRY_SECONDS = 300.0
HEALTH_SECONDS = 5.0


class Watches:
    def __init__(
        self,
        config: Config,
        window: Window,
        sensors: Callable[[], Iterable[SensorRow]],
        stored: Mapping[str, bytes],
    ) -> None:
        self._config = config
        self._window = window
        self._sensors = sensors
        self._turn = asyncio.Lock()
        self._running = asyncio.Event()
        self._ids = count(1)
        self._memory = config.server.query_memory_mb << 20
        self._configured = {next(self._ids): settings for settings in config.watches}
        self._subscriptions: dict[int, asyncio.Task[None]] = {}
        self._runners = {
            number: Runner(configured_question(settings, config), window, self._turn, self._memory)
            for number, settings in self._configured.items()
        }
        subjects = [f"watch/{settings.name}" for settings in config.watches]
        if config.publish.enabled and config.publish.health:
            subjects.append(HEALTH)
        self._announcer = Announcer(config.publish, subjects, stored)
        for runner in self._runners.values():
            runner.open(now=True)

    async def run(self) -> None:
        """Start once the kernels are compiled: blocks wait until then. Cancelling it ends every watch."""
        self._running.set()
        try:
            async with asyncio.TaskGroup() as tasks:
                for number, settings in self._configured.items():
                    tasks.create_task(self._keep(self._runners[number], settings))
                if HEALTH in self._announcer.boards:
                    tasks.create_task(self._watch_health())
                if not self._config.publish.enabled:
                    tasks.create_task(self._announcer.run(None))
                await asyncio.Future()
        finally:
            subscriptions = list(self._subscriptions.items())
            for number, _ in subscriptions:
                self.cancel(number)
            await asyncio.gather(*(task for _, task in subscriptions), return_exceptions=True)

    def block_sealed(self) -> None:
        if self._runners:
            moment = Moment(self._window)
            for runner in self._runners.values():
                runner.block_sealed(moment)
            moment.release()

    def subscribe(self, params: Mapping[str, Any], send: Send) -> dict[str, Any]:
        if len(self._subscriptions) >= MAX_SUBSCRIPTIONS:
            raise GatewayError("limit", f"{MAX_SUBSCRIPTIONS} watches are running already. Cancel one first.")
        with self._window.snapshot() as snapshot:
            question, now = requested_question(params, self._config, snapshot.select())
            span = snapshot.select(sealed=True).span()
        number = next(self._ids)
        self._runners[number] = runner = Runner(question, self._window, self._turn, self._memory)
        runner.open(now=now)
        self._subscriptions[number] = asyncio.create_task(self._serve(number, runner, send))
        return {"id": number, "window": span}

    def cancel(self, number: int) -> bool:
        task = self._subscriptions.get(number)
        if task:
            self._forget(number)
            task.cancel()
        return task is not None

    @property
    def will(self) -> aiomqtt.Will | None:
        return self._announcer.will if self._config.publish.enabled else None

    async def publish(self, client: aiomqtt.Client) -> None:
        """Run for the life of each connection to the broker."""
        if self._config.publish.enabled:
            await self._announcer.run(client)

    async def sign_off(self, client: aiomqtt.Client) -> None:
        if self._config.publish.enabled:
            await self._announcer.sign_off(client)

    def changed_state(self) -> dict[str, bytes | None]:
        return self._announcer.changed_state()

    def status(self) -> list[dict[str, Any]]:
        names = {number: settings.name for number, settings in self._configured.items()}
        runners = self._runners.items()
        return [{"id": number, "name": names.get(number), **runner.status()} for number, runner in runners]

    def warnings(self) -> list[str]:
        stopped = [watch for watch in self.status() if watch["error"]]
        return [f"The watch {watch['name']} has stopped for now. {watch['error']}" for watch in stopped]

    def _forget(self, number: int) -> None:
        if self._subscriptions.pop(number, None):
            self._runners.pop(number).close()

    async def _serve(self, number: int, runner: Runner, send: Send) -> None:
        await self._running.wait()
        try:
            await runner.follow(lambda changes, *_: {"id": number, **changes}, send)
        except ConnectionError:
            self._forget(number)
        except Exception as failure:
            self._forget(number)
            error = _explained(failure)
            with suppress(ConnectionError):
                await send({"id": number, "error": {"code": error.code, "message": error.message}})

    async def _keep(self, runner: Runner, settings: WatchSettings) -> None:
        board = self._announcer.boards[f"watch/{settings.name}"]

        async def post(posting: Posting) -> None:
            board.post(posting)

        while True:
            try:
                await runner.follow(ItemsetLatch(board.latest.members, settings.hysteresis).update, post)
            except Exception as failure:
                runner.error = _explained(failure).message
            log.warning("The watch %s has stopped for now. %s", settings.name, runner.error)
            board.post(board.latest._replace(error=runner.error))
            await asyncio.sleep(RETRY_SECONDS)
            runner.open(now=True)

    async def _watch_health(self) -> None:
        board, recover_after = self._announcer.boards[HEALTH], self._config.publish.recover_after
        latch = HealthLatch(board.latest.members, recover_after, time.monotonic())
        while True:
            board.post(latch.update(self._sensors(), time.monotonic()))
            await asyncio.sleep(min(HEALTH_SECONDS, recover_after))


def _explained(failure: Exception) -> GatewayError:
    """A fault in one watch must not stop the daemon."""
    if isinstance(failure, GatewayError):
        return failure
    log.error("A watch failed", exc_info=failure)
    return GatewayError(
        "internal", "This watch failed, through a fault in the gateway. Its log has the details."
    )
