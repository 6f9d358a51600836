"""One reader for each file format. A reader only decodes: it finds names, times and values.

`READERS` says how to know each format by a file's first bytes. A reader's module, and with it any library
that it needs, is imported only when a file of its format is met.
"""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gateway.config.recordings import Recordings
from gateway.core.sheets import file_error
from gateway.recordings.head import Head

# What a reader's `read(files, path, config)` gives: Tables, lots of baskets, or one Decoded.
# Messages need no reader, since the decoders of live traffic take them.
Contents = Literal["tables", "baskets", "series", "messages"]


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
    from gateway.recordings.basket_rules import holds_baskets

    return holds_baskets(head)


_MESSAGES = Reader("MQTT messages", "messages", "", Head.holds_messages)
_BASKET_LINES = Reader("text", "baskets", "basket_lines", _holds_baskets)
_DELIMITED = Reader("CSV", "tables", "delimited", lambda head: True)

# The first to recognise a file reads it.
READERS = (
    Reader("Home Assistant's database", "series", "recorder", _starts_with(b"SQLite format 3\0")),
    Reader("Parquet", "tables", "parquet", _starts_with(b"PAR1")),
    Reader("an Excel workbook", "tables", "workbook", _starts_with(b"PK\3\4")),
    Reader("FIMI", "baskets", "fimi", Head.holds_numbered_items),
    Reader("ARFF", "tables", "arff", _has_line(r"(?i)\s*@relation\s")),
    Reader("openHAB's event log", "tables", "openhab", _has_line(r"[-\d]{10} [\d:.]+ .{0,80}Event *\] - ")),
    _MESSAGES,
    Reader("JSON Lines", "tables", "json_lines", Head.holds_json),
    _BASKET_LINES,
    _DELIMITED,
)
_CSV_FLAGS = ("header_line", "time_column", "sensor_column", "value_column", "basket_column")


def reader_for(path: Path, settings: Recordings) -> Reader | None:
    """None for a file with nothing in it."""
    head = Head(path)
    if not head.data.strip():
        return None
    if settings.layout == "messages":
        return _MESSAGES
    says_table = settings.layout != "baskets" and (
        settings.layout or any(getattr(settings, flag) not in (None, ()) for flag in _CSV_FLAGS)
    )
    for reader in READERS:
        if reader is _BASKET_LINES and not head.lines:
            return None
        if reader is _BASKET_LINES and settings.layout == "baskets":
            return reader
        overruled = says_table if reader.contents == "baskets" else reader is _MESSAGES and settings.layout
        if not overruled and reader.recognises(head):
            return reader
    raise file_error(path, "its format is not known.")
