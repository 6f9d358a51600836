"""Finds a table's header among titles, metadata and units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import NamedTuple

from gateway.config.ingest import Recordings
from gateway.core.sheets import file_error
from gateway.core.units import UNITS
from gateway.recordings import column_names as named
from gateway.recordings import timestamps
from gateway.recordings.columns import is_data, mostly

Row = Sequence[str]

UNIX_TIME = re.compile(r"[12]\d{9}(\d{3})*(\.\d+)?")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_FEWEST_TIMES = 3  # a row of data may have a start and an end
_MOST_UNIT_ROWS = 4  # between the names and the data; a Campbell logger writes two


class Header(NamedTuple):
    """Where a table starts, as positions among its first rows."""

    names: int | None  # None if no row names the columns
    body: int

    def column_names(
        self, path: Path, rows: Sequence[Row], body: Sequence[Row], settings: Recordings
    ) -> list[str]:
        if self.names is None:
            widths = Counter(map(len, body))
            usual_width = widths.most_common(1)[0][0]
            return numbered_names(max(widths) if settings.layout == "baskets" else usual_width)
        names = list(self._with_groups(rows) or rows[self.names])
        slots = [name for name in names if timestamps.is_time_of_day(name)]
        if len(slots) >= _FEWEST_TIMES and not settings.layout:
            cause = f"its columns are times of day, such as {slots[0]!r}, and not sensors"
            advice = "Export it with a row for each time, or give --layout wide"
            raise file_error(path, f"{cause}. {advice} to read each column as a sensor.")
        longer = [row for row in body if _has_unnamed_first_cell(row, names)]
        if 2 * len(longer) > len(body):  # R writes no name above its row names
            are_unique = len({row[0] for row in longer}) == len(longer)
            if not are_unique or (names[0] in named.TIME and not timestamps.is_date(longer[0][1])):
                raise file_error(
                    path, f"its rows have {len(names) + 1} cells under {len(names)} column names."
                )
            names.insert(0, "")
        return distinct_names(names)

    def _with_groups(self, rows: Sequence[Row]) -> Row | None:
        """Names that repeat are told apart by a second row, as with merged cells or pandas's two levels."""
        if self.names is None or _are_distinct(rows[self.names]):
            return None
        for upper in (self.names - 1, self.names):
            if upper >= 0 and upper + 1 < self.body:
                padding = [""] * (len(rows[upper + 1]) - len(rows[upper]))
                groups: Iterable[str] = accumulate(
                    [*rows[upper], *padding], lambda before, cell: cell or before
                )
                pairs = zip_longest(groups, rows[upper + 1], fillvalue="")
                if _are_distinct(names := [".".join(filter(None, pair)) for pair in pairs]):
                    return names
        return None

    def unit_rows(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Those between the names and the data, but for a second row of names."""
        between = [] if self.names is None else rows[self.names + 1 : self.body]
        return list(filter(_has_units, between)) if self._with_groups(rows) else between


def _has_unnamed_first_cell(row: Row, names: Row) -> bool:
    """One cell too many may also be the empty one after a last delimiter. Then the times show which it is."""
    if len(row) != len(names) + 1:
        return False
    return bool(
        row[-1] or (not names[-1] and row[-2]) or (names[0] in named.TIME and time_position(row) == 1)
    )


def time_position(row: Row) -> int | None:
    return next(
        (at for at, cell in enumerate(row) if timestamps.is_date(cell) or UNIX_TIME.fullmatch(cell)), None
    )


def find_header(rows: Sequence[Row], settings: Recordings) -> Header:
    """The header is the first row that names the column of times and has data just below.

    Failing that, it is the fullest row of words above the data. The rows must be tidy, and none blank.
    """
    if settings.header_line is not None:
        return Header(0, 1) if settings.header_line else Header(None, 0)
    if settings.layout == "baskets" and not (named.are_places(rows[0]) or named.are_positions(rows[0])):
        return Header(None, 0)
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    positions = list(map(time_position, rows))
    time = Counter(positions[len(rows) // 2 :]).most_common(1)[0][0]
    timed = [
        at
        for at, row in enumerate(rows)
        if time is not None
        and 2 * len(row) > width
        and (positions[at] == time or time_position(row[time : time + 1]) == 0)
    ]
    if time is None or not timed:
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
    has_data = is_data(cells[0]) or any(
        timestamps.is_date(cell) or _FRACTION.fullmatch(cell) for cell in cells
    )
    is_header = named.are_positions(cells) or not has_data
    below = rows[at + 1] if at + 2 < len(rows) else []
    has_units = _has_units(below) and not any(map(is_data, below))
    if has_units and mostly(rows[-1], is_data):
        return Header(at, at + 2)
    return Header(at, at + 1) if is_header else Header(None, at)


def _is_indexed(row: Row) -> bool:
    """Whether only the first column lacks a name, as one that numbers the rows does."""
    return len(row) > 1 and not row[0] and all(row[1:])


def _are_distinct(names: Row) -> bool:
    return len(set(filter(None, names))) == sum(map(bool, names))


def _has_units(row: Row) -> bool:
    return any(cell.strip("()[]") in UNITS for cell in row)


def distinct_names(names: Row) -> list[str]:
    """A second column called "power" becomes "power 2"."""
    taken, copies, distinct = set(names), Counter[str](), []
    for name in names:
        copies[name] += 1
        while name and copies[name] > 1 and f"{name} {copies[name]}" in taken:
            copies[name] += 1
        distinct.append(f"{name} {copies[name]}" if name and copies[name] > 1 else name)
    return distinct


def position_of(path: Path, names: Sequence[str], wanted: str) -> int:
    """A column that the user names, in any case, or gives by its number."""
    for spellings, spelt in ((names, wanted), ([name.casefold() for name in names], wanted.casefold())):
        if spelt in spellings:
            return spellings.index(spelt)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise file_error(path, f"it has no column {wanted!r}. Its columns are: {', '.join(filter(None, names))}.")


def numbered_names(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def has_times_across(rows: Sequence[Row]) -> bool:
    """The first row ends in a run of dates and no other has one, as in Home Assistant's energy data."""
    start = time_position(rows[0])
    dates = rows[0][start:] if start else ()
    is_run = len(dates) >= _FEWEST_TIMES and all(map(timestamps.is_date, dates))
    return is_run and len(rows) > 1 and all(time_position(row) is None for row in rows[1:])


def turned(rows: Sequence[Row]) -> list[Row]:
    """With a column for each sensor, named by its row's labels."""
    header, *body = rows
    start = time_position(header) or 0
    units = [at for at in range(start) if header[at] in named.UNIT]
    labels = [[cell for at, cell in enumerate(row[:start]) if cell and at not in units] for row in body]
    names = ["".join(each[:1]) for each in labels]
    if len(set(filter(None, names))) < len(names):
        names = [".".join(each) for each in labels]
    columns = list(zip_longest(*rows, fillvalue=""))
    return [["time", *names], *(["", *columns[at][1:]] for at in units[:1]), *columns[start:]]
