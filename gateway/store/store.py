"""The store: transactions, history and held state, in one file and the same commits.

Whatever a commit is given stays in memory until a write has succeeded, so a failure of any kind loses
nothing: the next commit folds the journal and writes it all again.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path

from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.history.periods import ALWAYS, Period
from gateway.store import records, recovery
from gateway.store.archive import Archive
from gateway.store.database import Database, Directory, Fold, sync, write_new_file
from gateway.store.records import NO_READINGS, HistoryChanges, Record, StateChanges
from gateway.store.recovery import connect_read_only, open_state, records_by_id, salvage
from gateway.store.runs import StoredRun, is_intact_run
from gateway.store.segments import Restate, Rewrite

# Each fold writes the held state again, and each start replays the journal.
JOURNAL_BYTES = 1 << 20
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# This key is in the held state until the file has been compacted, so that a kill cannot prevent that.
_MUST_COMPACT = "store/must_compact"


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
        try:
            write(draft)
        except (sqlite3.Error, OSError):
            draft.unlink(missing_ok=True)  # it may have filled the disk
            raise
        with self._connections:
            self.disconnect()
            if keep_old:
                self._directory.set_aside()
            else:
                self._empty_the_log()
            draft.rename(self._directory.database)
            sync(self._directory.path)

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


class Store:
    """The window's transactions, the history and the held state, in one file and the same commits."""

    def __init__(self, directory: Path) -> None:
        try:
            self._directory = Directory(directory)
            self._file = StateFile(self._directory)
            self.archive = Archive(self._file.read_runs)
            try:
                found = open_state(self._directory, self.archive)
            except BaseException:
                self.close()
                raise
        except OSError as error:
            message = f"Cannot use {error.filename or directory} for the state: {error.strerror}."
            raise GatewayError("unavailable", message) from None
        self.path = directory
        self.state = found.state
        self.notices = found.notices  # what was lost or repaired, in sentences
        self.durable = found.segments.stop - 1
        self.first = found.segments.first
        self.size = self._directory.size()
        self._segments, self._runs_on_disk = found.segments, found.run_ids
        self._segment_data = found.segment_data
        self._new_file = found.new_file
        self._waiting: list[Batch] = []
        self._rewrites: list[Rewrite] = []
        self._journal_bytes = 0
        self._must_fold = True

    def close(self) -> None:
        self._file.disconnect()
        self._directory.close()

    def transactions(self, restate: Restate) -> Iterator[Batch]:
        """Those that were stored at opening, oldest first. They can be read once, before any commit.

        An item for which `restate` gives None is erased.
        """
        return self._segments.batches(self._segment_data, restate, self.wipe_deleted)

    def rewrite(self, rewrite: Rewrite | None) -> None:
        """Have the next commit store a changed past. Call it between commits, after `archive.replace`."""
        self._rewrites += [rewrite] if rewrite else []
        self._must_fold = True

    def wipe_deleted(self) -> None:
        """Have the next commit leave no trace in the file of what was deleted. Call it between commits."""
        self.state[_MUST_COMPACT], self._must_fold = b"", True

    def commit(
        self,
        batches: Sequence[Batch],
        changes: StateChanges,
        *,
        first_kept: int,
        readings: HistoryChanges = NO_READINGS,
        history_kept: Sequence[Period] = (ALWAYS,),
    ) -> None:
        """Make all of it durable, or raise and keep it. `readings` come from `archive.take_changes`."""
        self._waiting += batches
        changes = {key: value for key, value in changes.items() if self.state.get(key) != value}
        records.apply_changes(self.state, changes)
        must_fold, self._must_fold = self._must_fold, True  # until this commit has succeeded
        try:
            self._copy_back_if_deleted()
            if self.archive.has_unreadable_runs and not self._new_file:
                must_fold |= self._check_history()
            if must_fold or self._waiting or changes or any(readings):
                first, record = self._take_waiting()
                if must_fold or self._segments.open.is_full or self._journal_bytes >= JOURNAL_BYTES:
                    self._fold(first_kept, history_kept)
                else:
                    self._append(records.encode(first, record._replace(state=changes, readings=readings)))
                self._copy_back_if_deleted()  # the files may have gone during the write
                self.durable, self.size = self._segments.stop - 1, self._directory.size()
                self._directory.mark(self.durable)
        except (sqlite3.Error, OSError) as error:
            self._after_failure(error)
            cause = error.strerror if isinstance(error, OSError) else error
            raise GatewayError("unavailable", f"Cannot write to {self._directory.path}: {cause}.") from None
        self._must_fold = False

    def _take_waiting(self) -> tuple[int, Record]:
        first = self._segments.stop
        record, self._waiting = self._segments.open.add(self._waiting), []
        while self._rewrites:  # after the waiting transactions, since it may replace them
            read = partial(self._file.read, "segments", is_intact=records.is_intact)
            self._segments.rewrite(self._rewrites[0], read)
            del self._rewrites[0]
        return first, record

    def _append(self, data: bytes) -> None:
        self._file.connect().append(data)
        self._journal_bytes += len(data)

    def _fold(self, first_kept: int, history_kept: Sequence[Period]) -> None:
        if not self._new_file:
            self._file.connect()
        segments = self._segments.plan(first_kept)
        self.archive.seal(history_kept)
        runs = self.archive.runs()
        head = records.encode(self._segments.stop, Record(state=self.state, runs=recovery.list_runs(runs)))
        run_ids = {run.id for run in runs}
        self._runs_on_disk |= run_ids  # a write that reports a failure may still have happened
        new_runs = {run.id: run.data for run in runs if run.data}
        fold = Fold(head, segments, self._runs_on_disk - run_ids, new_runs)
        if self._new_file:
            self._file.replace(partial(write_new_file, fold=fold), keep_old=self._new_file == "damaged")
            self._new_file = None
        else:
            self._file.connect().fold(fold)
        self._segments.written()
        self.archive.revise_runs(lambda run: run._replace(data=None) if run.data else run)
        self._runs_on_disk, self._journal_bytes = run_ids, 0
        self._file.connect()
        if _MUST_COMPACT in self.state:
            self._compact()

    def _compact(self) -> None:
        """It needs room for a second copy. Without that, commits go on, and the next fold tries again."""
        with suppress(sqlite3.Error, OSError):
            self._file.replace(self._file.connect().compact_to, keep_old=False)
            self._append(records.encode(self._segments.stop, Record(state={_MUST_COMPACT: None})))
            del self.state[_MUST_COMPACT]

    def _copy_back_if_deleted(self) -> None:
        database = self._file.database
        if database and not database.is_in_place():
            self._file.replace(database.copy_to, keep_old=True)
            self._file.connect()
            self._directory.mark(self.durable)
            self._tell(
                f"The files in {self._directory.path} were deleted or replaced while the gateway ran. "
                "It has written them again, and nothing was lost. To start afresh, stop it first."
            )

    def _check_history(self) -> bool:
        """A reader missed a run. Say whether the file must be replaced, or the fault has passed."""
        self.archive.has_unreadable_runs = False
        self._file.connect()
        expected = [run.id for run in self.archive.runs() if not run.data]
        if all(self._file.read_runs([number]) for number in expected):
            return False
        self._start_again("a read found it so")
        return True

    def _after_failure(self, error: Exception) -> None:
        path, corrupt = self._directory.database, getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT
        with suppress(OSError):  # on a failing disk, even asking whether a file exists
            if self._file.database and not self._file.database.is_in_place() and not corrupt:
                return  # the connection is the only way left to the deleted files
        self._file.disconnect()
        with suppress(OSError):
            if not self._new_file and (corrupt or not path.exists()):
                self._start_again("a write found it so")

    def _start_again(self, cause: str) -> None:
        """Gather what can still be read of the file, for a new one."""
        self._file.disconnect()
        contents = salvage(self._directory.database, self._runs_on_disk)
        gaps = self._segments.adopt(contents.segments)
        lost: set[str] = set()

        def with_data(run: StoredRun) -> StoredRun:
            if run.data or run.id in contents.runs:
                return run if run.data else contents.runs[run.id]
            lost.add(run.sensor)
            return recovery.stand_in(run.id, run.sensor, run.first)

        self.archive.revise_runs(with_data)
        self._new_file = "damaged"
        losses = recovery.transaction_losses(gaps, newest=0) + recovery.history_losses(lost)
        self._tell(
            recovery.damage_notice(self._directory.path, cause, self._segments.stop - gaps.first, losses)
        )

    def _tell(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)
