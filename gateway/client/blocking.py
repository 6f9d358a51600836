"""The blocking client."""

import os
import socket
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

from gateway.api.alerts import CONFIRM, MARK_NORMAL, MUTE, UNMARK, UNMUTE
from gateway.api.declaration import OnProgress
from gateway.api.history import FORGET
from gateway.api.watches import WatchEvent
from gateway.client.methods import Queries, blocking
from gateway.client.session import READ_SIZE, Result, Session, cannot_connect, connection_lost
from gateway.core.errors import GatewayError
from gateway.core.paths import default_socket


class Client(Queries):
    """Connects on first use, and again after a lost connection. For one thread at a time.

    `patience` is how many seconds of silence from the daemon count as a failure; None waits for ever.
    """

    def __init__(
        self, socket_path: str | os.PathLike[str] | None = None, *, patience: float | None = None
    ) -> None:
        self.path = Path(socket_path) if socket_path else default_socket()
        self._patience = patience
        self._link: _BlockingLink | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up, which cancels this client's queries and watches."""
        if self._link:
            self._link.close()

    def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        """Return the method's result, or raise GatewayError. Parameters that are None are left out."""
        return self._connected().call(method, params, on_progress)

    mute = blocking(MUTE)
    unmute = blocking(UNMUTE)
    forget = blocking(FORGET)
    mark_normal = blocking(MARK_NORMAL)
    confirm = blocking(CONFIRM)
    unmark = blocking(UNMARK)

    def watch(self, **params: Any) -> Generator[WatchEvent, None, None]:
        """Yield an event for each sealed block. Closing the iterator ends the watch."""
        link = self._connected()
        watch_id = link.call("watch", params)["id"]
        try:
            while True:
                link.read_until(partial(link.session.has_event, watch_id))
                yield cast(WatchEvent, link.session.take_event(watch_id))
        finally:
            link.send(link.session.unwatch(watch_id))

    def _connected(self) -> "_BlockingLink":
        if not self._link or self._link.closed:
            self._link = _BlockingLink(self.path, self._patience)
        return self._link


class _BlockingLink:
    def __init__(self, path: Path, patience: float | None) -> None:
        self.session = Session(path)
        self._path = path
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(patience)
        try:
            self._socket.connect(os.fspath(path))
        except OSError as error:
            self.close()
            raise cannot_connect(path, error) from None

    @property
    def closed(self) -> bool:
        return self._socket.fileno() < 0

    def close(self) -> None:
        self._socket.close()

    def call(self, method: str, params: Mapping[str, Any], progress: OnProgress | None = None) -> Result:
        request_id, data = self.session.request(method, params, progress)
        try:
            self.send(data)
            self.read_until(partial(self.session.answered, request_id))
        except BaseException:
            self.send(self.session.abandon(request_id))
            raise
        return self.session.take_result(request_id)

    def send(self, data: bytes) -> None:
        # A daemon that hangs up says why first, and the next read finds that.
        with suppress(OSError):
            self._socket.sendall(data)

    def read_until(self, ready: Callable[[], bool]) -> None:
        try:
            while not ready():
                self.session.feed(self._read())
        except GatewayError:
            self.close()
            raise

    def _read(self) -> bytes:
        try:
            return self._socket.recv(READ_SIZE)
        except TimeoutError:
            message = f"The gateway on {self._path} has not answered in {self._socket.gettimeout():g} s."
            raise GatewayError("unavailable", message) from None
        except OSError:
            raise connection_lost(self._path) from None
