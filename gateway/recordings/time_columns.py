"""Which of a table's columns hold its times, judged from their names and the tidy cells of the first rows."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings import timestamps
from gateway.recordings.files import NAMED_DAY
from gateway.recordings.header import UNIX_TIME, Row, mostly, numbered_names

_PACKED_CLOCK = re.compile(r"(?:[01]\d|2[0-4])(?:[0-5]\d){0,2}")
_DOTTED_CLOCK = re.compile(r"[0-2]?\d[.h][0-5]\d")
_ZONE_OF_CELL = re.compile(r"[A-Z]{3,4}|(?:UTC|GMT)?[-+]\d\d:?\d\d")


class TimeColumns(NamedTuple):
    """The columns that make up a time, and how they are put together."""

    columns: list[int]
    template: str = "{}"

    def cells(self, columns: Sequence[Sequence[str]]) -> Sequence[str]:
        if self.template == "{}":
            return columns[self.columns[0]]
        return list(map(self.template.format, *(map(str.strip, columns[at]) for at in self.columns)))


def joined(columns: list[int]) -> TimeColumns:
    return TimeColumns(columns, " ".join(["{}"] * len(columns)))


def time_columns(path: Path, names: Sequence[str], columns: Sequence[Row]) -> list[TimeColumns]:
    """Every time that a row has, the likeliest first."""
    by_name = sorted(range(len(names)), key=lambda at: names[at] not in named.TIME)
    clocks = [at for at in by_name if mostly(columns[at], timestamps.is_time)]
    found = []
    for at in by_name:
        is_named = any(names[at] in purpose for purpose in (named.TIME, named.START, named.END))
        if mostly(columns[at], timestamps.is_date) or (is_named and mostly(columns[at], _is_moment)):
            lacks_clock = mostly(columns[at], lambda cell: not timestamps.has_time(cell))
            found.append(_with_clock(at, clocks, names, columns) if lacks_clock else joined([at]))
            ends = [other for other in clocks if other not in found[-1].columns and names[other] in named.END]
            if lacks_clock and ends and len(found) == 1:  # one date may serve both a start and an end
                found.append(joined([at, ends[0]]))
        elif at == 0 and _runs_through_unix_times(columns[0]):
            found.append(joined([0]))
    found = [_with_half_of_day(each, columns) for each in found] or _unusual_times(
        path, names, columns, clocks
    )
    return sorted(found, key=lambda each: _is_doubtful(each.cells(columns)))


def _with_clock(date: int, clocks: list[int], names: Sequence[str], columns: Sequence[Row]) -> TimeColumns:
    """A date and its time of day, which may be 05:30, 05.30, 0530, 530 or only an hour."""
    dotted = [
        at
        for at, name in enumerate(names)
        if name in named.TIME and mostly(columns[at], _DOTTED_CLOCK.fullmatch)
    ]
    if clocks := [at for at in clocks + dotted if at != date]:  # 16.03.26 looks like a time of day too
        return joined([date, date + 1 if date + 1 in clocks else clocks[0]])
    for at, name in enumerate(names):
        if name in named.TIME or name in named.CLOCK_PARTS[0]:
            digits = max(map(len, columns[at]))
            digits += digits % 2
            if digits and mostly(
                [cell and cell.zfill(digits) for cell in columns[at]], _PACKED_CLOCK.fullmatch
            ):
                return TimeColumns([date, at], f"{{}} {{:0>{digits}}}")
    hours = [at for at, name in enumerate(names) if name in named.CLOCK_PARTS[0]]
    return joined([date, *hours[:1]])


def _unusual_times(
    path: Path, names: Sequence[str], columns: Sequence[Row], clocks: list[int]
) -> list[TimeColumns]:
    """A column for each part, a clock with the date in the file's name, or Unix times with no header."""
    if (parts := _time_parts(names))[2:]:
        return [TimeColumns(parts, "{}-{}-{} " + ":".join(["{}"] * len(parts[3:])))]
    if clocks and (day := NAMED_DAY.search(path.as_posix())):
        return [TimeColumns(clocks[:1], "-".join(day.groups()) + " {}")]
    unnamed = range(len(names)) if names == numbered_names(len(names)) else ()
    return [joined([at]) for at in unnamed if _runs_through_unix_times(columns[at])][:1]


