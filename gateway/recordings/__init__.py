"""Files and data frames in, transactions out, with the bins and names of the live pipeline."""

from os import PathLike
from pathlib import Path

from gateway.config import Config
from gateway.core.sheets import file_error
from gateway.recordings.baskets import Baskets
from gateway.recordings.files import Files, Progress
from gateway.recordings.readers import Reader, reader_for
from gateway.recordings.recording import Message, Recording

__all__ = ["Message", "Progress", "Recording", "open_recording"]


def open_recording(source: object, config: Config, progress: Progress | None = None) -> Recording:
    """`source` is a file or folder, a pandas, Polars or Arrow frame, or an iterable of baskets."""
    # Each kind imports its own code, so that a small basket file starts quickly.
    if not isinstance(source, str | PathLike):
        from gateway.recordings.readers.frames import open_in_memory

        return open_in_memory(source, config)
    files = Files(Path(source), progress)
    readers = _readers_of(files, config)
    first = readers[files.paths[0]]
    if first.contents == "baskets":
        files.say(f"baskets, one on each line ({first.title})")
        return Baskets(
            files,
            config,
            lambda: (lot for path in files.paths for lot in readers[path].read(files, path, config)),
        )
    if first.contents == "messages":
        from gateway.recordings.logs import Log

        files.say(first.title)
        return Log(files, config)
    if first.contents == "series":
        from gateway.recordings.tables import Tables

        return Tables(files, config, first.read(files, files.path, config))
    from gateway.recordings.tabular.opening import recording_of

    tables = [table for path in files.paths for table in readers[path].read(files, path, config)]
    return recording_of(files, tables, config, first.title)


def _readers_of(files: Files, config: Config) -> dict[Path, Reader]:
    """Empty files are dropped from `files`. The others must hold one kind of thing."""
    readers = {path: reader for path in files.paths if (reader := reader_for(path, config.recordings))}
    files.paths = list(readers)
    if not readers:
        raise file_error(files.path, "there is no data in it.")
    first, kind = files.paths[0], readers[files.paths[0]].contents
    for path, reader in readers.items():
        if reader.contents != kind:
            cause = f"{first.name} holds {kind} and {path.name} holds {reader.contents}"
            raise file_error(files.path, f"{cause}. Keep one kind of recording in a folder.")
        if kind == "series" and files.is_folder:
            raise file_error(path, "a database is read by itself. Give its path, not its folder's.")
    return readers
