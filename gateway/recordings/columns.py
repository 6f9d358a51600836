"""A table's cells, gathered a chunk at a time into arrays."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gateway.core import sheets
from gateway.core.arrays import Floats, Ids
from gateway.sensors.cells import BLANK, WORD, Cells

LARGEST = 1e30  # beyond this are only the fill values that stand for no data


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


@dataclass(eq=False)
class TableColumn:
    """One column of a table. What is not a plain number is still the text that the file has."""

    name: str
    cells: Cells
    texts: list[str]  # what the cells' words point to
    unit: str | None = None

    @cached_property
    def labels(self) -> Labels:
        numbers, words = self.cells
        is_word = numbers == WORD
        different, positions = np.unique(numbers[~is_word], return_inverse=True)
        codes = np.zeros(len(numbers), np.int32) if words is None else words.copy()
        codes[~is_word] = positions + len(self.texts)
        spelt = [f"{number:.17g}" if number.is_integer() else str(number) for number in different.tolist()]
        return Labels(codes, self.texts + ["" if text in ("inf", "nan") else text for text in spelt])

    @cached_property
    def variety(self) -> int:
        """How many different cells it has."""
        return int(np.count_nonzero(np.bincount(self.labels.codes)))


class ColumnBuilder:
    """Gathers a column. One that may hold names keeps their spelling, so that 007 does not become 7."""

    def __init__(self, keeps_spelling: bool) -> None:
        self.keeps_spelling = keeps_spelling
        self._parts: list[Cells] = []
        self._texts = Vocabulary()

    def add(self, texts: Sequence[str], decimal: str) -> None:
        if not self.keeps_spelling and (numbers := _only_numbers(texts, decimal)) is not None:
            self._parts.append(Cells(numbers, None))
            return
        different = Vocabulary()
        positions = different.numbers(texts)
        numbers, words = np.full(len(different), WORD), np.zeros(len(different), np.int32)
        for position, text in enumerate(map(sheets.tidy, different)):
            if not text:
                numbers[position] = BLANK
            elif not self.keeps_spelling and text.removeprefix("-").replace(decimal, "", 1).isdecimal():
                number = float(text.replace(",", "."))
                numbers[position] = number if abs(number) < LARGEST else math.nan
            else:
                words[position] = self._texts[text]
        self._parts.append(Cells(numbers[positions], words[positions] if WORD in numbers else None))

    def finish(self, name: str, unit: str | None = None) -> TableColumn:
        cells, self._parts = Cells.join(self._parts), []
        return TableColumn(name, cells, list(self._texts), unit)


def _only_numbers(texts: Sequence[str], decimal: str) -> Floats | None:
    if decimal == ",":
        if any("." in text for text in texts):
            return None
        texts = [text.replace(",", ".") for text in texts]
    try:
        numbers = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return None
    return np.where(np.abs(numbers) < LARGEST, numbers, np.nan)
