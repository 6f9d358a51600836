"""The SQLite file, and the statements that change it.

A commit appends one record to `journal`, which dirties as few pages as a commit can. Now and then the journal
is folded: its transactions become `segments`, and it starts again from one record of the whole held state. A
segment names its own items, so damage to one costs no other. A journal record lists only the items new to the
journal.
"""

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

FILE_NAME = "window.db"
FORMAT = 1
APPLICATION_ID = 0x44535347  # "DSSG"
# The log takes whole pages, and most commits are under a kilobyte. This spares an SD card.
PAGE_SIZE = 1024
FILE_MODE = 0o640

SCHEMA = f"""
PRAGMA page_size = {PAGE_SIZE};
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE segments (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE journal (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
"""
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 2097152;
"""


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def files_of(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in ("-wal", "-shm", "-journal", "")]


def sync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Database:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        if create:
            for leftover in files_of(path):
                leftover.unlink(missing_ok=True)
            path.touch(FILE_MODE)  # SQLite gives its other files the same mode
        uri = f"{path.absolute().as_uri()}?mode=rw"
        self._connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=1)
        try:
            # A new file gets its first contents before it has a log, so it is whole by itself.
            self._connection.executescript(SCHEMA if create else _SETTINGS)
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def append(self, record: bytes) -> None:
        self._connection.execute("INSERT INTO journal (record) VALUES (?)", (record,))

    def fold(self, segments: Iterable[tuple[int, bytes]], head: bytes, *, keep: range) -> None:
        """Replace the journal, and every segment whose id is outside `keep`. It is safe to repeat."""
        with self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("DELETE FROM journal")
            connection.execute("DELETE FROM segments WHERE id < ?", (keep.start,))
            connection.execute("DELETE FROM segments WHERE id >= ?", (keep.stop,))
            connection.executemany("INSERT INTO segments VALUES (?, ?)", segments)
            connection.execute("INSERT INTO journal VALUES (1, ?)", (head,))
