"""Opens the state directory, be it whole, damaged, missing or of an older format, and says what was lost."""

import math
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from gateway.core.errors import GatewayError
from gateway.core.text import listed
from gateway.history.traces import unknown_from
from gateway.store import records, upgrade
from gateway.store.archive import Archive
from gateway.store.database import APPLICATION_ID, FORMAT, PAGE_SIZE, SCHEMA, Directory, log_of
from gateway.store.records import RunList
from gateway.store.runs import StoredRun, described_run, encode_run, is_intact_run
from gateway.store.segments import Gaps, Segments

IsIntact = Callable[[object], bool]

_UNREADABLE = (sqlite3.Error, ValueError, MemoryError)
# Ids are consecutive. Past the last one that a scan reached, this many more are tried one by one.
_IDS_TRIED = 3000
_SENSORS_NAMED = 3
_IMPLAUSIBLE_FORMAT = 100  # a number this high in the header is damage, and no later release
_LOG_MAGIC, _LOG_HEADER_BYTES = b"\x37\x7f\x06", 32


class Contents(NamedTuple):
    """Intact records by id."""

    segments: dict[int, bytes]
    journal: dict[int, bytes]
    runs: dict[int, StoredRun]  # with their data only if they were salvaged
    format: int | None  # None if the file is damaged

    def usable_journal(self) -> list[bytes]:
        """The records after the head, up to the first gap: later ones may use items that the gap listed."""
        return [self.journal[number] for number in takewhile(self.journal.__contains__, count(2))]


class DamageError(Exception):
    """Its text says how the damage showed."""


@dataclass
class FoundState:
    """Nothing has been written yet. `new_file` says why the first commit must write a whole file."""

    state: dict[str, bytes] = field(default_factory=dict)
    segments: Segments = field(default_factory=lambda: Segments({}, 1))
    segment_data: dict[int, bytes] = field(default_factory=dict)  # by id
    run_ids: set[int] = field(default_factory=set)
    notices: list[str] = field(default_factory=list)
    new_file: Literal["damaged", "outdated"] | None = None


def open_state(directory: Directory, archive: Archive) -> FoundState:
    """Also fills the archive."""
    path, marked = directory.database, directory.marked()
    if not directory.database_files():
        notices = [f"{path} is missing. It had reached transaction {marked:,}."] if marked else []
        return FoundState(notices=notices, new_file="damaged")
    cause = None
    try:
        contents = _read_whole(path)
        if records.numbers(contents.journal[len(contents.journal)]).stop <= marked:
            raise DamageError("its last commits are missing")
    except DamageError as damage:
        contents, cause = salvage(path), str(damage)
    if contents.format != FORMAT:
        contents = contents._replace(
            segments=upgrade.upgraded_records(contents.segments),
            journal=upgrade.upgraded_records(contents.journal),
        )
    found = FoundState(run_ids=set(contents.runs))
    journal = _replay_journal(contents, found)
    run_list = journal[0].runs if 1 in contents.journal else _guess_run_list(contents.runs)
    archive.load(_runs_by_sensor(contents.runs, run_list), (record.readings for record in journal))
    if contents.format == FORMAT:
        found.segment_data = contents.segments
    else:
        found.state = upgrade.upgraded_state(found.state)
        gaps = found.segments.adopt(contents.segments)
        found.new_file = "damaged" if cause else "outdated"
        if cause:
            stop = found.segments.stop
            lost = [
                name for name, runs in run_list.items() if any(key not in contents.runs for key, _ in runs)
            ]
            losses = transaction_losses(gaps, marked + 1 - stop) + history_losses(lost)
            losses += [] if 1 in contents.journal else ["the held sensor state"]
            found.notices.append(damage_notice(directory.path, cause, stop - gaps.first, losses))
    found.segments.close_open()
    return found


