"""A file's series as its reader decoded them, before the policy has judged them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints
from gateway.core.readings import SensorInfo
from gateway.sensors.problems import Problems
from gateway.sensors.values import UNAVAILABLE, Reading, as_written

BLANK = math.inf  # no reading, where NaN is a reading of unknown
WORD = -math.inf


class Cells(NamedTuple):
    """A run of cells. Each is a number, a word, unknown or blank."""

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


class RawSeries(NamedTuple):
    """One series as the file has it. `info` holds its name's parts, and what else the file says of it."""

    info: SensorInfo
    times: Floats  # rising
    cells: Cells
    vocabulary: list[str]  # "" stands for text that cannot be a label


@dataclass
class Decoded:
    """All the series of a recording."""

    series: list[RawSeries]
    timed: bool
    by_row: bool  # the series share their rows, and each row is one transaction
    rows_read: int
    problems: Problems


def value_at(series: RawSeries, row: int) -> Reading:
    number = float(series.cells.numbers[row])
    if number == WORD and series.cells.words is not None:
        return series.vocabulary[series.cells.words[row]] or None
    return as_written(number) if np.isfinite(number) else None


def without_unavailable(series: RawSeries) -> tuple[RawSeries, Ints]:
    """The series with unknown in place of that word, and the rows in which it stood."""
    numbers, words = series.cells
    used = [] if words is None else np.unique(words[numbers == WORD]).tolist()
    word = next((each for each in used if series.vocabulary[each] == UNAVAILABLE), None)
    if word is None:
        return series, np.empty(0, np.int64)
    found = (numbers == WORD) & (words == word)
    return series._replace(cells=Cells(np.where(found, np.nan, numbers), words)), np.flatnonzero(found)


def first_value(series: RawSeries) -> Reading:
    numbers = series.cells.numbers
    return value_at(series, int(np.argmax((numbers != BLANK) & ~np.isnan(numbers))))


def is_numeric(series: RawSeries) -> bool:
    return bool(np.isfinite(series.cells.numbers).sum() >= (series.cells.numbers == WORD).sum())
