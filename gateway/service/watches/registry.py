"""All the daemon's watches: those of the configuration, and those that clients ask for."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count

from gateway.api.status import Status
from gateway.api.watches import (
    WATCH,
    WatchChanges,
    WatchEvent,
    WatchFailure,
    WatchParams,
    WatchReply,
    WatchStatus,
)
from gateway.config import Config
from gateway.config.service import WatchSettings
from gateway.core.errors import GatewayError
from gateway.lswim.question import Question
from gateway.mining import constraints
from gateway.service.parts import Host, Part
from gateway.service.publish.publisher import Publisher
from gateway.service.publish.topics import Posting, Subject
from gateway.service.rpc.server import Handler, Peer, handler
from gateway.service.watches.follower import BlockFollower, ItemsetLatch, SealedWindow
from gateway.window import View

log = logging.getLogger(__name__)

Send = Callable[[WatchEvent | WatchFailure], Awaitable[None]]

# A resource limit on clients' watches. Each may hold a full pattern tree, and they share one thread.
MAX_SUBSCRIPTIONS = 32
# A configured watch that passed its budget may fit a later window.
RETRY_SECONDS = 300.0
# The parameters that make up a watch's question.
_ASKED = {"min_support", "max_size", "where", "delay"}


def watch_subject(name: str) -> Subject:
    return Subject(
        name=f"watch/{name}",
        title=name,
        listed_as="itemsets",
        event_types=("entered", "left"),
        entry=lambda items, count: {"items": items, **({"count": count} if count else {})},
        details_go_stale=True,
    )


class Watches(Part):
    """Gives each watch every sealed block, and sends its changes to a client or to the publisher."""

    def __init__(self, host: Host, publisher: Publisher) -> None:
        self._host = host
        self._turn = asyncio.Lock()
        self._ids = count(1)
        self._configured = {next(self._ids): settings for settings in host.config.watches}
        with host.window.snapshot() as snapshot:
            known = set(snapshot.select().ids_by_name())
        self._published = {
            each.name: publisher.register(watch_subject(each.name), known.issuperset)
            for each in host.config.watches
        }
        self._subscriptions: dict[int, asyncio.Task[None]] = {}
        self._followers: dict[int, BlockFollower] = {}
        for number, settings in self._configured.items():
            self._add(number, configured_question(settings, host.config), now=True)
        host.window.seal_listeners.append(self._offer_window)

    async def run(self) -> None:
        """Cancelling it ends every watch."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for number, settings in self._configured.items():
                    tasks.create_task(self._keep(self._followers[number], settings))
                await asyncio.Future()
        finally:
            subscriptions = list(self._subscriptions.items())
            for number, _ in subscriptions:
                self.cancel(number)
            await asyncio.gather(*(task for _, task in subscriptions), return_exceptions=True)

    def handlers(self) -> list[Handler]:
        return [handler(WATCH, self._answer)]

    def window_replaced(self) -> None:
        self._host.window.seal_listeners.append(self._offer_window)
        self._offer_window()

    def add_status(self, status: Status) -> None:
        status["watches"] = self.status()

    def warnings(self) -> list[str]:
        stopped = [watch for watch in self.status() if watch["error"]]
        return [f"The watch {watch['name']} has stopped for now. {watch['error']}" for watch in stopped]

    def status(self) -> list[WatchStatus]:
        names = {number: settings.name for number, settings in self._configured.items()}
        return [follower.status(number, names.get(number)) for number, follower in self._followers.items()]

    def subscribe(self, params: WatchParams, send: Send) -> WatchReply:
        if len(self._subscriptions) >= MAX_SUBSCRIPTIONS:
            raise GatewayError("limit", f"{MAX_SUBSCRIPTIONS} watches are running already. Cancel one first.")
        with self._host.window.snapshot() as snapshot:
            question = requested_question(params, self._host.config, snapshot.select())
            span = snapshot.select(sealed=True).span()
        number = next(self._ids)
        follower = self._add(number, question, now=params.now)
        self._subscriptions[number] = asyncio.create_task(self._serve(number, follower, send))
        return {"id": number, "window": span}

    def cancel(self, number: int) -> bool:
        task = self._subscriptions.get(number)
        if task:
            self._forget(number)
            task.cancel()
        return task is not None

    async def _answer(self, params: WatchParams, peer: Peer) -> WatchReply:
        reply = self.subscribe(params, partial(peer.send, WATCH.name))
        peer.on_close[reply["id"]] = partial(self.cancel, reply["id"])
        return reply

    def _add(self, number: int, question: Question, *, now: bool) -> BlockFollower:
        memory = self._host.config.server.query_memory
        follower = self._followers[number] = BlockFollower(question, self._turn, memory)
        follower.open(self._host.window if now else None)
        return follower

    def _offer_window(self) -> None:
        if self._followers:
            sealed = SealedWindow(self._host.window)
            for follower in self._followers.values():
                follower.offer(sealed)
            sealed.release()

    def _forget(self, number: int) -> None:
        if self._subscriptions.pop(number, None):
            self._followers.pop(number).close()

    async def _serve(self, number: int, follower: BlockFollower, send: Send) -> None:
        await self._host.kernels_loaded()
        try:
            await follower.follow(lambda changes, *_: _event(number, changes), send)
        except ConnectionError:
            self._forget(number)
        except Exception as failure:
            self._forget(number)
            error = _explained(failure)
            with suppress(ConnectionError):
                await send(WatchFailure(id=number, error={"code": error.code, "message": error.message}))

    async def _keep(self, follower: BlockFollower, settings: WatchSettings) -> None:
        published = self._published[settings.name]

        async def post(posting: Posting) -> None:
            published.post(posting)

        await self._host.kernels_loaded()
        while True:
            try:
                await follower.follow(
                    ItemsetLatch(published.latest.members, settings.hysteresis).update, post
                )
            except Exception as failure:
                follower.error = _explained(failure).message
            log.warning("The watch %s has stopped for now. %s", settings.name, follower.error)
            published.post(published.latest._replace(error=follower.error))
            await asyncio.sleep(RETRY_SECONDS)
            follower.open(self._host.window)


