"""Reads the database without changing it, and gets what it can out of a damaged one."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from gateway.core.errors import GatewayError
from gateway.store import records
from gateway.store.database import APPLICATION_ID, FORMAT, PAGE_SIZE, SCHEMA, log_of

_TABLES = ("segments", "journal")
# Ids are consecutive. Past the last one that a scan reached, this many more are tried one by one.
_IDS_TRIED = 3000
_LOG_MAGIC, _LOG_HEADER_BYTES = b"\x37\x7f\x06", 32


class Contents(NamedTuple):
    """Intact records by id."""

    segments: dict[int, bytes]
    journal: dict[int, bytes]

    def usable_journal(self) -> list[bytes]:
        """The records after the head, up to the first gap: later ones may use items that the gap listed."""
        return [self.journal[number] for number in takewhile(self.journal.__contains__, count(2))]


class DamageError(Exception):
    pass


def read_whole(path: Path) -> Contents:
    """Everything in the database, or DamageError."""
    if not path.exists() or not path.stat().st_size:  # SQLite would delete the log of such a file
        raise DamageError("its main file is missing or empty")
    path.open("rb").close()  # a matter of permissions is not damage
    try:
        with closing(sqlite3.connect(_read_only(path), uri=True)) as connection:
            _check_file(connection, path)
            contents = Contents(*(dict(connection.execute(f"SELECT * FROM {table}")) for table in _TABLES))
    except (sqlite3.Error, ValueError) as error:  # the latter when its message quotes bytes that are not text
        raise DamageError("SQLite cannot read it") from error
    _check_records(contents)
    return contents


def _read_only(path: Path) -> str:
    """A URI that makes SQLite create no file, so that it also works on a full or read-only disk."""
    uri = f"{path.absolute().as_uri()}?mode=ro"
    if not _may_hold_commits(log_of(path)):
        return f"{uri}&immutable=1"
    return f"{uri}&readonly_shm=1" if Path(f"{path}-shm").exists() else uri


def _may_hold_commits(log: Path) -> bool:
    """A kill can leave just a log's header. Read-only, SQLite tries such a log for 10 s and then fails."""
    if not log.exists() or log.stat().st_size <= _LOG_HEADER_BYTES:
        return False
    with log.open("rb") as file:
        return file.read(len(_LOG_MAGIC)) == _LOG_MAGIC


def _check_file(connection: sqlite3.Connection, path: Path) -> None:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if owner == APPLICATION_ID and FORMAT < version < 100:
        message = f"{path} has format {version}, from a later release. Upgrade, or set storage.directory."
        raise GatewayError("bad_input", message)
    if (owner, version) != (APPLICATION_ID, FORMAT):
        raise DamageError("its header is wrong")
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise DamageError("it fails SQLite's integrity check")


def _check_records(contents: Contents) -> None:
    stored = [*contents.segments.values(), *contents.journal.values()]
    if not all(map(records.is_intact, stored)):
        raise DamageError("a record fails its checksum")
    in_order = all(one.stop == other.start for one, other in pairwise(map(records.numbers, stored)))
    if (
        not in_order
        or 1 not in contents.journal
        or len(contents.usable_journal()) + 1 < len(contents.journal)
    ):
        raise DamageError("records are missing")


def salvage(path: Path) -> Contents:
    """The records that can still be reached and pass their checksums. It works on a copy."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / path.name
        for source, target in ((path, copy), (log_of(path), log_of(copy))):
            target.touch()
            if source.exists():
                shutil.copyfile(source, target)
        with copy.open("r+b") as file:
            file.write(_sound_first_page())
        with closing(sqlite3.connect(copy)) as connection:
            connection.text_factory = bytes
            return Contents(*(_reachable(connection, table) for table in _TABLES))


def _sound_first_page() -> bytes:
    """The header and schema, which are the same in every file of this format."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA)
        page = bytearray(connection.serialize()[:PAGE_SIZE])
    page[18:20] = b"\2\2"  # the file has a log
    page[28:32] = bytes(4)  # its page count is whatever its size says
    return bytes(page)


def _reachable(connection: sqlite3.Connection, table: str) -> dict[int, bytes]:
    """A scan stops at the first bad page. If one does, scan from the other end too, then ask id by id."""
    found: dict[int, bytes] = {}

    def collect(condition: str, *values: int) -> bool:
        try:
            rows = connection.execute(f"SELECT id, record FROM {table} {condition}", values)
            found.update(row for row in rows if records.is_intact(row[1]))
        except (sqlite3.Error, ValueError, MemoryError):
            return False
        return True

    if not collect("ORDER BY id"):
        collect("ORDER BY id DESC")
        ends = min(found, default=1), max(found, default=1)
        for number in {end + step for end in ends for step in range(-_IDS_TRIED, _IDS_TRIED)} - found.keys():
            collect("WHERE id = ?", number)
    return found
