"""Each sensor's history: its runs on disk, and its newest rows in memory.

A row is added on the event loop and can be read at once. The next commit takes it for the journal, and the
next fold seals it into a run. Any thread may read. The lock is never held while the disk is used.
"""

import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

import numpy as np

from gateway.core.readings import Trace
from gateway.history.periods import Period
from gateway.history.traces import NO_ROWS, joined, picked, unknown_from, with_own_words, without_repeats
from gateway.store.records import HistoryChanges
from gateway.store.runs import StoredRun, decode_run, described_run, due_for_merging, encode_runs, unexpired


class RecentRows:
    """Cheap to add a row to, and to read the end of. Its owner holds a lock around each call."""

    __slots__ = ("_codes", "_numbers", "_words", "times")

    def __init__(self) -> None:
        self._clear()

    def __len__(self) -> int:
        return len(self.times)

    def extend(self, trace: Trace) -> None:
        times, codes = trace.times.tolist(), trace.codes.tolist()
        if self.times and times and times[0] < self.times[-1]:  # times never fall
            times = np.maximum(trace.times, self.times[-1]).tolist()
        if trace.words:
            known, words = self._words, trace.words
            codes = [code if code < 0 else known.setdefault(words[code], len(known)) for code in codes]
        self.times.extend(times)
        self._numbers.extend(trace.numbers.tolist())
        self._codes.extend(codes)

    def in_force_at(self, moment: float) -> int:
        """The position of the last row at or before that moment, or -1."""
        return bisect_right(self.times, moment) - 1

    def copy(self, start: int, stop: int | None = None) -> Trace:
        times, numbers = np.frombuffer(self.times[start:stop]), np.frombuffer(self._numbers[start:stop])
        return Trace(times, numbers, np.frombuffer(self._codes[start:stop], np.int32), list(self._words))

    def forget_first(self, count: int) -> None:
        rest = with_own_words(self.copy(count))
        self._clear()
        self.extend(rest)

    def _clear(self) -> None:
        self.times, self._numbers, self._codes = array("d"), array("d"), array("i")
        self._words: dict[str, int] = {}


# Sealed rows stay in memory for this long before a sensor's last row, so that polling never reads the disk.
_KEPT_AT_HAND = 300.0
_FIRST_TIME = attrgetter("first")

Fetch = Callable[[Sequence[int]], Mapping[int, bytes]]  # the intact runs among those ids


@dataclass(slots=True)
class _Shelf:
    """The sensor's rows are those of `runs`, and then those of `recent` from position `sealed` on."""

    runs: Sequence[StoredRun] = ()
    recent: RecentRows = field(default_factory=RecentRows)
    holds: bool = False  # its values are states, so a burst of them can be thinned
    sealed: int = 0
    taken: int = 0  # the rows of `recent` before this position have been given to a commit


