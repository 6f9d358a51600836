"""Which of a table's columns hold its times, judged from their names and the tidy cells of the first rows."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from gateway.config.ingest import Recordings
from gateway.core.sheets import file_error, setting_hint
from gateway.recordings import column_names as named
from gateway.recordings import timestamps
from gateway.recordings.columns import mostly
from gateway.recordings.files import NAMED_DAY
from gateway.recordings.header import UNIX_TIME, Row, numbered_names, position_of

_NO_TIMES = "0"  # as a --time-column, since columns count from 1
_ABOUT_THE_QUERY = {"result", "table", "_start", "_stop"}  # InfluxDB 2 writes these beside the data
_END_OF_RANGE = re.compile(r"(?<=\d)-\d\d?:\d\d$")
_LONG_FRACTION = re.compile(r"[.,]\d{5}")
_IN_SECONDS = re.compile(r"(?i)(?<![a-z])(m?s|sec\w*)(?![a-z])")
_PACKED_CLOCK = re.compile(r"(?:[01]\d|2[0-4])(?:[0-5]\d){0,2}")
_DOTTED_CLOCK = re.compile(r"[0-2]?\d[.h][0-5]\d")
_ZONE_OF_CELL = re.compile(r"[A-Z]{3,4}|(?:UTC|GMT)?[-+]\d\d:?\d\d")


class TimeColumns(NamedTuple):
    """The columns that make up a time, and how they are put together."""

    columns: tuple[int, ...]
    template: str = "{}"
    is_range: bool = False  # as in 05:00-06:00, where the end would pass for a zone

    def cells(self, columns: Sequence[Row]) -> Row:
        cells = columns[self.columns[0]]
        if self.template != "{}":
            cells = list(map(self.template.format, *(map(str.strip, columns[at]) for at in self.columns)))
        return [_END_OF_RANGE.sub("", cell) for cell in cells] if self.is_range else cells

    def followed_by(self, at: int) -> "TimeColumns":
        return self._replace(columns=(*self.columns, at), template=self.template + " {}")


def _joined(*columns: int) -> TimeColumns:
    return TimeColumns(columns, " ".join(["{}"] * len(columns)))


def choose_times(
    path: Path, names: Sequence[str], columns: Sequence[Row], settings: Recordings
) -> tuple[list[TimeColumns], tzinfo | None, dict[int, str]]:
    """A row's time, or its start and end; the zone, if a column gives one; and what else is no reading."""
    found = _all_times(path, names, columns)
    others = {at: "another column of times" for each in found for at in each.columns}
    if "_value" in names or "_time" in names:
        others |= {at: "about InfluxDB's query" for at, name in enumerate(names) if name in _ABOUT_THE_QUERY}
        found = [each for each in found if names[each.columns[0]] not in _ABOUT_THE_QUERY] or found
    if settings.time_column == (_NO_TIMES,):
        chosen = []
    elif given := tuple(position_of(path, names, name) for name in settings.time_column):
        half = len(given) // 2
        is_pair = settings.layout == "intervals" and len(given) % 2 == 0
        known = [each for each in found if each.columns == given]
        chosen = [_joined(*given[:half]), _joined(*given[half:])] if is_pair else known or [_joined(*given)]
    elif not found:
        _check_no_day_numbers(path, names, columns)
        chosen = []
    elif settings.layout == "intervals":
        chosen = _start_and_end(found, names, columns) or sorted(found)[:2]
    elif settings.layout or not (chosen := _start_and_end(found, names, columns)):
        _check_one_clock(path, found, names, columns)
        chosen = found[:1]
    zone = None
    for at in [at for at, name in enumerate(names) if name in named.TIME_ZONE and chosen][:1]:
        chosen = [_with_zone(each, at, columns) for each in chosen]
        zone = timestamps.zone_named_in(columns[at][0]) if len(set(columns[at])) == 1 else None
        others[at] = "a time zone"
    return chosen, zone, others


def _all_times(path: Path, names: Sequence[str], columns: Sequence[Row]) -> list[TimeColumns]:
    """Every time that a row has, the likeliest first."""
    by_name = sorted(range(len(names)), key=lambda at: names[at] not in named.TIME)
    clocks = [at for at in by_name if mostly(columns[at], timestamps.is_time_of_day)]
    has_date = any(name in named.DATE for name in names)
    found = []
    for at in by_name:
        if has_date and at in clocks and names[at] not in named.DATE:  # 18.00.00 looks like a date too
            continue
        if _holds_times(names[at], columns[at]):
            lacks_clock = mostly(columns[at], lambda cell: not timestamps.has_time_of_day(cell))
            found.append(_with_clock(at, clocks, names, columns) if lacks_clock else _joined(at))
            ends = [other for other in clocks if other not in found[-1].columns and names[other] in named.END]
            if lacks_clock and ends and len(found) == 1:  # one date may serve both a start and an end
                found.append(_joined(at, ends[0]))
        elif at == 0 and _runs_through_unix_times(columns[0]):
            found.append(_joined(0))
    found = [_with_half_of_day(each, columns) for each in found]
    found = found or _unusual_times(path, names, columns, clocks)
    found = [each._replace(is_range=_are_ranges(each.cells(columns))) for each in found]
    return sorted(found, key=lambda each: _is_doubtful(each.cells(columns)))