def configured_question(settings: WatchSettings, config: Config) -> Question:
    try:
        return _checked(Question(**settings.model_dump(include=_ASKED)), config)
    except GatewayError as error:
        raise GatewayError("bad_input", f"The watch {settings.name}: {error.message}") from None


def requested_question(given: WatchParams, config: Config, window: View) -> Question:
    asked = {name: value for name, value in vars(given).items() if name in _ASKED and value is not None}
    if given.name is not None:
        asked = _named(given.name, config).model_dump(include=_ASKED) | asked
    if "min_support" not in asked:
        raise GatewayError(
            "bad_request", "watch needs min_support, such as 0.05, or the name of a configured watch."
        )
    question = _checked(Question(**asked), config)
    if doubt := question.doubt(window):
        raise GatewayError("bad_request", doubt)
    return question


def _named(name: str, config: Config) -> WatchSettings:
    known = {settings.name: settings for settings in config.watches}
    if name not in known:
        others = f"It has {', '.join(known)}." if known else "It has no [[watches]]."
        raise GatewayError("bad_request", f"The configuration has no watch named {name[:64]!r}. {others}")
    return known[name]


def _checked(question: Question, config: Config) -> Question:
    constraints.parse(question.where)
    if question.delay >= config.window.blocks:
        most = config.window.blocks - 1
        raise GatewayError("bad_request", f"delay can be at most {most}, one less than the window's blocks.")
    return question


def _event(number: int, changes: WatchChanges) -> WatchEvent:
    return {**changes, "id": number}


def _explained(failure: Exception) -> GatewayError:
    """A fault in one watch must not stop the daemon."""
    if isinstance(failure, GatewayError):
        return failure
    log.error("A watch failed", exc_info=failure)
    return GatewayError(
        "internal", "This watch failed, through a fault in the gateway. Its log has the details."
    )
