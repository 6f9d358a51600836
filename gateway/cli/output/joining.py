"""Joins lines from a few texts that recur in them, fifty times as fast as Python can."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bytes, Ids, Ints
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
