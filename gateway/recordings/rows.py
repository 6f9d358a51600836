"""Rows of text, from a CSV file, a workbook or a log, gathered into tables."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

from gateway.config.ingest import Recordings
from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings.columns import ColumnBuilder
from gateway.recordings.files import Files
from gateway.recordings.header import (
    Header,
    Row,
    find_header,
    has_times_across,
    is_data,
    names_of,
    numbered_names,
    time_position,
    turned,
    with_groups,
)
from gateway.recordings.table import Table, setting_hint
from gateway.recordings.time_columns import TimeColumns
from gateway.recordings.timestamps import order_named_in, zone_named_in
from gateway.recordings.units import is_unit, unit_in_name
from gateway.sensors.secrets import is_secret

_SPEAKS_OF_ZONE = re.compile(r"(?i)time ?_?zone|\btz\b|times? (are )?in\b|(utc|gmt)[ _]?offset")


def read_remarks(table: Table, times: list[TimeColumns], above: Sequence[Row], below: Sequence[Row]) -> None:
    """`below` holds the rows between the names and the data, each as wide as the table."""
    lines = [", ".join(filter(None, row)) for row in above]
    of_time = [row[at] for each in times for at in each.columns for row in (table.names, *below)]
    # The zone may stand on the line after the word, where metadata has a header of its own.
    of_zone = [" ".join(lines[at : at + 2]) for at, line in enumerate(lines) if _SPEAKS_OF_ZONE.search(line)]
    table.zone = next(filter(None, map(zone_named_in, [" ".join(of_time), *of_zone])), table.zone)
    table.date_order = next(filter(None, map(order_named_in, [*of_time, *lines])), None)
    if grouped := next((line.split(",") for line in lines if line.startswith("group,")), None):
        flagged = (name for name, flag in zip(table.names, grouped, strict=False) if flag == "true")
        table.tags = sorted(name for name in flagged if not name.startswith("_") and not is_secret(name))
    table.titles = _titles_in(lines)


def units_in(below: Sequence[Row]) -> dict[int, str]:
    """By column, from the row just below the names."""
    units = [cell.strip("()[]") if cell.strip("-=+: ") else "" for cell in below[0]] if below else []
    return {at: unit for at, unit in enumerate(units) if unit and not is_data(unit)}


def _titles_in(lines: Sequence[str]) -> dict[str, str]:
    """A key above the table, with lines like `[5] 'Back door'` or `5: Back door`."""
    entries = (re.fullmatch(r"""(?:\[(\d+)\]|(\d+) ?[:=]) *['"]?(.+?)['"]?""", line) for line in lines)
    return {entry[1] or entry[2]: entry[3] for entry in entries if entry}


_FIRST_ROWS = 300
_CELLS_A_CHUNK = 10_000  # small enough to stay in the processor's cache
_FEWEST_ROWS, _MOST_ROWS = 100, 600  # more at once keep the garbage collector busy
_CELLS_FOR_DECIMAL = 200


def tables_of(
    files: Files,
    path: Path,
    rows: Iterable[Row],
    settings: Recordings,
    delimiter: str = ",",
    comments: Sequence[str] = (),
) -> Iterator[Table]:
    """A file is one table, unless a header with other names starts another, as in InfluxDB's exports."""
    unread, put_back = iter(rows), iter(list[Row]())
    above = [*([line] for line in comments), *islice(unread, max((settings.header_line or 0) - 1, 0))]
    shares_file = False
    while True:
        remaining: Iterator[Row] = filter(any, chain(put_back, unread))
        first = [row for row in islice(remaining, _FIRST_ROWS) if "".join(row).strip()]
        if not first:
            raise file_error(path, "there is no data in it.")
        if not settings.layout and has_times_across(first):
            remaining = iter(turned([*first, *remaining]))
            first = list(islice(remaining, _FIRST_ROWS))
        gatherer = _Gatherer(files, path, settings, delimiter)
        read_too_far = gatherer.gather(gatherer.start(first, above), remaining)
        table = gatherer.finish()
        table.shares_file = shares_file = shares_file or bool(read_too_far)
        yield table
        if not read_too_far:
            return
        put_back = iter([*read_too_far, *put_back])
        settings = settings.model_copy(update={"header_line": 1})


