"""Many cells of text as one array: of their numbers, or of their places in a vocabulary."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import orjson

from gateway.core.arrays import Floats, Ids

LARGEST = 1e30  # beyond this are only the fill values that stand for no data
_AS_DECIMAL_POINTS = str.maketrans(",;.", ".,?")  # a point is then a thousands mark, which orjson must refuse
_IN_OTHER_JSON = 'ul"[{'  # true, false, null, text, arrays and objects each have one of these


class Vocabulary(dict[str, int]):
    """Texts, numbered as they are first met."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]

    def numbers(self, texts: Iterable[str]) -> Ids:
        return np.fromiter(map(self.__getitem__, texts), np.int32)


class Labels(NamedTuple):
    """A column as names: row r says `names[codes[r]]`."""

    codes: Ids
    names: list[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        different = Vocabulary()
        return cls(different.numbers(texts), list(different))


def all_numbers(texts: Sequence[str], decimal: str = ".") -> Floats | None:
    """The cells, if all are plain numbers. orjson reads them as one array four times faster than `float`."""
    text = ",".join(texts) if decimal == "." else ";".join(texts).translate(_AS_DECIMAL_POINTS)
    if any(mark in text for mark in _IN_OTHER_JSON):
        return None
    try:
        values = orjson.loads(f"[{text}]")
    except orjson.JSONDecodeError:
        return None
    numbers = np.fromiter(values, np.float64, len(values))
    numbers[np.abs(numbers) >= LARGEST] = np.nan
    return numbers if len(numbers) == len(texts) else None
