"""A long list of itemsets as text, straight from its arrays. A short list prints the same, row by row."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from gateway.cli.output import CSV_JOINT, LOT, Column, Prepared, cells_of, row_format
from gateway.client.pages import PackedItemsets
from gateway.core.arrays import Bytes, Ids, Ints
from gateway.core.text import printable, spreadsheet_text
from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import LANE_BYTES, copy_lane


class Texts(NamedTuple):
    """Text t is `data[offsets[t]:offsets[t + 1]]`."""

    offsets: Ints
    data: Bytes


class Lines(NamedTuple):
    """Line r is opening and closing number `frames[r]`, around the next `sizes[r]` of `words`."""

    frames: Ids
    sizes: Ids
    words: Ids


def texts_of(encoded: list[bytes]) -> Texts:
    data = bytearray().join([*encoded, bytes(LANE_BYTES)])
    return Texts(np.cumsum([0, *map(len, encoded)], dtype=np.int64), np.frombuffer(data, np.uint8))


@step
def _length(texts: Texts, number: int) -> int:
    return int(texts.offsets[np.uint32(number + 1)] - texts.offsets[np.uint32(number)])


@step
def _append(texts: Texts, number: int, output: Bytes, end: int) -> int:
    start, length = texts.offsets[np.uint32(number)], _length(texts, number)
    copy_lane(texts.data, start, output, end)
    for copied in range(LANE_BYTES, length, LANE_BYTES):
        copy_lane(texts.data, start + copied, output, end + copied)
    return end + length


@kernel
def join_lines(lines: Lines, openings: Texts, words: Texts, joint: int, closings: Texts) -> Bytes:
    """Each word ends in a joint of that many bytes, which the last of a line goes without."""
    room = LANE_BYTES
    for word in lines.words:
        room += _length(words, word)
    for frame in lines.frames:
        room += _length(openings, frame) + _length(closings, frame)
    output = np.empty(room, np.uint8)
    end = first = 0
    for line, frame in enumerate(lines.frames):
        end = _append(openings, frame, output, end)
        for word in lines.words[first : first + lines.sizes[line]]:
            end = _append(words, word, output, end)
        end = _append(closings, frame, output, end - joint)
        first += lines.sizes[line]
    return output[:end]


_LINES_AT_ONCE = 1 << 13  # their text stays in the processor's cache
# A line's style is a sum of these.
_QUOTED, _GUARDED = 1, 2
_STYLES = 4


class _Spelling(NamedTuple):
    """How a format writes an itemset."""

    words: list[str]  # by item
    joint: str
    frame: Callable[[int, int], tuple[str, str]]  # given its count and style: what stands before and after
    styles: Callable[[Ids, Ids], Any] = lambda sizes, items: 0


def as_text(
    form: str, pages: Iterator[PackedItemsets], columns: Sequence[Column], transactions: int
) -> Prepared:
    """`columns` are the table's, of which the last has the items."""
    first = next(pages)
    pages = chain([first], pages)
    if form == "csv":
        return Prepared(_text(pages, _csv(first.names, transactions)))
    if form == "json":
        return Prepared(_less_first_comma(_text(pages, _json(first.names))))
    line = row_format(cells_of(first[:LOT], columns), columns)

    def frame(count: int, style: int) -> tuple[str, str]:
        return line % (*(column.show({"count": count}) for column in columns[:-1]), ""), "\n"

    headings = _encoded(line % tuple(column.heading for column in columns) + "\n")
    return Prepared(
        chain([headings], _text(pages, _Spelling(list(map(printable, first.names)), ", ", frame)))
    )


def _json(names: list[str]) -> _Spelling:
    return _Spelling(
        list(map(json.dumps, names)), ", ", lambda count, style: (', {"items": [', f'], "count": {count}}}')
    )


def _less_first_comma(text: Iterator[memoryview]) -> Iterator[memoryview]:
    return chain([next(text)[len(", ") :]], text)


def _csv(names: list[str], transactions: int) -> _Spelling:
    names = list(map(printable, names))
    needs_quotes = np.array(["," in name or '"' in name for name in names])
    is_formula_alone = np.array([spreadsheet_text(name) != name for name in names])
    starts_formula = np.array([spreadsheet_text(name + CSV_JOINT) != name + CSV_JOINT for name in names])

    def styles(sizes: Ids, items: Ids) -> Any:
        if not (needs_quotes.any() or starts_formula.any()):
            return 0
        starts = sizes.cumsum() - sizes
        quoted = np.logical_or.reduceat(needs_quotes[items], starts)
        guarded = np.where(sizes > 1, starts_formula[items[starts]], is_formula_alone[items[starts]])
        return _QUOTED * quoted + _GUARDED * guarded

    def frame(count: int, style: int) -> tuple[str, str]:
        quote, guard = '"' if style & _QUOTED else "", "'" if style & _GUARDED else ""
        return quote + guard, f"{quote},{count},{count / transactions}\n"

    return _Spelling([name.replace('"', '""') for name in names], CSV_JOINT, frame, styles)


def _text(pages: Iterable[PackedItemsets], spelling: _Spelling) -> Iterator[memoryview]:
    words = _texts(word + spelling.joint for word in spelling.words)
    for page in pages:
        all_items, start = np.asarray(page.items), 0
        for first in range(0, len(page), _LINES_AT_ONCE):
            sizes = np.asarray(page.sizes)[first : first + _LINES_AT_ONCE].astype(np.int32)
            counts = np.asarray(page.counts)[first : first + _LINES_AT_ONCE].astype(np.int64)
            items = all_items[start : start + sizes.sum()].astype(np.int32)
            start += len(items)
            # Counts fall, so lines with the same count and style mostly follow each other.
            keys = counts * _STYLES + spelling.styles(sizes, items)
            is_new = np.diff(keys, prepend=-1) != 0
            frames = [spelling.frame(*divmod(key, _STYLES)) for key in keys[is_new].tolist()]
            openings, closings = map(_texts, zip(*frames, strict=True))
            lines = Lines(is_new.cumsum(dtype=np.int32) - 1, sizes, items)
            yield join_lines(lines, openings, words, len(spelling.joint), closings).data


def _texts(texts: Iterable[str]) -> Texts:
    return texts_of(list(map(_encoded, texts)))


def _encoded(text: str) -> bytes:
    return text.encode(sys.stdout.encoding, "backslashreplace")
