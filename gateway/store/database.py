"""The state directory and its SQLite file.

A commit appends one record to `journal`, which dirties as few pages as a commit can. Now and then the journal
is folded: its transactions become `segments`, its readings become `runs`, and it starts again from one record
of the whole held state. A segment names its own items, so damage to one costs no other. A journal record
lists only the items new to the journal.
"""

import fcntl
import os
import sqlite3
import stat
import tempfile
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from gateway.core.errors import GatewayError
from gateway.store import records
from gateway.store.segments import SegmentChanges

FILE_NAME = "window.db"
FORMAT = 2
APPLICATION_ID = 0x44535347  # "DSSG"
# The log takes whole pages, and most commits are about a kilobyte. This spares an SD card.
PAGE_SIZE = 1024
FILE_MODE = 0o640
_NUMBER_BYTES = 8  # of the transaction number in the file `durable`

SCHEMA = f"""
PRAGMA page_size = {PAGE_SIZE};
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE segments (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
"""
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 2097152;
"""


class Fold(NamedTuple):
    """One transaction that replaces the journal. It is safe to repeat."""

    head: bytes  # the journal's new first record
    segments: SegmentChanges
    dead_runs: Iterable[int]
    new_runs: Mapping[int, bytes]


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def files_of(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in ("-wal", "-shm", "-journal", "")]


def sync(path: Path) -> None:
    """Make a file or a directory durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_empty(path: Path) -> None:
    for leftover in files_of(path):
        leftover.unlink(missing_ok=True)
    path.touch(FILE_MODE)  # SQLite gives its other files the same mode


def write_new_file(path: Path, fold: Fold) -> None:
    """A new file gets its first contents before it has a log, so it is whole by itself."""
    _make_empty(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(SCHEMA)
        _apply(connection, fold)


def _apply(connection: sqlite3.Connection, fold: Fold) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        connection.execute("DELETE FROM journal")
        connection.executemany("DELETE FROM runs WHERE id = ?", zip(fold.dead_runs))
        _change_segments(connection, fold.segments)
        connection.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?)", fold.new_runs.items())
        connection.execute("INSERT INTO journal VALUES (1, ?)", (fold.head,))


def _change_segments(connection: sqlite3.Connection, changes: SegmentChanges) -> None:
    """One segment at a time, since a whole window of them may not fit in memory."""
    on_disk = {number for (number,) in connection.execute("SELECT id FROM segments")}
    connection.executemany("DELETE FROM segments WHERE id = ?", zip(on_disk - changes.kept))
    for number, first in changes.renumbered.items():
        for (data,) in connection.execute("SELECT record FROM segments WHERE id = ?", (number,)).fetchall():
            if records.is_intact(data):  # a new checksum would hide damage
                moved = records.renumbered(data, first)
                connection.execute("UPDATE segments SET record = ? WHERE id = ?", (moved, number))
    new = ((number, load()) for number, load in changes.new.items())
    connection.executemany("INSERT INTO segments VALUES (?, ?)", new)


class Database:
    """The file, open for writing. `reader` is a second connection, so that no read waits for a write."""

    def __init__(self, path: Path) -> None:
        self._files = path, log_of(path)
        uri = f"{path.absolute().as_uri()}?mode=rw"
        self._connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=1)
        try:
            self._connection.executescript(_SETTINGS)
            self.reader = sqlite3.connect(uri, uri=True, timeout=1, check_same_thread=False)
            for each in (self._connection, self.reader):
                each.execute("SELECT id FROM journal LIMIT 1").fetchall()  # which opens the log
            self._identity = self._identify()
        except (sqlite3.Error, OSError):
            self._connection.close()
            raise

    def close(self) -> None:
        self.reader.close()
        self._connection.close()

    def append(self, record: bytes) -> None:
        self._connection.execute("INSERT INTO journal (record) VALUES (?)", (record,))

    def fold(self, fold: Fold) -> None:
        _apply(self._connection, fold)

    def is_in_place(self) -> bool:
        """SQLite goes on writing to files that were deleted, and says nothing."""
        try:
            return self._identify() == self._identity
        except (FileNotFoundError, NotADirectoryError):
            return False

    def copy_to(self, path: Path) -> None:
        """This works for as long as the connection is open, even if its files have been deleted."""
        _make_empty(path)
        with closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def compact_to(self, path: Path) -> None:
        """Write a copy with no free pages, in which deleted records would linger."""
        _make_empty(path)
        self._connection.execute("VACUUM INTO ?", (str(path),))
        sync(path)

    def _identify(self) -> list[int]:
        return [file.stat().st_ino for file in self._files]


class Directory:
    """Held by one daemon at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / FILE_NAME
        self._mark = path / "durable"
        self._lock = self._claim()

    def claim_again(self) -> None:
        """If the directory was deleted or moved, make it again and lock that one."""
        if not (self.path.is_dir() and os.path.samestat(self.path.stat(), os.fstat(self._lock))):
            old, self._lock = self._lock, self._claim()
            os.close(old)

    def _claim(self) -> int:
        path = self.path
        path.mkdir(0o750, parents=True, exist_ok=True)
        # Locking the directory itself needs no write, so it works on a full or read-only disk.
        lock = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            message = f"Another gateway is using {path}. Stop it, or set storage.directory to another place."
            raise GatewayError("unavailable", message) from None
        if not any(path.iterdir()):  # a directory with other uses keeps its mode; our files are closed anyway
            with suppress(OSError):
                path.chmod(path.stat().st_mode & ~stat.S_IRWXO)
        return lock

    def close(self) -> None:
        os.close(self._lock)

    def database_files(self) -> list[Path]:
        return [file for file in files_of(self.database) if file.exists()]

    def size(self) -> int:
        """A file may go at any moment, and the disk may be failing."""
        total = 0
        for file in files_of(self.database):
            with suppress(OSError):
                total += file.stat().st_size
        return total

    def set_aside(self) -> None:
        if files := self.database_files():
            place = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y%m%d-%H%M%S-"), dir=self.path))
            for file in files:
                file.rename(place / file.name)

    def mark(self, transactions: int) -> None:
        """Note how far the database had got. SQLite takes a damaged log for a shorter one, and says nothing.

        The mark follows the commit and is never synced, so it can lag behind the database but not lead it.
        """
        with suppress(OSError):
            descriptor = os.open(self._mark, os.O_WRONLY | os.O_CREAT, FILE_MODE)
            try:
                os.write(descriptor, _checked(transactions.to_bytes(_NUMBER_BYTES)))
            finally:
                os.close(descriptor)

    def marked(self) -> int:
        with suppress(OSError):
            data = self._mark.read_bytes()
            if data == _checked(data[:_NUMBER_BYTES]):
                return int.from_bytes(data[:_NUMBER_BYTES])
        return 0


def _checked(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4)
