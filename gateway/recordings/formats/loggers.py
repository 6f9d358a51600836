"""The text formats of particular tools: InfluxDB, openHAB, serial monitors and Weka."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, pairwise, takewhile
from pathlib import Path

from gateway.config import Config
from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings import timestamps
from gateway.recordings.files import Files, Head
from gateway.recordings.formats.json import Record, tables_of_records
from gateway.recordings.table import Table, check_cells, tables_below_names
from gateway.sensors.problems import RejectedError

# A long logger's name is cut from the left, as in "[hab.event.GroupItemStateChangedEvent]".
_OPENHAB_CHANGE = re.compile(
    r"(?P<time>[-\d]{10} [\d:.]+) [^\n]{0,80}?ItemStateChangedEvent *\] - (?:Item )?'?(?P<item>\w+)'?"
    r" changed from (?P<before>.{0,200}?) to (?P<after>.{0,200}?)(?: through \w+)?(?: \(source: .*\))?$"
)
_OPENHAB_NO_STATE = {"NULL": "unknown", "UNDEF": "unknown"}
# The Arduino IDE writes a time of day and an arrow.
_LEADING_TIME = re.compile(
    r"\[?(\d[-+\d/.:,TZ_ ]{5,34}?(?:[AP]M)?)\]?(?: -+>| -|[:,;])?\s+(?=[^\W\d])(?![AP]M\b)"
)
_LABELLED_READING = re.compile(
    r"([^\W\d][\w.()%°/]{0,40}(?: [\w.()%°/]{1,20}){0,2}) ?[:=]\s*"
    r"((?:[-+]?\d++(?:\.\d++)?|(?i:nan|on|off|true|false|open|closed)\b)"
    r"(?: ?[^\W\d]{0,3}[%°*µ/]?[^\s\d,;|:=]{0,5}\d?(?= *(?:[,;|\t]|$)| +[^\s:=]))??)"
    r"(?:[\s,;|]+(?=[^\W\d][\w.()%°/]* ?[:=])|\s*[,;|\t]\s*|  +|\s*$)"
)
_ARFF_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)\s*(?:\{(.*)\})?""")
_ARFF_SPARSE_ENTRY = re.compile(r"""(\d{1,9})\s+('[^']*'|"[^"]*"|[^,}\s]+)""")


def read_influx_columns(files: Files, path: Path, config: Config) -> Iterator[Table]:
    """What InfluxDB 1's shell prints: blocks of aligned columns, each below its measurement and tags."""
    return tables_below_names(files, path, _influx_shell_rows(files.lines(path)), config)


def _influx_shell_rows(lines: Iterator[str]) -> Iterator[list[str]]:
    """As the shell's own CSV has them."""
    name = tags = ""
    starts: list[int] = []
    for line in filter(str.strip, lines):
        if line.startswith("name: "):
            name, tags, starts = line.removeprefix("name: ").strip(), "", []
        elif line.startswith("tags: "):
            tags = line.removeprefix("tags: ").strip().replace(", ", ",")
        elif not starts:
            starts = [heading.start() for heading in re.finditer(r"\S+", line)]
            yield ["name", "tags", *line.split()]
        elif not line.startswith("----"):
            yield [name, tags, *(line[start:stop].strip() for start, stop in pairwise([*starts, len(line)]))]


def read_influx_lines(files: Files, path: Path, config: Config) -> Iterator[Table]:
    """Line protocol, as InfluxDB exports it and Telegraf writes it to a file."""
    return tables_below_names(files, path, _influx_point_rows(files, path), config)


def _influx_point_rows(files: Files, path: Path) -> Iterator[list[str]]:
    """A row for each field."""
    from gateway.ingest import formats  # it brings all of `ingest`, which the other formats do without

    yield ["_time", "_measurement", "tags", "_field", "_value"]
    unread = []
    for number, line in enumerate(files.lines(path), 1):
        try:
            points = [] if line.startswith("CREATE DATABASE") else formats.parse_line_protocol(line.encode())
        except RejectedError:
            unread.append(number)
            continue
        for point in points:
            escaped = {key: value.replace(",", "\\,") for key, value in point["tags"].items()}
            tags = ",".join(f"{key}={value}" for key, value in escaped.items())
            for field, value in point["fields"].items():
                yield [str(point["time"] or ""), point["measurement"], tags, field, str(value)]
    files.warn_of_lines(path, unread, "points")


def read_openhab(files: Files, path: Path, config: Config) -> Iterator[Table]:
    """events.log, from version 2 on. Only an item's changes of state are readings."""
    changes = _openhab_changes(files, path)
    if (first := next(changes, None)) is None:
        raise file_error(path, "this log of openHAB's has no line in which an item changes. Give events.log.")
    rows = chain([["time", "item", "value"], first], changes)
    for table in tables_below_names(files, path, rows, config):
        table.on_change = True
        yield table


