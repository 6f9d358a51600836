"""FIMI files: a basket on each line, of items that are numbers. They are read as arrays of bytes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gateway.config import Config
from gateway.core import sheets
from gateway.core.arrays import Ids, Ints
from gateway.recordings.baskets import BasketChunk, rows_of_sizes
from gateway.recordings.files import MAX_LINE, Files, line_too_long, open_unpacked

_CHUNK = 2 << 20
_MOST_DIGITS = 7  # a table with a place for each number then takes 40 MB at worst
_ZERO, _LINE_END = ord("0"), ord("\n")


def read_fimi(files: Files, path: Path, config: Config) -> Iterator[BasketChunk]:
    with open_unpacked(path) as file:
        while chunk := file.read(_CHUNK):
            rest = file.readline(MAX_LINE)
            if len(rest) == MAX_LINE:
                raise line_too_long(path)
            chunk += rest
            yield _numbered_chunk(chunk) or _named_chunk(chunk)
            files.advance(len(chunk))


def _named_chunk(chunk: bytes) -> BasketChunk:
    from gateway.recordings.formats.baskets import chunk_of_text

    return chunk_of_text(sheets.text_of(chunk), None)


def _numbered_chunk(chunk: bytes) -> BasketChunk | None:
    """None unless every item is a short number with no leading zero."""
    if chunk.translate(None, b"0123456789 \t\r\n"):
        return None
    codes = np.frombuffer(
        b"\n" + (chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n")) + b"\n", np.uint8
    )
    is_digit = codes >= _ZERO
    edges = np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1
    starts, stops = edges[::2], edges[1::2]
    lengths = (stops - starts).astype(np.int32)
    longest = int(lengths.max(initial=0))
    if not 0 < longest <= _MOST_DIGITS or np.any((codes[starts] == _ZERO) & (lengths > 1)):
        return None
    digits, numbers = codes - np.uint8(_ZERO), np.zeros(len(starts), np.int32)
    for place in range(longest):  # units, tens and so on
        numbers += digits.take(stops - (1 + place), mode="clip") * (lengths > place) * np.int32(10**place)
    sizes = np.diff(np.searchsorted(starts, np.flatnonzero(codes == _LINE_END)))
    names, items = _numbered_as_met(numbers)
    return BasketChunk(list(map(str, names.tolist())), rows_of_sizes(sizes[sizes > 0], items))


def _numbered_as_met(numbers: Ids) -> tuple[Ints, Ids]:
    """The different numbers in the order that they first occur, and each one's position among them."""
    table = np.full(numbers.max() + 1, len(numbers), np.int32)
    np.minimum.at(table, numbers, np.arange(len(numbers), dtype=np.int32))
    different = np.flatnonzero(table < len(numbers))
    different = different[np.argsort(table[different])]
    table[different] = np.arange(len(different))
    return different, table.take(numbers)
