"""Writes a recording and reads it back."""

from datetime import UTC, datetime, timedelta

from gateway.recordings import open_recording
from tests.ingest.feeding import config_of, transactions_of, without_clock

START = datetime(2026, 3, 13, 22, tzinfo=UTC)


def stamp(seconds):
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%d %H:%M:%S")


def write(folder, text, name="data.csv"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


class Read:
    def __init__(self, path, mode="snapshot", **sections):
        self.recording = open_recording(path, config_of(mode, **sections))
        batches = list(self.recording.batches())
        self.with_clock = [row for batch in batches for row in transactions_of(batch)]
        self.rows = list(map(without_clock, self.with_clock))
        self.times = [time - START.timestamp() if time else None for batch in batches for time in batch.times]
        self.names = set().union(*self.rows)
        self.warnings = " ".join(self.recording.files.warnings)
