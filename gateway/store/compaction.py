"""Which of a sensor's runs have expired, and which are small enough to merge."""

import math
from collections.abc import Sequence
from itertools import takewhile

from gateway.history.periods import Period
from gateway.store.runs import LONGEST, StoredRun

# Each fold adds a short run, and many short runs are slow to read. Merging this many at a time, until they
# have this many rows, writes a row about twice.
_RUNS_A_MERGE = 8
_ENOUGH_ROWS = 2048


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
