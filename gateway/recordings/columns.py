"""A table's cells, gathered a chunk at a time into arrays."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from gateway.core import sheets
from gateway.core.arrays import Bools, Floats, Ids, Ints
from gateway.sensors.values import UNREADABLE, interpret

BLANK = math.inf  # no reading, where NaN is a reading of unknown
WORD = -math.inf
_LARGEST = 1e30  # beyond this are only the fill values that stand for no data


class Cells(NamedTuple):
    numbers: Floats  # or BLANK, NaN or WORD
    words: Ids | None  # positions in the vocabulary, where the number is WORD

    def select(self, rows: Ints | Bools) -> Self:
        return type(self)(self.numbers[rows], None if self.words is None else self.words[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        if all(part.words is None for part in parts):
            return cls(numbers, None)
        words = [
            np.zeros(len(part.numbers), np.int32) if part.words is None else part.words for part in parts
        ]
        return cls(numbers, np.concatenate(words))


class Vocabulary(dict[str, int]):
    """Texts, numbered as they are first met."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]

    def numbers(self, texts: Iterable[str]) -> Ids:
        return np.fromiter(map(self.__getitem__, texts), np.int32)


def read_cells(texts: Sequence[str], decimal: str, vocabulary: Vocabulary) -> Cells:
    if (numbers := _only_numbers(texts, decimal)) is not None:
        return Cells(numbers, None)
    different = Vocabulary()
    positions = different.numbers(texts)
    read = [_read_cell(sheets.tidy(text), decimal, vocabulary) for text in different]
    numbers, words = np.array([number for number, _ in read]), np.array([word for _, word in read], np.int32)
    return Cells(numbers[positions], words[positions] if WORD in numbers else None)


def _only_numbers(texts: Sequence[str], decimal: str) -> Floats | None:
    if decimal == ",":
        if any("." in text for text in texts):
            return None
        texts = [text.replace(",", ".") for text in texts]
    try:
        numbers = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return None
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


def _read_cell(text: str, decimal: str, vocabulary: Vocabulary) -> tuple[float, int]:
    if not text:
        return BLANK, 0
    plain = decimal == "." and text.replace(".", "", 1).isdecimal()
    value = interpret(text if plain else sheets.plain_number(text, decimal))
    if value is None:
        return math.nan, 0
    if value is UNREADABLE:
        return WORD, vocabulary[""]
    if isinstance(value, str):
        return WORD, vocabulary[value]
    return value if abs(value) < _LARGEST else math.nan, 0
