"""The daemon's history: its readings, its sensors and the periods that it covers."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields
from functools import partial

from gateway.api.status import HistoryStatus, SensorRow
from gateway.config import Config
from gateway.core.calendar import MINUTE, Calendar
from gateway.core.readings import SensorInfo, Trace
from gateway.history.history import KeptHistory
from gateway.history.periods import Period, start_of_last, union
from gateway.history.traces import picked, same_values
from gateway.ingest import Pipeline
from gateway.sensors.secrets import is_secret_sensor
from gateway.sensors.traces import thinned
from gateway.store import records
from gateway.store.archive import Archive

# A link that drops every few seconds must not make the list endless. Past this, the shortest outage goes.
_MOST_PERIODS = 1000


class Coverage:
    """Held state. `before_history` is the time of transactions that were stored with no history."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        found = json.loads(stored.get("periods", b"{}"))
        self._listened, self.imported, self.before_history = (
            [(start, end) for start, end in found.get(name, [])]
            for name in ("listened", "imported", "before_history")
        )
        self._is_new = "periods" not in stored
        self._cut_short = json.loads(stored.get("listening", b"null"))
        self._since: float | None = None
        self._changed = True

    def resume(self, transactions: Period | None, newest: float) -> None:
        """Take up after a start, given the times of the stored transactions and of the last thing stored."""
        if self._cut_short:  # by a kill
            self._listened = union([*self._listened, (self._cut_short[0], max(self._cut_short[1], newest))])
        if self._is_new and transactions:
            self.before_history = [(transactions[0], math.nextafter(transactions[1], math.inf))]

    def listened(self, now: float) -> list[Period]:
        return self._listened if self._since is None else union([*self._listened, (self._since, now)])

    def covered(self, now: float) -> list[Period]:
        return union([*self.listened(now), *self.imported])

    def start_listening(self, now: float) -> None:
        if self._since is None:
            self._since = now

    def stop_listening(self, now: float) -> None:
        listened = self._listened = self.listened(now)
        if len(listened) > _MOST_PERIODS:
            outages = zip((end for _, end in listened), (start for start, _ in listened[1:]), strict=False)
            self._listened = union([*listened, min(outages, key=lambda outage: outage[1] - outage[0])])
        self._since, self._changed = None, True

    def skip(self, before: float, after: float) -> None:
        """The clock leapt, and nothing was heard in between."""
        if self._since is not None:
            self.stop_listening(before)
            self.start_listening(after)

    def add_imported(self, periods: Iterable[Period]) -> None:
        self.imported, self._changed = union([*self.imported, *periods]), True

    def forget_before(self, moment: float) -> None:
        self._revise(lambda periods: [period for period in periods if period[1] > moment])

    def move(self, moved: Callable[[float], float]) -> None:
        self._revise(lambda periods: union((moved(start), moved(end)) for start, end in periods))
        self.before_history = union((moved(start), moved(end)) for start, end in self.before_history)
        self._since = None if self._since is None else moved(self._since)

    def changed_state(self, now: float) -> dict[str, bytes | None]:
        """The end of the present period moves once a minute, so that an idle gateway seldom writes."""
        listening = None if self._since is None else [self._since, now - now % MINUTE]
        changes: dict[str, bytes | None] = {"listening": json.dumps(listening).encode()}
        if self._changed:
            lists = {"listened": self._listened, "imported": self.imported}
            changes["periods"] = json.dumps(lists | {"before_history": self.before_history}).encode()
        self._changed = False
        return changes

    def _revise(self, revised: Callable[[list[Period]], list[Period]]) -> None:
        self._listened, self.imported, self._changed = revised(self._listened), revised(self.imported), True


_SENSOR = "sensor/"
_INFO_FIELDS = {field.name for field in fields(SensorInfo)}


