"""One reader for each file format. A reader only decodes: it finds names, times and values.

`READERS` says how to know each format by a file's first bytes. A reader's module, and with it any library
that it needs, is imported only when a file of its format is met.
"""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gateway.config.ingest import Recordings
from gateway.recordings.readers.head import Head

# What a reader's `read(files, path, config)` gives: Tables, lots of baskets, or one Decoded.
# Messages need no reader, since the decoders of live traffic take them.
Contents = Literal["tables", "baskets", "series", "messages"]

_INFLUX_POINT = r'\w(?:[^\s,=/\\]|\\.)*+(?:,(?:[^\s\\]|\\.)++)? [^\s=]++=[-+.\d"tTfF].* \d{10,19}$'


class Reader(NamedTuple):
    """A file format."""

    title: str
    contents: Contents
    module: str
    recognises: Callable[[Head], bool]

    def read(self, *arguments: Any) -> Any:
        return import_module(f"{__name__}.{self.module}").read(*arguments)


def _starts_with(magic: bytes) -> Callable[[Head], bool]:
    return lambda head: head.data.startswith(magic)


def _has_line(pattern: str) -> Callable[[Head], bool]:
    return lambda head: any(re.match(pattern, line) for line in head.lines)


def _holds_baskets(head: Head) -> bool:
    from gateway.recordings.readers.basket_rules import holds_baskets

    return holds_baskets(head)


def _holds_labelled_readings(head: Head) -> bool:
    if not re.search(r"[^\W\d]\)? ?[:=]", head.lines[-1] + head.lines[len(head.lines) // 2]):
        return False  # which spares other files the import
    from gateway.recordings.readers.labelled import holds_labelled_readings

    return holds_labelled_readings(head)


def _holds_influx_columns(head: Head) -> bool:
    return re.match(r"name: .+\n(tags: .*\n)?time +\S.*\n----", "".join(head.lines[:4])) is not None


def _always(head: Head) -> bool:
    return True


_BINARY_READERS = (
    Reader("Home Assistant's database", "series", "recorder", _starts_with(b"SQLite format 3\0")),
    Reader("Parquet", "tables", "parquet", _starts_with(b"PAR1")),
    Reader("xlsx", "tables", "workbook", _starts_with(b"PK\3\4")),
)
_FIMI = Reader("FIMI", "baskets", "fimi", Head.holds_numbered_items)
_JSON_DOCUMENT = Reader("JSON", "tables", "json_document", Head.holds_json_document)
_NOTHING = Reader("nothing but comments", "tables", "", lambda head: not head.lines)
_MESSAGES = Reader("MQTT messages", "messages", "", Head.holds_messages)
_BASKET_LINES = Reader("text", "baskets", "basket_lines", _holds_baskets)

# The first to recognise a file reads it.
READERS = (
    *_BINARY_READERS,
    _FIMI,
    _JSON_DOCUMENT,
    _NOTHING,
    Reader("ARFF", "tables", "arff", _has_line(r"(?i)\s*@relation\s")),
    Reader("openHAB's event log", "tables", "openhab", _has_line(r"[-\d]{10} [\d:.]+ .{0,80}Event *\] - ")),
    Reader("InfluxDB's columns", "tables", "influx_columns", _holds_influx_columns),
    Reader("Influx line protocol", "tables", "influx_lines", _has_line(_INFLUX_POINT)),
    _MESSAGES,
    Reader("JSON Lines", "tables", "json_lines", Head.holds_json),
    Reader("labelled readings", "tables", "labelled", _holds_labelled_readings),
    _BASKET_LINES,
    Reader("CSV", "tables", "delimited", _always),
)


def reader_for(path: Path, settings: Recordings) -> Reader | None:
    """None for a file with nothing in it."""
    head = Head(path)
    reader = next(each for each in _allowed_by(settings) if each.recognises(head))
    return None if reader is _NOTHING else reader


def _allowed_by(settings: Recordings) -> list[Reader]:
    """The settings overrule what a file looks like."""
    if settings.layout == "messages":
        return [_NOTHING, _MESSAGES._replace(recognises=_always)]
    if settings.layout == "baskets":
        quick = [] if settings.header_line else [_FIMI]
        return [
            *_BINARY_READERS,
            *quick,
            _JSON_DOCUMENT,
            _NOTHING,
            _BASKET_LINES._replace(recognises=_always),
        ]
    columns = settings.time_column + settings.sensor_column + settings.value_column + settings.basket_column
    if settings.layout or columns or settings.header_line is not None:
        return [each for each in READERS if each.contents in ("tables", "series")]
    return list(READERS)
