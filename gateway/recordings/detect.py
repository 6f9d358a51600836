"""Which format a file has, judged from its first bytes and lines."""

import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from gateway.config import Config
from gateway.config.ingest import Recordings
from gateway.core import sheets
from gateway.recordings.files import Files, Head

_GRID_LINES = 20
_JSON_ARRAY = re.compile(r"""\s*\[\s*(?:\{\s*["']|\[\s*[-\d"'{\]])""")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_JSON_TABLE = re.compile(r'\[\s*[\[{]|\{\s*"\d|:\s*\[\s*"?\d{4}')
_JSON_MESSAGE = re.compile(r'"payload(_hex)?"\s*:')
_TOPIC_AND_PAYLOAD = r'(?:\d[-\d:.TZ+ ]{9,40}\s)?(?:[^\s,;"=]*[^\W\d][^\s,;"=]*/[^\s,;"=]*|\S+(?= \{)) .'
_UNIX_TIME_ROWS = re.compile(rb"(?:\s*1\d{9}(?:\d{3})*[ \t][^\n]*\n){2}")
_INFLUX_POINT = r'\w(?:[^\s,=/\\]|\\.)*+(?:,(?:[^\s\\]|\\.)++)? [^\s=]++=[-+.\d"tTfF].* \d{10,19}$'
_OPENHAB_EVENT = r"[-\d]{10} [\d:.]+ .{0,80}Event *\] - "

Test = Callable[[Head], bool]


class Format(NamedTuple):
    """A file format. Its module, and any library that this needs, is imported only when it is used."""

    title: str
    contents: Literal["tables", "baskets", "series", "messages"]
    recognises: Test
    reader: str = ""  # as "module:function" under formats/. Messages go to the decoders of live traffic

    def read(self, files: Files, path: Path, config: Config) -> Any:
        """Tables, chunks of baskets or one `Decoded`, as `contents` says."""
        return _from_formats(self.reader)(files, path, config)


def _from_formats(name: str) -> Any:
    return resolve_name(f"gateway.recordings.formats.{name}")


def _starts_with(magic: bytes) -> Test:
    return lambda head: head.data.startswith(magic)


def _has_line(pattern: str) -> Test:
    return lambda head: any(map(re.compile(pattern).match, head.lines))


def _holds_numbered_items(head: Head) -> bool:
    only_numbers = not head.data.translate(None, b"0123456789 \t\r\n")
    if not only_numbers or not head.data.strip() or _UNIX_TIME_ROWS.match(head.data):
        return False
    return not sheets.fill_a_grid([line.split() for line in head.data.split(b"\n", _GRID_LINES)[:-1]])


def _holds_json_lines(head: Head) -> bool:
    return any(map(_JSON_OBJECT.match, head.lines[:3]))


def _holds_json_document(head: Head) -> bool:
    """An array, an object over several lines, or one line with a table within it."""
    text = "".join(sheets.uncommented_lines(head.text)).strip()
    if not _JSON_OBJECT.match(text):
        return _JSON_ARRAY.match(text) is not None
    first, _, others = text.partition("\n")
    if others:
        return first.rstrip().endswith(("{", "[", ",")) and '\n{"' not in text
    return _JSON_TABLE.search(text) is not None and not _JSON_MESSAGE.search(text)


def _holds_messages(head: Head) -> bool:
    """Mostly lines that start with a topic, or JSON with a topic and a payload."""
    starts_with_topic = re.compile(_TOPIC_AND_PAYLOAD).match
    if head.suffix != ".csv" and 2 * len(list(filter(starts_with_topic, head.lines))) > len(head.lines):
        return True
    return _holds_json_lines(head) and any(
        '"topic"' in line and _JSON_MESSAGE.search(line) for line in head.lines
    )


def _holds_influx_columns(head: Head) -> bool:
    return re.match(r"name: .+\n(tags: .*\n)?time +\S.*\n----", "".join(head.lines[:4])) is not None


def _holds_labelled_readings(head: Head) -> bool:
    has_labels = re.search(r"[^\W\d]\)? ?[:=]", head.lines[-1] + head.lines[len(head.lines) // 2])
    return bool(has_labels and _from_formats("loggers:holds_labelled_readings")(head))


def _holds_baskets(head: Head) -> bool:
    return bool(_from_formats("baskets:holds_baskets")(head))


def _always(head: Head) -> bool:
    return True


_BINARY = (
    Format("database", "series", _starts_with(b"SQLite format 3\0"), "home_assistant:read_database"),
    Format("Parquet", "tables", _starts_with(b"PAR1"), "arrow:read_parquet"),
    Format("xlsx", "tables", _starts_with(b"PK\3\4"), "spreadsheets:read_workbook"),
)
_FIMI = Format("FIMI", "baskets", _holds_numbered_items, "baskets:read_fimi")
_JSON_DOCUMENT = Format("JSON", "tables", _holds_json_document, "json:read_document")
_EMPTY = Format("nothing but comments", "tables", lambda head: not head.lines)
_MESSAGES = Format("MQTT messages", "messages", _holds_messages)
_BASKET_LINES = Format("text", "baskets", _holds_baskets, "baskets:read_baskets")

# A file has the first format that recognises it.
_FORMATS = (
    *_BINARY,
    _FIMI,
    _JSON_DOCUMENT,
    _EMPTY,
    Format("ARFF", "tables", _has_line(r"(?i)\s*@relation\s"), "loggers:read_arff"),
    Format("openHAB's event log", "tables", _has_line(_OPENHAB_EVENT), "loggers:read_openhab"),
    Format("InfluxDB's columns", "tables", _holds_influx_columns, "loggers:read_influx_columns"),
    Format("Influx line protocol", "tables", _has_line(_INFLUX_POINT), "loggers:read_influx_lines"),
    _MESSAGES,
    Format("JSON Lines", "tables", _holds_json_lines, "json:read_lines"),
    Format("labelled readings", "tables", _holds_labelled_readings, "loggers:read_labelled"),
    _BASKET_LINES,
    Format("CSV", "tables", _always, "spreadsheets:read_csv"),
)


def format_of(path: Path, settings: Recordings) -> Format | None:
    """None for a file with nothing in it."""
    head = Head(path)
    found = next(each for each in _allowed_by(settings) if each.recognises(head))
    return None if found is _EMPTY else found


def _allowed_by(settings: Recordings) -> list[Format]:
    """The settings overrule what a file looks like."""
    if settings.layout == "messages":
        return [_EMPTY, _MESSAGES._replace(recognises=_always)]
    if settings.layout == "baskets":
        fimi = [] if settings.header_line else [_FIMI]
        return [*_BINARY, *fimi, _JSON_DOCUMENT, _EMPTY, _BASKET_LINES._replace(recognises=_always)]
    columns = settings.time_column + settings.sensor_column + settings.value_column + settings.basket_column
    if settings.layout or columns or settings.header_line is not None:
        return [each for each in _FORMATS if each.contents in ("tables", "series")]
    return list(_FORMATS)