def _openhab_changes(files: Files, path: Path) -> Iterator[list[str]]:
    """An item's first change also tells its state from the first change in the log until then."""
    start, seen = "", set()
    for match in filter(None, map(_OPENHAB_CHANGE.match, files.lines(path))):
        time, item, before, after = match.groups()
        start = start or time
        if item not in seen and time != start and before not in _OPENHAB_NO_STATE:
            yield [start, item, before]
        seen.add(item)
        yield [time, item, _OPENHAB_NO_STATE.get(after, after)]


def holds_labelled_readings(head: Head) -> bool:
    """Most lines do. With no times, `door=1` is an item, and so is `size:2` unless a number has decimals."""
    records = list(filter(None, map(_labelled_line, head.lines)))
    if 2 * len(records) <= len(head.lines):
        return False
    if all("time" in record for record in records):
        # FHEM's "den temperature: 21" is a device and a reading, which a long table tells apart.
        return any(len(record) > 2 or " " not in "".join(record) for record in records)
    text = "".join(head.lines)
    return re.search(r"(?::\s*| = )[-+]?\d+\.\d", text) is not None


def read_labelled(files: Files, path: Path, config: Config) -> Iterator[Table]:
    """Lines that label each number, as sketches and scripts print them: `Humidity: 45%  Temp: 21.5°C`."""
    files.passes = 2
    return tables_of_records(files, path, lambda: _labelled_records(files, path), config)


def _labelled_records(files: Files, path: Path) -> Iterator[Record]:
    """Lines make one record until a label comes again or the date and time change."""
    readings: Record = {}
    unread = []
    for number, line in enumerate(files.lines(path), 1):
        if not (record := _labelled_line(line)):
            if any(map(str.isalnum, line)) and not sheets.is_comment(line):
                unread.append(number)
            continue
        time = record.get("time", "")
        is_later = time != readings.get("time") and timestamps.is_date(time)
        if readings and (is_later or readings.keys() & record.keys() - {"time"}):
            yield readings
            readings = {}
        readings |= record
    yield readings
    files.warn_of_lines(path, unread, "labelled readings")


def _labelled_line(line: str) -> Record:
    """Empty unless the whole line is labelled readings, perhaps after a time."""
    line, record = line.strip(), {}
    position = 0
    if stamp := _LEADING_TIME.match(line):
        time = stamp[1].strip()
        is_moment = timestamps.is_date(time) or timestamps.read_time(time, None) > 0
        if not (is_moment or timestamps.is_time_of_day(time)):
            return {}
        record["time"], position = time, stamp.end()
    while reading := _LABELLED_READING.match(line, position):
        record[reading[1]], position = reading[2].replace("*", "°"), reading.end()
    return record if position == len(line) else {}


def read_arff(files: Files, path: Path, config: Config) -> Iterator[Table]:
    """Weka's ARFF, dense or sparse. If its attributes only say present or absent, it holds baskets."""
    lines = (line for line in map(str.strip, files.lines(path)) if line and not line.startswith("%"))
    declarations = takewhile(lambda line: not line.lower().startswith("@data"), lines)
    with sheets.explained(path):
        attributes = [match.groups("") for match in map(_ARFF_ATTRIBUTE.match, declarations) if match]
        if not attributes:
            raise file_error(path, "this ARFF file declares no @attribute.")
        names = [name.strip("'\"").replace("\\", "") for name, _ in attributes]
        choices = [_arff_cells(listed) for _, listed in attributes]
        # What a sparse row leaves out is zero, or the first choice. A lone choice is never meant by that.
        left_out = [each[0] if len(each) > 1 else "?" if each else "0" for each in choices]
        rows = (_arff_row(path, number, line, left_out) for number, line in enumerate(lines, 1))
        for table in tables_below_names(files, path, chain([names], rows), config):
            is_tick = [len(each) == 1 for each in choices]
            table.layout = "one-hot" if 2 * sum(is_tick) > len(is_tick) else None
            yield table


def _arff_cells(text: str) -> list[str]:
    cells = next(csv.reader([text], quotechar="'", escapechar="\\", skipinitialspace=True), [])
    return [cell.strip().strip('"') for cell in cells]


def _arff_row(path: Path, number: int, line: str, left_out: list[str]) -> list[str]:
    if not line.startswith("{"):
        return _arff_cells(line)
    check_cells(path, number * len(left_out))
    row = left_out.copy()
    for position, value in _ARFF_SPARSE_ENTRY.findall(line):
        if int(position) >= len(row):
            raise file_error(path, f"row {number} of its data has attribute {position}, of only {len(row)}.")
        row[int(position)] = value.strip("'\"")
    return row
