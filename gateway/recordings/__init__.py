"""Files and data frames in, transactions out, with the bins and names of the live pipeline."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from gateway.config import Config
from gateway.core.sheets import file_error
from gateway.recordings.baskets import BasketRecording
from gateway.recordings.detect import Format, format_of
from gateway.recordings.files import Files, Progress
from gateway.recordings.recording import Message, Recording

if TYPE_CHECKING:
    from gateway.recordings.table import Table

__all__ = ["Message", "Progress", "Recording", "open_recording"]


def open_recording(source: object, config: Config, progress: Progress | None = None) -> Recording:
    """`source` is a file or folder, a data frame, a matrix, or an iterable of baskets."""
    # Each kind imports its own code, so that a small basket file starts quickly.
    if not isinstance(source, str | PathLike):
        return _open_in_memory(source, config)
    files = Files(Path(source), progress)
    formats = _formats_of(files, config)
    first = formats[files.paths[0]]
    if first.contents == "baskets":
        files.say(f"baskets, one on each line ({first.title})")
        return BasketRecording(
            files,
            config,
            lambda: (chunk for path in files.paths for chunk in formats[path].read(files, path, config)),
        )
    if first.contents == "messages":
        from gateway.recordings.messages import MessageRecording

        files.say(first.title)
        return MessageRecording(files, config)
    if first.contents == "series":
        from gateway.recordings.readings import SeriesRecording

        return SeriesRecording(files, config, first.read(files, files.path, config))
    tables = [table for path in files.paths for table in formats[path].read(files, path, config)]
    return _open_tables(files, tables, config, first.title)


def _formats_of(files: Files, config: Config) -> dict[Path, Format]:
    """Empty files are dropped from `files`. The others must hold one kind of thing."""
    formats = {path: found for path in files.paths if (found := format_of(path, config.recordings))}
    files.paths = list(formats)
    if not formats:
        raise file_error(files.path, "there is no data in it.")
    first, kind = files.paths[0], formats[files.paths[0]].contents
    for path, found in formats.items():
        if found.contents != kind:
            cause = f"{first.name} holds {kind} and {path.name} holds {found.contents}"
            raise file_error(files.path, f"{cause}. Keep one kind of recording in a folder.")
        if kind == "series" and files.is_folder:
            raise file_error(path, "a database is read by itself. Give its path, not its folder's.")
    return formats


def _open_in_memory(source: object, config: Config) -> Recording:
    from gateway.recordings.formats.frames import read_in_memory

    files, contents = read_in_memory(source, config.recordings)
    if isinstance(contents, list):
        return BasketRecording(files, config, lambda: contents)
    return _open_tables(files, [contents], config, "data frame")


def _open_tables(files: Files, tables: list["Table"], config: Config, format_title: str) -> Recording:
    """Tables hold baskets if their layout says so, and otherwise readings."""
    from gateway.recordings.basket_tables import basket_layout, baskets_of

    if layout := basket_layout(tables[0], config.recordings):
        chunks = [baskets_of(files, table, layout, config, format_title) for table in tables]
        return BasketRecording(files, config, lambda: chunks)
    from gateway.recordings.readings import SeriesRecording
    from gateway.recordings.series import series_of

    return SeriesRecording(files, config, series_of(files, tables, config, format_title))
