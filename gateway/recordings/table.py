"""A table in columns, which every tabular format is read into, and how rows of text become one."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.config.ingest import LayoutName, Recordings
from gateway.core import sheets
from gateway.core.calendar import DAY
from gateway.core.sheets import file_error, setting_hint
from gateway.recordings import column_names as named
from gateway.recordings import timestamps
from gateway.recordings.baskets import BasketChunk
from gateway.recordings.columns import ColumnBuilder, TableColumn, is_data, unit_in_name
from gateway.recordings.files import Files
from gateway.recordings.header import Row, find_header, has_times_across, position_of, time_position, turned
from gateway.recordings.time_columns import TimeColumns, choose_times
from gateway.recordings.timestamps import RowTimes, Times

MAX_CELLS = 30_000_000  # a binary file may unpack to any size, and this many take about 1 GB while read
_FIRST_ROWS = 300  # among which the header is looked for
_ROWS_A_CHUNK = 400  # more at once keep the garbage collector busy
_CELLS_FOR_DECIMAL = 50
_SPEAKS_OF_ZONE = re.compile(r"(?i)time ?_?zone|\btz\b|times? (are )?in\b|(utc|gmt)[ _]?offset")
_TITLE_OF_NUMBER = re.compile(r"""(?:\[(\d+)\]|(\d+) ?[:=]) *['"]?(.+?)['"]?""")  # [5] 'Door', or 5: Door
_ORDERS_IN_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_WRITE_TIMES = "Write times like 2026-03-10 09:00:00"


@dataclass
class Table:
    """The times of its rows, and its other columns."""

    path: Path
    names: list[str]  # of all the file's columns, in order
    columns: list[TableColumn] = field(default_factory=list)
    rows: int = 0
    times: dict[TimeColumns, Times] = field(default_factory=dict)  # none, one, or a start and an end
    baskets: BasketChunk | None = None  # if a column holds a list of items in each cell
    has_header: bool = True
    shares_file: bool = False  # with other tables
    decimal: str = "."
    too_long: int = 0  # rows that were left out for their extra cells
    unread: dict[str, str] = field(default_factory=dict)  # the columns that were left out, and why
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

    def find_times(self, sample: Sequence[Row], settings: Recordings) -> list[int]:
        """Choose them by the tidy cells of each column's first rows. Returns the columns that remain."""
        chosen, self.zone, others = choose_times(self.path, self.names, sample, settings)
        self.times = {each: Times() for each in chosen}
        spent = {at for each in chosen for at in each.columns}
        unnamed = {
            at: "a column with no name" for at, name in enumerate(self.names) if not name and any(sample[at])
        }
        self.unread = {self._title(at): why for at, why in (unnamed | others).items() if at not in spent}
        return [at for at, name in enumerate(self.names) if name and at not in spent and at not in others]

    def _title(self, at: int) -> str:
        return self.names[at] or f"column{at + 1}"

    @property
    def time_names(self) -> list[str]:
        return [" and ".join(repr(self._title(at)) for at in each.columns) for each in self.times]


def check_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise file_error(path, f"it has more than {MAX_CELLS:,} cells, the limit. Export a shorter period.")


class PlainLines(NamedTuple):
    """Whole lines of CSV with no quotes or comments, which can be split all at once."""

    text: str
    delimiter: str

    def columns(self, width: int) -> list[list[str]] | None:
        """None unless every line has that many cells."""
        cells = self.text.replace("\n", f"{self.delimiter}\n{self.delimiter}").split(self.delimiter)
        lines = self.text.count("\n")
        if len(cells) != lines * (width + 1) + 1 or cells[-1] or cells[width :: width + 1] != ["\n"] * lines:
            return None
        return [cells[at : -1 : width + 1] for at in range(width)]


Chunk = PlainLines | Sequence[Row]


def chunks_of(rows: Iterable[Row]) -> Iterator[Chunk]:
    unread = iter(rows)
    while chunk := list(islice(unread, _ROWS_A_CHUNK)):
        yield chunk


