"""The MessagePack-RPC server: packing, framing, limits and back-pressure."""

import asyncio
import logging
import select
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard, TypeVar, cast

import msgpack

from gateway.api.declaration import Method, Params
from gateway.api.validation import validated
from gateway.core.errors import GatewayError
from gateway.service.tasks import stop

log = logging.getLogger(__name__)

# Room to count 50,000 itemsets at once.
MAX_REQUEST_BYTES = 4 << 20
# Past this, a connection's further requests wait unread.
MAX_PIPELINED = 32
# A client that takes nothing for this long is dropped, with whatever waited for it.
STALL_SECONDS = 60.0

REPLY, NOTICE = 1, 2
# A millisecond or two of work, during which msgpack holds the GIL.
PIECE_BYTES = 1 << 16
_FIRST_ROWS = 100


def pack(value: object) -> bytes:
    return bytes(msgpack.packb(value, default=_plain, unicode_errors="backslashreplace"))


def _plain(value: Any) -> object:
    """An integer past 64 bits becomes text, and a sequence that makes its rows on demand a list."""
    return str(value) if isinstance(value, int) else list(value)


def pack_error(request_id: int | None, error: GatewayError) -> bytes:
    return pack([REPLY, request_id, {"code": error.code, "message": error.message}, None])


def is_long(result: Mapping[str, Any]) -> bool:
    return any(map(_has_many_rows, result.values()))


def _has_many_rows(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes) and len(value) > _FIRST_ROWS


def reply_pieces(request_id: int, result: Mapping[str, Any]) -> Iterator[bytes]:
    """Joined, they are the reply. All but the last have at least half of PIECE_BYTES."""
    headers = msgpack.Packer()
    piece = headers.pack_array_header(4) + pack(REPLY) + pack(request_id) + pack(None)
    piece += headers.pack_map_header(len(result))
    for key, value in result.items():
        if not _has_many_rows(value):
            piece += pack(key) + pack(value)
            continue
        piece += pack(key) + headers.pack_array_header(len(value))
        start, size = 0, _FIRST_ROWS
        while rows := value[start : start + size]:
            packed = pack(rows)[len(headers.pack_array_header(len(rows))) :]
            start, size = start + size, 1 + size * PIECE_BYTES // len(packed)
            piece += packed
            if 2 * len(piece) >= PIECE_BYTES:
                yield piece
                piece = b""
    yield piece


class Request(NamedTuple):
    """A request as it arrived. Its method's declaration checks `params`."""

    id: int
    method: str
    params: dict[str, object]
    peer: "Peer"

    def report_progress(self, share_done: float) -> None:
        if self.peer.caught_up.is_set():
            self.peer.notify("progress", {"id": self.id, "done": share_done})


Answerer = Callable[[Request], Coroutine[Any, Any, Mapping[str, object]]]


def _parse(message: object, peer: "Peer") -> Request | None:
    match message:
        case [0, int(request_id), str(method), [] | [None] | None]:
            return Request(request_id, method, {}, peer)
        case [0, int(request_id), str(method), [dict(params)]] if all(type(key) is str for key in params):
            return Request(request_id, method, params, peer)
        case [0, int(request_id), _, _]:
            error = GatewayError(
                "bad_request", "A request is [0, id, method, [params]], with params one map."
            )
            peer.write(pack_error(request_id, error))
            return None
        case [2, _, _]:  # a notification wants no reply, and we have none to act on
            return None
    raise ValueError


