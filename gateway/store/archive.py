"""Each sensor's history: its runs on disk, and its newest rows in memory.

A row is added on the event loop and can be read at once. The next commit takes it for the journal, and the
next fold seals it into a run. Any thread may read. The lock is never held while the disk is used.
"""

import math
import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gateway.core.readings import Trace
from gateway.history.periods import ALWAYS, Period
from gateway.history.traces import NO_ROWS, joined, picked, unknown_from, with_own_words, without_repeats
from gateway.store.records import HistoryChanges
from gateway.store.runs import StoredRun, decode_run, described_run, due_for_merging, encode_runs, unexpired

# Sealed rows stay in memory for this long before a sensor's last row, so that polling never reads the disk.
_KEPT_IN_MEMORY = 300.0
_FIRST_TIME = attrgetter("first")

Fetch = Callable[[Sequence[int]], Mapping[int, bytes]]  # the intact runs among those ids
Thin = Callable[[Trace], Trace]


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


@dataclass(slots=True)
class _SensorRows:
    """The sensor's rows are those of `runs`, and then those of `recent` from position `sealed` on."""

    runs: Sequence[StoredRun] = ()
    recent: RecentRows = field(default_factory=RecentRows)
    thin: Thin | None = None  # applied on reading and sealing, as a tick's rows may come in several lots
    sealed: int = 0
    taken: int = 0  # the rows of `recent` before this position have been given to a commit

    @property
    def extent(self) -> Period:
        return self.runs[0].first if self.runs else self.recent.times[0], self.recent.times[-1]


class Place(NamedTuple):
    """Where some of a sensor's rows stand, so that they can be replaced while others are being added."""

    rows: _SensorRows | None  # None if it had no rows
    first_run: int
    stop_run: int | None  # None if they include the newest rows
    stop_recent: int  # where the newest rows ended
    period: Period  # the sensor's other rows lie outside it


