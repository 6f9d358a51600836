"""All known sensors, within a cap that junk cannot use to push real ones out.

Nothing here deletes history. A sensor that leaves the registry ends its trace with an unknown value.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gateway.api.status import SensorRow
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.items import Item
from gateway.core.readings import HOME_ASSISTANT, OFFLINE, SILENT, UNKNOWN, Role, SensorInfo, Trace
from gateway.core.states import ALARM_CLASSES
from gateway.history.traces import TraceWriter, take_traces
from gateway.sensors.fields import Origin
from gateway.sensors.items import Meaning
from gateway.sensors.presence import nested_in
from gateway.sensors.problems import RejectedError
from gateway.sensors.sensor import EventSensor, ItemlessSensor, Sensor, Site
from gateway.sensors.snapshots import label
from gateway.sensors.values import as_written

SENSOR_TYPES: dict[Role, type[Sensor]] = {
    "state": Sensor,
    "event": EventSensor,
    "battery": ItemlessSensor,
    "total": ItemlessSensor,
}

# Promises in the manual.
_FORGOTTEN_AFTER = 30 * DAY
_HOME_ASSISTANT_RESTART = 5 * MINUTE  # after a longer stop, its entities may have changed unseen
_ALARM_ALLOWANCE = 2  # alarm sensors are admitted up to this many times the cap

# Resource limits. Forgetting absent sensors, and searching a full registry for room, take a pass over it.
_FORGET_EVERY = HOUR
_SEARCH_AGAIN_AFTER = MINUTE
_SHARE_FREED = 0.05

# Tuned on phones, which change their Bluetooth address within this time.
_PASSING = HOUR
# Messages closer together than this many seconds are one report.
_SAME_REPORT = 0.05

_FULL = "more sensors than items.max_sensors"
_ADDRESS = re.compile(r"(?:[0-9a-fA-F][:_-]?){8,}")
_ABSENCES = {SILENT: "silent", OFFLINE: "offline", UNKNOWN: "unknown"}


# What the history has yet to store. A trace is empty if only the description changed.
NewReadings = list[tuple[SensorInfo, Trace]]


class SensorRegistry:
    """Sensors by name, oldest first. Those that make no items have a cap of their own."""

    def __init__(self, site: Site, cap: int) -> None:
        self.sensors: dict[str, Sensor] = {}  # live states and events
        self.itemless: dict[str, Sensor] = {}  # live batteries and totals
        self.imported: dict[str, Sensor] = {}  # known only from an import
        self.removals = 0
        self.renames: list[tuple[str, SensorInfo]] = []  # each old name, with the new description, in order
        self._site, self._cap = site, cap
        self._index: dict[str, set[Sensor]] = {}  # by presence path, and by `Origin.entity_keys`
        self._ended: list[tuple[SensorInfo, TraceWriter]] = []  # with last rows for the history to take
        self._last_forgetting = self._last_vain_search = -math.inf

    def __iter__(self) -> Iterator[Sensor]:
        """The live ones."""
        return iter([*self.sensors.values(), *self.itemless.values()])

    def get(self, name: str) -> Sensor | None:
        return self.sensors.get(name) or self.itemless.get(name)

    def under(self, key: str) -> list[Sensor]:
        """The sensors under a presence path, or with an entity key."""
        return sorted(self._index.get(key, ()), key=lambda sensor: sensor.meaning.name)

    def has_any_under(self, key: str) -> bool:
        return key in self._index

    def listed(self) -> dict[str, Sensor]:
        """All but the batteries."""
        totals = {name: each for name, each in self.itemless.items() if each.meaning.info.role == "total"}
        return self.imported | totals | self.sensors

    def add(self, meaning: Meaning, origin: Origin, now: float) -> Sensor:
        sensor = SENSOR_TYPES[meaning.info.role](meaning, origin, self._site, now)
        group = self._group_of(sensor)
        if len(group) >= self._cap * (_ALARM_ALLOWANCE if _is_alarm(sensor) else 1):
            self._make_room(list(group.values()), now)
        self._enter(sensor)
        if past := self.imported.get(meaning.name):
            self.unlist([meaning.name])
            sensor.first = min(now, past.first)
            if past.item and not sensor.is_event:
                # The first live reading may then be a transition, and the spelling carries on.
                sensor.spelling.labels, sensor.discrete = past.spelling.labels, past.discrete
                sensor.last_item = None if past.word is None else meaning.word(past.word)
        return sensor

    def redefine(self, sensor: Sensor, meaning: Meaning, origin: Origin) -> None:
        self._unindex(sensor)
        sensor.define(meaning, origin)
        self._add_to_index(sensor)

    def rename(self, sensor: Sensor, meaning: Meaning, origin: Origin) -> None:
        """The history follows, through `renames`."""
        self.remove([sensor])
        self.unlist([meaning.name])
        self.rename_past(sensor.meaning.name, meaning.info)
        sensor.define(meaning, origin)
        self._enter(sensor)

    def rename_past(self, name: str, info: SensorInfo) -> None:
        self.renames.append((name, info))
        ended = replace(info, live=False)
        self._ended = [(ended if old.name == name else old, writer) for old, writer in self._ended]

    def end(self, sensor: Sensor, now: float, info: SensorInfo | None = None) -> None:
        """Remove a sensor, and end its trace. With `info`, its past is first renamed to that."""
        self.remove([sensor])
        if info:
            self.rename_past(sensor.meaning.name, info)
        self.end_trace(info or sensor.current_info(), sensor.writer, now)

    def end_trace(self, info: SensorInfo, writer: TraceWriter, now: float) -> None:
        writer.add_other(now, UNKNOWN)
        self._ended.append((replace(info, live=False), writer))

    def remove(self, sensors: Iterable[Sensor]) -> None:
        """Their rows that the history has not taken yet go with them."""
        site = self._site
        for sensor in list(sensors):
            del self._group_of(sensor)[sensor.meaning.name]
            self._unindex(sensor)
            site.moments = {item: owner for item, owner in site.moments.items() if owner is not sensor}
            site.excursions.pop(sensor, None)
            self._count_removal()

    def unlist(self, names: Iterable[str]) -> None:
        """Forget these imported sensors."""
        for name in self.imported.keys() & names:
            del self.imported[name]
            self._count_removal()

    def _count_removal(self) -> None:
        self.removals += 1
        self._site.version += 1

    def _group_of(self, sensor: Sensor) -> dict[str, Sensor]:
        return self.sensors if sensor.makes_items else self.itemless

    def _enter(self, sensor: Sensor) -> None:
        self._group_of(sensor)[sensor.meaning.name] = sensor
        self._add_to_index(sensor)

    def _add_to_index(self, sensor: Sensor) -> None:
        for key in _keys_of(sensor.origin):
            self._index.setdefault(key, set()).add(sensor)

    def _unindex(self, sensor: Sensor) -> None:
        for key in _keys_of(sensor.origin):
            self._index[key].discard(sensor)
            if not self._index[key]:
                del self._index[key]

    def spread_presence(self, now: float) -> None:
        """Tell the sensors whose devices have come or gone."""
        presence = self._site.presence
        while presence.changed_paths:
            path = presence.changed_paths.pop()
            if path == HOME_ASSISTANT and path not in presence.said:
                self._note_home_assistant_is_back(now)
            for sensor in self._index.get(path, ()):
                sensor.review(now)

    def _note_home_assistant_is_back(self, now: float) -> None:
        if status := self.get(HOME_ASSISTANT):
            status.report("online", now)
            self.end(status, math.nextafter(now, math.inf))
            if now - status.first > _HOME_ASSISTANT_RESTART:
                for sensor in self.under(HOME_ASSISTANT):
                    if sensor.absence == UNKNOWN and sensor.seeded < now:
                        sensor.take(None)

    def review(self, now: float) -> None:
        """Bring every sensor's absence up to date."""
        self._site.presence.expire_unconfirmed(self._site.listening_since, now)
        self.spread_presence(now)
        for sensor in [sensor for sensor in self if now > sensor.until]:
            sensor.review(now)

    def held(self) -> list[Item]:
        return [item for sensor in self.sensors.values() if (item := sensor.held) and not sensor.is_event]

    def take_readings(self, every: float | None) -> NewReadings:
        """Numbers are thinned to ticks of `every` seconds, if that is given."""
        changed = (sensor for sensor in self if sensor.writer.flat or sensor.reported_info is None)
        waiting = [*self._ended, *((sensor.current_info(), sensor.writer) for sensor in changed)]
        self._ended = []
        traces = take_traces([writer for _, writer in waiting], every)
        return [(info, trace) for (info, _), trace in zip(waiting, traces, strict=True)]

    def forget_absent(self, now: float) -> None:
        """Now and then, forget the sensors that are long gone."""
        if abs(now - self._last_forgetting) < _FORGET_EVERY:
            return
        self._last_forgetting = now
        # After a long stop, devices first get the time to say that they are back.
        if now - self._site.listening_since >= _FORGET_EVERY:
            self.remove(each for each in self if each.absence and now - each.seen > _FORGOTTEN_AFTER)
        for sensor in self.imported.values():
            if sensor.seeded == -math.inf:  # it has just been listed
                sensor.seeded, sensor.saved = now, math.nan
        self.unlist([name for name, each in self.imported.items() if now - each.seeded > _FORGOTTEN_AFTER])
        self._site.presence.prune(set(self._index))

    def _make_room(self, group: list[Sensor], now: float) -> None:
        """Remove some sensors, or raise.

        First go short-lived ones whose names differ only in an address, as passing phones make them. Next go
        those that have been absent for a day, and last the newest that have reported only once.
        """
        if abs(now - self._last_vain_search) < _SEARCH_AGAIN_AFTER:
            raise RejectedError(_FULL)
        share = max(1, int(self._cap * _SHARE_FREED))
        candidates = [each for each in group if not _is_alarm(each)]
        shapes = {
            each: _ADDRESS.sub("", each.meaning.name)
            for each in candidates
            if each.seen - each.first < _PASSING and _ADDRESS.search(each.meaning.name)
        }
        crowds = Counter(shapes.values())
        passing = [each for each in reversed(shapes) if crowds[shapes[each]] > share]
        passing.sort(key=lambda each: (now - each.seen < _PASSING, each.reports))
        absent = [each for each in candidates if each.absence and now - each.seen > DAY]
        once = [each for each in reversed(candidates[-2 * share :]) if each.seen - each.first < _SAME_REPORT]
        leaving = list(dict.fromkeys([*passing, *absent, *once]))[:share]
        if not leaving:
            self._last_vain_search = now
            raise RejectedError(_FULL)
        for sensor in leaving:
            self._site.problems.note(sensor.meaning.name, "rejected", _FULL)
            if sensor.stored or sensor.seen - sensor.first >= _PASSING:
                self.end(sensor, now)
            else:
                self.remove([sensor])


