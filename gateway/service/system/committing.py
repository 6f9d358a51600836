"""A commit for those who must go on without it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from gateway.core.errors import GatewayError

# Far longer than a commit takes on a slow card, and shorter than a broker or an owner would wait.
DISK_PATIENCE = 3.0


async def commit_if_possible(commit: Callable[[], Awaitable[object]]) -> None:
    """Wait for a commit, unless the disk fails or hangs. The commit itself is never given up."""
    with suppress(GatewayError, TimeoutError):
        async with asyncio.timeout(DISK_PATIENCE):
            await commit()