class Peer(asyncio.Protocol):
    """One client's connection."""

    def __init__(self, handler: Answerer, peers: set["Peer"], most_peers: int) -> None:
        self.caught_up = asyncio.Event()  # the client has taken nearly all that was made for it
        self.on_close: dict[object, Callable[[], object]] = {}  # `cancel` runs the one under a watch's id
        self.tasks: dict[asyncio.Task[None], int] = {}  # each with its request's id
        self._handler, self._peers, self._most_peers = handler, peers, most_peers
        self._unpacker = msgpack.Unpacker(max_buffer_size=2 * MAX_REQUEST_BYTES, max_array_len=1 << 20)
        self._fed = self._parsed = 0
        self._ended = False  # the client will send no more
        self._stall: asyncio.TimerHandle | None = None
        self._writable = asyncio.Event()
        self._long_reply = asyncio.Lock()  # nothing may be written between its pieces
        self._held: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._writable.set()
        self.caught_up.set()
        if len(self._peers) >= self._most_peers:
            advice = "Close one, or raise server.max_connections."
            self._refuse(GatewayError("limit", f"The gateway has {len(self._peers)} connections. {advice}"))
        else:
            self._peers.add(self)

    def data_received(self, data: bytes) -> None:
        self._unpacker.feed(data)
        self._fed += len(data)
        self._take_requests()

    def eof_received(self) -> bool:
        """A client that only shut its sending side, as `nc` does, still gets its answers."""
        self._ended = True
        poll = select.poll()
        poll.register(self._transport.get_extra_info("socket").fileno(), select.POLLHUP)
        return bool(self.tasks) and not poll.poll(0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.discard(self)
        self.resume_writing()
        for task in self.tasks:
            task.cancel()
        for callback in list(self.on_close.values()):
            callback()

    def pause_writing(self) -> None:
        self._writable.clear()
        self.caught_up.clear()
        self._watch_for_stall(None)

    def resume_writing(self) -> None:
        self._writable.set()
        if not self._long_reply.locked():
            self.caught_up.set()
        if self._stall:
            self._stall.cancel()
        asyncio.get_running_loop().call_soon(self._take_requests)

    def write(self, message: bytes) -> None:
        if self._long_reply.locked():
            self._held.append(message)
        elif not self._transport.is_closing():
            self._transport.write(message)

    def notify(self, name: str, body: object) -> None:
        self.write(pack([NOTICE, name, [body]]))

    async def send(self, name: str, body: object) -> None:
        """Notify the client, once it has taken what was sent before."""
        await self.caught_up.wait()
        self.notify(name, body)

    def abort(self) -> None:
        self._transport.abort()

    def _take_requests(self) -> None:
        while not self._transport.is_closing():
            if len(self.tasks) + len(self._held) >= MAX_PIPELINED or not self._writable.is_set():
                self._transport.pause_reading()
                return
            try:
                if request := _parse(self._next_message(), self):
                    self.tasks[asyncio.ensure_future(self._answer(request))] = request.id
            except msgpack.OutOfData:
                if not self._ended:
                    self._transport.resume_reading()
                elif not self.tasks:
                    self._transport.close()
                return
            except GatewayError as error:
                self._refuse(error)
            except (ValueError, TypeError):
                advice = "A request is [0, id, method, [params]] in MessagePack, with text for keys."
                self._refuse(GatewayError("bad_request", f"That is not MessagePack-RPC. {advice}"))

    def _next_message(self) -> object:
        start, end = self._parsed, self._fed
        try:
            message = self._unpacker.unpack()
            end = self._parsed = self._unpacker.tell()
        finally:
            if end - start > MAX_REQUEST_BYTES:
                raise GatewayError(
                    "limit", f"A request may have {MAX_REQUEST_BYTES >> 20} MiB. Send it in parts."
                )
        return message

    async def _answer(self, request: Request) -> None:
        try:
            result = await self._handler(request)
            if is_long(result):
                await self._write_pieces(reply_pieces(request.id, result))
            else:
                self.write(pack([REPLY, request.id, None, result]))
        except GatewayError as error:
            self.write(pack_error(request.id, error))
        except Exception as error:
            log.exception("%s failed.", request.method)
            fault = (
                f"{request.method} failed with {type(error).__name__}, a fault in the gateway. See its log."
            )
            self.write(pack_error(request.id, GatewayError("internal", fault)))
        finally:
            del self.tasks[cast(asyncio.Task[None], asyncio.current_task())]
            self._take_requests()

    async def _write_pieces(self, pieces: Iterator[bytes]) -> None:
        async with self._long_reply:
            self.caught_up.clear()
            try:
                for number, piece in enumerate(pieces):
                    if number:
                        await asyncio.sleep(0)
                        await self._writable.wait()
                    if self._transport.is_closing():
                        return
                    self._transport.write(piece)
            except Exception:
                self.abort()  # half a reply has gone, so no error can follow it
                raise
        held, self._held = self._held, []
        self.write(b"".join(held))
        if self._writable.is_set():
            self.caught_up.set()

    def _refuse(self, error: GatewayError) -> None:
        self.write(pack_error(None, error))
        self._transport.close()

    def _watch_for_stall(self, waited_before: int | None) -> None:
        waiting = self._transport.get_write_buffer_size()
        if waited_before is not None and waiting >= waited_before:
            log.warning("Dropped a client that read nothing for %.0f s.", STALL_SECONDS)
            self.abort()
        else:
            self._stall = asyncio.get_running_loop().call_later(STALL_SECONDS, self._watch_for_stall, waiting)


@asynccontextmanager
async def serving(listener: socket.socket, handler: Answerer, most_peers: int) -> AsyncIterator[None]:
    peers: set[Peer] = set()
    # `create_unix_server` would remove the socket's file on closing, even when that is systemd's.
    server = await asyncio.get_running_loop().create_server(
        lambda: Peer(handler, peers, most_peers), sock=listener
    )
    try:
        yield
    finally:
        server.close()
        tasks = [task for peer in peers for task in peer.tasks]
        for peer in list(peers):
            peer.abort()
        await stop(*tasks)


Answered = TypeVar("Answered", bound=Mapping[str, object])


class Handler(NamedTuple):
    """A method's name, and what answers a request for it. `handler` makes one."""

    name: str
    answer: Callable[[Request], Awaitable[Mapping[str, object]]]


def handler(
    method: Method[..., Params, Answered], answer: Callable[[Params, Peer], Awaitable[Answered]]
) -> Handler:
    """`answer` is given the checked parameters and the caller's connection."""

    def answer_request(request: Request) -> Awaitable[Answered]:
        wants_progress = request.params.pop("progress", None)
        params: Any = validated(method, request.params)
        if wants_progress and hasattr(params, "on_progress"):
            params = replace(params, on_progress=request.report_progress)
        return answer(params, request.peer)

    return Handler(method.name, answer_request)
