"""The daemon's history: it takes readings from the pipeline, and remembers what each sensor is.

Only age, a secret or the user's command deletes readings. `HistoryKeeper.delete` takes one of those reasons,
and nothing else drops a sensor from the archive. A sensor that is hidden, removed or crowded out just ends.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from gateway.api.status import HistoryStatus, SensorRow
from gateway.config import Config
from gateway.core.calendar import HOUR, Calendar
from gateway.core.readings import SensorInfo, Trace
from gateway.history.history import KeptHistory
from gateway.history.periods import Period, start_of_last, union, within
from gateway.history.splicing import Backlog, first_of_each
from gateway.history.traces import joined, picked, rows_in, same_values, thinned
from gateway.ingest import Pipeline
from gateway.service.state.coverage import Coverage
from gateway.store import Store, records

log = logging.getLogger(__name__)

Reason = Literal["age", "secret", "command"]

# Resource limit. Junk topics never delete history, so they must not be able to add to it without end. Once it
# has this many times `items.max_sensors` sensors, a new one is stored only when it has stayed for the trial.
_CROWDED, _TRIAL = 3, HOUR
# Queued readings of one sensor that arrive in the same millisecond are set this many seconds apart.
_LEAST_STEP = 1e-6

_SENSOR, _RENAMES = "sensor/", "renames"
_INFO_FIELDS = {field.name for field in fields(SensorInfo)}


class Renames(NamedTuple):
    """New names by old, for the readings up to a time. Later ones were taken under the right name."""

    names: dict[str, str]
    until: float


class _Newcomer(NamedTuple):
    """A sensor that waits for a place in a crowded history."""

    info: SensorInfo
    since: float
    traces: list[Trace]


class HistoryKeeper:
    """`infos` is replaced and never changed, so a history that was opened earlier can go on using it."""

    def __init__(self, config: Config, pipeline: Pipeline, store: Store, stored: Mapping[str, bytes]) -> None:
        self.coverage = Coverage(stored)
        self.archive = store.archive
        extents = self.archive.extents()
        self.infos = {name: SensorInfo(name, live=False) for name in extents}
        self.live_since: dict[str, float] = {}  # the time of each sensor's first live reading
        # Those that are still to be carried out, oldest first.
        self.renames = [Renames(*each) for each in records.unpack(stored.get(_RENAMES, records.pack([])))]
        self._config, self._pipeline = config, pipeline
        self._calendar = Calendar(config.transactions.timezone)
        self._unsaved: set[str] = set()
        self._not_heard_yet = set(self.infos)
        self._newcomers: dict[str, _Newcomer] = {}
        self._imported_events: dict[tuple[str, float], Counter[object]] = {}
        self._collected = max((last for _, last in extents.values()), default=0.0)  # no row is later
        for key, packed in stored.items():
            if key.startswith(_SENSOR):
                said, live_since = records.unpack(packed)
                info = SensorInfo(**{name: said[name] for name in said.keys() & _INFO_FIELDS})
                self.infos[info.name] = info
                self.live_since |= {} if live_since is None else {info.name: live_since}
        if secrets := [name for name in self.infos if self._is_private(name)]:
            self.delete(secrets, "secret")
            store.wipe_deleted()

    def collect(self, now: float) -> None:
        """Take the readings that the pipeline has made since the last call."""
        self._note_renames()
        backlog = self._backlog_since(self._collected)
        series = self._admitted(self._pipeline.take_readings(now, thin=not backlog), now)
        self.describe([info for info, _ in series if self.infos.get(info.name) != info])
        self._collected = max(self._collected, now)
        for info, trace in series:
            if len(trace.times) and info.name not in self.live_since:
                self.live_since[info.name] = float(trace.times[0])
                self._unsaved.add(info.name)
            if len(trace.times) and info.name in self._not_heard_yet:
                trace = self._after_restart(info, trace)
            if len(trace.times) and backlog:
                trace = self._from_backlog(info, trace, backlog)
            self.archive.add(info.name, trace, None if info.role == "event" else self._thinned)

    def describe(self, infos: Iterable[SensorInfo]) -> None:
        if changed := {info.name: info for info in infos}:
            self.infos = self.infos | changed
            self._unsaved.update(changed)

    def delete(self, names: Iterable[str], reason: Reason) -> None:
        """Delete these sensors and all their readings."""
        names = set(names)
        self._newcomers = {name: each for name, each in self._newcomers.items() if name not in names}
        if gone := self.infos.keys() & names:
            log.debug("Deleting the history of %d sensors. The reason: %s.", len(gone), reason)
            self._undescribe(gone)
            for name in gone:
                self.archive.drop(name)

    def delete_expired(self, before: float) -> None:
        """Delete the sensors that are gone and have no later reading. Older runs of others go at a fold."""
        extents = self.archive.extents()
        ended = (name for name in self.infos if name not in extents or extents[name][1] < before)
        self.delete([name for name in ended if not self._pipeline.is_live(name)], "age")
        self.coverage.forget_before(before)

    def finish_renames(self) -> None:
        """The rows of the oldest `renames` have been moved."""
        names = self.renames.pop(0).names
        since = {new: self.live_since[old] for old, new in names.items() if old in self.live_since}
        vacated = names.keys() - names.values() - self.archive.extents().keys()
        self._undescribe({name for name in vacated if not self._pipeline.is_live(name)})
        self.live_since |= {name: min(at, self.live_since.get(name, at)) for name, at in since.items()}
        self._unsaved.update(since)

    def set_live_since(self, moments: Mapping[str, float]) -> None:
        self.live_since = self.live_since | dict(moments)
        self._unsaved.update(moments)

    def move(self, moved: Callable[[float], float]) -> None:
        """Correct every time but those of the rows."""
        self.coverage.move(moved)
        self.set_live_since({name: moved(moment) for name, moment in self.live_since.items()})
        self.renames = [Renames(names, moved(until)) for names, until in self.renames]
        self._collected = moved(self._collected)

    def open(self, now: float) -> KeptHistory:
        self.collect(now)
        shown = self._with_baseline(now - self._config.history.keep, now)
        # Rows of a backlog may have been set a little ahead of the present, to keep them apart.
        end = self._collected if self._collected - now < 1 else now
        return KeptHistory(
            self.archive, self.infos, self._pipeline.label, end, self.coverage.covered(end), shown
        )

    def list_imported(self, now: float) -> None:
        """Have the pipeline list the sensors that are known only from imports."""
        history = self.open(now)
        imported = {name: info for name, info in self.infos.items() if name not in self.live_since}
        self._pipeline.list_imported(replace(history, described=imported))

    def sensor_rows(self, now: float) -> list[SensorRow]:
        """An import may show that a live sensor had its value long before it was first heard."""
        rows = self._pipeline.sensors(now)
        if self.coverage.imported:
            self.collect(now)
            extents = self.archive.extents()
            for row in rows:
                if row["last_changed"] and row["name"] in extents:
                    row["last_changed"] = min(row["last_changed"], extents[row["name"]][1])
        return rows

    def status(self, now: float) -> HistoryStatus:
        history = self.open(now)
        start = history.start if history.sensors else None
        return {"sensors": len(history.sensors), "start": start, "keep": self._config.history.keep}

    def warnings(self) -> list[str]:
        if not self._newcomers:
            return []
        return [
            f"The history has {len(self.infos):,} sensors, so a new one is stored only after its first hour. "
            "Delete junk with `gateway forget`, or raise items.max_sensors."
        ]

    def periods_on_disk(self, now: float, keep: float) -> list[Period]:
        """Outages do not count towards `keep` here, so that a clock that leaps ahead deletes nothing."""
        return self._with_baseline(start_of_last(self.coverage.covered(now), keep), now)

    def changed_state(self, now: float) -> dict[str, bytes | None]:
        changes = {_SENSOR + name: self._packed(name) for name in self._unsaved}
        self._unsaved.clear()
        changes[_RENAMES] = records.pack(self.renames) if self.renames else None
        return changes | self.coverage.changed_state(now)

    def _note_renames(self) -> None:
        """They happened one after another, so a sensor may have been renamed twice."""
        names: dict[str, str] = {}
        for old, info in self._pipeline.take_renames():
            names = {first: info.name if last == old else last for first, last in names.items()}
            names.setdefault(old, info.name)
            self.describe([info])
        if names:
            self.renames.append(Renames(names, self._collected))

    def _admitted(self, series: list[tuple[SensorInfo, Trace]], now: float) -> list[tuple[SensorInfo, Trace]]:
        room = _CROWDED * self._config.items.max_sensors - len(self.infos)
        if room >= len(series) and not self._newcomers:
            return series
        admitted = [(info, trace) for info, trace in series if info.name in self.infos]
        for info, trace in series:
            if info.name not in self.infos:
                _, since, traces = self._newcomers.get(info.name) or (info, now, [])
                self._newcomers[info.name] = _Newcomer(info, since, [*traces, trace])
        for name, (info, since, traces) in list(self._newcomers.items()):
            if room > 0 or now - since >= _TRIAL or name in self.infos:
                admitted.insert(0, (info, joined(traces)))
                room -= 1
            elif self._pipeline.is_live(name):
                continue
            del self._newcomers[name]
        return admitted

    def _after_restart(self, info: SensorInfo, trace: Trace) -> Trace:
        """The pipeline reports each held value again, which the history usually has already."""
        self._not_heard_yet.remove(info.name)
        last = self.archive.read(info.name, math.inf, math.inf)
        # After a kill, that row may still be under the sensor's old name.
        is_elsewhere = any(
            info.name in names.values() and trace.times[0] <= until for names, until in self.renames
        )
        repeats = info.role != "event" and (is_elsewhere or same_values(last, picked(trace, slice(1))))
        return picked(trace, slice(1, None)) if repeats else trace

    def _backlog_since(self, moment: float) -> Backlog | None:
        if self.coverage.backlogs and self.coverage.backlogs[-1].until > moment:
            return self.coverage.backlogs[-1]
        self._imported_events.clear()
        return None

    def _from_backlog(self, info: SensorInfo, trace: Trace, backlog: Backlog) -> Trace:
        """Gives each row a time of its own, and leaves out events that an import has brought already."""
        bypasses_the_broker = self._config.home_assistant.url and info.device == info.entity_id
        if info.role == "event" and not bypasses_the_broker:
            if (key := (info.name, backlog.resumed)) not in self._imported_events:
                outage = self.coverage.last_stopped, backlog.resumed
                imported = rows_in(self.archive.read(info.name, *outage), *outage)
                self._imported_events[key] = Counter(_values(imported))
            trace = picked(trace, ~first_of_each(_values(trace), self._imported_events[key]))
        if not (np.diff(trace.times) == 0).any():
            return trace
        earlier_alike = np.arange(len(trace.times)) - trace.times.searchsorted(trace.times)
        times = np.maximum.accumulate(trace.times + _LEAST_STEP * earlier_alike)
        self._collected = max(self._collected, float(times[-1]))
        return trace._replace(times=times)

    def _thinned(self, trace: Trace) -> Trace:
        """A backlog arrives in a tick or two but was measured over a long time, so it is kept whole."""
        every = self._config.transactions.every
        if len(trace.times) < 3:
            return trace
        first, last = trace.times[[0, -1]].tolist()
        backlogs = [
            (each.resumed, each.until)
            for each in self.coverage.backlogs
            if first < each.until and each.resumed <= last
        ]
        if not backlogs:
            return thinned(trace, every)
        is_queued = within(trace.times, union(backlogs))
        edges = [0, *(np.flatnonzero(np.diff(is_queued)) + 1).tolist(), len(is_queued)]
        pieces = ((picked(trace, slice(start, stop)), is_queued[start]) for start, stop in pairwise(edges))
        return joined([piece if queued else thinned(piece, every) for piece, queued in pieces])

    def _undescribe(self, names: set[str]) -> None:
        self.infos = {name: info for name, info in self.infos.items() if name not in names}
        self.live_since = {name: moment for name, moment in self.live_since.items() if name not in names}
        self._unsaved |= names

    def _packed(self, name: str) -> bytes | None:
        if not (info := self.infos.get(name)):
            return None
        return records.pack([asdict(info), self.live_since.get(name)])

    def _with_baseline(self, since: float, now: float) -> list[Period]:
        """What the alerts were told to learn from is kept for as long as that setting stands."""
        if (given := self._config.alerts.baseline_until) is None:
            return [(since, math.inf)]
        until = self._calendar.parse(given, now)
        return union([(until - self._config.history.keep, until), (since, math.inf)])

    def _is_private(self, name: str) -> bool:
        return self._pipeline.is_private_sensor(self.infos[name], self.archive.read(name, math.inf, math.inf))


def _values(trace: Trace) -> list[object]:
    return [trace.value(row) for row in range(len(trace.times))]
