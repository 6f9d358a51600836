"""Held state as bytes for the store: a checkpoint of everything, then a journal of what was heard since.

A commit then writes one short row, where a row for each sensor would rewrite most pages of the table.
"""

import math
import zlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from operator import attrgetter
from typing import Any

import msgpack

from gateway.sensors.presence import Word
from gateway.sensors.problems import DroppedError
from gateway.sensors.registry import Shared
from gateway.sensors.sensor import Origin, Sensor
from gateway.sensors.values import word_label

_VERSION = 1
_CHECKPOINT = "checkpoint"
_JOURNAL = "journal/"
# An hour at the default pace of commits.
_ENTRIES_A_CHECKPOINT = 360
_STATE = ("anchor", "value", "seen", "changed", "heard", "serial")
_PLAIN = ("first", "discrete", "periodic", "flaps_now", "flaps_since")
_HABITS = ("gaps", "spells", "flaps")
_read_state = attrgetter(*_STATE)
_DAMAGED = (ValueError, TypeError, LookupError, AttributeError, zlib.error, DroppedError)


class Held:
    """Each entry holds `new` sensors in full, numbered in turn, and `heard` rows by those numbers."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._numbers: dict[Sensor, int] = {}
        self._next_number = count()
        self._journal: list[str] = []
        self._must_checkpoint = True
        self._presence_saved = 0
        self._moments_saved: list[Any] = []
        self._removals_saved = 0

    def checkpoint_next(self) -> None:
        self._must_checkpoint = True

    def changes(self) -> dict[str, bytes | None]:
        roster, presence = self._shared.roster, self._shared.site.presence
        changed = [sensor for sensor in roster.sensors.values() if sensor.seen != sensor.saved]
        moments = self._moments()
        if not changed and presence.version == self._presence_saved and moments == self._moments_saved:
            return {}
        self._moments_saved = moments
        full = len(self._journal) >= _ENTRIES_A_CHECKPOINT
        if self._must_checkpoint or full or roster.removals != self._removals_saved:
            stale: dict[str, bytes | None] = dict.fromkeys(self._journal)
            self._numbers, self._next_number, self._journal, self._presence_saved = {}, count(), [], -1
            self._must_checkpoint, self._removals_saved = False, roster.removals
            return stale | {_CHECKPOINT: self._entry(list(roster.sensors.values()))}
        self._journal.append(f"{_JOURNAL}{len(self._journal):04}")
        return {self._journal[-1]: self._entry(changed)}

    def _moments(self) -> list[Any]:
        return [
            [sensor.meaning.name, dict(item.attributes)] for item, sensor in self._shared.site.moments.items()
        ]

    def _entry(self, sensors: list[Sensor]) -> bytes:
        presence = self._shared.site.presence
        entry: dict[str, Any] = {"version": _VERSION, "new": [], "heard": [], "moments": self._moments_saved}
        for sensor in sensors:
            sensor.saved = sensor.seen
            if sensor in self._numbers and not sensor.learnt:
                entry["heard"].append((self._numbers[sensor], *_read_state(sensor)))
            else:
                self._numbers[sensor], sensor.learnt = next(self._next_number), False
                entry["new"].append(_record(sensor))
        if presence.version != self._presence_saved:
            entry["presence"], self._presence_saved = presence.said, presence.version
        return zlib.compress(msgpack.packb(entry), 1)

    def restore(self, state: Mapping[str, bytes]) -> None:
        """Take up what is readable. Held state is only a head start: sensors report again."""
        self._journal = sorted(key for key in state if key.startswith(_JOURNAL))
        numbered: list[Sensor | None] = []
        entry: dict[str, Any] = {"moments": []}
        with suppress(*_DAMAGED):
            for key in (_CHECKPOINT, *self._journal):
                entry = msgpack.unpackb(zlib.decompress(state[key]))
                self._replay(entry, numbered)
            for name, attributes in entry["moments"]:
                self._revive_moment(name, attributes)
        site = self._shared.site
        site.deaf_until = max((sensor.seen for sensor in numbered if sensor), default=-math.inf)

    def _replay(self, entry: dict[str, Any], numbered: list[Sensor | None]) -> None:
        numbered += map(self._revive, entry["new"])
        for number, *state in entry["heard"]:
            if sensor := numbered[number]:
                _write_state(sensor, dict(zip(_STATE, state, strict=True)))
        if "presence" in entry:
            self._shared.site.presence.said = {path: Word(*word) for path, word in entry["presence"].items()}

    def _revive(self, record: dict[str, Any]) -> Sensor | None:
        origin = Origin(*record["origin"])
        if self._shared.namer.meaning(origin.device, origin.field).rule.ignore:
            return None
        sensor = self._shared.roster.enrol(origin, record["first"])
        _write_state(sensor, record)
        for name in _PLAIN:
            setattr(sensor, name, record[name])
        for name in _HABITS:
            getattr(sensor, name).restore(record[name])
        return sensor

    def _revive_moment(self, name: str, attributes: dict[str, Any]) -> None:
        site, sensor = self._shared.site, self._shared.roster.sensors.get(name)
        if sensor and site.snapshots:
            meaning = sensor.meaning
            numeric = "low" in attributes or "high" in attributes
            if (
                state := meaning.place(attributes.get("low", -math.inf))[0]
                if numeric
                else meaning.word(attributes["label"])
            ):
                site.moments[meaning.moment(state, attributes["moment"])] = sensor


def _write_state(sensor: Sensor, state: dict[str, Any]) -> None:
    if isinstance(state["value"], str):
        sensor.meaning.word(word_label(state["value"]))  # a numeric sensor takes only words that it knows
    sensor.take(None)
    sensor.take(state["anchor"])
    sensor.take(state["value"])
    sensor.seen, sensor.changed = state["seen"], state["changed"]
    sensor.heard, sensor.serial = state["heard"], state["serial"]


def _record(sensor: Sensor) -> dict[str, Any]:
    record = {name: getattr(sensor, name) for name in (*_STATE, *_PLAIN)}
    record |= {name: getattr(sensor, name).largest for name in _HABITS}
    return record | {"origin": [*sensor.origin[:-1], dict(sensor.origin.labels)]}
