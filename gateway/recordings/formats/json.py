"""JSON Lines, and JSON documents as web APIs and pandas write them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from gateway.config import Config
from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings.baskets import chunk_of_lists
from gateway.recordings.files import Files
from gateway.recordings.header import numbered_names, time_position
from gateway.recordings.table import Table, check_cells, tables_below_names
from gateway.sensors.home_assistant import measured_attributes

Record = dict[str, Any]

MAX_DOCUMENT_MB = 100  # its objects take up to ten times as much
_SPACE = re.compile(r"\s*")
_DEEPEST = 4  # the levels of objects whose names are joined, as in air.temperature


def tables_of_records(
    files: Files, path: Path, records: Callable[[], Iterable[Record]], config: Config
) -> Iterator[Table]:
    """`records` is called twice, since the last record may bring a new name."""
    names: dict[str, None] = {}
    for count, record in enumerate(map(_flat, records()), 1):
        names.update(dict.fromkeys(record))
        check_cells(path, count * len(names))
    if not names:
        raise file_error(path, 'it has no records, such as {"time": 1773133200, "co2": 640}.')
    rows = ([_as_cell(record.get(name)) for name in names] for record in map(_flat, records()))
    return tables_below_names(files, path, chain([list(names)], rows), config)


def _is_entity_state(record: Record) -> bool:
    """Whether it is a state as Home Assistant's API gives it."""
    return "entity_id" in record and "state" in record and isinstance(record.get("attributes"), dict)


def _flat(record: Record) -> Record:
    if dict not in map(type, record.values()):
        return record
    return _entity_row(record) if _is_entity_state(record) else dict(_flattened(record, "", _DEEPEST))


def _entity_row(state: Record) -> Record:
    """As the History panel's download has it, and with the unit."""
    said = state["attributes"]
    measured = measured_attributes(str(state["entity_id"]))
    return {
        "entity_id": state["entity_id"],
        "state": None if said.get("mode") == "password" else state["state"],
        "last_changed": state.get("last_updated") or state.get("last_changed"),
        "unit": said.get("unit_of_measurement"),
        **{name: said[name] for name in measured if name in said},
    }


