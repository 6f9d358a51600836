"""The stored form of transactions, commits and columns of readings.

A column of floats becomes whole numbers: the floats times a power of ten if that loses nothing, and else
their bits. It is kept as `[digits or nil, the first, the steps between them]`. The steps are small, so their
bytes are written a plane at a time, lowest first, and planes of zeros are left out.

    CRC-32 of the rest (4 bytes) | first transaction number (8) | transactions (4) | zlib of MessagePack

The MessagePack is a map. `items` lists packed `[name, attributes, kind]`, `codes` holds positions among them,
`lengths` says how many codes each transaction has, and `times` when it happened. An array is `[NumPy type,
bytes]`. In the journal, `state` maps keys to bytes, or to nil for a deletion, and `readings` holds the
history's new rows. The journal's first record lists the history's `runs`, so that a lost one is missed.
SQLite has no checksums, hence the CRC.
"""

import struct
import zlib
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from types import MappingProxyType
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Floats, Ids, Ints
from gateway.core.items import Item
from gateway.core.readings import NUMBER, Trace
from gateway.history.traces import joined, picked, with_own_words

# JSON can spell half a surrogate pair, which strict UTF-8 cannot hold.
ANY_TEXT = "surrogatepass"
CHECK_BYTES = 4
# In place of an item that must not be kept: nil.
ERASED_ITEM = msgpack.packb(None)

_SPAN = struct.Struct("<QI")
_BODY = CHECK_BYTES + _SPAN.size
_MOST_DIGITS = 6
# Up to here, a float holds every whole number.
_EXACT = 2.0**53
_PLANES = 8

StateChanges = Mapping[str, bytes | None]
# For each sensor, the id and the first time of each of its runs.
RunList = Mapping[str, Sequence[tuple[int, float]]]


class CodedRows(NamedTuple):
    """Consecutive transactions, as positions in a list of items that is kept apart."""

    lengths: Ints
    codes: Ids
    times: Floats


class HistoryChanges(NamedTuple):
    """What one commit does to the history: it forgets some sensors, and then adds rows."""

    dropped: Sequence[str] = ()
    added: Sequence[tuple[str, Trace]] = ()


NO_TRANSACTIONS = CodedRows(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float64))
NO_READINGS = HistoryChanges()


class Record(NamedTuple):
    """A segment has only items and transactions."""

    items: Sequence[bytes] = ()
    transactions: CodedRows = NO_TRANSACTIONS
    state: StateChanges = MappingProxyType({})
    readings: HistoryChanges = NO_READINGS
    runs: RunList = MappingProxyType({})


def join(parts: Sequence[CodedRows]) -> CodedRows:
    if len(parts) == 1:
        return parts[0]
    return CodedRows(*map(np.concatenate, zip(NO_TRANSACTIONS, *parts, strict=True)))


def apply_changes(state: dict[str, bytes], changes: StateChanges) -> None:
    for key, value in changes.items():
        if value is None:
            state.pop(key, None)
        else:
            state[key] = value


def pack(value: object) -> bytes:
    """MessagePack that takes any text and any whole number."""
    return bytes(msgpack.packb(value, unicode_errors=ANY_TEXT, default=_wide_integer))


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(
        packed, unicode_errors=ANY_TEXT, strict_map_key=False, ext_hook=lambda _, digits: int(digits)
    )


def _wide_integer(value: int) -> object:
    """One past 64 bits is kept as its digits."""
    return msgpack.ExtType(0, b"%d" % value)


def pack_item(item: Item) -> bytes:
    return pack([item.name, dict(item.attributes), item.kind])


def unpack_item(packed: bytes) -> Item:
    return Item(*unpack(packed))


def encode(first: int, record: Record) -> bytes:
    lengths, codes, times = record.transactions
    body: dict[str, object] = {
        "items": record.items,
        "lengths": _narrowed(lengths),
        "codes": _narrowed(codes),
        "times": ["<f8", times.astype("<f8", copy=False).tobytes()],
        "state": dict(record.state),
    }
    if any(record.readings):
        body["readings"] = _pack_readings(record.readings)
    if record.runs:
        body["runs"] = record.runs
    return _sealed(first, len(times), zlib.compress(pack(body), 1))


def decode(data: bytes) -> Record:
    body = unpack(zlib.decompress(data[_BODY:]))
    lengths, codes, times = (np.frombuffer(body[name][1], body[name][0]) for name in CodedRows._fields)
    transactions = CodedRows(lengths.astype(np.int64), codes.astype(np.int32), times.astype(np.float64))
    readings = _unpack_readings(*body["readings"]) if "readings" in body else NO_READINGS
    return Record(body["items"], transactions, body["state"], readings, body.get("runs", {}))


def _pack_readings(readings: HistoryChanges) -> list[object]:
    names, traces = [name for name, _ in readings.added], [trace for _, trace in readings.added]
    return [readings.dropped, names, [len(trace.times) for trace in traces], pack_trace(joined(traces))]