def _rows_in(chunk: Chunk) -> Iterable[Row]:
    return (
        sheets.read_rows(io.StringIO(chunk.text), chunk.delimiter) if isinstance(chunk, PlainLines) else chunk
    )


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(map(str.strip, row))]


def tables_below_names(files: Files, path: Path, rows: Iterable[Row], config: Config) -> Iterator[Table]:
    """For a format whose first row is certain to be its names, and whose numbers have a point."""
    known = {"header_line": 1, "decimal": config.recordings.decimal or "."}
    return tables_of(files, path, chunks_of(rows), config.recordings.model_copy(update=known))


def tables_of(
    files: Files,
    path: Path,
    chunks: Iterator[Chunk],
    settings: Recordings,
    delimiter: str = ",",
    comments: Sequence[str] = (),
) -> Iterator[Table]:
    """A file is one table, unless a header with other names starts another, as in InfluxDB's exports."""
    rows: list[Row] = []
    skipped = max((settings.header_line or 0) - 1, 0)
    while len(rows) < skipped and (chunk := next(chunks, None)):
        rows += _rows_in(chunk)
    above, rows = [*([line] for line in comments), *rows[:skipped]], _filled(rows[skipped:])
    shares_file = False
    while True:
        while len(rows) < _FIRST_ROWS and (chunk := next(chunks, None)):
            rows += _filled(_rows_in(chunk))
        if not rows:
            raise file_error(path, "there is no data in it.")
        if not settings.layout and has_times_across(rows[:_FIRST_ROWS]):
            rows = turned(rows + _filled(chain.from_iterable(map(_rows_in, chunks))))
        builder = _TableBuilder(files, path, settings, delimiter, rows[:_FIRST_ROWS], above)
        rows = builder.take(chain([rows[builder.header.body :]], chunks))
        builder.table.shares_file = shares_file = shares_file or bool(rows)
        yield builder.finish()
        if not rows:
            return
        settings = settings.model_copy(update={"header_line": 1})


