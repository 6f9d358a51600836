"""Where each version of Home Assistant's recorder keeps a state's entity, time and attributes."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from gateway.core.sheets import file_error

# Before version 2023.2 a time was text in UTC. 2440587.5 is the Julian day of 1970's start.
_TIME_FROM_TEXT = "round((julianday(last_updated) - 2440587.5) * 86400, 3)"


class RecorderQueries(NamedTuple):
    """The SQL that reads one database."""

    entities: str  # each one's key and entity id
    states: str  # for a key: the time, the state and the attributes, oldest first


def queries_for(database: sqlite3.Connection, path: Path) -> RecorderQueries:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    columns = {name for (name,) in database.execute("SELECT name FROM pragma_table_info('states')")}
    is_numbered = "states_meta" in tables and "metadata_id" in columns  # since version 2023.4
    has_times = columns & {"last_updated_ts", "last_updated"}
    if "states" not in tables or not has_times or not (is_numbered or "entity_id" in columns):
        raise file_error(
            path, "this SQLite file is not Home Assistant's database. Export its readings as CSV."
        )
    time = "last_updated_ts" if "last_updated_ts" in columns else _TIME_FROM_TEXT
    attributes = ", ".join(
        [*(name for name in ("attributes_id", "attributes") if name in columns), "NULL", "NULL"]
    )
    states = f"""
        SELECT {time} AS moment, CAST(coalesce(state, '') AS TEXT), coalesce({attributes}) FROM states
        WHERE {"metadata_id" if is_numbered else "entity_id"} = ? AND moment BETWEEN 0 AND 4e9 ORDER BY moment
    """
    if is_numbered:
        return RecorderQueries("SELECT metadata_id, entity_id FROM states_meta", states)
    return RecorderQueries(
        "SELECT DISTINCT entity_id, entity_id FROM states WHERE entity_id IS NOT NULL", states
    )
