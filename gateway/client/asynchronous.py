"""The asyncio client."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from gateway.api.alerts import CONFIRM, MARK_NORMAL, MUTE, UNMARK, UNMUTE
from gateway.api.declaration import OnProgress
from gateway.api.history import FORGET
from gateway.api.watches import WatchEvent
from gateway.client.methods import AsyncQueries, awaitable
from gateway.client.session import READ_SIZE, Result, Session, cannot_connect, connection_lost
from gateway.core.errors import GatewayError
from gateway.core.paths import default_socket


class AsyncClient(AsyncQueries):
    """Connects on first use, and again after a lost connection.

    Calls from many tasks share the connection. Cancelling a task cancels its query in the daemon.
    """

    def __init__(self, socket_path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(socket_path) if socket_path else default_socket()
        self._link: _AsyncLink | None = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Hang up, which cancels this client's queries and watches."""
        if self._link:
            await self._link.close()

    async def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        """Return the method's result, or raise GatewayError. Parameters that are None are left out."""
        link = await self._connected()
        return await link.call(method, params, on_progress)

    mute = awaitable(MUTE)
    unmute = awaitable(UNMUTE)
    forget = awaitable(FORGET)
    mark_normal = awaitable(MARK_NORMAL)
    confirm = awaitable(CONFIRM)
    unmark = awaitable(UNMARK)

    async def watch(self, **params: Any) -> AsyncGenerator[WatchEvent, None]:
        """Yield an event for each sealed block. Closing the iterator ends the watch."""
        link = await self._connected()
        watch_id = (await link.call("watch", params))["id"]
        try:
            while True:
                await link.read_until(partial(link.session.has_event, watch_id))
                yield cast(WatchEvent, link.session.take_event(watch_id))
        finally:
            link.send(link.session.unwatch(watch_id))

    async def _connected(self) -> "_AsyncLink":
        async with self._connecting:
            if not self._link or self._link.closed:
                try:
                    streams = await asyncio.open_unix_connection(self.path, limit=READ_SIZE)
                except OSError as error:
                    raise cannot_connect(self.path, error) from None
                self._link = _AsyncLink(self.path, *streams)
            return self._link


class _AsyncLink:
    """Waiting tasks take turns to read, so a watch that nobody iterates holds the daemon's events back."""

    def __init__(self, path: Path, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.session = Session(path)
        self._path = path
        self._reader = reader
        self._writer = writer
        self._reading: asyncio.Event | None = None  # set when the read under way ends
        self._failure: GatewayError | None = None

    @property
    def closed(self) -> bool:
        return self._writer.is_closing() or self._failure is not None

    async def close(self) -> None:
        self._writer.close()
        with suppress(OSError):
            await self._writer.wait_closed()

    async def call(
        self, method: str, params: Mapping[str, Any], progress: OnProgress | None = None
    ) -> Result:
        request_id, data = self.session.request(method, params, progress)
        self.send(data)
        try:
            await self.read_until(partial(self.session.answered, request_id))
        except BaseException:
            self.send(self.session.abandon(request_id))
            raise
        return self.session.take_result(request_id)

    def send(self, data: bytes) -> None:
        if not self.closed:
            self._writer.write(data)

    async def read_until(self, ready: Callable[[], bool]) -> None:
        while not ready():
            if self._failure:
                raise self._failure
            await (self._reading.wait() if self._reading else self._read())

    async def _read(self) -> None:
        self._reading = done = asyncio.Event()
        try:
            self.session.feed(await self._reader.read(READ_SIZE))
        except (GatewayError, OSError) as error:
            self._failure = error if isinstance(error, GatewayError) else connection_lost(self._path)
            self._writer.close()
        finally:
            self._reading = None
            done.set()