class Archive:
    """The rows of every sensor. It knows nothing of what they mean."""

    def __init__(self, fetch: Fetch) -> None:
        self.has_unreadable_runs = False
        self.keeps_positions = False  # while true, a position in a sensor's recent rows stays good
        self.thin: Callable[[Trace], Trace] = lambda trace: trace  # rows of one tick may come in several lots
        self._fetch = fetch
        self._lock = threading.Lock()
        self._shelves: dict[str, _Shelf] = {}
        self._grown: dict[str, _Shelf] = {}
        self._dropped: list[str] = []
        self._ids = count(1)

    def extents(self) -> dict[str, Period]:
        """The times of each sensor's first and last rows."""
        with self._lock:
            return {
                name: (shelf.runs[0].first if shelf.runs else shelf.recent.times[0], shelf.recent.times[-1])
                for name, shelf in self._shelves.items()
            }

    def read(self, name: str, since: float, until: float) -> Trace:
        """A sensor's rows before `until`, from the one that is in force at `since`."""
        return self.read_with_position(name, since, until)[0]

    def read_with_position(self, name: str, since: float, until: float) -> tuple[Trace, int]:
        """As `read`, and where the sensor's next row will stand, which `replace` needs."""
        while True:
            with self._lock:
                if not (shelf := self._shelves.get(name)):
                    return NO_ROWS, 0
                runs, position, start = shelf.runs, len(shelf.recent), shelf.recent.in_force_at(since)
                recent = shelf.recent.copy(start if start >= 0 else shelf.sealed)
            recent = picked(recent, slice(int(recent.times.searchsorted(until))))
            if start >= 0:
                return self._thinned_from(shelf, recent, since), position
            first = max(bisect_right(runs, since, key=_FIRST_TIME) - 1, 0)
            traces, whole = self._decoded(runs[first : bisect_left(runs, until, key=_FIRST_TIME)])
            if whole or shelf.runs is runs:  # else a fold has just merged them
                self.has_unreadable_runs |= not whole and self._shelves.get(name) is shelf
                return joined([*traces, self._thinned(shelf, recent)]).between(since, until), position

    def add(self, name: str, trace: Trace, *, holds: bool = False) -> None:
        if len(trace.times):
            with self._lock:
                shelf = self._shelves.get(name) or self._shelves.setdefault(name, _Shelf())
                shelf.recent.extend(trace)
                shelf.holds = holds
                self._grown[name] = shelf

    def drop(self, name: str) -> None:
        with self._lock:
            if self._shelves.pop(name, None):
                self._grown.pop(name, None)
                self._dropped.append(name)

    def replace(self, name: str, runs: Sequence[bytes], position: int) -> None:
        """Put these runs in place of a sensor's rows before a position. The next commit must fold."""
        with self._lock:
            later = old.recent.copy(position) if (old := self._shelves.get(name)) else NO_ROWS
            self._shelves[name] = self._shelf_of([self._numbered(data) for data in runs], runs[-1])
            self._grown.pop(name, None)
        self.add(name, later, holds=bool(old and old.holds))

    def take_changes(self) -> HistoryChanges:
        """What has changed since the last call, for the commit that is starting."""
        with self._lock:
            added = [(name, shelf.recent.copy(shelf.taken)) for name, shelf in self._grown.items()]
            for shelf in self._grown.values():
                shelf.taken = len(shelf.recent)
            changes, self._grown, self._dropped = HistoryChanges(self._dropped, added), {}, []
        return changes

    # The rest is for the store's own thread.

    def load(self, runs: Mapping[str, Sequence[StoredRun]], journal: Iterable[HistoryChanges]) -> None:
        self._ids = count(1 + max((run.id for each in runs.values() for run in each), default=0))
        fetched = self._fetch([each[-1].id for each in runs.values() if not each[-1].data])
        for name, each in runs.items():
            self._shelves[name] = self._shelf_of(each, each[-1].data or fetched[each[-1].id])
        for dropped, added in journal:
            for name in dropped:
                self.drop(name)
            for name, trace in added:
                self.add(name, trace)
        self.take_changes()

    def seal(self, kept: Sequence[Period]) -> None:
        """Make runs of the rows that commits have taken, merge small runs, and expire old ones."""
        with self._lock:
            shelves = list(self._shelves.items())
        for name, shelf in shelves:
            with self._lock:
                taken, rows = shelf.taken, shelf.recent.copy(shelf.sealed, shelf.taken)
            runs = unexpired(shelf.runs, kept)
            if len(rows.times):
                small = due_for_merging(runs, float(rows.times[-1]))
                traces, whole = self._decoded(small)
                if small and whole:
                    runs, rows = runs[: -len(small)], joined([*traces, rows])
                runs += map(self._numbered, encode_runs(name, self._thinned(shelf, rows)))
            with self._lock:
                shelf.runs, shelf.sealed = runs, taken
                self._forget_sealed_rows(shelf)

    def runs(self) -> list[StoredRun]:
        with self._lock:
            return [run for shelf in self._shelves.values() for run in shelf.runs]

    def revise_runs(self, revised: Callable[[StoredRun], StoredRun]) -> None:
        """Change what is held of each run, as when its data has reached the disk."""
        with self._lock:
            shelves = list(self._shelves.values())
        for shelf in shelves:
            shelf.runs = [revised(run) for run in shelf.runs]

    def _forget_sealed_rows(self, shelf: _Shelf) -> None:
        old = min(shelf.recent.in_force_at(shelf.recent.times[-1] - _KEPT_AT_HAND), shelf.sealed)
        if old > 0 and not self.keeps_positions:
            shelf.recent.forget_first(old)
            shelf.sealed, shelf.taken = shelf.sealed - old, shelf.taken - old

    def _thinned(self, shelf: _Shelf, rows: Trace) -> Trace:
        return self.thin(rows) if shelf.holds else rows

    def _thinned_from(self, shelf: _Shelf, rows: Trace, since: float) -> Trace:
        """The row in force at `since` stays, even if it is not an extreme of its tick."""
        fewer = self._thinned(shelf, rows)
        if len(fewer.times) == len(rows.times) or fewer.times[0] <= since:
            return fewer
        return without_repeats(joined([picked(rows, slice(1)), fewer]))

    def _numbered(self, data: bytes) -> StoredRun:
        return described_run(next(self._ids), data)

    @staticmethod
    def _shelf_of(runs: Sequence[StoredRun], last_run: bytes) -> _Shelf:
        recent, rows = RecentRows(), decode_run(last_run)
        recent.extend(rows.between(rows.times[-1] - _KEPT_AT_HAND, float("inf")))
        return _Shelf(runs, recent, sealed=len(recent), taken=len(recent))

    def _decoded(self, runs: Sequence[StoredRun]) -> tuple[list[Trace], bool]:
        """Their rows, and whether all could be read. One that cannot is a stretch with no reading."""
        on_disk = [run.id for run in runs if not run.data]
        found = self._fetch(on_disk) if on_disk else {}
        traces = [
            decode_run(data) if (data := run.data or found.get(run.id)) else unknown_from(run.first)
            for run in runs
        ]
        return traces, len(found) == len(on_disk)
