"""The asyncio client."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack, cast

from gateway.client import types
from gateway.client.packed import unpacked
from gateway.client.paging import next_request, transactions_of
from gateway.client.session import READ_SIZE, Progress, Result, Session, cannot_connect, connection_lost
from gateway.errors import GatewayError
from gateway.paths import default_socket
from gateway.protocol import ChangesReply, CountReply, ItemsReply, Params, RulesReply, TreeReply
from gateway.status import Sensors, Status


class AsyncClient:
    """Connects on first use, and again after a lost connection.

    Calls from many tasks share the connection. Cancelling a task cancels its query in the daemon.
    """

    def __init__(self, socket_path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(socket_path) if socket_path else default_socket()
        self._link: _Link | None = None
        self._connecting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Hang up, which cancels this client's queries and watches."""
        if self._link:
            await self._link.close()

    async def call(self, method: str, /, *, on_progress: Progress | None = None, **params: Any) -> Any:
        """Return the method's result, or raise GatewayError. Parameters that are None are left out."""
        link = await self._connected()
        return await link.call(method, params, on_progress)

    async def status(self) -> Status:
        return cast(Status, await self.call("status"))

    async def sensors(self) -> Sensors:
        return cast(Sensors, await self.call("sensors"))

    async def items(self, **params: Unpack[types.QueryParams]) -> ItemsReply:
        return cast(ItemsReply, await self.call("items", **params))

    async def mine(self, **params: Unpack[types.MineParams]) -> types.Mined:
        return unpacked(await self.call("mine", **params))

    async def count(self, itemsets: list[list[str]], **params: Unpack[types.CountParams]) -> CountReply:
        return cast(CountReply, await self.call("count", itemsets=itemsets, **params))

    async def rules(self, **params: Unpack[types.RulesParams]) -> RulesReply:
        return cast(RulesReply, await self.call("rules", **params))

    async def changes(self, **params: Unpack[types.ChangesParams]) -> ChangesReply:
        return cast(ChangesReply, await self.call("changes", **params))

    async def tree(self, **params: Unpack[types.TreeParams]) -> TreeReply:
        return cast(TreeReply, await self.call("tree", **params))

    async def export(self, **params: Unpack[types.QueryParams]) -> AsyncIterator[types.Transaction]:
        request: Params | None = dict(params)
        while request is not None:
            page = await self.call("export", **request)
            request = next_request(request, page)
            for transaction in transactions_of(page):
                yield transaction

    async def watch(self, **params: Unpack[types.WatchParams]) -> AsyncGenerator[types.WatchEvent, None]:
        """Yield an event for each sealed block. Closing the iterator ends the watch."""
        link = await self._connected()
        watch_id = (await link.call("watch", params))["id"]
        try:
            while True:
                await link.read_until(partial(link.session.has_event, watch_id))
                yield cast(types.WatchEvent, link.session.take_event(watch_id))
        finally:
            link.send(link.session.unwatch(watch_id))

    async def _connected(self) -> "_Link":
        async with self._connecting:
            if not self._link or self._link.closed:
                try:
                    streams = await asyncio.open_unix_connection(self.path, limit=READ_SIZE)
                except OSError as error:
                    raise cannot_connect(self.path, error) from None
                self._link = _Link(self.path, *streams)
            return self._link


class _Link:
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

    async def call(self, method: str, params: Mapping[str, Any], progress: Progress | None = None) -> Result:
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
