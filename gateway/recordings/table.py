"""A table in columns, which every tabular format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path

import numpy as np

from gateway.config import Config
from gateway.config.ingest import LayoutName, Recordings
from gateway.core.arrays import Floats
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings.baskets import Lot
from gateway.recordings.columns import TableColumn
from gateway.recordings.files import Files
from gateway.recordings.header import Row, is_data, position_of
from gateway.recordings.time_columns import (
    TimeColumns,
    check_one_clock,
    joined,
    start_and_end,
    time_columns,
    with_zone,
)
from gateway.recordings.timestamps import HOUR, AmbiguousDateError, Times, date_order, zone_named_in
from gateway.sensors.problems import Problems

# A binary file may unpack to any size. This many cells take about 1 GB while they are read.
MAX_CELLS = 30_000_000
# InfluxDB 2 writes these about the query, beside the data.
_ABOUT_THE_QUERY = {"result", "table", "_start", "_stop"}


@dataclass
class Table:
    """The times of its rows, and its other columns."""

    path: Path
    names: list[str]  # of all the file's columns, in order
    columns: list[TableColumn] = field(default_factory=list)
    rows: int = 0
    times: list[Times] = field(default_factory=list)  # none, one, or a start and an end
    time_names: list[str] = field(default_factory=list)
    lot: Lot | None = None  # if a column holds a list of items in each cell
    ends_by_clock: bool = False  # an end has no date of its own, so it may be on the next day
    has_header: bool = True
    shares_file: bool = False  # with other tables
    decimal: str = "."
    too_long: int = 0  # rows that were left out for their extra cells
    # What the file says of itself.
    layout: LayoutName | None = None
    on_change: bool = False  # it has a row only when a sensor changes
    zone: tzinfo | None = None
    date_order: str | None = None
    tags: list[str] = field(default_factory=list)  # the columns that InfluxDB grouped it by
    titles: dict[str, str] = field(default_factory=dict)  # of sensors that it lists by number

    def column(self, wanted: str) -> TableColumn:
        name = self.names[position_of(self.path, self.names, wanted)]
        for column in self.columns:
            if column.name == name:
                return column
        raise file_error(self.path, f"the column {wanted!r} holds times. Name another one.")

    def choose_times(
        self, sample: Sequence[Row], settings: Recordings
    ) -> tuple[list[TimeColumns], list[int]]:
        """From the tidy cells of each column's first rows: the row's times, and the columns that remain."""
        names = self.names
        found = time_columns(self.path, names, sample)
        spent = {at for each in found for at in each.columns}
        if "_value" in names or "_time" in names:
            spent |= {at for at, name in enumerate(names) if name in _ABOUT_THE_QUERY}
            found = [each for each in found if names[each.columns[0]] not in _ABOUT_THE_QUERY] or found
        if settings.time_column:
            given = [position_of(self.path, names, name) for name in settings.time_column]
            chosen = self._as_given(given, found, settings)
        elif settings.layout in (None, "intervals") and (chosen := start_and_end(found, names, sample)):
            self.ends_by_clock = chosen[0].columns[0] == chosen[1].columns[0]
        elif settings.layout == "intervals":
            chosen = sorted(found)[:2]
        else:
            check_one_clock(self.path, found, names, sample)
            chosen = found[:1]
        for at in [at for at, name in enumerate(names) if name in named.TIME_ZONE and chosen][:1]:
            chosen = [with_zone(each, at, sample) for each in chosen]
            self.zone = zone_named_in(sample[at][0]) if len(set(sample[at])) == 1 else None
            spent.add(at)
        spent |= {at for each in chosen for at in each.columns}
        self.times = [Times() for _ in chosen]
        self.time_names = [
            " and ".join(repr(names[at] or f"column{at + 1}") for at in each.columns) for each in chosen
        ]
        return chosen, [at for at, name in enumerate(names) if name and at not in spent]

    @staticmethod
    def _as_given(given: list[int], found: list[TimeColumns], settings: Recordings) -> list[TimeColumns]:
        if settings.layout == "intervals" and len(given) % 2 == 0:
            return [joined(given[: len(given) // 2]), joined(given[len(given) // 2 :])]
        return [next((each for each in found if each.columns == given), joined(given))]


def setting_hint(key: str, value: str) -> str:
    """How to give a setting. It is for the command line and for Python alike."""
    return f'--{key.replace("_", "-")} {value} (or recordings.{key} = "{value}")'


def check_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise file_error(path, f"it has more than {MAX_CELLS:,} cells, the limit. Export a shorter period.")


_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def times_of(
    files: Files, tables: list[Table], config: Config, problems: Problems
) -> tuple[list[list[Floats]], str]:
    """For each table its rows' times, and their ends if they have any; and the order of day and month.

    NaN marks a row to leave out, such as a total. A table with no times has its row numbers.
    """
    order = _date_order(files, tables, config)
    found = []
    for table in tables:
        if len(tables) > 1 and not table.times:
            hint = setting_hint("time_column", "NAME")
            raise file_error(
                table.path, f"it has no column of times, and files are joined on them. Give {hint}."
            )
        if not table.times:
            _warn_of_unread_times(files, table)
        times = [each.finish(order, _zone(table, config)) for each in table.times]
        if table.ends_by_clock:
            times[1][times[1] < times[0]] += 24 * HOUR
        found.append(times or [np.arange(table.rows, dtype=np.float64)])
        _report_rows_left_out(files, table, int(np.isnan(found[-1][0]).sum()), problems)
    return found, order


def _warn_of_unread_times(files: Files, table: Table) -> None:
    for column in table.columns:
        if (
            column.name in named.TIME
            and column.texts
            and not is_data(column.texts[0])
            and any(map(str.isdigit, column.texts[0]))
        ):
            cause = f"{column.texts[0]!r} under {column.name!r} is no time that can be read"
            files.warn(table.path, f"{cause}. Write times like 2026-03-10 09:00:00.")


def describe_times(table: Table, order: str, config: Config) -> str:
    if not table.times:
        return "no times"
    said = [f"times from {' to '.join(table.time_names)}"]
    if any(
        date and not date[:4].isdecimal() and date.upper() == date.lower() for date in table.times[0].dates
    ):
        said.append(_ORDERS[order])
    if table.times[0].has_local:
        said.append(
            f"in {_zone(table, config) or f'the local zone ({datetime.now().astimezone().tzname()})'}"
        )
    return ", ".join(said)


def _zone(table: Table, config: Config) -> tzinfo | None:
    return table.zone or config.transactions.timezone


def _date_order(files: Files, tables: list[Table], config: Config) -> str:
    every_column = (times for table in tables for times in table.times)
    dates = list(dict.fromkeys(text for times in every_column for text in times.dates if text))
    if (stated := config.recordings.date_order or tables[0].date_order) or not dates:
        return stated or "ymd"
    try:
        return date_order(dates, within_days=max(table.rows for table in tables) > 2 * len(dates))
    except AmbiguousDateError as error:
        cause = f"the date {str(error)!r} could have the day or the month first"
        hint = f"Say which with {setting_hint('date_order', 'dmy')}, or with mdy"
        raise file_error(files.path, f"{cause}. {hint}.") from None


def _report_rows_left_out(files: Files, table: Table, timeless: int, problems: Problems) -> None:
    for reason, rows in (("too many cells", table.too_long), ("no readable time", timeless)):
        if rows:
            problems.drop(table.path.name, "rejected", reason, rows)
    if timeless:
        cause = f"{timeless:,} of {table.rows:,} rows have no readable time under {table.time_names[0]}"
        if 2 * timeless > table.rows:
            raise file_error(table.path, f"{cause}. Write times like 2026-03-10 09:00:00.")
        files.warn(table.path, f"{cause}, and were left out.")
