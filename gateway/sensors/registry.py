"""All known sensors, within a cap that junk cannot use to push real ones out."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gateway.api.status import SensorRow
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.health import FLAP_PERIOD
from gateway.core.items import Item
from gateway.core.readings import OFFLINE, SILENT, UNKNOWN, Role, SensorInfo, Trace
from gateway.sensors.fields import Origin
from gateway.sensors.health import KEPT, SAME_REPORT, Largest
from gateway.sensors.items import Meaning
from gateway.sensors.presence import nested_in
from gateway.sensors.problems import RejectedError
from gateway.sensors.sensor import BatterySensor, EventSensor, Sensor, Site
from gateway.sensors.snapshots import label
from gateway.sensors.traces import take_traces
from gateway.sensors.values import as_written

SENSOR_TYPES: dict[Role, type[Sensor]] = {"state": Sensor, "event": EventSensor, "battery": BatterySensor}
_FORGOTTEN_AFTER = 30 * DAY
_TIDY_EVERY = HOUR
# Searching a full registry takes a pass over it, so a vain search is not repeated at once.
_SEARCH_AGAIN_AFTER = MINUTE
# Making room frees one place in this many.
_PLACES_A_FREED = 20
# Phones change their Bluetooth address within this time. A sensor that was heard for longer is no passer-by.
_PASSING = HOUR
_FULL = "more sensors than items.max_sensors"
_ADDRESS = re.compile(r"(?:[0-9a-fA-F][:_-]?){8,}")


class NewReadings(NamedTuple):
    """What the history has yet to store."""

    series: list[tuple[SensorInfo, Trace]]  # a trace is empty if only the description changed
    dropped: list[str]  # sensors that turned out to be settings or junk; their past is deleted first


class SensorRegistry:
    """Sensors by name, oldest first. Batteries have a cap of their own."""

    def __init__(self, site: Site, cap: int) -> None:
        self.sensors: dict[str, Sensor] = {}  # live states and events
        self.batteries: dict[str, Sensor] = {}
        self.imported: dict[str, Sensor] = {}  # known only from an import
        self.removals = 0  # whoever caches sensors starts again when this changes
        self.dropped: list[str] = []  # the removed ones whose history is not wanted either
        self._site, self._cap = site, cap
        self._under: dict[str, set[Sensor]] = {}  # by presence path
        self._retired: list[Sensor] = []  # removed, with last rows for the history to take
        self._tidied = self._searched = -math.inf

    def __iter__(self) -> Iterator[Sensor]:
        """The live ones."""
        return iter([*self.sensors.values(), *self.batteries.values()])

    def get(self, name: str) -> Sensor | None:
        return self.sensors.get(name) or self.batteries.get(name)

    def add(self, meaning: Meaning, origin: Origin, now: float) -> Sensor:
        sensor = SENSOR_TYPES[meaning.info.role](meaning, origin, self._site, now)
        group = self._group_of(sensor)
        if len(group) >= self._cap:
            self._make_room(list(group.values()), now)
        group[meaning.name] = sensor
        self._link(sensor)
        past = self.imported.pop(meaning.name, None)
        if past and past.item and not sensor.is_event:
            # The first live reading may then be a transition, and the spelling carries on.
            sensor.spelling.labels, sensor.discrete = past.spelling.labels, past.discrete
            sensor.last_item = None if past.word is None else meaning.word(past.word)
        self.removals += past is not None
        return sensor

    def redefine(self, sensor: Sensor, meaning: Meaning, origin: Origin) -> None:
        self._unlink(sensor)
        sensor.define(meaning, origin)
        self._link(sensor)

    def remove(self, sensors: Iterable[Sensor], *, with_history: bool = False) -> None:
        for sensor in list(sensors):
            del self._group_of(sensor)[sensor.meaning.name]
            self._unlink(sensor)
            self.removals += 1
            if with_history:
                self.dropped.append(sensor.meaning.name)

    def retire(self, sensor: Sensor, now: float) -> None:
        """Remove a sensor that goes on under another name. Its history stays, unless it was brief."""
        brief = sensor.seen - sensor.first < _PASSING
        self.remove([sensor], with_history=brief)
        if not brief:
            sensor.writer.add_other(now, UNKNOWN)
            self._retired.append(sensor)

    def _group_of(self, sensor: Sensor) -> dict[str, Sensor]:
        return self.batteries if sensor.is_battery else self.sensors

    @staticmethod
    def _paths(sensor: Sensor) -> set[str]:
        return {path for own in (sensor.origin.presence, *sensor.origin.also) for path in nested_in(own)}

    def _link(self, sensor: Sensor) -> None:
        for path in self._paths(sensor):
            self._under.setdefault(path, set()).add(sensor)

    def _unlink(self, sensor: Sensor) -> None:
        for path in self._paths(sensor):
            self._under[path].discard(sensor)
            if not self._under[path]:
                del self._under[path]

    def spread_presence(self, now: float) -> None:
        """Tell the sensors whose devices have come or gone."""
        news = self._site.presence.news
        while news:
            for sensor in self._under.get(news.pop(), ()):
                sensor.review(now)

    def review(self, now: float) -> None:
        """Bring every sensor's absence up to date."""
        if self._site.listening_since <= now:
            self._site.presence.settle_doubts(now)
        self.spread_presence(now)
        for sensor in [sensor for sensor in self if now > sensor.until]:
            sensor.review(now)

    def held(self) -> list[Item]:
        return [item for sensor in self.sensors.values() if (item := sensor.held) and not sensor.is_event]

    def take_readings(self, every: float | None) -> NewReadings:
        """Numbers are thinned to ticks of `every` seconds, if that is given."""
        untold = [sensor for sensor in (*self._retired, *self) if sensor.writer.flat or sensor.told is None]
        self._retired = []
        traces = take_traces([sensor.writer for sensor in untold], every)
        series = [(sensor.told or sensor.tell(), trace) for sensor, trace in zip(untold, traces, strict=True)]
        dropped, self.dropped = self.dropped, []
        return NewReadings(series, dropped)

    def tidy(self, now: float) -> None:
        """Now and then, forget old habits and the sensors that are long gone."""
        if abs(now - self._tidied) < _TIDY_EVERY:
            return
        self._tidied = now
        for sensor in self:
            sensor.spells.forget(sensor.seen)
            sensor.flaps.forget(sensor.seen)
        # After a long stop, devices first get the time to say that they are back.
        if now - self._site.listening_since >= _TIDY_EVERY:
            self.remove(each for each in self if each.absence and now - each.seen > _FORGOTTEN_AFTER)
        for name, sensor in list(self.imported.items()):
            if sensor.seeded == -math.inf:  # it has just been listed
                sensor.seeded, sensor.saved = now, math.nan
            if now - sensor.seeded > _FORGOTTEN_AFTER:
                del self.imported[name]
                self.removals += 1
        self._site.presence.keep(set(self._under))

    def _make_room(self, everyone: list[Sensor], now: float) -> None:
        """Crowds of passing addresses go first, then the long absent, then the newest of the once heard."""
        if abs(now - self._searched) < _SEARCH_AGAIN_AFTER:
            raise RejectedError(_FULL)
        share = max(1, self._cap // _PLACES_A_FREED)
        shapes = {
            each: _ADDRESS.sub("", each.meaning.name)
            for each in everyone
            if each.seen - each.first < _PASSING and _ADDRESS.search(each.meaning.name)
        }
        crowds = Counter(shapes.values())
        passing = [each for each in reversed(shapes) if crowds[shapes[each]] > share]
        passing.sort(key=lambda each: (now - each.seen < _PASSING, each.reports))
        absent = [each for each in everyone if each.absence and now - each.seen > DAY]
        once = [each for each in reversed(everyone[-2 * share :]) if each.seen - each.first < SAME_REPORT]
        leaving = list(dict.fromkeys([*passing, *absent, *once]))[:share]
        if not leaving:
            self._searched = now
            raise RejectedError(_FULL)
        for sensor in leaving:
            self._site.problems.note(sensor.meaning.name, "rejected", _FULL)
            self.remove([sensor], with_history=sensor.seen - sensor.first < _PASSING)


_ABSENCES = {SILENT: "silent", OFFLINE: "offline"}


def described(info: SensorInfo) -> dict[str, Any]:
    """The columns that say what a sensor is."""
    return {
        name: getattr(info, name)
        for name in ("unit", "title", "room", "device", "device_class", "live", "role")
    } | {"words": dict(info.words)}


def row_of(sensor: Sensor, now: float) -> SensorRow:
    item = None if sensor.absence else sensor.item
    return {
        "name": sensor.meaning.name,
        "value": sensor.value if item else None,
        "label": str(item.attributes["label"]) if item else None,
        "health": _health(sensor, now),
        "last_seen": sensor.seen if sensor.heard else None,
        "last_changed": sensor.changed if sensor.heard else None,
        **described(sensor.meaning.info),  # type: ignore[typeddict-item]
        **({"note": sensor.origin.note} if sensor.origin.note else {}),
    }


def _health(sensor: Sensor, now: float) -> str:
    if not sensor.live:
        return "ok"
    if sensor.absence:
        return _ABSENCES[sensor.absence]
    if sensor.item is None:
        return "offline" if sensor.unavailable else "unknown"
    still, watched = sensor.seen - sensor.changed, sensor.changed - sensor.first
    measured = sensor.word is None and not sensor.discrete
    if measured and sensor.spells.is_stuck(still, watched, float(sensor.value or 0)):
        return "stuck"
    return "flapping" if sensor.flaps.is_flapping(now) else "ok"


def recall(sensor: Sensor, trace: Trace, last_report: float) -> None:
    """Leave a new sensor as the readings of this trace would have left it."""
    present = np.flatnonzero(~np.isin(trace.codes, list(_ABSENCES)))
    if not len(present):
        return
    moved = trace.times[present]
    sensor.take(as_written(trace.value(present[-1])))
    sensor.last_item = sensor.item
    sensor.discrete = bool(np.isin(trace.numbers[~np.isnan(trace.numbers)], (0, 1)).all())
    sensor.first, sensor.changed, sensor.seen = float(moved[0]), float(moved[-1]), last_report
    sensor.heard = True
    sensor.absence = int(trace.codes[-1]) if trace.codes[-1] in _ABSENCES else None
    if sensor.is_event:
        return
    _recall_largest(sensor.spells, np.diff(moved), moved[1:])
    states = label(sensor.meaning, trace)
    if sensor.item and states.codes[-1] >= 0:
        sensor.item = states.items[states.codes[-1]]  # which the dead band may have held
    periods, flaps = np.unique(states.times[states.codes >= 0][1:] // FLAP_PERIOD, return_counts=True)
    _recall_largest(sensor.flaps, flaps[:-1].astype(np.float64), (periods[:-1] + 1) * FLAP_PERIOD)
    if len(flaps):
        sensor.flaps.since, sensor.flaps.count = float(periods[-1] * FLAP_PERIOD), int(flaps[-1])


def _recall_largest(largest: Largest, amounts: Floats, times: Floats) -> None:
    rows = np.argpartition(amounts, -KEPT)[-KEPT:] if len(amounts) > KEPT else slice(None)
    largest.restore(list(zip(amounts[rows].tolist(), times[rows].tolist(), strict=True)))
