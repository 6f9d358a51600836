"""Runs: consecutive rows of one sensor's history, compressed as one record.

    CRC-32 of the rest (4 bytes) | first time (8) | last time (8) | rows (4) | length of the name (4) | name |
    zlib of MessagePack of the columns

A run names its own sensor and words, so damage to one costs no other.
"""

import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from gateway.core.calendar import WEEK
from gateway.core.readings import Trace
from gateway.history.periods import Period
from gateway.history.traces import picked
from gateway.store import records
from gateway.store.records import pack_trace, unpack_trace

# A run is read whole, expires whole and is lost whole.
MOST_ROWS = 16_384
LONGEST = WEEK
# Each fold adds a short run, and many short runs are slow to read. Merging this many at a time, until they
# have this many rows, writes a row about twice.
_RUNS_A_MERGE = 8
_ENOUGH_ROWS = 2048

_HEADER = struct.Struct("<ddII")
_NAME = records.CHECK_BYTES + _HEADER.size
# Runs and segments start their checksums differently, so that a salvage cannot take one for the other.
_CHECK_SEED = 1


class StoredRun(NamedTuple):
    """What is kept in memory of a run. It holds its `data` only until that is on disk."""

    id: int
    sensor: str
    first: float
    last: float
    rows: int
    data: bytes | None = None


def encode_run(sensor: str, trace: Trace) -> bytes:
    name = sensor.encode(errors=records.ANY_TEXT)
    header = _HEADER.pack(trace.times[0], trace.times[-1], len(trace.times), len(name))
    return records.checked(header + name + zlib.compress(records.pack(pack_trace(trace))), _CHECK_SEED)


def encode_runs(sensor: str, trace: Trace, most_rows: int = MOST_ROWS) -> Iterator[bytes]:
    start = 0
    while start < len(trace.times):
        stop = min(start + most_rows, int(trace.times.searchsorted(trace.times[start] + LONGEST)))
        yield encode_run(sensor, picked(trace, slice(start, stop)))
        start = stop


def decode_run(data: bytes) -> Trace:
    *_, name_length = _HEADER.unpack_from(data, records.CHECK_BYTES)
    return unpack_trace(records.unpack(zlib.decompress(data[_NAME + name_length :])))


def is_intact_run(data: object) -> bool:
    return records.is_intact(data, _CHECK_SEED)


def described_run(number: int, data: bytes) -> StoredRun:
    first, last, rows, name_length = _HEADER.unpack_from(data, records.CHECK_BYTES)
    sensor = data[_NAME : _NAME + name_length].decode(errors=records.ANY_TEXT)
    return StoredRun(number, sensor, first, last, rows, data)


def unexpired(runs: Sequence[StoredRun], kept: Sequence[Period]) -> list[StoredRun]:
    """A run's last value holds until the next run begins, so a sensor's last run never expires."""
    ends = [*(run.first for run in runs[1:]), math.inf]
    return [
        run
        for run, end in zip(runs, ends, strict=False)
        if end == math.inf or any(run.first < until and end > since for since, until in kept)
    ]


def due_for_merging(runs: Sequence[StoredRun], newest: float) -> Sequence[StoredRun]:
    """The runs at the end that should be written again, together with new rows that reach to `newest`."""
    small = list(takewhile(lambda run: run.rows < _ENOUGH_ROWS and newest - run.first < LONGEST, runs[::-1]))
    return small[::-1] if len(small) >= _RUNS_A_MERGE else []
