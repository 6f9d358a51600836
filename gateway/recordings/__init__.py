"""Files in, transactions out, with the bins and names of the live pipeline."""

from pathlib import Path

from gateway.config import Config
from gateway.recordings.baskets import Baskets
from gateway.recordings.files import Files, Progress
from gateway.recordings.logs import Log
from gateway.recordings.recording import Message, Recording
from gateway.recordings.tables import Tables

__all__ = ["Message", "Progress", "Recording", "open_recording"]


def open_recording(path: Path, config: Config, progress: Progress | None = None) -> Recording:
    files = Files(path, progress)
    readers: dict[str, type[Recording]] = {"baskets": Baskets, "messages": Log, "tables": Tables}
    return readers[files.kind](files, config)