def _flattened(record: Record, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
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


def read_lines(files: Files, path: Path, config: Config) -> Iterator[Table]:
    files.passes = 2
    return tables_of_records(files, path, lambda: _records_on_lines(files, path), config)


def _records_on_lines(files: Files, path: Path) -> Iterator[Record]:
    unread = []
    for number, line in enumerate(files.lines(path), 1):
        parser = json if "NaN" in line or "Infinity" in line else orjson  # Python's own writes these
        try:
            record = parser.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        elif line.strip() and not sheets.is_comment(line):
            unread.append(number)
    files.warn_of_lines(path, unread, "JSON objects")


def read_document(files: Files, path: Path, config: Config) -> Iterator[Table]:
    files.check_size(path, MAX_DOCUMENT_MB, "a JSON document")
    try:
        documents = list(_documents("".join(sheets.uncommented_lines(sheets.text_of(files.content(path))))))
        document = documents[0] if len(documents) == 1 else documents
        if _are_baskets(document):
            yield Table(path, ["items"], rows=len(document), baskets=chunk_of_lists(document))
        else:
            yield from tables_of_records(files, path, lambda: _records(document), config)
    except json.JSONDecodeError as error:
        cause = f"broken JSON at line {error.lineno}, column {error.colno} ({error.msg})"
        raise file_error(path, f"{cause}. Export it again.") from None
    except RecursionError:
        raise file_error(path, "this JSON is nested too deeply. Export it as CSV.") from None
    files.advance(path.stat().st_size)


def _documents(text: str) -> Iterator[Any]:
    """There are several where jq printed them, or where pages of an API were put end to end."""
    decoder, position = json.JSONDecoder(parse_int=_whole_number), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        document, position = decoder.raw_decode(text, space.end())
        yield document


def _whole_number(digits: str) -> int | float:
    """Python refuses to make an int of thousands of digits."""
    return int(digits) if len(digits) < 100 else float(digits)


def _is_list_of(node: Any, kind: type) -> bool:
    return isinstance(node, list) and bool(node) and all(isinstance(each, kind) for each in node)


def _is_row(node: Any) -> bool:
    return isinstance(node, list) and not any(isinstance(each, list | dict) for each in node)


def _is_moment(value: Any) -> bool:
    return time_position([str(value)]) is not None


def _are_baskets(document: Any) -> bool:
    """Lists of names or whole numbers, of which the last has no time."""
    if not _is_list_of(document, list) or any(map(_is_moment, document[-1])):
        return False
    return set(map(type, chain.from_iterable(document))) <= {str, int, type(None)}


def _records(node: Any) -> Iterator[Record]:
    """Whatever only wraps the records is left out."""
    if isinstance(node, dict):
        yield from _table_in(node) or _wrapped_records(node)
    elif _is_list_of(node, list) and all(map(_is_row, node)):
        yield from _rows_as_records(node)
    elif isinstance(node, list):
        yield from _listed_records(node)


def _listed_records(elements: list[Any]) -> Iterator[Record]:
    entity: Record = {}
    for element in elements:
        if not isinstance(element, dict):
            yield from _records(element)
        elif "state" in element and (entity or "entity_id" in element):
            # Home Assistant's shorter answer names an entity only in its first state.
            entity = {key: element.get(key, entity.get(key)) for key in ("entity_id", "attributes")}
            yield entity | element
        elif table := _table_in(element):
            yield from table
        else:
            yield from _with_inner_records(element)


def _with_inner_records(element: Record) -> list[Record]:
    """A sensor with its readings, or an order with its items, gives a record for each of those."""
    if not (tables := _tables_within(element)):
        return [element]
    inner = list(_wrapped_records(element))
    about = {key: value for key, value in element.items() if key not in tables}
    untimed = {key: value for key, value in about.items() if not _is_moment(value)}
    if inner and any(map(_is_moment, inner[0].values())):
        # InfluxDB's records name their series themselves.
        return inner if "tags" in inner[0] else [untimed | record for record in inner]
    is_reading = len(untimed) < len(about) and not any(key in named.BASKET for key in about)
    return [element] if is_reading else [record | about for record in inner]


def _wrapped_records(wrapper: Record) -> Iterator[Record]:
    """Where it has several tables, each is a device's. A unit beside them holds for their records."""
    inner = _tables_within(wrapper)
    units = {key: value for key, value in wrapper.items() if key in named.UNIT and isinstance(value, str)}
    for key in inner:
        for record in _records(wrapper[key]):
            yield ({"device_name": key} if len(inner) > 1 else {}) | units | record
    if not inner:
        yield wrapper


def _tables_within(node: Record) -> list[str]:
    return [key for key, value in node.items() if _holds_table(value)]


def _holds_table(node: Any) -> bool:
    if isinstance(node, dict):
        return bool(_table_in(node) or _tables_within(node))
    return _is_list_of(node, dict) or _is_list_of(node, list)


def _table_in(node: Record) -> list[Record]:
    """The records of an object that is itself a table. Any other object has none."""
    values = list(node.values())
    rows = node.get("values", node.get("data"))
    if _is_list_of(node.get("columns"), str) and _is_list_of(rows, list):
        return _below_columns(node, node["values" if "values" in node else "data"])
    if _is_list_of(values, dict) and all(map(_is_moment, node)):  # pandas's orient="index"
        return [{"time": key} | record for key, record in node.items()]
    if _is_list_of(values, dict) and _is_index(list(values[0])):  # pandas's default
        index = dict.fromkeys(chain.from_iterable(values))
        timed = all(map(_is_moment, index))
        return [
            ({"time": key} if timed else {}) | {name: column.get(key) for name, column in node.items()}
            for key in index
        ]
    are_columns = all(map(_is_row, values)) and len(set(map(len, values))) == 1
    if are_columns and any(name in named.TIME for name in node):
        return [dict(zip(node, row, strict=True)) for row in zip(*values, strict=True)]
    return []


def _is_index(keys: list[str]) -> bool:
    return len(keys) > 1 and all(key.isdecimal() or _is_moment(key) for key in keys)


def _below_columns(node: Record, rows: list[list[Any]]) -> list[Record]:
    """pandas's orient="split", or a series of InfluxDB 1, which is named as in its CSV."""
    series: Record = {}
    if "name" in node:
        tags = node["tags"].items() if isinstance(node.get("tags"), dict) else ()
        series = {"name": node["name"], "tags": ",".join(f"{tag}={value}" for tag, value in tags)}
    records = [series | dict(zip(node["columns"], row, strict=False)) for row in rows]
    if isinstance(index := node.get("index"), list) and all(map(_is_moment, index)):
        return [{"time": time} | record for time, record in zip(index, records, strict=False)]
    return records


def _rows_as_records(rows: list[list[Any]]) -> Iterator[Record]:
    """Rows below a header, or with none, as in Prometheus's pairs of a time and a value."""
    names = numbered_names(max(map(len, rows)))
    time = time_position(list(map(str, rows[-1])))
    if _is_list_of(rows[0], str) and not any(map(_is_moment, rows[0])):
        names, *rows = rows
    elif time is not None:
        names = ["value"] * 2 if len(names) == 2 else names
        names[time] = "time"
    return (dict(zip(names, row, strict=False)) for row in rows)
