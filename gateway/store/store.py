"""The store. Its calls block, and must all come from one thread.

Invariants: segments and tail hold consecutive transaction numbers. The tail and the held state are whole in
memory, so a failed write loses nothing: the next commit folds the journal and writes them again.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from gateway.core.arrays import Rows
from gateway.core.errors import GatewayError
from gateway.core.items import Batch, Item
from gateway.store import records
from gateway.store.database import Database, sync_directory
from gateway.store.directory import Directory
from gateway.store.reading import Contents, DamageError, read_whole, salvage
from gateway.store.records import NO_RUN, Changes, Record
from gateway.store.tail import SEGMENT_CODES, Tail

# Each fold writes the held state again, and each start replays the journal.
JOURNAL_BYTES = 1 << 19
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Store:
    def __init__(self, directory: Path) -> None:
        self.state: dict[str, bytes] = {}
        self.notices: list[str] = []  # what was lost, in sentences
        self._database: Database | None = None  # None until the first commit, and after a failed one
        self._segments: dict[int, range] = {}  # transaction numbers by id
        self._history: list[bytes] = []
        self._unwritten: list[bytes] = []  # segments that wait for the next fold
        self._needs_new_file = False
        self._journal_bytes = 0
        self._tail = Tail(1)
        try:
            self._directory = Directory(directory)
            try:
                self._open()
            except BaseException:
                self.close()
                raise
        except OSError as error:
            message = f"Cannot use {error.filename or directory} for the state: {error.strerror}."
            raise GatewayError("unavailable", message) from None
        self.durable = self._tail.numbers.stop - 1
        self.first = records.numbers(self._history[0]).start if self._history else self.durable + 1

    def close(self) -> None:
        self._disconnect()
        self._directory.close()

    @property
    def size(self) -> int:
        return self._directory.size()

    def history(self, restate: Callable[[Item], Item]) -> Iterator[Batch]:
        """The transactions that were stored at opening, oldest first. It can be read once."""
        item_of = lru_cache(1 << 17)(lambda packed: restate(records.unpack_item(packed)))
        while self._history:
            items, (lengths, codes, times), _ = records.decode(self._history.pop(0))
            offsets = np.concatenate(([0], np.cumsum(lengths)))
            yield Batch([item_of(packed) for packed in items], Rows(offsets, codes), times)

    def commit(self, batches: Sequence[Batch], changes: Changes, *, first_kept: int) -> None:
        """Make all of it durable, or raise GatewayError and keep it for the next commit."""
        changes = {key: value for key, value in changes.items() if self.state.get(key) != value}
        if self._database and not batches and not changes:
            return
        first = self._tail.numbers.stop
        record = self._tail.add(batches)._replace(state=changes)
        self._apply(changes)
        try:
            if self._database and self._tail.weight < SEGMENT_CODES and self._journal_bytes < JOURNAL_BYTES:
                data = records.encode(first, record)
                self._database.append(data)
                self._journal_bytes += len(data)
            else:
                self._fold(first_kept)
        except (sqlite3.Error, OSError) as error:
            self._disconnect()
            self._start_again_if_damaged(error)
            cause = error.strerror if isinstance(error, OSError) else error
            raise GatewayError("unavailable", f"Cannot write to {self._directory.path}: {cause}.") from None
        self.durable = self._tail.numbers.stop - 1
        self._directory.mark(self.durable)

    def _open(self) -> None:
        path, marked = self._directory.database, self._directory.marked()
        if not self._directory.database_files():
            self._needs_new_file = True
            if marked:
                self.notices.append(f"{path} is missing. It had reached transaction {marked:,}.")
            return
        try:
            contents = read_whole(path)
            if records.numbers(contents.journal[len(contents.journal)]).stop <= marked:
                raise DamageError("its last commits are missing")
        except DamageError as damage:
            contents = salvage(path)
            self._replay_journal(contents)
            self._adopt(contents, str(damage), marked)
            self._history = list(self._unwritten)
        else:
            self._replay_journal(contents)
            self._segments = {number: records.numbers(data) for number, data in contents.segments.items()}
            self._history = list(contents.segments.values())
        self._history += self._close_tail()

    def _replay_journal(self, contents: Contents) -> None:
        head, journal = contents.journal.get(1), contents.usable_journal()
        if opening := head or next(iter(journal), None):
            self._tail = Tail(records.numbers(opening).start)
        else:
            self._tail = Tail(
                max((records.numbers(data).stop for data in contents.segments.values()), default=1)
            )
        for data in filter(None, [head, *journal]):
            if records.numbers(data).start != self._tail.numbers.stop:  # a stale page from before a fold
                break
            record = records.decode(data)
            self._tail.replay(record)
            if head:  # changes mean nothing without the state that they change
                self._apply(record.state)

    def _adopt(self, contents: Contents, cause: str, marked: int) -> None:
        """Queue the readable segments for a new file. Older ones move up in number to close each gap."""
        readable = [*contents.segments.values(), *self._unwritten]
        end = first = self._tail.numbers.start
        self._unwritten = []
        for data in sorted(readable, key=lambda data: -records.numbers(data).start):
            if (numbers := records.numbers(data)).stop <= end:
                end, first = numbers.start, first - len(numbers)
                self._unwritten.insert(0, records.renumbered(data, first))
        self._segments, self._needs_new_file = {}, True
        stop = self._tail.numbers.stop
        losses = [f"{marked + 1 - stop:,} of the newest transactions"] if marked >= stop else []
        losses += [f"{first - end:,} transactions from the middle"] if first > end else []
        losses += [f"anything older than transaction {first:,}"] if end > 1 else []
        losses += [] if self.state else ["the held sensor state"]
        self.notices.append(
            f"The database was damaged ({cause}) and is set aside in {self._directory.path}/damaged-*. "
            f"{stop - first:,} transactions were recovered. Lost: {', '.join(losses) or 'nothing known'}."
        )

    def _start_again_if_damaged(self, error: Exception) -> None:
        path, corrupt = self._directory.database, getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT
        with suppress(OSError):  # on a failing disk, even asking whether a file exists
            if not self._needs_new_file and (corrupt or not path.exists()):
                self._adopt(salvage(path), "a write found it so", marked=0)

    def _apply(self, changes: Changes) -> None:
        for key, value in changes.items():
            if value is None:
                self.state.pop(key, None)
            else:
                self.state[key] = value

    def _close_tail(self) -> list[bytes]:
        segments = list(self._tail.segments())
        self._unwritten += segments
        self._tail = Tail(self._tail.numbers.stop)
        return segments

    def _fold(self, first_kept: int) -> None:
        if not self._database and not self._needs_new_file:
            self._database = Database(self._directory.database)
        self._close_tail()
        self._unwritten = [data for data in self._unwritten if records.numbers(data).stop > first_kept]
        kept = {number: span for number, span in self._segments.items() if span.stop > first_kept}
        next_id = max(self._segments, default=0) + 1
        new = dict(enumerate(self._unwritten, next_id))
        head = records.encode(self._tail.numbers.start, Record([], NO_RUN, self.state))
        if self._database:
            self._database.fold(new.items(), head, keep=range(min(kept, default=next_id), next_id))
        else:
            self._replace_file(new, head)
        self._segments = kept | {number: records.numbers(data) for number, data in new.items()}
        self._unwritten, self._journal_bytes, self._needs_new_file = [], 0, False
        self._database = self._database or Database(self._directory.database)

    def _replace_file(self, segments: dict[int, bytes], head: bytes) -> None:
        """The old file stays in place until the new one is whole."""
        draft = self._directory.database.with_suffix(".new")
        with closing(Database(draft, create=True)) as database:
            database.fold(segments.items(), head, keep=range(0))
        self._directory.set_aside()
        draft.rename(self._directory.database)
        sync_directory(self._directory.path)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None
