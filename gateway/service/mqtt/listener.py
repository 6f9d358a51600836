"""A listener beside the daemon, for `check`, `init` and `record`."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.recordings import Message
from gateway.service.mqtt.client import keep_connecting, side_client, subscribe, without_overlap


class _EnoughError(Exception):
    """Leaves the loop that reconnects."""


async def listen(
    config: Config,
    seconds: float | None,
    take: Callable[[Message], bool],
    *,
    on_ready: Callable[[], None] = lambda: None,
    on_lost: Callable[[str], None] = lambda cause: None,
) -> None:
    """Pass the sources' messages to `take` until it returns False or the time is up.

    The first connection must succeed, and the time runs from then. A later one is tried until it does.
    """
    filters = without_overlap(source.topic for source in config.sources)
    started = connected = False

    async def serve() -> None:
        nonlocal started, connected
        async with side_client(config.mqtt) as client:
            await subscribe(client, filters, config.mqtt.qos)
            if not started:
                deadline.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)
                on_ready()
            started = connected = True
            async for heard in client.messages:
                if not take(Message(heard.topic.value, bytes(heard.payload), heard.retain, time.time())):
                    raise _EnoughError

    def failed(cause: str) -> None:
        nonlocal connected
        if not started:
            raise GatewayError("unavailable", cause)
        if connected:
            on_lost(cause)
        connected = False

    with suppress(TimeoutError, _EnoughError):
        async with asyncio.timeout(None) as deadline:
            await keep_connecting(config.mqtt, serve, failed)
