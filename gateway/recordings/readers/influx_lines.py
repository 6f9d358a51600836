"""Influx line protocol, as InfluxDB exports it and Telegraf writes it to a file."""

from collections.abc import Iterator
from pathlib import Path

from gateway.config import Config
from gateway.ingest import formats
from gateway.recordings.files import Files
from gateway.recordings.tabular.grid import tables_of, with_known_header
from gateway.recordings.tabular.table import Table
from gateway.sensors.problems import RejectedError


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    return tables_of(files, path, _rows(files, path), with_known_header(config.recordings))


def _rows(files: Files, path: Path) -> Iterator[list[str]]:
    """A row for each field."""
    yield ["_time", "_measurement", "tags", "_field", "_value"]
    unread = first = 0
    for number, line in enumerate(files.lines(path), 1):
        try:
            points = [] if line.startswith("CREATE DATABASE") else formats.parse_line_protocol(line.encode())
        except RejectedError:
            unread, first = unread + 1, first or number
            continue
        for point in points:
            escaped = {key: value.replace(",", "\\,") for key, value in point["tags"].items()}
            tags = ",".join(f"{key}={value}" for key, value in escaped.items())
            for field, value in point["fields"].items():
                yield [str(point["time"] or ""), point["measurement"], tags, field, str(value)]
    if unread:
        files.warn(path, f"lines that are not points were left out ({unread:,}, from line {first}).")
