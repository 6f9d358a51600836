"""The times of a recording's rows, once all its tables have been read."""

from datetime import datetime, tzinfo

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats
from gateway.core.sheets import file_error
from gateway.recordings.dates import AmbiguousDateError, date_order
from gateway.recordings.files import Files
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.header import is_data
from gateway.recordings.tabular.table import Table, setting_hint
from gateway.recordings.zones import HOUR
from gateway.sensors.problems import Problems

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
