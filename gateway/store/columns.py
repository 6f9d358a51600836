"""A trace as plain data for MessagePack, laid out so that zlib can shrink it. Nothing is rounded.

A column of floats becomes whole numbers: the floats times a power of ten if that loses nothing, and else
their bits. It is kept as `[digits or nil, the first, the steps between them]`. The steps are small, so their
bytes are written a plane at a time, lowest first, and planes of zeros are left out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.core.arrays import Floats, Ints
from gateway.core.readings import NUMBER, Trace
from gateway.history.traces import with_own_words

_MOST_DIGITS = 6
# Up to here, a float holds every whole number.
_EXACT = 2.0**53
_PLANES = 8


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
