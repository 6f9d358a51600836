"""Writes an answer as Parquet, for pandas, DuckDB or Spark. It needs the `files` extra."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import click

from gateway.core.errors import GatewayError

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
