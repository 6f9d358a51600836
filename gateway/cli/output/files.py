"""Answers written as text or Parquet files. They tell when a home is empty, so they are private."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

import click

from gateway.cli import options
from gateway.core.errors import GatewayError

OWNER_ONLY = 0o600

output_option = click.option(
    "--output", "-o", type=options.OUTPUT_FILE, help="Write to this file, which only you can read."
)


def _restrict(descriptor: int) -> None:
    """A pipe or a terminal is left alone, and a FAT memory stick has no permissions to set."""
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        with suppress(PermissionError):
            os.fchmod(descriptor, OWNER_ONLY)


@contextmanager
def private_file(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file for writing. One that exists already becomes private too."""
    encoding = None if "b" in mode else "utf-8"
    try:
        file = open(path, mode, encoding=encoding, opener=partial(os.open, mode=OWNER_ONLY))  # noqa: SIM115
    except OSError as error:
        raise GatewayError("bad_input", f"Cannot write {path}: {error.strerror}.") from None
    with file:
        _restrict(file.fileno())
        yield file


@contextmanager
def printing_to(path: Path | None) -> Iterator[None]:
    """Send what is printed to a private file. Without a path, a new file made by `> FILE` becomes private."""
    if path and str(path) != "-":
        with private_file(path) as file, redirect_stdout(file):
            yield
        return
    with suppress(OSError):  # standard output may have no descriptor
        if os.fstat(sys.stdout.fileno()).st_size == 0:
            _restrict(sys.stdout.fileno())
    yield


# A time is given in Unix seconds. None is a missing value in any column.
ColumnType = Literal["whole", "number", "text", "texts", "time"]
Lot = Mapping[str, Sequence[Any]]  # some rows, column by column


def chosen_format(form: str, output: Path | None) -> str:
    """Without --format, the suffix of --output decides."""
    suffix = output.suffix.lower().lstrip(".") if output else ""
    return suffix if form == "table" and suffix in ("csv", "json", "parquet") else form


def print_parquet(columns: Mapping[str, ColumnType], lots: Iterable[Lot]) -> None:
    """Write to standard output, a row group for each lot. `saving.printing_to` makes that a file."""
    if sys.stdout.isatty():
        raise click.UsageError("Parquet is not text. Add --output FILE.parquet.")
    import pyarrow as pa
    from pyarrow import parquet

    types = {
        "whole": pa.int64(),
        "number": pa.float64(),
        "text": pa.string(),
        "texts": pa.list_(pa.string()),
        "time": pa.timestamp("us", "UTC"),  # Spark reads no nanoseconds
    }
    schema = pa.schema([(name, types[kind]) for name, kind in columns.items()])
    try:
        with parquet.ParquetWriter(sys.stdout.buffer, schema) as writer:
            for lot in lots:
                cells = {
                    name: _microseconds(lot[name]) if kind == "time" else lot[name]
                    for name, kind in columns.items()
                }
                writer.write_table(pa.table(cells, schema))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GatewayError(
            "bad_input", f"Cannot write the Parquet file: {error.strerror or error}."
        ) from None


def _microseconds(times: Sequence[float | None]) -> list[int | None]:
    return [round(time * 1e6) if time else None for time in times]
