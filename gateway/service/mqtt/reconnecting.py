"""The one loop that connects again, for the daemon and for the commands that listen."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable

import aiomqtt

from gateway.config.service import Mqtt
from gateway.service.mqtt.clients import explain

FIRST_RETRY, LONGEST_RETRY = 0.1, 10.0


async def keep_connecting(
    settings: Mqtt, serve: Callable[[], Awaitable[None]], on_failure: Callable[[str], None]
) -> None:
    """Run `serve`, which lasts for one connection, again and again. Any error but MqttError ends it."""
    delay = FIRST_RETRY
    while True:
        started = time.monotonic()
        try:
            await serve()
        except aiomqtt.MqttError as error:
            on_failure(explain(error, settings))
        lasted = time.monotonic() - started > LONGEST_RETRY
        delay = FIRST_RETRY if lasted else min(2 * delay, LONGEST_RETRY)
        await asyncio.sleep(delay * random.uniform(0.5, 1))
