"""JSON Lines with a record on each line, as rtl_433, pandas and many loggers write them."""

import json
from collections.abc import Iterator
from pathlib import Path

import orjson

from gateway.config import Config
from gateway.core import sheets
from gateway.recordings.files import Files
from gateway.recordings.readers.records import Record, tables_of_records
from gateway.recordings.tabular.table import Table


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    files.passes = 2
    return tables_of_records(files, path, lambda: _records(files, path), config)


def _records(files: Files, path: Path) -> Iterator[Record]:
    unread = first = 0
    for number, line in enumerate(files.lines(path), 1):
        parser = json if "NaN" in line or "Infinity" in line else orjson  # Python's own writes these
        try:
            record = parser.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        elif line.strip() and not sheets.is_comment(line):
            unread, first = unread + 1, first or number
    if unread:
        files.warn(path, f"lines that are not JSON objects were left out ({unread:,}, from line {first}).")