def _keys_of(origin: Origin) -> set[str]:
    paths = {path for own in (origin.presence, *origin.also) for path in nested_in(own)}
    return {*paths, *origin.entity_keys, *([HOME_ASSISTANT] if origin.is_relayed else [])}


def _is_alarm(sensor: Sensor) -> bool:
    info = sensor.meaning.info
    return info.stated_role == "alarm" or (info.device_class in ALARM_CLASSES and not info.unit)


def described(info: SensorInfo) -> dict[str, Any]:
    """The columns that say what a sensor is."""
    return {
        name: getattr(info, name)
        for name in ("unit", "title", "room", "device", "device_class", "entity_id", "live", "role")
    } | {"words": dict(info.words)}


def row_of(sensor: Sensor) -> SensorRow:
    item = None if sensor.absence else sensor.item
    return {
        "name": sensor.meaning.name,
        "value": sensor.value if item else None,
        "label": str(item.attributes["label"]) if item and sensor.makes_items else None,
        "health": _health(sensor),
        "last_seen": sensor.seen if sensor.heard else None,
        "last_changed": sensor.changed if sensor.heard else None,
        **described(sensor.meaning.info),  # type: ignore[typeddict-item]
        **({"note": sensor.origin.note} if sensor.origin.note else {}),
    }


