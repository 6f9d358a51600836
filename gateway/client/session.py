"""The client's side of the protocol, with no I/O: requests become bytes, and bytes become replies."""

import os
from collections import deque
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import msgpack

from gateway.api.declaration import OnProgress
from gateway.core.errors import GatewayError

REQUEST, REPLY, NOTICE = 0, 1, 2
READ_SIZE = 1 << 18

Result = dict[str, Any]


class Session:
    """One connection's state. What arrives for a request or watch that nobody awaits is dropped."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._ids = count(1)
        self._unpacker = msgpack.Unpacker(max_buffer_size=0, strict_map_key=False)
        self._awaited: dict[int, tuple[str, OnProgress | None]] = {}
        self._replies: dict[int, tuple[Result | None, Result]] = {}
        self._events: dict[Any, deque[Result]] = {}

    def request(
        self, method: str, params: Mapping[str, Any], progress: OnProgress | None = None
    ) -> tuple[int, bytes]:
        given = {name: value for name, value in params.items() if value is not None}
        if progress:
            given["progress"] = True
        request_id = next(self._ids)
        try:
            data = msgpack.packb([REQUEST, request_id, method, [given]])
        except (OverflowError, UnicodeError) as error:
            raise GatewayError("bad_request", f"A parameter of {method} cannot be sent: {error}.") from None
        self._awaited[request_id] = method, progress
        return request_id, data

    def abandon(self, request_id: int) -> bytes:
        """Forget a request, and return what tells the daemon to stop working on it."""
        self._awaited.pop(request_id, None)
        self._replies.pop(request_id, None)
        return self._cancel(id=request_id)

    def unwatch(self, watch_id: Any) -> bytes:
        self._events.pop(watch_id, None)
        return self._cancel(watch=watch_id)

    def _cancel(self, **target: Any) -> bytes:
        request_id, data = self.request("cancel", target)
        del self._awaited[request_id]
        return data

    def feed(self, data: bytes) -> None:
        """Take what was read. No bytes means that the daemon closed the connection."""
        if not data:
            raise connection_lost(self._path)
        self._unpacker.feed(data)
        try:
            for message in self._unpacker:
                self._dispatch(message)
        except ValueError:
            raise GatewayError("unavailable", f"What answers on {self._path} is not a gateway.") from None

    def _dispatch(self, message: Any) -> None:
        match message:
            case [1, int(request_id), error, result] if request_id in self._awaited:
                method, _ = self._awaited.pop(request_id)
                self._replies[request_id] = error, result
                if method == "watch" and not error:  # its first event may be in this same read
                    self._events[result["id"]] = deque()
            case [1, None | 0, dict(error), _]:  # about the connection: too many, or too large a request
                raise _error_of(error)
            case [2, "watch", [event]] if event["id"] in self._events:
                self._events[event["id"]].append(event)
            case [2, "progress", [notice]] if notice["id"] in self._awaited:
                if progress := self._awaited[notice["id"]][1]:
                    progress(notice["done"])
            case [1 | 2, *_]:
                pass
            case _:
                raise ValueError(message)

    def answered(self, request_id: int) -> bool:
        return request_id in self._replies

    def take_result(self, request_id: int) -> Result:
        error, result = self._replies.pop(request_id)
        if error:
            raise _error_of(error)
        return result

    def has_event(self, watch_id: Any) -> bool:
        return bool(self._events[watch_id])

    def take_event(self, watch_id: Any) -> Result:
        event = self._events[watch_id].popleft()
        if error := event.get("error"):
            raise _error_of(error)
        return event


def _error_of(error: Result) -> GatewayError:
    return GatewayError(error["code"], error["message"])


def connection_lost(path: Path) -> GatewayError:
    return GatewayError("unavailable", f"The gateway on {path} closed the connection. It may have stopped.")


def cannot_connect(path: Path, error: OSError) -> GatewayError:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        message = (
            f"No gateway is listening on {path}. Is the service running? Try: systemctl status gateway\n"
            "To start one, use `gateway run`. To ask a recording instead, use --file."
        )
    elif isinstance(error, PermissionError):
        message = f"You may not open {path}. Join the group that owns it, and log in again."
    else:
        message = f"Cannot connect to {path}: {os.strerror(error.errno) if error.errno else error}."
    return GatewayError("unavailable", message)
