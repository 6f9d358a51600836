"""The database as the store uses it: connected when need be, replaced whole, and readable from any thread."""

import sqlite3
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path

from gateway.store.database import Database, sync_directory
from gateway.store.directory import Directory
from gateway.store.reading import connect_read_only, records_by_id
from gateway.store.runs import is_intact_run


class StateFile:
    """`database` is None until the first commit, and after a failed one."""

    def __init__(self, directory: Directory) -> None:
        self.database: Database | None = None
        self._directory = directory
        self._connections = threading.RLock()  # held to read, to connect and to disconnect

    def connect(self) -> Database:
        with self._connections:
            self.database = self.database or Database(self._directory.database)
            return self.database

    def disconnect(self) -> None:
        with self._connections:
            if self.database:
                self.database.close()
                self.database = None

    def replace(self, write: Callable[[Path], None], *, keep_old: bool) -> None:
        """The old file stays in place until the new one is whole."""
        self._directory.claim_again()
        draft = self._directory.database.with_suffix(".new")
        write(draft)
        with self._connections:
            self.disconnect()
            if keep_old:
                self._directory.set_aside()
            else:
                self._empty_the_log()
            draft.rename(self._directory.database)
            sync_directory(self._directory.path)

    def read_runs(self, ids: Sequence[int]) -> dict[int, bytes]:
        return self.read("runs", ids, is_intact_run)

    def read(self, table: str, ids: Sequence[int], is_intact: Callable[[object], bool]) -> dict[int, bytes]:
        """The records among these that can be read."""
        with self._connections, suppress(sqlite3.Error, OSError):
            path = self._directory.database
            with (
                nullcontext(self.database.reader) if self.database else closing(connect_read_only(path)) as db
            ):
                return records_by_id(db, table, ids, is_intact)
        return {}

    def _empty_the_log(self) -> None:
        """Closing a connection moves the log into its own file, so that it is never applied to the next."""
        self.connect()
        self.disconnect()
