"""Records that each name their own fields, as a table with a column for every name."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from gateway.config import Config
from gateway.core.sheets import file_error
from gateway.recordings.entities import MEASURED_ATTRIBUTES, domain_of
from gateway.recordings.files import Files
from gateway.recordings.tabular.grid import tables_of, with_known_header
from gateway.recordings.tabular.table import Table, check_cells

Record = dict[str, Any]

_DEEPEST = 4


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
    return tables_of(files, path, chain([list(names)], rows), with_known_header(config.recordings))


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
    measured = MEASURED_ATTRIBUTES.get(domain_of(str(state["entity_id"])), ())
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