def _unpack_readings(dropped: list[str], names: list[str], rows: list[int], packed: Any) -> HistoryChanges:
    whole = unpack_trace(packed)
    parts = (with_own_words(picked(whole, slice(*ends))) for ends in pairwise(accumulate(rows, initial=0)))
    return HistoryChanges(dropped, list(zip(names, parts, strict=True)))


def checked(data: bytes, seed: int = 0) -> bytes:
    return zlib.crc32(data, seed).to_bytes(CHECK_BYTES, "little") + data


def is_intact(data: object, seed: int = 0) -> bool:
    if not isinstance(data, bytes) or len(data) <= _BODY:
        return False
    return data.startswith(zlib.crc32(memoryview(data)[CHECK_BYTES:], seed).to_bytes(CHECK_BYTES, "little"))


def numbers(data: bytes) -> range:
    """The numbers of a record's transactions."""
    first, count = _SPAN.unpack_from(data, CHECK_BYTES)
    return range(first, first + count)


def renumbered(data: bytes, first: int) -> bytes:
    return _sealed(first, len(numbers(data)), data[_BODY:])


def part_of(data: bytes, start: int, stop: int) -> bytes:
    """A segment with only its transactions at these positions."""
    record = decode(data)
    return encode(numbers(data).start + start, segment_of(record.items, record.transactions, start, stop))


def segment_of(items: Sequence[bytes], transactions: CodedRows, start: int, stop: int) -> Record:
    """The transactions at these positions, as a record that names only the items that they have."""
    lengths, codes, times = transactions
    part = codes[lengths[:start].sum() : lengths[:stop].sum()]
    used = np.bincount(part) > 0
    own_codes = (np.cumsum(used, dtype=np.int32) - 1)[part]
    own_items = [items[code] for code in np.flatnonzero(used).tolist()]
    return Record(own_items, CodedRows(lengths[start:stop], own_codes, times[start:stop]))


def _sealed(first: int, count: int, body: bytes) -> bytes:
    return checked(_SPAN.pack(first, count) + body)


def _narrowed(values: NDArray[Any]) -> list[str | bytes]:
    kind = np.min_scalar_type(values.max(initial=0)).newbyteorder("<")
    return [kind.str, values.astype(kind).tobytes()]


def pack_trace(trace: Trace) -> list[Any]:
    times, numbers, codes, words = with_own_words(trace)
    coded = _planes(codes.astype(np.int64) - NUMBER)  # so that a trace of numbers alone takes no bytes
    return [len(times), _pack_floats(times), _pack_floats(numbers[codes == NUMBER]), coded, list(words)]


def unpack_trace(packed: list[Any]) -> Trace:
    count, times, given, coded, words = packed
    if not coded:
        codes = np.full(count, NUMBER, np.int32)
        return Trace(_unpack_floats(times, count), _unpack_floats(given, count), codes, words)
    codes, numbers = (_from_planes(coded, count) + NUMBER).astype(np.int32), np.full(count, np.nan)
    is_number = codes == NUMBER
    numbers[is_number] = _unpack_floats(given, int(is_number.sum()))
    return Trace(_unpack_floats(times, count), numbers, codes, words)


def _pack_floats(values: Floats) -> list[Any]:
    digits = _decimal_digits(values)
    whole = values.view(np.int64) if digits is None else np.rint(values * 10**digits).astype(np.int64)
    first = int(whole[0]) if len(whole) else 0
    return [digits, first, _planes(np.diff(whole, prepend=first))]


def _unpack_floats(packed: list[Any], count: int) -> Floats:
    digits, first, steps = packed
    whole = _from_planes(steps, count)
    whole[:1] = first
    np.cumsum(whole, out=whole)
    values: Floats = whole.view(np.float64) if digits is None else whole / 10**digits
    return values


def _decimal_digits(values: Floats) -> int | None:
    largest = float(np.abs(values).max(initial=0))
    for digits in range(_MOST_DIGITS + 1):
        scale = 10**digits
        if largest * scale < _EXACT and np.array_equal(np.rint(values * scale) / scale, values):
            return digits
    return None


def _planes(values: Ints) -> bytes:
    """The sign moves to the lowest bit first, so that small negative numbers are short too."""
    folded = ((values << 1) ^ (values >> 63)).astype("<u8")
    needed = (int(folded.max(initial=0)).bit_length() + 7) // 8
    return folded.view(np.uint8).reshape(-1, _PLANES)[:, :needed].T.tobytes()


def _from_planes(data: bytes, count: int) -> Ints:
    if not data:
        return np.zeros(count, np.int64)
    planes = np.frombuffer(data, np.uint8).reshape(-1, count)
    # Arithmetic on the narrowest type that fits is several times quicker.
    width = 1 << (len(planes) - 1).bit_length()
    folded: NDArray[Any] = planes[0].astype(f"u{width}")
    for place, plane in enumerate(planes[1:], 1):
        folded |= plane.astype(folded.dtype) << (8 * place)
    return np.asarray(((folded >> 1) ^ -(folded & 1)).view(f"i{width}"), np.int64)
