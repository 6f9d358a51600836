"""Format 1 of a record, the unit that the database holds.

    CRC-32 of the rest (4 bytes) | first transaction number (8) | transactions (4) | zlib of MessagePack

The MessagePack is a map. `items` lists packed `[name, attributes]` pairs, `codes` holds positions among them,
`lengths` says how many codes each transaction has, `times` when it happened, and `state` maps keys to bytes,
or to nil for a deletion. An array is `[NumPy type, bytes]`. SQLite has no checksums, hence the CRC.
"""

import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Floats, Ids, Ints
from gateway.core.items import Item

_CHECK = struct.Struct("<I")
_SPAN = struct.Struct("<QI")
_BODY = _CHECK.size + _SPAN.size
# JSON can spell half a surrogate pair, which strict UTF-8 cannot hold.
_ANY_TEXT = "surrogatepass"

Changes = Mapping[str, bytes | None]


class Run(NamedTuple):
    """Consecutive transactions, as positions in a list of items that is kept apart."""

    lengths: Ints
    codes: Ids
    times: Floats


NO_RUN = Run(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float64))


class Record(NamedTuple):
    items: Sequence[bytes]
    run: Run
    state: Changes


def join(runs: Sequence[Run]) -> Run:
    return runs[0] if len(runs) == 1 else Run(*map(np.concatenate, zip(NO_RUN, *runs, strict=True)))


def pack_item(item: Item) -> bytes:
    pair = [item.name, dict(item.attributes)]
    return bytes(msgpack.packb(pair, unicode_errors=_ANY_TEXT, default=_wide_integer))


def unpack_item(packed: bytes) -> Item:
    return Item(*msgpack.unpackb(packed, unicode_errors=_ANY_TEXT, ext_hook=lambda _, digits: int(digits)))


def _wide_integer(value: int) -> object:
    """One past 64 bits is kept as its digits."""
    return msgpack.ExtType(0, b"%d" % value)


def encode(first: int, record: Record) -> bytes:
    lengths, codes, times = record.run
    body = {
        "items": record.items,
        "lengths": _narrowed(lengths),
        "codes": _narrowed(codes),
        "times": ["<f8", times.astype("<f8", copy=False).tobytes()],
        "state": record.state,
    }
    return _sealed(first, len(times), zlib.compress(msgpack.packb(body, unicode_errors=_ANY_TEXT), 1))


def decode(data: bytes) -> Record:
    body = msgpack.unpackb(zlib.decompress(data[_BODY:]), unicode_errors=_ANY_TEXT)
    lengths, codes, times = (np.frombuffer(body[name][1], body[name][0]) for name in Run._fields)
    run = Run(lengths.astype(np.int64), codes.astype(np.int32), times.astype(np.float64))
    return Record(body["items"], run, body["state"])


def is_intact(data: object) -> bool:
    if not isinstance(data, bytes) or len(data) <= _BODY:
        return False
    return data.startswith(_CHECK.pack(zlib.crc32(data[_CHECK.size :])))


def numbers(data: bytes) -> range:
    """The numbers of a record's transactions."""
    first, count = _SPAN.unpack_from(data, _CHECK.size)
    return range(first, first + count)


def renumbered(data: bytes, first: int) -> bytes:
    return _sealed(first, len(numbers(data)), data[_BODY:])


def _sealed(first: int, count: int, body: bytes) -> bytes:
    checked = _SPAN.pack(first, count) + body
    return _CHECK.pack(zlib.crc32(checked)) + checked


def _narrowed(values: NDArray[Any]) -> list[str | bytes]:
    kind = np.min_scalar_type(values.max(initial=0)).newbyteorder("<")
    return [kind.str, values.astype(kind).tobytes()]
