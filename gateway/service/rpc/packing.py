"""Turns messages into bytes. A long reply is packed piece by piece, as the client takes it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import msgpack

from gateway.core.errors import GatewayError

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
