"""Files in, transactions out, with the bins and names of the live pipeline."""

from pathlib import Path

from gateway.config import Config
from gateway.recordings.baskets import Baskets
from gateway.recordings.files import Files, Progress
from gateway.recordings.logs import Log
from gateway.recordings.readers.delimited import DelimitedReader
from gateway.recordings.recording import Message, Recording
from gateway.recordings.tables import Tables

__all__ = ["Message", "Progress", "Recording", "open_recording"]


def open_recording(path: Path, config: Config, progress: Progress | None = None) -> Recording:
    files = Files(path, progress)
    if files.kind == "tables":
        return Tables(files, config, DelimitedReader(files, config).read())
    return Baskets(files, config) if files.kind == "baskets" else Log(files, config)
