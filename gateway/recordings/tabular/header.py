"""Finds a table's header among titles, metadata and units, and the columns that hold its times."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings import times
from gateway.recordings.files import NAMED_DAY
from gateway.recordings.tabular import column_names as named

Row = Sequence[str]

_UNIX = re.compile(r"[12]\d{9}(\d{3})*(\.\d+)?")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_MOST_UNIT_ROWS = 4  # between the names and the data; a Campbell logger writes two
_CELLS_JUDGED = 100


class Header(NamedTuple):
    """Where a table starts, as positions among its first rows."""

    names: int | None  # None if no row names the columns
    body: int


class TimeColumns(NamedTuple):
    """The columns that make up a time, and how they are put together."""

    columns: list[int]
    template: str = "{}"

    def cells(self, columns: Sequence[Sequence[str]]) -> Sequence[str]:
        if self.template == "{}":
            return columns[self.columns[0]]
        return list(map(self.template.format, *(map(str.strip, columns[at]) for at in self.columns)))


def is_data(cell: str) -> bool:
    return bool(sheets.decimal_marks(cell)) or times.is_date(cell) or times.is_time(cell)


def mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    filled = [cell for cell in cells[:_CELLS_JUDGED] if cell]
    return bool(filled) and 2 * sum(map(bool, map(test, filled))) >= len(filled)


def time_position(row: Row) -> int | None:
    return next((at for at, cell in enumerate(row) if times.is_date(cell) or _UNIX.fullmatch(cell)), None)


def find_header(rows: Sequence[Row]) -> Header:
    """The header is the first row that names the column of times and has data just below.

    Failing that, it is the fullest row of words above the data. The rows must be tidy, and none blank.
    """
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    positions = list(map(time_position, rows))
    time = Counter(positions[len(rows) // 2 :]).most_common(1)[0][0]
    if time is None:
        return _above_untimed_rows(rows, width)
    timed = [at for at, row in enumerate(rows) if positions[at] == time and 2 * len(row) > width]
    if not timed:
        return _above_untimed_rows(rows, width)
    for at, row in enumerate(rows[: timed[-1]]):
        names_time = any(name in named.TIME or name in named.START for name in row[time : time + 1])
        if names_time and positions[at] is None and len(row) >= width - 1 and sum(map(bool, row)) > 1:
            body = next(below for below in timed if below > at)
            if body - at <= _MOST_UNIT_ROWS + 1:
                return Header(at, body)
    # A date in a title is no row of data, since the data's rows follow one another.
    body = next((at for at in timed if at + 1 in timed or at == timed[-1]), timed[0])
    above = [at for at in range(max(body - _MOST_UNIT_ROWS - 1, 0), body) if positions[at] is None]
    above = [at for at in above if 2 * len(rows[at]) > width]
    return Header(max(above, key=lambda at: _count_words(rows[at]), default=None), body)


def _count_words(row: Row) -> int:
    return sum(any(map(str.isalpha, cell)) and not is_data(cell) for cell in set(row))


def _above_untimed_rows(rows: Sequence[Row], width: int) -> Header:
    """The first row that is about as full as the fullest. If it holds numbers, there is no header."""
    filled = [list(filter(None, row)) for row in rows]
    fullest = min(width, max(map(len, filled)))
    at = next(at for at, row in enumerate(rows) if 3 * len(filled[at]) >= 2 * fullest or _is_indexed(row))
    cells = filled[at]
    has_data = is_data(cells[0]) or any(times.is_date(cell) or _FRACTION.fullmatch(cell) for cell in cells)
    is_header = named.are_positions(cells) or not has_data
    return Header(at, at + 1) if is_header else Header(None, at)


def _is_indexed(row: Row) -> bool:
    """Whether only the first column lacks a name, as one that numbers the rows does."""
    return len(row) > 1 and not row[0] and all(row[1:])


def names_of(path: Path, header: Row, body: Sequence[Row]) -> list[str]:
    names = list(header)
    longer = [row for row in body if len(row) == len(names) + 1 and row[-1]]
    if 2 * len(longer) > len(body):
        # R writes no name above its row names.
        unique = len({row[0] for row in longer}) == len(longer)
        if not unique or (names[0] in named.TIME and not times.is_date(longer[0][1])):
            raise file_error(path, f"its rows have {len(names) + 1} cells under {len(names)} column names.")
        names.insert(0, "")
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        raise file_error(path, f"two columns are named {repeated[0]!r}. Rename one of them.")
    return names


def position_of(path: Path, names: Sequence[str], wanted: str) -> int:
    """A column that the user names, in any case, or gives by its number."""
    for spellings, spelt in ((names, wanted), ([name.casefold() for name in names], wanted.casefold())):
        if spelt in spellings:
            return spellings.index(spelt)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise file_error(path, f"it has no column {wanted!r}. Its columns are: {', '.join(filter(None, names))}.")


def time_columns(path: Path, names: Sequence[str], columns: Sequence[Row]) -> list[TimeColumns]:
    """Every time that a row has, the likeliest first. `columns` holds the tidy cells of the first rows."""
    by_name = sorted(range(len(names)), key=lambda at: names[at] not in named.TIME)
    clocks = [at for at in by_name if mostly(columns[at], times.is_time)]
    found = []
    for at in by_name:
        is_named = any(names[at] in purpose for purpose in (named.TIME, named.START, named.END))
        if mostly(columns[at], times.is_date) or (is_named and mostly(columns[at], _is_moment)):
            lacks_clock = mostly(columns[at], lambda cell: not times.has_time(cell))
            hours = [other for other, name in enumerate(names) if name in named.CLOCK_PARTS[0]]
            clock = [at + 1] if at + 1 in clocks else clocks[:1] or hours[:1]
            found.append(joined([at, *clock] if lacks_clock else [at]))
            ends = [other for other in clocks if other not in clock and names[other] in named.END]
            if lacks_clock and ends and len(found) == 1:  # one date may serve both a start and an end
                found.append(joined([at, ends[0]]))
        elif at == 0 and _rises_through_unix_times(columns[0]):
            found.append(joined([0]))
    if not found and (parts := _leading_matches(names, [*named.DATE_PARTS, *named.CLOCK_PARTS]))[2:]:
        return [TimeColumns(parts, "{}-{}-{} " + ":".join(["{}"] * len(parts[3:])))]
    if not found and clocks and (day := NAMED_DAY.search(path.as_posix())):
        return [TimeColumns(clocks[:1], "-".join(day.groups()) + " {}")]
    return found


def joined(columns: list[int]) -> TimeColumns:
    return TimeColumns(columns, " ".join(["{}"] * len(columns)))


def _leading_matches(names: Sequence[str], purposes: list[named.Purpose]) -> list[int]:
    """A column for each purpose in turn, up to the first that has none."""
    found = [next((at for at, name in enumerate(names) if name in purpose), -1) for purpose in purposes]
    return found[: [*found, -1].index(-1)]


def _rises_through_unix_times(cells: Row) -> bool:
    return all(map(_UNIX.fullmatch, cells)) and list(cells) == sorted(cells) and cells[0] != cells[-1]


def _is_moment(cell: str) -> bool:
    return times.read_time(cell, None) > 0
