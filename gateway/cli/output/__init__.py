"""One answer, printed as a table, JSON or CSV. Rows stream, so a long answer is never held as text."""

import csv
import io
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import click

from gateway.cli.errors import with_flags
from gateway.cli.main import INCOMPLETE
from gateway.client.pages import LazyList, Streamed
from gateway.core.text import printable, spreadsheet_text

# Rows written at a time. The first lot also sets a table's column widths.
LOT = 2_000
# Rich lays out about a thousand rows a second on a small machine.
MOST_WRAPPED_ROWS = 300
# Between the items in a CSV cell. No spreadsheet splits on it, as some do on ";".
CSV_JOINT = " & "

Record = Mapping[str, Any]


class Column(NamedTuple):
    """A column of a table."""

    heading: str
    show: Callable[[Any], str]  # given a record
    right: bool = False


class Prepared(NamedTuple):
    """Rows that are already the bytes of their format. A table's include its headings."""

    text: Iterator[bytes | memoryview]


class Listing(NamedTuple):
    """An answer's rows, and how they are shown."""

    records: Iterable[Record] | Prepared
    columns: Sequence[Column]  # for people
    fields: Sequence[str]  # for CSV


def print_answer(
    form: str, result: Record, listing: Listing, summary: Iterable[str] = (), advice: Iterable[str] = ()
) -> None:
    """Print the answer and its note, and end with the status that says whether it is complete."""
    notes = [with_flags(result["note"])] if result.get("note") else []
    if form == "json":
        print_json({**result, "note": notes[0]} if notes else result)
    elif form == "csv":
        print_csv(listing.records, listing.fields)
        print_lines(notes, err=True)
    else:
        printed = print_table(listing.records, listing.columns)
        lines = [*summary, *notes, *advice]
        if sys.stdout.isatty():
            width = shutil.get_terminal_size().columns
            lines = [
                part for line in lines for part in textwrap.wrap(line, width, break_on_hyphens=False) or [""]
            ]
        print_lines([""] * bool(printed and lines) + lines)
    if not result.get("complete", True):
        raise click.exceptions.Exit(INCOMPLETE)


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def print_json(result: Record) -> None:
    """Write one map on one line. A list whose rows are made as they are read is written lot by lot."""
    write = sys.stdout.write
    write("{")
    for position, (key, value) in enumerate(result.items()):
        write(f"{', ' if position else ''}{json.dumps(key)}: ")
        if isinstance(value, Prepared):
            write("[")
            _write_prepared(value)
            write("]")
        elif isinstance(value, Iterator | LazyList | Streamed):
            write("[")
            for number, lot in enumerate(_lots(value)):
                write((", " if number else "") + json.dumps(lot, check_circular=False)[1:-1])
            write("]")
        else:
            write(json.dumps(value))
    write("}\n")
    sys.stdout.flush()


def print_csv(records: Iterable[Record] | Prepared, fields: Sequence[str], *, header: bool = True) -> None:
    if header:
        _write_csv([map(_csv_cell, fields)])
    if isinstance(records, Prepared):
        _write_prepared(records)
        return
    for lot in _lots(records):
        _write_csv(zip(*([_csv_cell(row.get(name)) for row in lot] for name in fields), strict=True))


def _write_prepared(rows: Prepared) -> None:
    sys.stdout.flush()
    for part in rows.text:
        rest = memoryview(part)
        while rest:  # with PYTHONUNBUFFERED, a write may take only some
            rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.flush()


def _write_csv(rows: Iterable[Iterable[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    sys.stdout.write(text.getvalue())
    sys.stdout.flush()


def _csv_cell(value: Any) -> Any:
    if type(value) is list:
        value = CSV_JOINT.join(value)
    return spreadsheet_text(printable(value)) if type(value) is str else value


def print_table(
    records: Iterable[Record] | Prepared, columns: Sequence[Column], *, wrap: bool = True
) -> bool:
    """Return whether there was anything to print. In a pipe, a row is always one line."""
    if isinstance(records, Prepared):
        _write_prepared(records)
        return True
    lots = (cells_of(lot, columns) for lot in _lots(records))
    first = next(lots, None)
    if first is None:
        return False
    if wrap and sys.stdout.isatty() and len(first[0]) <= MOST_WRAPPED_ROWS:
        _print_wrapped(first, columns)
        return True
    line = row_format(first, columns)
    for lot in chain([[[column.heading] for column in columns], first], lots):
        sys.stdout.write("\n".join([(line % row).rstrip() for row in zip(*lot, strict=True)]) + "\n")
    sys.stdout.flush()
    return True


def cells_of(records: Sequence[Record], columns: Sequence[Column]) -> list[list[str]]:
    """By column."""
    return [list(map(printable, map(column.show, records))) for column in columns]


def row_format(cells: list[list[str]], columns: Sequence[Column]) -> str:
    """For the % operator, with columns as wide as these cells and their headings."""
    places = []
    for column, its_cells in zip(columns, cells, strict=True):
        width = max(map(len, [column.heading, *its_cells]))
        places.append(f"%{width}s" if column.right else "%s" if column is columns[-1] else f"%-{width}s")
    return "  ".join(places)


def _print_wrapped(cells: list[list[str]], columns: Sequence[Column]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column.heading, justify="right" if column.right else "left", overflow="fold")
    for row in zip(*cells, strict=True):
        table.add_row(*map(Text, row))
    Console(color_system=None if os.environ.get("NO_COLOR") else "auto").print(table)


def _lots(records: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(records)
    while lot := list(islice(remaining, LOT)):
        yield lot