def _replay_journal(contents: Contents, found: FoundState) -> list[records.Record]:
    head, later = contents.journal.get(1), contents.usable_journal()
    if opening := head or next(iter(later), None):
        first = records.numbers(opening).start
    else:
        first = max((records.numbers(data).stop for data in contents.segments.values()), default=1)
    found.segments = Segments(contents.segments, first)
    replayed = []
    for data in filter(None, [head, *later]):
        if records.numbers(data).start != found.segments.stop:  # a stale page from before a fold
            break
        replayed.append(record := records.decode(data))
        found.segments.open.replay(record)
        if head:  # changes mean nothing without the state that they change
            records.apply_changes(found.state, record.state)
    return replayed


def _read_whole(path: Path) -> Contents:
    """Everything in the database, or DamageError."""
    if not path.exists() or not path.stat().st_size:  # SQLite would delete the log of such a file
        raise DamageError("its main file is missing or empty")
    path.open("rb").close()  # a matter of permissions is not damage
    try:
        with closing(connect_read_only(path)) as connection:
            version = _check_file(connection, path)
            segments = dict(connection.execute("SELECT id, record FROM segments"))
            journal = dict(connection.execute("SELECT id, record FROM journal"))
            contents = Contents(
                segments, journal, _described_runs(connection) if version > 1 else {}, version
            )
    except (sqlite3.Error, ValueError) as error:  # the latter when its message quotes bytes that are not text
        raise DamageError("SQLite cannot read it") from error
    _check_records(contents)
    return contents


def _described_runs(connection: sqlite3.Connection) -> dict[int, StoredRun]:
    """Each is checked and let go in turn, since the history is not held whole in memory."""
    described = {}
    for number, data in connection.execute("SELECT id, record FROM runs"):
        if not is_intact_run(data):
            raise DamageError("a record fails its checksum")
        described[number] = described_run(number, data)._replace(data=None)
    return described


def connect_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(_read_only(path), uri=True)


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


def _check_file(connection: sqlite3.Connection, path: Path) -> int:
    """Return its format."""
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if owner == APPLICATION_ID and FORMAT < version < _IMPLAUSIBLE_FORMAT:
        message = f"{path} has format {version}, from a later release. Upgrade, or set storage.directory."
        raise GatewayError("bad_input", message)
    if owner != APPLICATION_ID or not 1 <= version <= FORMAT:
        raise DamageError("its header is wrong")
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise DamageError("it fails SQLite's integrity check")
    return int(version)


def _check_records(contents: Contents) -> None:
    if not all(map(records.is_intact, [*contents.segments.values(), *contents.journal.values()])):
        raise DamageError("a record fails its checksum")
    segments = sorted(contents.segments.values(), key=lambda data: records.numbers(data).start)
    stored = [*segments, *contents.journal.values()]
    in_order = all(one.stop == other.start for one, other in pairwise(map(records.numbers, stored)))
    if (
        not in_order
        or 1 not in contents.journal
        or len(contents.usable_journal()) + 1 < len(contents.journal)
        or _listed_runs(contents.journal) != contents.runs.keys()
    ):
        raise DamageError("records are missing")


def _listed_runs(journal: dict[int, bytes]) -> set[int]:
    listed = records.decode(journal[1]).runs if 1 in journal else {}
    return {number for runs in listed.values() for number, _ in runs}


def salvage(path: Path, run_ids: Iterable[int] = ()) -> Contents:
    """The records that can still be reached and pass their checksums. It works on a copy."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / path.name
        for source, target in ((path, copy), (log_of(path), log_of(copy))):
            target.touch()
            if source.exists():
                shutil.copyfile(source, target)
        with copy.open("r+b") as file:
            empty = _empty_database()
            file.write(empty[:PAGE_SIZE])
            size = file.seek(0, os.SEEK_END)
            file.write(empty[size:])  # SQLite refuses a file that ends before a table's root
        with closing(sqlite3.connect(copy)) as connection:
            connection.text_factory = bytes
            segments = _reachable(connection, "segments", records.is_intact)
            journal = _reachable(connection, "journal", records.is_intact)
            runs = _reachable(connection, "runs", is_intact_run, {*run_ids, *_listed_runs(journal)})
    return Contents(segments, journal, {key: described_run(key, data) for key, data in runs.items()}, None)


def _empty_database() -> bytes:
    """Its first page has the header and schema that every file has. Format 1 only lacks the last table."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(SCHEMA)
        pages = bytearray(connection.serialize())
    pages[18:20] = b"\2\2"  # the file has a log
    pages[28:32] = bytes(4)  # its page count is whatever its size says
    return bytes(pages)


