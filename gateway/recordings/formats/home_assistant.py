"""Home Assistant's database, home-assistant_v2.db, which its recorder writes."""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from gateway.config import Config
from gateway.core.arrays import Floats
from gateway.core.sheets import Labels, Vocabulary, file_error
from gateway.recordings.columns import ColumnBuilder, in_one_unit
from gateway.recordings.files import Files
from gateway.recordings.timestamps import LAST_UNIX
from gateway.sensors import home_assistant
from gateway.sensors.columns import Decoded, RawSeries
from gateway.sensors.fields import Origin

# Before version 2023.2 a time was text in UTC. 2440587.5 is the Julian day of 1970's start.
_TIME_FROM_TEXT = "round((julianday(last_updated) - 2440587.5) * 86400, 3)"
MAX_STATES = 20_000_000  # each takes about 20 bytes once read


class _RecorderQueries(NamedTuple):
    """The SQL that reads one database."""

    entities: str  # each one's key and entity id
    states: str  # for a key: the time, the state and the attributes, oldest first


def _queries_for(database: sqlite3.Connection, path: Path) -> _RecorderQueries:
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
        WHERE {"metadata_id" if is_numbered else "entity_id"} = ? AND moment BETWEEN 0 AND {LAST_UNIX}
        ORDER BY moment
    """
    if is_numbered:
        return _RecorderQueries("SELECT metadata_id, entity_id FROM states_meta", states)
    return _RecorderQueries(
        "SELECT DISTINCT entity_id, entity_id FROM states WHERE entity_id IS NOT NULL", states
    )


def read_database(files: Files, path: Path, config: Config) -> Decoded:
    """It is only read, and may be in use."""
    # With no write-ahead log beside it the database is closed, and SQLite must not make one to read it.
    path = path.resolve()
    in_use = any(path.with_name(path.name + ending).exists() for ending in ("-wal", "-journal"))
    address = f"{path.as_uri()}?mode=ro{'' if in_use else '&immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database:
            database.execute("BEGIN")  # one snapshot for all the queries
            decoded = _Recorder(database, files).read(config.items.max_sensors)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        advice = "If Home Assistant is using it, you need to be able to read its -wal and -shm files too"
        raise file_error(files.path, f"the database cannot be read ({error}). {advice}.") from None
    files.say(f"Home Assistant's database: {decoded.rows_read:,} states, each entity under its id")
    return decoded


class _Recorder:
    def __init__(self, database: sqlite3.Connection, files: Files) -> None:
        self._database, self._files = database, files
        self._vocabulary, self._rows_read = Vocabulary(), 0
        self._queries = _queries_for(database, files.path)
        self._attributes = lru_cache(maxsize=10_000)(self._fetch_attributes)

    def read(self, max_sensors: int) -> Decoded:
        path = self._files.path
        self._check_size()
        entities = self._database.execute(self._queries.entities).fetchall()
        if len(entities) > max_sensors:
            cause = f"it has more than {max_sensors:,} entities"
            raise file_error(path, f"{cause}. If that is right, raise items.max_sensors.")
        words: list[str] = []
        series: list[RawSeries] = []
        for key, entity_id in entities:
            series += self._series_of(key, str(entity_id), words)
            self._files.advance(path.stat().st_size // len(entities))
        if not series:
            raise file_error(path, "it has no sensor's states. If it is a copy, copy its -wal file too.")
        words += self._vocabulary
        return Decoded(series, True, False, self._rows_read)

    def _check_size(self) -> None:
        if self._database.execute("SELECT 1 FROM states LIMIT 1 OFFSET ?", [MAX_STATES]).fetchone():
            cause = f"it has more than {MAX_STATES:,} states, the limit"
            raise file_error(self._files.path, f"{cause}. Download a shorter period from the History panel.")

    def _fetch_attributes(self, stored: int | str | None) -> dict[str, Any]:
        """A state has its attributes' number, or before version 2022.4 their text."""
        query = "SELECT shared_attrs FROM state_attributes WHERE attributes_id = ?"
        row = self._database.execute(query, [stored]).fetchone() if isinstance(stored, int) else [stored]
        try:
            attributes = orjson.loads((row and row[0]) or "{}")
        except orjson.JSONDecodeError:
            return {}
        said = attributes.items() if isinstance(attributes, dict) else ()
        return {name: value for name, value in said if name in home_assistant.USED_ATTRIBUTES}

    def _series_of(self, key: int | str, entity_id: str, words: list[str]) -> Iterator[RawSeries]:
        if not (home_assistant.ENTITY_ID.fullmatch(entity_id) and home_assistant.holds_readings(entity_id)):
            self._files.leave_out(
                f"{home_assistant.domain_of(entity_id)}.*", "entities that are no sensors", 1
            )
            return
        if not (rows := self._database.execute(self._queries.states, [key]).fetchall()):
            return
        self._rows_read += len(rows)
        moments, states, attribute_ids = zip(*rows, strict=True)
        times = np.array(moments, np.float64)
        attributes = {each: self._attributes(each) for each in dict.fromkeys(attribute_ids)}
        if any(each.get("mode") == "password" for each in attributes.values()):
            self._files.leave_out(entity_id, "a secret", len(rows))
            return
        # An unavailable or removed entity may have lost its attributes, so the last said of each holds.
        latest = {
            key: value for each in (*attributes, attribute_ids[-1]) for key, value in attributes[each].items()
        }
        over_time = [attributes[each] for each in attribute_ids]
        state = home_assistant.origin_of(entity_id, "", latest)
        units = [str(each.get("unit_of_measurement") or "") for each in over_time] if state.unit else None
        yield self._changes(state, times, states, units, words)
        for name in filter(latest.__contains__, home_assistant.measured_attributes(entity_id)):
            values = map(home_assistant.value_of, repeat(name), states, over_time)
            texts = ["" if value is None else str(value) for value in values]
            yield self._changes(home_assistant.origin_of(entity_id, name, latest), times, texts, None, words)

    def _changes(
        self, origin: Origin, times: Floats, texts: Sequence[str], units: list[str] | None, words: list[str]
    ) -> RawSeries:
        """A row is written when the state or any attribute changes, so most rows repeat this value."""
        builder = ColumnBuilder(keeps_spelling=False)
        builder.add([text or "unknown" for text in texts], ".")
        cells = builder.finish(origin.name).readings(".", self._vocabulary)[0]
        if units:
            numbers, unit = in_one_unit(cells.numbers, Labels.of(units), origin.unit)
            origin, cells = origin._replace(unit=unit), cells._replace(numbers=numbers)
        comparable = np.nan_to_num(cells.numbers, nan=math.inf, neginf=-math.inf)
        changed = np.concatenate(([True], comparable[1:] != comparable[:-1]))
        if cells.words is not None:
            changed[1:] |= np.diff(cells.words) != 0
        return RawSeries(origin, times[changed], cells.select(changed), words)