class Archive:
    """The rows of every sensor. It knows nothing of what they mean."""

    def __init__(self, fetch: Fetch) -> None:
        self.has_unreadable_runs = False
        self.keeps_places = False  # while true, nothing is merged or expires, so a `Place` stays valid
        self._fetch = fetch
        self._lock = threading.Lock()
        self._sensors: dict[str, _SensorRows] = {}
        self._grown: dict[str, _SensorRows] = {}
        self._dropped: list[str] = []
        self._ids = count(1)

    def extents(self) -> dict[str, Period]:
        """The times of each sensor's first and last rows."""
        with self._lock:
            return {name: sensor.extent for name, sensor in self._sensors.items()}

    def extent(self, name: str) -> Period:
        """The same for one sensor. If it has no rows, the period is empty and after every time."""
        with self._lock:
            return sensor.extent if (sensor := self._sensors.get(name)) else (math.inf, math.inf)

    def read(self, name: str, since: float, until: float) -> Trace:
        """A sensor's rows before `until`, from the one that is in force at `since`."""
        while True:
            with self._lock:
                if not (sensor := self._sensors.get(name)):
                    return NO_ROWS
                runs, start = sensor.runs, sensor.recent.in_force_at(since)
                recent = sensor.recent.copy(start if start >= 0 else sensor.sealed)
            recent = picked(recent, slice(int(recent.times.searchsorted(until))))
            if start >= 0:
                return self._thinned_from(sensor, recent, since)
            first = max(bisect_right(runs, since, key=_FIRST_TIME) - 1, 0)
            traces, whole = self._decoded(runs[first : bisect_left(runs, until, key=_FIRST_TIME)])
            if whole or sensor.runs is runs:  # else a fold has just merged them
                self.has_unreadable_runs |= not whole and self._sensors.get(name) is sensor
                return joined([*traces, self._thinned(sensor, recent)]).between(since, until)

    def read_to_replace(self, name: str, since: float, until: float) -> tuple[Trace, Place]:
        """The whole runs around a period, with a row on each side if there is one. Needs `keeps_places`."""
        with self._lock:
            if not (sensor := self._sensors.get(name)):
                return NO_ROWS, Place(None, 0, None, 0, ALWAYS)
            runs, recent = sensor.runs, sensor.recent.copy(sensor.sealed)
            stop_recent, in_memory_from = len(sensor.recent), sensor.recent.times[0]
        first = max(bisect_left(runs, since, key=_FIRST_TIME) - 1, 0)
        stop = bisect_right(runs, until, key=_FIRST_TIME) + 1
        start = runs[first].first if first else -math.inf
        if stop < len(runs) and runs[stop].first < in_memory_from:
            place, recent = Place(sensor, first, stop, stop_recent, (start, runs[stop].first)), NO_ROWS
        else:
            place = Place(sensor, first, None, stop_recent, (start, math.inf))
        traces, whole = self._decoded(runs[first : place.stop_run])
        self.has_unreadable_runs |= not whole
        return joined([*traces, self._thinned(sensor, recent)]), place

    def add(self, name: str, trace: Trace, thin: Thin | None = None) -> None:
        if len(trace.times):
            with self._lock:
                sensor = self._sensors.get(name) or self._sensors.setdefault(name, _SensorRows())
                sensor.recent.extend(trace)
                sensor.thin = thin
                self._grown[name] = sensor

    def drop(self, name: str) -> None:
        with self._lock:
            if self._sensors.pop(name, None):
                self._grown.pop(name, None)
                self._dropped.append(name)

    def replace(self, name: str, place: Place, runs: Sequence[bytes]) -> None:
        """Put runs in place of the rows read, unless those have been dropped. The next commit must fold."""
        new = [self._numbered(data) for data in runs]
        with self._lock:
            old = self._sensors.get(name)
            if place.rows and old is not place.rows:
                return
            old = old or _SensorRows()
            if place.stop_run is not None:
                old.runs = [*old.runs[: place.first_run], *new, *old.runs[place.stop_run :]]
                return
            later = old.recent.copy(place.stop_recent)
            self._sensors.pop(name, None)
            self._grown.pop(name, None)
            if new:
                self._sensors[name] = self._from_runs([*old.runs[: place.first_run], *new], runs[-1])
        self.add(name, later, old.thin)

    def take_changes(self) -> HistoryChanges:
        """What has changed since the last call, for the commit that is starting."""
        with self._lock:
            added = [(name, sensor.recent.copy(sensor.taken)) for name, sensor in self._grown.items()]
            for sensor in self._grown.values():
                sensor.taken = len(sensor.recent)
            changes, self._grown, self._dropped = HistoryChanges(self._dropped, added), {}, []
        return changes

    # The rest is for the store's own thread.

    def load(self, runs: Mapping[str, Sequence[StoredRun]], journal: Iterable[HistoryChanges]) -> None:
        self._ids = count(1 + max((run.id for each in runs.values() for run in each), default=0))
        fetched = self._fetch([each[-1].id for each in runs.values() if not each[-1].data])
        for name, each in runs.items():
            self._sensors[name] = self._from_runs(each, each[-1].data or fetched[each[-1].id])
        for dropped, added in journal:
            for name in dropped:
                self.drop(name)
            for name, trace in added:
                self.add(name, trace)
        self.take_changes()

    def seal(self, kept: Sequence[Period]) -> None:
        """Make runs of the rows that commits have taken, merge small runs, and expire old ones."""
        with self._lock:
            everyone = list(self._sensors.items())
        for name, sensor in everyone:
            with self._lock:
                taken, rows = sensor.taken, sensor.recent.copy(sensor.sealed, sensor.taken)
            runs = list(sensor.runs) if self.keeps_places else unexpired(sensor.runs, kept)
            if len(rows.times):
                small = [] if self.keeps_places else due_for_merging(runs, float(rows.times[-1]))
                traces, whole = self._decoded(small)
                if small and whole:
                    runs, rows = runs[: -len(small)], joined([*traces, rows])
                runs += map(self._numbered, encode_runs(name, self._thinned(sensor, rows)))
            with self._lock:
                sensor.runs, sensor.sealed = runs, taken
                self._forget_sealed_rows(sensor)

    def runs(self) -> list[StoredRun]:
        with self._lock:
            return [run for sensor in self._sensors.values() for run in sensor.runs]

    def revise_runs(self, revised: Callable[[StoredRun], StoredRun]) -> None:
        """Change what is held of each run, as when its data has reached the disk."""
        with self._lock:
            everyone = list(self._sensors.values())
        for sensor in everyone:
            sensor.runs = [revised(run) for run in sensor.runs]

    def _forget_sealed_rows(self, sensor: _SensorRows) -> None:
        old = min(sensor.recent.in_force_at(sensor.recent.times[-1] - _KEPT_IN_MEMORY), sensor.sealed)
        if old > 0 and not self.keeps_places:
            sensor.recent.forget_first(old)
            sensor.sealed, sensor.taken = sensor.sealed - old, sensor.taken - old

    def _thinned(self, sensor: _SensorRows, rows: Trace) -> Trace:
        return sensor.thin(rows) if sensor.thin else rows

    def _thinned_from(self, sensor: _SensorRows, rows: Trace, since: float) -> Trace:
        """The row in force at `since` stays, even if it is not an extreme of its tick."""
        fewer = self._thinned(sensor, rows)
        if len(fewer.times) == len(rows.times) or fewer.times[0] <= since:
            return fewer
        return without_repeats(joined([picked(rows, slice(1)), fewer]))

    def _numbered(self, data: bytes) -> StoredRun:
        return described_run(next(self._ids), data)

    @staticmethod
    def _from_runs(runs: Sequence[StoredRun], last_run: bytes) -> _SensorRows:
        recent, rows = RecentRows(), decode_run(last_run)
        recent.extend(rows.between(rows.times[-1] - _KEPT_IN_MEMORY, float("inf")))
        return _SensorRows(runs, recent, sealed=len(recent), taken=len(recent))

    def _decoded(self, runs: Sequence[StoredRun]) -> tuple[list[Trace], bool]:
        """Their rows, and whether all could be read. One that cannot is a stretch with no reading."""
        on_disk = [run.id for run in runs if not run.data]
        found = self._fetch(on_disk) if on_disk else {}
        traces = [
            decode_run(data) if (data := run.data or found.get(run.id)) else unknown_from(run.first)
            for run in runs
        ]
        return traces, len(found) == len(on_disk)