class _TableBuilder:
    """Reads one table. It learns the columns from the `first` rows, and what stands `above` those."""

    def __init__(
        self,
        files: Files,
        path: Path,
        settings: Recordings,
        delimiter: str,
        first: list[Row],
        above: list[Row],
    ) -> None:
        self._files, self._delimiter = files, delimiter
        self._decimal: str | None = settings.decimal
        tidy = [list(map(sheets.tidy, row)) for row in first]
        header = self.header = find_header(tidy, settings)
        own = [] if header.names is None else tidy[header.names]
        self._header_row = [] if header.names is None else first[header.names]
        self._time_names = frozenset(name for name in own if name in named.TIME)
        body = [row for row in tidy[header.body :] if row != own]
        if not (body := body[: self._next_header_in(body)]):
            raise file_error(path, "it has no rows below its column names.")
        names = header.column_names(path, tidy, body, settings)
        table = self.table = Table(path, names, has_header=bool(own), layout=settings.layout)
        sample = [_padded(row, len(names)) for row in body if not own or not any(row[len(names) :])]
        if 2 * len(sample) < len(body):
            raise file_error(path, "its rows have more cells than it has column names.")
        kept = table.find_times(list(zip(*sample, strict=True)), settings)
        given = (*settings.sensor_column, *settings.basket_column)
        self._builders = {
            at: ColumnBuilder(names[at] in given or named.may_hold_names(names[at])) for at in kept
        }
        below = [_padded(row, len(names)) for row in header.unit_rows(tidy)]
        self._read_remarks([*above, *tidy[: header.body if header.names is None else header.names]], below)
        units = [cell.strip("()[]") if cell.strip("-=+: ") else "" for cell in below[0]] if below else []
        self._units = {at: unit for at, unit in enumerate(units) if unit and not is_data(unit)}

    def _read_remarks(self, above: Sequence[Row], below: Sequence[Row]) -> None:
        """What the lines around the header say: the zone, the order of dates, tags and titles."""
        table, lines = self.table, [", ".join(filter(None, row)) for row in above]
        of_time = [row[at] for each in table.times for at in each.columns for row in (table.names, *below)]
        # The zone may stand on the line after the word, where metadata has a header of its own.
        of_zone = [
            " ".join(lines[at : at + 2]) for at, line in enumerate(lines) if _SPEAKS_OF_ZONE.search(line)
        ]
        table.zone = next(
            filter(None, map(timestamps.zone_named_in, [" ".join(of_time), *of_zone])), table.zone
        )
        table.date_order = next(filter(None, map(timestamps.order_named_in, [*of_time, *lines])), None)
        if grouped := next((line.split(",") for line in lines if line.startswith("group,")), None):
            flagged = (name for name, flag in zip(table.names, grouped, strict=False) if flag == "true")
            table.tags = sorted(name for name in flagged if not name.startswith("_"))
        table.titles = {
            entry[1] or entry[2]: entry[3] for entry in map(_TITLE_OF_NUMBER.fullmatch, lines) if entry
        }

    def _next_header_in(self, rows: Sequence[Row]) -> int | None:
        """A header has this one's name for the time, and no time."""
        naming = (at for name in self._time_names for at, row in enumerate(rows) if name in row)
        return min((at for at in naming if time_position(rows[at]) is None), default=None)

    def take(self, chunks: Iterable[Chunk]) -> list[Row]:
        """Take rows up to a different header. Returns that header and the rows already read past it."""
        width = len(self.table.names)
        for chunk in chunks:
            if isinstance(chunk, PlainLines) and (columns := self._columns_of_data(chunk)):
                self._add(columns)
                continue
            rows = [row for row in _filled(_rows_in(chunk)) if row != self._header_row]
            stop = self._next_header_in(rows)
            data = [
                row if len(row) == width else _padded(row, width)
                for row in rows[:stop]
                if len(row) <= width or self._fits(row)
            ]
            if data:  # zip(*data) makes an object for each row, which sets off the garbage collector
                self._add([list(map(itemgetter(at), data)) for at in range(width)])
            if stop is not None:
                return rows[stop:]
        return []

    def _columns_of_data(self, lines: PlainLines) -> list[list[str]] | None:
        """None if any line may be a header, be blank, or have another width."""
        columns = lines.columns(len(self.table.names))
        if not columns or not set(columns[0]).isdisjoint(["", " ", *self._header_row[:1]]):
            return None
        names = [name for name in self._time_names if name in lines.text]
        return None if any(name in column for name in names for column in columns) else columns

    def _fits(self, row: Row) -> bool:
        """A row with cells beyond the header has slipped. With no header, words after a row are a remark."""
        table = self.table
        extra = " ".join(row[len(table.names) :]).strip()
        if not extra or (not table.has_header and extra[0].isalpha()):
            return True
        table.too_long += 1
        if table.too_long == 1:
            self._files.warn(table.path, f"rows with too many cells were left out, the first at {row[0]!r}.")
        return False

    def _add(self, columns: list[list[str]]) -> None:
        self.table.rows += len(columns[0])
        for chosen, times in self.table.times.items():
            times.add(chosen.cells(columns))
        self._decimal = self._decimal or self._decimal_mark(columns)
        for at, builder in self._builders.items():
            builder.add(columns[at], self._decimal or ".")

    def _decimal_mark(self, columns: list[list[str]]) -> str | None:
        """The first numbers that have a mark settle it for the whole table."""
        columns = [columns[at] for at, builder in self._builders.items() if not builder.keeps_spelling]
        columns = [column for column in columns if re.search(r"[.,]\d", " ".join(column))]
        marked = (cell for row in zip(*columns, strict=True) for cell in row if "." in cell or "," in cell)
        numerals = list(islice(filter(sheets.decimal_marks, map(str.strip, marked)), _CELLS_FOR_DECIMAL))
        if (decimal := sheets.decimal_of(numerals, self._delimiter)) is None:
            cause = f"{numerals[0]!r} could have decimals or thousands"
            raise file_error(
                self.table.path, f"{cause}. Give the decimal mark with {setting_hint('decimal', ',')}."
            )
        return decimal if numerals else None

    def finish(self) -> Table:
        table = self.table
        if not table.rows:
            raise file_error(table.path, "it has no rows below its column names.")
        table.decimal = self._decimal or "."
        for at, builder in self._builders.items():
            table.columns.append(
                builder.finish(table.names[at], unit_in_name(table.names[at]) or self._units.get(at))
            )
        return table