def _holds_times(name: str, cells: Row) -> bool:
    if mostly(cells, timestamps.is_date):
        return True
    if not any(name in purpose for purpose in (named.TIME, named.START, named.END)):
        return False
    if not mostly(cells, timestamps.day_number):
        return mostly(cells, lambda cell: timestamps.read_time(cell, None) > 0)
    # Such numbers may as well count seconds. Days have a date's name, or long fractions and small steps.
    days = filter(None, map(timestamps.day_number, cells))
    steps = [abs(later - earlier) for earlier, later in pairwise(days)]
    has_fractions = any(map(_LONG_FRACTION.search, cells))
    return name in named.DATE or (has_fractions and median(steps or [0]) < 1 and not _IN_SECONDS.search(name))


def _check_no_day_numbers(path: Path, names: Sequence[str], columns: Sequence[Row]) -> None:
    for name, cells in zip(names, columns, strict=True):
        if name in named.TIME and mostly(cells, timestamps.day_number):
            cause = f"the numbers under {name!r} could be a spreadsheet's days, or seconds with no date"
            hint = f"For days give {setting_hint('time_column', name)}"
            raise file_error(
                path, f"{cause}. {hint}. To read the rows with no times, give --time-column {_NO_TIMES}."
            )


def _are_ranges(cells: Row) -> bool:
    """A place has at most two offsets from UTC, while the end of a range moves on."""
    return len({end[0] for end in map(_END_OF_RANGE.search, cells) if end}) > 2


def _with_clock(date: int, clocks: list[int], names: Sequence[str], columns: Sequence[Row]) -> TimeColumns:
    """A date and its time of day, which may be 05:30, 05.30, 0530, 530 or only an hour."""
    timelike = [at for at, name in enumerate(names) if name in named.TIME]
    dotted = [at for at in timelike if mostly(columns[at], _DOTTED_CLOCK.fullmatch)]
    if clocks := [at for at in clocks + dotted if at != date]:  # 16.03.26 looks like a time of day too
        return _joined(date, date + 1 if date + 1 in clocks else clocks[0])
    hours = [at for at, name in enumerate(names) if name in named.HOUR]
    for at in sorted(timelike + hours):
        digits = max(map(len, columns[at]))
        digits += digits % 2
        if mostly([cell and cell.zfill(digits) for cell in columns[at]], _PACKED_CLOCK.fullmatch):
            return TimeColumns((date, at), f"{{}} {{:0>{digits}}}")
    return _joined(date, *hours[:1])


def _unusual_times(
    path: Path, names: Sequence[str], columns: Sequence[Row], clocks: list[int]
) -> list[TimeColumns]:
    """A column for each part, a clock with the date in the file's name, or Unix times with no header."""
    if (parts := _time_parts(names))[2:]:
        return [TimeColumns(tuple(parts), "{}-{}-{} " + ":".join(["{}"] * len(parts[3:])))]
    if clocks and (day := NAMED_DAY.search(path.as_posix())):
        return [TimeColumns((clocks[0],), "-".join(day.groups()) + " {}")]
    unnamed = range(len(names)) if names == numbered_names(len(names)) else ()
    return [_joined(at) for at in unnamed if _runs_through_unix_times(columns[at])][:1]


def _time_parts(names: Sequence[str]) -> list[int]:
    """The columns of the year, the month and so on, up to the first that is missing."""
    words = list(map(named.snake_case, names))
    if words[1:3] == ["mm", "dd"] and words[0] in ("yy", "yyyy"):  # where mm is both month and minute
        return list(range(5 if words[3:5] == ["hh", "mm"] else 4 if words[3:4] == ["hh"] else 3))
    found = [next((at for at, name in enumerate(names) if name in part), -1) for part in named.TIME_PARTS]
    return found[: [*found, -1].index(-1)]


def _runs_through_unix_times(cells: Row) -> bool:
    """In either direction. They may start again now and then, with another sensor."""
    rises = sum(earlier < later for earlier, later in pairwise(cells))
    falls = sum(earlier > later for earlier, later in pairwise(cells))
    return all(map(UNIX_TIME.fullmatch, cells)) and 4 * min(rises, falls) < max(rises, falls)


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
        return time.followed_by(after) if is_12_hour else time
    return time


def _with_zone(time: TimeColumns, zone: int, columns: Sequence[Row]) -> TimeColumns:
    """A local time takes the zone that another column gives for its row."""
    is_local = mostly(
        time.cells(columns), lambda cell: timestamps.is_local(cell) and timestamps.has_time_of_day(cell)
    )
    if is_local and mostly(columns[zone], _ZONE_OF_CELL.fullmatch):
        return time.followed_by(zone)
    return time


def _start_and_end(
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


def _check_one_clock(
    path: Path, found: list[TimeColumns], names: Sequence[str], columns: Sequence[Row]
) -> None:
    """Refuse "Time A, A, Time B, B", whose values would all get the times of A."""
    starts = sorted(each.columns[0] for each in found)
    group = len(names) // max(len(found), 1)
    if len(found) < 2 or group <= len(found[0].columns) or starts != list(range(0, len(names), group)):
        return
    first, second = (named.snake_case(names[at]).split("_") for at in starts[:2])
    are_alike = first[0] == second[0] and not {"utc", "local"} & {*first, *second}
    if are_alike and found[0].cells(columns) != found[1].cells(columns):
        cause = f"{names[starts[0]]!r} and {names[starts[1]]!r} are each the times of other columns"
        advice = "Save each group as a file in one folder, or read one with --time-column and --value-column"
        raise file_error(path, f"{cause}. {advice}.")
