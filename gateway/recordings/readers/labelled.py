"""Lines that label each number, as sketches and scripts print them: `Humidity: 45%  Temperature: 21.5°C`."""

import re
from collections.abc import Iterator
from pathlib import Path

from gateway.config import Config
from gateway.core import sheets
from gateway.recordings import times
from gateway.recordings.files import Files
from gateway.recordings.readers.head import Head
from gateway.recordings.readers.records import Record, tables_of_records
from gateway.recordings.tabular.table import Table

# The Arduino IDE writes a time of day and an arrow.
_STAMP = re.compile(r"\[?(\d[-+\d/.:,TZ_ ]{5,34}?(?:[AP]M)?)\]?(?: -+>| -|[:,;])?\s+(?=[^\W\d])(?![AP]M\b)")
_READING = re.compile(
    r"([^\W\d][\w.()%°/]{0,40}(?: [\w.()%°/]{1,20}){0,2}) ?[:=]\s*"
    r"((?:[-+]?\d++(?:\.\d++)?|(?i:nan|on|off|true|false|open|closed)\b)"
    r"(?: ?[^\W\d]{0,3}[%°*µ/]?[^\s\d,;|:=]{0,5}\d?(?= *(?:[,;|\t]|$)| +[^\s:=]))??)"
    r"(?:[\s,;|]+(?=[^\W\d][\w.()%°/]* ?[:=])|\s*[,;|\t]\s*|  +|\s*$)"
)


def holds_labelled_readings(head: Head) -> bool:
    """Most lines do. With no times, `door=1` is an item, and so is `size:2` unless a number has decimals."""
    records = list(filter(None, map(_record, head.lines)))
    if 2 * len(records) <= len(head.lines):
        return False
    if all("time" in record for record in records):
        # FHEM's "den temperature: 21" is a device and a reading, which a long table tells apart.
        return any(len(record) > 2 or " " not in "".join(record) for record in records)
    text = "".join(head.lines)
    return re.search(r"(?::\s*| = )[-+]?\d+\.\d", text) is not None


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    files.passes = 2
    return tables_of_records(files, path, lambda: _rounds(files, path), config)


def _rounds(files: Files, path: Path) -> Iterator[Record]:
    """Lines make one record until a label comes again or the date and time change."""
    readings: Record = {}
    unread = 0
    for line in files.lines(path):
        if not (record := _record(line)):
            unread += any(map(str.isalnum, line)) and not sheets.is_comment(line)
            continue
        time = record.get("time", "")
        is_later = time != readings.get("time") and times.is_date(time)
        if readings and (is_later or readings.keys() & record.keys() - {"time"}):
            yield readings
            readings = {}
        readings |= record
    yield readings
    if unread:
        files.warn(path, f"lines with no labelled readings were left out ({unread:,}).")


def _record(line: str) -> Record:
    """Empty unless the whole line is labelled readings, perhaps after a time."""
    line, record = line.strip(), {}
    position = 0
    if stamp := _STAMP.match(line):
        time = stamp[1].strip()
        if not (times.is_date(time) or times.is_time(time) or times.read_time(time, None) > 0):
            return {}
        record["time"], position = time, stamp.end()
    while reading := _READING.match(line, position):
        record[reading[1]], position = reading[2].replace("*", "°"), reading.end()
    return record if position == len(line) else {}
