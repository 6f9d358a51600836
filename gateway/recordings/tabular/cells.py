"""What a column's texts say: a number with its unit, a word, or unknown."""

import math
from typing import NamedTuple

import numpy as np

from gateway.core import sheets
from gateway.recordings.columns import BLANK, LARGEST, WORD, Cells, Labels, TableColumn, Vocabulary
from gateway.recordings.tabular.units import unit_in_cell
from gateway.sensors.values import UNAVAILABLE, UNREADABLE, interpret


class ColumnValues(NamedTuple):
    """A column's readings."""

    cells: Cells  # the words are positions in the recording's vocabulary
    units: Labels | None  # each row's, if any cell names one


def values_of(column: TableColumn, decimal: str, vocabulary: Vocabulary) -> ColumnValues:
    numbers, words = column.cells
    if words is None:
        return ColumnValues(column.cells, None)
    units = Vocabulary({"": 0})
    read = [_read_cell(text, decimal, vocabulary, units) for text in column.texts] or [(BLANK, 0, 0)]
    number_of, word_of, unit_of = map(np.array, zip(*read, strict=True))
    is_text = numbers == WORD
    numbers = np.where(is_text, number_of[words], numbers)
    cells = Cells(numbers, word_of.astype(np.int32)[words] if WORD in number_of else None)
    if len(units) == 1:
        return ColumnValues(cells, None)
    return ColumnValues(cells, Labels(np.where(is_text, unit_of[words], 0).astype(np.int32), list(units)))


def _read_cell(text: str, decimal: str, vocabulary: Vocabulary, units: Vocabulary) -> tuple[float, int, int]:
    """Its number or a marker, its word, and its unit."""
    plain = sheets.plain_number(text, decimal)
    value = interpret(plain)
    if text == UNAVAILABLE:  # the policy tells it from other unknowns
        return WORD, vocabulary[text], 0
    if value is None:
        return math.nan, 0, 0
    if value is UNREADABLE:
        return WORD, vocabulary[""], 0
    if isinstance(value, str):
        return WORD, vocabulary[value], 0
    return float(value) if abs(value) < LARGEST else math.nan, 0, units[unit_in_cell(plain)]
