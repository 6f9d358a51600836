"""JSON Lines with a flat record on each line, as rtl_433, pandas and many loggers write them."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from gateway.config import Config
from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings.files import Files
from gateway.recordings.tabular.grid import tables_of, with_known_header
from gateway.recordings.tabular.table import Table, check_cells

_DEEPEST = 4


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    """Read twice, since the last line may bring a new name."""
    files.passes = 2
    names: dict[str, None] = {}
    for count, record in enumerate(_records(files, path), 1):
        names.update(dict.fromkeys(record))
        check_cells(path, count * len(names))
    if not names:
        raise file_error(path, 'no line is a JSON object, such as {"time": 1773133200, "co2": 640}.')
    rows = ([_as_cell(record.get(name)) for name in names] for record in _records(files, path))
    yield from tables_of(files, path, chain([list(names)], rows), with_known_header(config.recordings))


def _records(files: Files, path: Path) -> Iterator[dict[str, Any]]:
    unread = first = 0
    for number, line in enumerate(files.lines(path), 1):
        parser = json if "NaN" in line or "Infinity" in line else orjson  # Python's own writes these
        try:
            record = parser.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield dict(_flattened(record, "", _DEEPEST)) if dict in map(type, record.values()) else record
        elif line.strip() and not sheets.is_comment(line):
            unread, first = unread + 1, first or number
    if unread:
        files.warn(path, f"lines that are not JSON objects were left out ({unread:,}, from line {first}).")


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _flattened(value, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name, value


def _as_cell(value: object) -> str:
    """A list is kept only if it has names in it, as a basket does."""
    if isinstance(value, list):
        return str(value) if all(isinstance(each, str) for each in value) else ""
    return "" if value is None or isinstance(value, dict) else str(value)
