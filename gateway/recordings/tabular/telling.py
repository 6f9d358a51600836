"""Which columns tell the series of a table apart, judged from all its rows and whatever they are called.

A column does so if, without it, a series would have several readings at one time, or would take turns
between the column's labels from one reading to the next.
"""

import re

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.recordings.columns import BLANK, TableColumn
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.header import is_data, mostly
from gateway.sensors import fields
from gateway.sensors.secrets import is_secret
from gateway.sensors.values import is_switch

_SPELLS_A_READING = re.compile(r": -?\d")  # as in "humidity: 40"
_MOST_TRIED = 12  # the time taken grows with the square of this
_FEWEST_TURNS = 4  # for each label; fewer could be steady by chance
_STEADIER = 3  # parting one series by chance makes its steps longer, not this much shorter


def series_numbers(keys: list[TableColumn], rows: int) -> Ints:
    """For each row, a number that it shares with the rows that have the same keys. They count from 0."""
    numbers = np.zeros(rows, np.int64)
    for key in keys:
        numbers = numbers * len(key.labels.names) + key.labels.codes
        if numbers.max() < rows + len(key.labels.names):  # spares a sort
            numbers = (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
        else:
            numbers = np.unique(numbers, return_inverse=True)[1]
    return numbers


def is_text(column: TableColumn) -> bool:
    return (
        not np.isfinite(column.cells.numbers).any()
        and bool(column.texts)
        and not mostly(column.texts, is_data)
    )


def could_name_series(column: TableColumn) -> bool:
    """It is mostly filled, with words or whole numbers. A switch or a known quantity is a reading."""
    numbers = column.cells.numbers
    if is_secret(column.name):  # nothing could hide it once it were part of a name
        return False
    if 2 * np.count_nonzero(numbers == BLANK) > len(numbers):  # such as a serial number in the first row
        return False
    words = (text for text in column.texts[:100] if not text.isdecimal())  # devices are numbered 0 and 1 too
    if any(map(is_switch, words)) or (not is_text(column) and fields.is_quantity(column.name)):
        return False
    if mostly(column.texts, _SPELLS_A_READING.search):
        return False
    if column.name in named.POSITION:
        return True
    has_fractions = mostly(column.texts, lambda text: is_data(text) and not text.isdecimal())
    return not has_fractions and bool(np.all(numbers[np.isfinite(numbers)] % 1 == 0))


def splits(column: TableColumn, keys: list[TableColumn]) -> bool:
    rows = len(column.cells.numbers)
    return bool(series_numbers([*keys, column], rows).max() > series_numbers(keys, rows).max())


def count_clashes(keys: list[TableColumn], seconds: Floats) -> int:
    """How many rows have the series and the time of an earlier row."""
    series = series_numbers(keys, len(seconds))
    order = np.lexsort((seconds, series))
    return int(np.count_nonzero((np.diff(series[order]) == 0) & (np.diff(seconds[order]) == 0)))


def telling_columns(
    keys: list[TableColumn], columns: list[TableColumn], seconds: Floats, may_take_turns: list[TableColumn]
) -> list[TableColumn]:
    """Those of `columns` that are needed beside `keys`.

    A reading may change at every row too, so a column that is not in `may_take_turns` must also start
    again from an earlier time with each of its labels.
    """
    found: list[TableColumn] = []
    for column in filter(is_text, columns):
        known = keys + found
        if _is_candidate(column) and splits(column, known):
            takes_turns = _takes_turns(known, column, seconds)
            if takes_turns and (column in may_take_turns or _starts_again(known, column, seconds)):
                found.append(column)
    return found + _parting_clashes(keys + found, columns, seconds)


def parts_levels(
    keys: list[TableColumn], column: TableColumn, columns: list[TableColumn], seconds: Floats
) -> bool:
    """Whether its labels take turns, and some reading jumps with them but is steady under each one."""
    if not (_is_candidate(column) and splits(column, keys) and _takes_turns(keys, column, seconds)):
        return False
    if _FEWEST_TURNS * column.variety > len(seconds):
        return False
    measured = [each.cells.numbers for each in columns if each is not column and not is_text(each)]
    mixed, parted = (series_numbers(each, len(seconds)) for each in (keys, [*keys, column]))
    return any(
        0 < _STEADIER * _mean_step(numbers, parted, seconds) < _mean_step(numbers, mixed, seconds)
        for numbers in measured[:_MOST_TRIED]
    )


def _mean_step(numbers: Floats, series: Ints, seconds: Floats) -> float:
    order = np.lexsort((seconds, series))
    order = order[np.isfinite(numbers[order])]
    steps = np.abs(np.diff(numbers[order]))[np.diff(series[order]) == 0]
    return float(steps.mean()) if len(steps) else 0


def _is_candidate(column: TableColumn) -> bool:
    """It varies, and its labels have two rows each or more."""
    filled = int(np.count_nonzero(column.cells.numbers != BLANK))
    return could_name_series(column) and 1 < column.variety <= filled // 2


def _parting_clashes(
    keys: list[TableColumn], columns: list[TableColumn], seconds: Floats
) -> list[TableColumn]:
    """The fewest columns that part the rows that share a time, words before numbers."""
    clashes = count_clashes(keys, seconds) if columns else 0
    # In a table with no key yet, a few shared times only show that its clock is coarse.
    if clashes < (2 if keys else len(seconds) / 3):
        return []
    candidates = [each for each in columns if each not in keys and _is_candidate(each)]
    needed = sorted(candidates, key=is_text, reverse=True)[:_MOST_TRIED]
    fewest = count_clashes(keys + needed, seconds)  # rows that were written twice remain
    for column in needed[::-1]:
        fewer = [each for each in needed if each is not column]
        if count_clashes(keys + fewer, seconds) == fewest:
            needed = fewer
    # Readings part some rows by chance. Only names part nine in ten, and leave series of some length.
    series = series_numbers(keys + needed, len(seconds)).max() + 1
    are_names = 10 * fewest <= clashes and 2 * series <= len(seconds)
    return needed if are_names and _always_clash(keys, needed, clashes) else []


def _always_clash(keys: list[TableColumn], needed: list[TableColumn], clashes: int) -> bool:
    """Whether at least half of the rows of the series that `needed` would add clash."""
    rows = len((keys + needed)[0].cells.numbers)
    before, after = series_numbers(keys, rows), series_numbers(keys + needed, rows)
    longest = np.zeros(before.max() + 1, np.int64)
    np.maximum.at(longest, before, np.bincount(after)[after])
    return bool(2 * clashes >= rows - longest.sum())


def _steps_back(keys: list[TableColumn], seconds: Floats) -> int:
    """How often a series goes against the file's own direction of time."""
    series = series_numbers(keys, len(seconds))
    order = np.argsort(series, kind="stable")
    steps = np.diff(seconds[order])[np.diff(series[order]) == 0]
    return int(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))


def _starts_again(keys: list[TableColumn], column: TableColumn, seconds: Floats) -> bool:
    return _steps_back(keys, seconds) > 0 and _steps_back([*keys, column], seconds) == 0


def _takes_turns(keys: list[TableColumn], column: TableColumn, seconds: Floats) -> bool:
    """In order of time, the label changes at most rows of the series in which it changes at all."""
    series = series_numbers(keys, len(seconds))
    order = np.lexsort((seconds, series))
    later = series[order][1:]
    same_series = np.diff(series[order]) == 0
    changes = same_series & (np.diff(column.labels.codes[order]) != 0)
    return bool(2 * changes.sum() > np.count_nonzero(same_series & np.isin(later, later[changes])))
