"""A table of spans of time, such as a log of failures, read as any other table is."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.config.ingest import Recordings
from gateway.core.arrays import Floats
from gateway.core.sheets import file_error
from gateway.recordings import column_names as named
from gateway.recordings.detect import format_of
from gateway.recordings.files import Files
from gateway.recordings.series import duration_column, seconds_of
from gateway.recordings.table import Table, describe_times, times_of
from gateway.recordings.timestamps import Times

_ADVICE = 'Give each span a row with its start and end, such as "2026-03-17 14:05,2026-03-17 14:30".'


class _TimeColumn(NamedTuple):
    seconds: Floats
    words: str  # for how it was read


def read_spans(files: Files, config: Config) -> list[list[float]]:
    """Each row's start and end in Unix seconds. A row that has only one time is a moment."""
    # The other settings describe the columns of the recording that is asked about, and not of this file.
    settings = Recordings(layout="intervals", date_order=config.recordings.date_order)
    config = config.model_copy(update={"recordings": settings})
    table = _only_table(files, config)
    times = [*_named_times(files, table, config), *_unix_times(table)]
    if not times:
        raise file_error(files.path, f"it has no column of times. {_ADVICE}")
    starts = times[0]
    ends = times[1] if len(times) > 1 else _ends_without_times(table, starts.seconds, settings)
    files.say(f"spans: {', '.join(filter(None, [starts.words, ends.words]))}")
    _check_ends(files.path, starts.seconds, ends.seconds)
    spans: list[list[float]] = np.column_stack([starts.seconds, ends.seconds]).tolist()
    return [span for span in spans if not math.isnan(span[0])]


def _only_table(files: Files, config: Config) -> Table:
    path = files.path
    found = format_of(path, config.recordings)
    tables: list[Table] = (
        list(found.read(files, path, config)) if found and found.contents == "tables" else []
    )
    if len(tables) > 1:
        raise file_error(path, f"it holds {len(tables)} tables. Save the one with the spans by itself.")
    if not tables:
        raise file_error(path, f"it has no column of times. {_ADVICE}")
    return tables[0]


def _named_times(files: Files, table: Table, config: Config) -> Iterator[_TimeColumn]:
    """The start and the end that the reader of recordings finds."""
    if table.times:
        ((starts, *ends),), order = times_of(files, [table], config)
        yield _TimeColumn(starts.seconds, describe_times(table, order, config))
        yield from (_TimeColumn(each.seconds, "") for each in ends)


def _unix_times(table: Table) -> Iterator[_TimeColumn]:
    """A log is too short for that reader to know Unix times under a name that does not say so."""
    for column in table.columns:
        if (times := Times()).add_unix(column.cells.numbers):
            yield _TimeColumn(times.finish("ymd", None).seconds, f"Unix times from {column.name!r}")


def _ends_without_times(table: Table, starts: Floats, settings: Recordings) -> _TimeColumn:
    if duration := duration_column(table, settings):
        return _TimeColumn(starts + seconds_of(duration, table), f"lasting for {duration.name!r}")
    if name := next((column.name for column in table.columns if column.name in named.END), None):
        raise file_error(table.path, f"the ends under {name!r} cannot be read as times. {_ADVICE}")
    return _TimeColumn(starts, "each a moment")


def _check_ends(path: Path, starts: Floats, ends: Floats) -> None:
    is_open = np.isnan(ends) & ~np.isnan(starts)
    for is_wrong, cause in (
        (is_open, "has no end that can be read"),
        (ends < starts, "ends before it starts"),
    ):
        if is_wrong.any():
            raise file_error(path, f"span {is_wrong.argmax() + 1:,} {cause}. {_ADVICE}")