def _time_parts(names: Sequence[str]) -> list[int]:
    """The columns of the year, the month and so on, up to the first that is missing."""
    words = list(map(named.words_of, names))
    if words[1:3] == ["mm", "dd"] and words[0] in ("yy", "yyyy"):  # where mm is both month and minute
        return list(range(5 if words[3:5] == ["hh", "mm"] else 4 if words[3:4] == ["hh"] else 3))
    purposes = [*named.DATE_PARTS, *named.CLOCK_PARTS]
    found = [next((at for at, name in enumerate(names) if name in purpose), -1) for purpose in purposes]
    return found[: [*found, -1].index(-1)]


def _runs_through_unix_times(cells: Row) -> bool:
    """In either direction. They may start again now and then, with another sensor."""
    rises = sum(earlier < later for earlier, later in pairwise(cells))
    falls = sum(earlier > later for earlier, later in pairwise(cells))
    return all(map(UNIX_TIME.fullmatch, cells)) and 4 * min(rises, falls) < max(rises, falls)


def _is_moment(cell: str) -> bool:
    return timestamps.read_time(cell, None) > 0


def _is_doubtful(cells: Row) -> bool:
    """A row's own time is always there and moves on, unlike the time of a reset or of a last change."""
    return len(set(cells)) == 1 or 10 * cells.count("") > len(cells)


def _with_half_of_day(time: TimeColumns, columns: Sequence[Row]) -> TimeColumns:
    """AM and PM may stand in the next column."""
    after = time.columns[-1] + 1
    if after < len(columns) and mostly(columns[after], lambda cell: cell.upper() in ("AM", "PM")):
        is_12_hour = not any(
            re.search(r"(?i)[ap]m|(?<![\d:])(1[3-9]|2\d):\d\d", cell) for cell in time.cells(columns)
        )
        return TimeColumns([*time.columns, after], time.template + " {}") if is_12_hour else time
    return time


def with_zone(time: TimeColumns, zone: int, columns: Sequence[Row]) -> TimeColumns:
    """A local time takes the zone that another column gives for its row."""
    is_local = mostly(
        time.cells(columns), lambda cell: timestamps.is_local(cell) and timestamps.has_time(cell)
    )
    if is_local and mostly(columns[zone], _ZONE_OF_CELL.fullmatch):
        return TimeColumns([*time.columns, zone], time.template + " {}")
    return time


def start_and_end(
    found: list[TimeColumns], names: Sequence[str], columns: Sequence[Row]
) -> list[TimeColumns]:
    """By their names. With no header, they are two times in order, if at most one other column varies."""
    for opening, closing in ((named.START, named.END), (named.OPENED, named.CLOSED)):
        starts = [each for each in found if any(names[at] in opening for at in each.columns)][:1]
        ends = [each for each in found if any(names[at] in closing for at in each.columns)]
        if starts and (ends := [each for each in ends if each not in starts]):
            # An end with a date of its own is better than one that borrows the start's.
            return [*starts, min(ends, key=lambda each: each.columns[0] == starts[0].columns[0])]
    if len(found) != 2 or names != numbered_names(len(names)):
        return []
    start, end = sorted(found)
    others = [cells for at, cells in enumerate(columns) if at not in start.columns + end.columns]
    spells = list(zip(start.cells(columns), end.cells(columns), strict=True))
    do_last = 2 * sum(first < last for first, last in spells) > len(spells)
    return [start, end] if do_last and sum(len(set(cells)) > 1 for cells in others) <= 1 else []


def check_one_clock(
    path: Path, found: list[TimeColumns], names: Sequence[str], columns: Sequence[Row]
) -> None:
    """Refuse "Time A, A, Time B, B", whose values would all get the times of A."""
    starts = sorted(each.columns[0] for each in found)
    group = len(names) // max(len(found), 1)
    if len(found) < 2 or group <= len(found[0].columns) or starts != list(range(0, len(names), group)):
        return
    first, second = (named.words_of(names[at]).split("_") for at in starts[:2])
    are_alike = first[0] == second[0] and not {"utc", "local"} & {*first, *second}
    if are_alike and found[0].cells(columns) != found[1].cells(columns):
        cause = f"{names[starts[0]]!r} and {names[starts[1]]!r} are each the times of other columns"
        advice = "Save each group as a file in one folder, or read one with --time-column and --value-column"
        raise file_error(path, f"{cause}. {advice}.")