class HistoryKeeper:
    """`infos` is replaced and never changed, so a history that was opened earlier can go on using it."""

    def __init__(
        self, config: Config, pipeline: Pipeline, archive: Archive, stored: Mapping[str, bytes]
    ) -> None:
        self.coverage = Coverage(stored)
        self.live_since: dict[str, float] = {}  # the time of each sensor's first reading from the broker
        self.infos = {name: SensorInfo(name, live=False) for name in archive.extents()}
        self._config, self._pipeline, self._archive = config, pipeline, archive
        self._calendar = Calendar(config.transactions.timezone)
        self._unsaved: set[str] = set()
        self._not_heard_yet = set(self.infos)
        archive.thin = partial(thinned, every=config.transactions.every)
        for key, packed in stored.items():
            if key.startswith(_SENSOR):
                said, live_since = records.unpack(packed)
                info = SensorInfo(**{name: said[name] for name in said.keys() & _INFO_FIELDS})
                self.infos[info.name] = info
                self.live_since |= {} if live_since is None else {info.name: live_since}
        self._forget([name for name in self.infos if self._is_secret(name)])

    def collect(self, now: float) -> None:
        series = self._pipeline.take_readings(now).series
        self.describe([info for info, _ in series if self.infos.get(info.name) != info])
        for info, trace in series:
            if len(trace.times) and info.live and info.name not in self.live_since:
                self.live_since[info.name] = float(trace.times[0])
                self._unsaved.add(info.name)
            if len(trace.times) and info.name in self._not_heard_yet:
                trace = self._after_restart(info, trace)
            self._archive.add(info.name, trace, holds=info.role != "event")

    def describe(self, infos: Iterable[SensorInfo]) -> None:
        if news := {info.name: info for info in infos}:
            self.infos = self.infos | news
            self._unsaved.update(news)

    def open(self, now: float) -> KeptHistory:
        self.collect(now)
        shown = self._with_baseline(now - self._config.history.keep, now)
        return KeptHistory(
            self._archive, self.infos, self._pipeline.label, now, self.coverage.covered(now), shown
        )

    def sensor_rows(self, now: float) -> list[SensorRow]:
        """An import may show that a live sensor had its value long before it was first heard."""
        rows = self._pipeline.sensors(now)
        if self.coverage.imported:
            self.collect(now)
            extents = self._archive.extents()
            for row in rows:
                if row["last_changed"] and row["name"] in extents:
                    row["last_changed"] = min(row["last_changed"], extents[row["name"]][1])
        return rows

    def status(self, now: float) -> HistoryStatus:
        history = self.open(now)
        start = history.start if history.sensors else None
        return {"sensors": len(history.sensors), "start": start, "keep": self._config.history.keep}

    def periods_on_disk(self, now: float, keep: float) -> list[Period]:
        """Outages do not count towards `keep` here, so that a clock that leaps ahead deletes nothing."""
        return self._with_baseline(start_of_last(self.coverage.covered(now), keep), now)

    def forget_before(self, moment: float) -> None:
        """Forget the sensors that are gone and have no later reading."""
        extents = self._archive.extents()
        ended = (name for name in self.infos if name not in extents or extents[name][1] < moment)
        self._forget([name for name in ended if not self._pipeline.is_live(name)])
        self.coverage.forget_before(moment)

    def move(self, moved: Callable[[float], float]) -> None:
        self.coverage.move(moved)
        self.live_since = {name: moved(moment) for name, moment in self.live_since.items()}
        self._unsaved.update(self.live_since)

    def changed_state(self, now: float) -> dict[str, bytes | None]:
        changes = {_SENSOR + name: self._packed(name) for name in self._unsaved}
        self._unsaved.clear()
        return changes | self.coverage.changed_state(now)

    def _after_restart(self, info: SensorInfo, trace: Trace) -> Trace:
        """The pipeline tells each held value again, which the history usually has already."""
        self._not_heard_yet.remove(info.name)
        last = self._archive.read(info.name, math.inf, math.inf)
        repeats = info.role != "event" and same_values(last, picked(trace, slice(1)))
        return picked(trace, slice(1, None)) if repeats else trace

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

    def _is_secret(self, name: str) -> bool:
        return is_secret_sensor(self.infos[name], self._archive.read(name, math.inf, math.inf))

    def _forget(self, names: Iterable[str]) -> None:
        if gone := self.infos.keys() & names:
            self.infos = {name: info for name, info in self.infos.items() if name not in gone}
            self._unsaved |= gone
            for name in gone:
                self._archive.drop(name)
                self.live_since.pop(name, None)