def _health(sensor: Sensor) -> str:
    """Whether it is there. Stuck and flapping are the alert monitor's to say."""
    if not sensor.live:
        return "ok"
    if sensor.absence:
        return _ABSENCES[sensor.absence]
    if sensor.item is None:
        return "offline" if sensor.unavailable else "unknown"
    return "ok"


def restore_from_trace(sensor: Sensor, trace: Trace, last_report: float) -> None:
    """Leave a new sensor as the readings of this trace would have left it."""
    absent = np.isin(trace.codes, (SILENT, OFFLINE))
    present = np.flatnonzero(~absent)
    if not len(present):
        return
    moved = trace.times[present]
    sensor.take(as_written(trace.value(present[-1])))
    sensor.last_item = sensor.item
    sensor.discrete = bool(np.isin(trace.numbers[~np.isnan(trace.numbers)], (0, 1)).all())
    sensor.first, sensor.changed, sensor.seen = float(moved[0]), float(moved[-1]), last_report
    sensor.heard = True
    sensor.absence = int(trace.codes[-1]) if absent[-1] else None
    if sensor.item and not sensor.is_event:
        states = label(sensor.meaning, trace)
        if states.codes[-1] >= 0:
            sensor.item = states.items[states.codes[-1]]  # which the dead band may have held
