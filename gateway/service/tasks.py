"""Ways of waiting: for the first of several things, for a commit, and before trying again."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from gateway.core.errors import GatewayError

log = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = 0.1, 10.0
# Far longer than a commit takes on a slow card, and shorter than a broker or an owner would wait.
DISK_PATIENCE = 3.0
_SECONDS_AFTER_A_FAILURE = 300.0
_LOOK_EVERY = 0.25


async def first_of(*awaitables: Awaitable[Any]) -> None:
    """When one ends, cancel the others and wait for them. Raise what it raised."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(*tasks)
    for task in tasks:
        if task in done:
            task.result()


async def stop(*tasks: "asyncio.Future[Any]") -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def wait_while(condition: Callable[[], bool], longest: float) -> None:
    deadline = time.monotonic() + longest
    while condition() and time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_EVERY)


async def commit_if_possible(commit: Callable[[], Awaitable[object]]) -> None:
    """Wait for a commit, unless the disk fails or hangs. The commit itself is never given up."""
    with suppress(GatewayError, TimeoutError):
        async with asyncio.timeout(DISK_PATIENCE):
            await commit()


class Backoff:
    """The pause between attempts to connect. It doubles, and starts afresh after an attempt that lasted."""

    def __init__(self) -> None:
        self._delay, self._attempted = FIRST_RETRY, time.monotonic()

    async def wait(self) -> None:
        lasted = time.monotonic() - self._attempted > LONGEST_RETRY
        self._delay = FIRST_RETRY if lasted else min(2 * self._delay, LONGEST_RETRY)
        await asyncio.sleep(self._delay * random.uniform(0.5, 1))
        self._attempted = time.monotonic()


async def repeat(
    work: Callable[[], Awaitable[None]], name: str, *, first: float = 1.0, every: float = 1.0
) -> None:
    """Do some upkeep now and then. A failure is logged, and must not stop the gathering of readings."""
    pause = first
    while True:
        await asyncio.sleep(pause)
        pause = every
        try:
            await work()
        except Exception:
            log.exception("%s failed, and will be tried again.", name)
            pause = max(every, _SECONDS_AFTER_A_FAILURE)