def _padded(row: Row, width: int) -> list[str]:
    return [*row[:width], *[""] * (width - len(row))]


def times_of(files: Files, tables: list[Table], config: Config) -> tuple[list[list[RowTimes]], str]:
    """For each table its rows' times, and their ends if they have any; and the order of day and month.

    NaN marks a row to leave out, such as a total. A table with no times has its row numbers.
    """
    order, found = _date_order(files, tables, config), []
    for table in tables:
        if len(tables) > 1 and not table.times:
            hint = setting_hint("time_column", "NAME")
            raise file_error(
                table.path, f"it has no column of times, and files are joined on them. Give {hint}."
            )
        times = [
            each.finish(order, table.zone or config.transactions.timezone) for each in table.times.values()
        ]
        if len({each.columns[0] for each in table.times}) < len(times):  # an end with no date of its own
            starts, ends = (each.seconds for each in times)
            ends[ends < starts] += DAY
        found.append(times or [RowTimes(np.arange(table.rows, dtype=np.float64), np.zeros(table.rows))])
        _report_left_out(files, table, timeless=int(np.isnan(found[-1][0].seconds).sum()))
    return found, order


def _date_order(files: Files, tables: list[Table], config: Config) -> str:
    columns = (times for table in tables for times in table.times.values())
    dates = list(dict.fromkeys(text for times in columns for text in times.dates if text))
    if (stated := config.recordings.date_order or tables[0].date_order) or not dates:
        return stated or "ymd"
    try:
        return timestamps.date_order(dates, within_days=max(table.rows for table in tables) > 2 * len(dates))
    except timestamps.AmbiguousDateError as error:
        cause = f"the date {str(error)!r} could have the day, the month or the year first"
        hint = f"Say which with {setting_hint('date_order', 'dmy')}, or with mdy or ymd"
        raise file_error(files.path, f"{cause}. {hint}.") from None


def _report_left_out(files: Files, table: Table, timeless: int) -> None:
    for name, reason in table.unread.items():
        files.leave_out(name, reason, table.rows)
    for reason, rows in (("too many cells", table.too_long), ("no readable time", timeless)):
        if rows:
            files.problems.drop(table.path.name, "rejected", reason, rows)
    if timeless:
        cause = f"{timeless:,} of {table.rows:,} rows have no readable time under {table.time_names[0]}"
        if 2 * timeless > table.rows:
            raise file_error(table.path, f"{cause}. {_WRITE_TIMES}.")
        files.warn(table.path, f"{cause}, and were left out.")
    for column in [] if table.times else named.TIME.among(table.columns):
        if (first := "".join(column.texts[:1])) and not is_data(first) and any(map(str.isdigit, first)):
            files.warn(
                table.path, f"{first!r} under {column.name!r} is no time that can be read. {_WRITE_TIMES}."
            )


def describe_times(table: Table, order: str, config: Config) -> str:
    if not table.times:
        return "no times"
    said, times = [f"times from {' to '.join(table.time_names)}"], next(iter(table.times.values()))
    if any(re.fullmatch(r"\d\d?\W+(\d\d?\W+\d+|\w+\W+\d\d)", date) for date in times.dates):
        said.append(_ORDERS_IN_WORDS[order])
    if times.has_local:
        zone = table.zone or config.transactions.timezone
        said.append(f"in {zone or f'the local zone ({datetime.now().astimezone().tzname()})'}")
    return ", ".join(said)