def _reachable(
    connection: sqlite3.Connection, table: str, is_intact: IsIntact, expected: Iterable[int] = ()
) -> dict[int, bytes]:
    """A scan stops at the first bad page. If one does, scan from the other end too, then ask id by id."""
    found: dict[int, bytes] = {}

    def scan(order: str) -> bool:
        try:
            rows = connection.execute(f"SELECT id, record FROM {table} ORDER BY id {order}")
            found.update(row for row in rows if is_intact(row[1]))
        except _UNREADABLE:
            return False
        return True

    if not scan("ASC"):
        scan("DESC")
        ends = min(found, default=1), max(found, default=1)
        nearby = {end + step for end in ends for step in range(-_IDS_TRIED, _IDS_TRIED)}
        found |= records_by_id(connection, table, {*nearby, *expected} - found.keys(), is_intact)
    return found


def records_by_id(
    connection: sqlite3.Connection, table: str, ids: Iterable[int], is_intact: IsIntact
) -> dict[int, bytes]:
    found: dict[int, bytes] = {}
    for number in ids:
        with suppress(*_UNREADABLE):
            rows = connection.execute(f"SELECT record FROM {table} WHERE id = ?", (number,)).fetchall()
            found.update((number, data) for (data,) in rows if is_intact(data))
    return found


def stand_in(number: int, sensor: str, first: float) -> StoredRun:
    """For a lost run. Without it, the value before would seem to hold throughout."""
    return described_run(number, encode_run(sensor, unknown_from(first)))


def _runs_by_sensor(found: Mapping[int, StoredRun], listed: RunList) -> dict[str, list[StoredRun]]:
    return {
        name: [found.get(number) or stand_in(number, name, first) for number, first in runs]
        for name, runs in listed.items()
    }


def list_runs(runs: Sequence[StoredRun]) -> RunList:
    listed: dict[str, list[tuple[int, float]]] = {}
    for run in runs:
        listed.setdefault(run.sensor, []).append((run.id, run.first))
    return listed


def _guess_run_list(found: Mapping[int, StoredRun]) -> RunList:
    """When the list itself is lost. A run that overlaps the one before is left from before a merge."""
    runs: list[StoredRun] = []
    reached: dict[str, float] = {}
    for run in sorted(found.values(), key=lambda run: (run.first, -run.id)):
        if run.first >= reached.get(run.sensor, -math.inf):
            runs.append(run)
            reached[run.sensor] = run.last
    return list_runs(runs)


def transaction_losses(gaps: Gaps, newest: int) -> list[str]:
    losses = [f"{newest:,} of the newest transactions"] if newest > 0 else []
    losses += [f"{gaps.lost_between:,} transactions from the middle"] if gaps.lost_between else []
    return losses + ([f"anything older than transaction {gaps.first:,}"] if gaps.lost_before else [])


def history_losses(sensors: Collection[str]) -> list[str]:
    return [f"part of the history of {listed(sorted(sensors), _SENSORS_NAMED)}"] if sensors else []


def damage_notice(directory: Path, cause: str, recovered: int, losses: Sequence[str]) -> str:
    return (
        f"The database was damaged ({cause}) and is set aside in {directory}/damaged-*. "
        f"{recovered:,} transactions were recovered. Lost: {', '.join(losses) or 'nothing known'}."
    )
