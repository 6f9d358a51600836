"""What the state directory holds at the start, be it whole, damaged, missing or of an older format."""

from dataclasses import dataclass, field
from typing import Literal

from gateway.store import records, recovery, upgrade
from gateway.store.archive import Archive
from gateway.store.database import FORMAT, Directory
from gateway.store.recovery import Contents, DamageError, read_whole, salvage
from gateway.store.segments import Segments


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
        contents = read_whole(path)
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
    listed = journal[0].runs if 1 in contents.journal else recovery.guess_run_list(contents.runs)
    archive.load(recovery.runs_by_sensor(contents.runs, listed), (record.readings for record in journal))
    if contents.format == FORMAT:
        found.segment_data = contents.segments
    else:
        found.state = upgrade.upgraded_state(found.state)
        gaps = found.segments.adopt(contents.segments)
        found.new_file = "damaged" if cause else "outdated"
        if cause:
            stop = found.segments.stop
            lost = [name for name, runs in listed.items() if any(key not in contents.runs for key, _ in runs)]
            losses = recovery.transaction_losses(gaps, marked + 1 - stop) + recovery.history_losses(lost)
            losses += [] if 1 in contents.journal else ["the held sensor state"]
            found.notices.append(recovery.damage_notice(directory.path, cause, stop - gaps.first, losses))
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