class _Gatherer:
    """Reads one table."""

    def __init__(self, files: Files, path: Path, settings: Recordings, delimiter: str) -> None:
        self._files, self._path, self._settings, self._delimiter = files, path, settings, delimiter
        self._decimal: str | None = settings.decimal

    def start(self, first: list[Row], above: list[Row]) -> list[Row]:
        """Learn the columns from the first rows, and return those of them that are data."""
        tidy = [list(map(sheets.tidy, row)) for row in first]
        header = _header_among(tidy, self._settings)
        own = [] if header.names is None else tidy[header.names]
        self._header = [] if header.names is None else first[header.names]
        self._time_words = frozenset(name for name in own if name in named.TIME)
        body = [row for row in tidy[header.body :] if row != own]
        body = body[: self._next_header_in(body)]
        if not body:
            raise file_error(self._path, "it has no rows below its column names.")
        widths = Counter(map(len, body))
        width = max(widths) if self._settings.layout == "baskets" else widths.most_common(1)[0][0]
        grouped = with_groups(tidy, header)
        names = names_of(self._path, grouped or own, body) if own else numbered_names(width)
        table = self._table = Table(
            self._path, names, has_header=header.names is not None, layout=self._settings.layout
        )
        sample = [
            _padded(row, len(names)) for row in body if not table.has_header or not any(row[len(names) :])
        ]
        if 2 * len(sample) < len(body):
            raise file_error(self._path, "its rows have more cells than it has column names.")
        self._times, kept = table.choose_times(list(zip(*sample, strict=True)), self._settings)
        given = (*self._settings.sensor_column, *self._settings.basket_column)
        self._builders = {
            at: ColumnBuilder(names[at] in given or named.may_hold_names(names[at])) for at in kept
        }
        below = tidy[header.names + 1 : header.body] if header.names is not None else []
        if grouped:
            below = [row for row in below if any(is_unit(cell.strip("()[]")) for cell in row)]
        below = [_padded(row, len(names)) for row in below]
        above = [*above, *tidy[: header.body if header.names is None else header.names]]
        read_remarks(table, self._times, above, below)
        self._units = units_in(below)
        return first[header.body :]

    def _next_header_in(self, rows: Sequence[Row]) -> int | None:
        """A header has this one's name for the time, and no time."""
        words = self._time_words
        naming = (at for word in words for at, row in enumerate(rows) if word in row)
        return min((at for at in naming if time_position(rows[at]) is None), default=None)

    def gather(self, body: Iterable[Row], remaining: Iterator[Row]) -> list[Row]:
        """Take rows up to a different header. Return that header and the rows already read past it."""
        size = min(max(_CELLS_A_CHUNK // len(self._table.names), _FEWEST_ROWS), _MOST_ROWS)
        for chunk in chain([list(body)], iter(lambda: list(islice(remaining, size)), [])):
            if self._header in chunk:
                chunk = [row for row in chunk if row != self._header]
            stop = self._next_header_in(chunk)
            self._take(self._squared(chunk[:stop]))
            if stop is not None:
                return chunk[stop:]
        return []

    def _squared(self, rows: list[Row]) -> list[Row]:
        """Rows of the header's width. One with cells beyond it has slipped, and is left out."""
        width = len(self._table.names)
        if set(map(len, rows)) == {width}:
            return rows
        return [_padded(row, width) for row in rows if self._fits(row)]

    def _fits(self, row: Row) -> bool:
        table = self._table
        extra = " ".join(row[len(table.names) :]).strip()
        # With no header to say how wide a row is, words after it are a remark.
        if extra and (table.has_header or not extra[0].isalpha()):
            table.too_long += 1
            if table.too_long == 1:
                self._files.warn(
                    self._path, f"rows with too many cells were left out, the first at {row[0]!r}."
                )
            return False
        return bool("".join(row).strip())

    def _take(self, rows: list[Row]) -> None:
        if not rows:
            return
        # zip(*rows) makes an object for each row, which sets off the garbage collector.
        columns = [list(map(itemgetter(at), rows)) for at in range(len(self._table.names))]
        self._table.rows += len(rows)
        for times, chosen in zip(self._table.times, self._times, strict=True):
            times.add(chosen.cells(columns))
        measured = [columns[at] for at, builder in self._builders.items() if not builder.keeps_spelling]
        decimal = self._decimal or self._decimal_mark(measured)
        for at, builder in self._builders.items():
            builder.add(columns[at], decimal)

    def _decimal_mark(self, columns: Sequence[Sequence[str]]) -> str:
        """The first numbers that have a mark settle it for the whole table."""
        columns = [column for column in columns if re.search(r"[.,]\d", " ".join(column))]
        marked = (cell for row in zip(*columns, strict=True) for cell in row if "." in cell or "," in cell)
        numerals = list(islice(filter(sheets.decimal_marks, map(str.strip, marked)), _CELLS_FOR_DECIMAL))
        decimal = sheets.decimal_of(numerals, self._delimiter)
        if decimal is None:
            cause = f"{numerals[0]!r} could have decimals or thousands"
            raise file_error(
                self._path, f"{cause}. Give the decimal mark with {setting_hint('decimal', ',')}."
            )
        self._decimal = decimal if numerals else None
        return decimal

    def finish(self) -> Table:
        table = self._table
        if not table.rows:
            raise file_error(self._path, "it has no rows below its column names.")
        table.decimal = self._decimal or "."
        for at, builder in self._builders.items():
            name = table.names[at]
            table.columns.append(builder.finish(name, unit_in_name(name) or self._units.get(at)))
        return table


def _header_among(rows: list[list[str]], settings: Recordings) -> Header:
    if settings.header_line is not None:
        return Header(0, 1) if settings.header_line else Header(None, 0)
    if settings.layout == "baskets" and not (named.are_places(rows[0]) or named.are_positions(rows[0])):
        return Header(None, 0)
    return find_header(rows)


def _padded(row: Row, width: int) -> list[str]:
    return [*row[:width], *[""] * (width - len(row))]


def with_known_header(settings: Recordings) -> Recordings:
    """For a format whose first row is certain to be its names, and whose numbers have a point."""
    return settings.model_copy(update={"header_line": 1, "decimal": settings.decimal or "."})
