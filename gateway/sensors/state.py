"""Held state as bytes for the store: a checkpoint of everything, then a journal of what changed since.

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

from gateway.config.ingest import SensorRule
from gateway.history.traces import TraceWriter
from gateway.sensors.bins import ERROR_CODES
from gateway.sensors.fields import Origin
from gateway.sensors.policy import PRIVATE, SensorPolicy, judge_known
from gateway.sensors.presence import Announcement
from gateway.sensors.problems import DroppedError
from gateway.sensors.retained import HeldPayload
from gateway.sensors.sensor import Sensor

# What any report may change. A stored row may lack the last.
READING = ("anchor", "value", "seen", "changed", "heard", "serial", "discrete")
_OTHERS = ("first", "absence", "seeded", "live", "unavailable")
reading_of = attrgetter(*READING)

_CHECKPOINT = "checkpoint"
_JOURNAL = "journal/"
# An hour at the default pace of commits.
_ENTRIES_A_CHECKPOINT = 360
_DAMAGED = (ValueError, TypeError, LookupError, AttributeError, zlib.error, DroppedError)
_KEYED = ("declared", "kept", "retained")
_ANY_TEXT = "surrogatepass"


def record_of(sensor: Sensor) -> dict[str, Any]:
    return {
        **dict(zip(READING, reading_of(sensor), strict=True)),
        **{name: getattr(sensor, name) for name in _OTHERS},
        "last_label": sensor.last_item and sensor.last_item.attributes["label"],
        "origin": sensor.origin.said(),
        "labels": sensor.spelling.labels,
        "beat": sensor.beat.saved(),
    }


def origin_from(said: dict[str, Any]) -> Origin:
    values: dict[str, Any] = {key: tuple(each) if type(each) is list else each for key, each in said.items()}
    origin = Origin(**values)
    is_relayed = origin.entity_id and origin.device.endswith(origin.entity_id)
    if origin.entity_id and not (is_relayed or origin.likely_ids or origin.unique_id):
        return origin._replace(entity_id=None, likely_ids=(origin.entity_id,))  # format 2 kept a guess there
    return origin


def source_of(record: dict[str, Any]) -> str:
    return origin_from(record["origin"]).name


def revive(policy: SensorPolicy, record: dict[str, Any]) -> None:
    """Under today's rules and lists, so that what has since become a secret or noise does not come back."""
    origin = origin_from(record["origin"])
    role, reason = judge_known(policy.namer, origin, record["value"])
    if role is None:
        info = policy.namer.describe(origin)
        if reason in PRIVATE:
            policy.late_secrets.append(info)
        elif record["live"]:
            policy.registry.end_trace(info, TraceWriter(), max(record["seen"], record["changed"]))
        return
    if record["live"]:
        sensor = policy.enrol(origin, role, record["first"])
    else:
        sensor = policy.list_imported(origin, role)
    sensor.spelling.labels, sensor.absence = record["labels"], record["absence"]
    label, anchor = record["last_label"], record["anchor"]
    numeric = isinstance(anchor, int | float) and not isinstance(anchor, bool) and not math.isnan(anchor)
    if numeric and not isinstance(record["value"], str | bool):
        sensor.take(anchor)
    last = sensor.meaning.word(label) if label in sensor.spelling.labels.values() else sensor.item
    sensor.last_item, sensor.last_number, sensor.discrete = last, math.nan, True
    sensor.take(record["value"])
    sensor.last_item = sensor.item or last
    for name in ("seen", "changed", "heard", "serial", "discrete", *_OTHERS):
        setattr(sensor, name, record[name])
    sensor.beat.restore(record["beat"])
    sensor.stored = True
    # The history may lack the value, as after an upgrade. If it has it, it drops this row.
    if sensor.absence:
        sensor.writer.add_other(max(sensor.seen, sensor.changed), sensor.absence)
    elif sensor.item and sensor.live and not sensor.is_event:
        sensor.write(sensor.changed)


def _packable(value: object) -> object:
    """What MessagePack has no form for, such as an integer beyond 64 bits, is stored as unknown."""
    return dict(value) if isinstance(value, Mapping) else None


class SavedState:
    """Each entry holds `new` sensors in full, numbered in turn, and `heard` rows by those numbers.

    It also holds the tables that changed: some whole, and the large ones by key.
    """

    def __init__(self, policy: SensorPolicy) -> None:
        self._policy = policy
        self._numbers: dict[Sensor, int] = {}
        self._next_number = count()
        self._journal: list[str] = []
        self._must_checkpoint = True
        self._versions_saved: dict[str, object] = {}
        self._removals_saved = 0

    def checkpoint_next(self) -> None:
        self._must_checkpoint = True

    def changes(self) -> dict[str, bytes | None]:
        registry = self._policy.registry
        everyone = [*registry, *registry.imported.values()]
        removed = registry.removals != self._removals_saved
        if self._must_checkpoint or removed or len(self._journal) >= _ENTRIES_A_CHECKPOINT:
            stale: dict[str, bytes | None] = dict.fromkeys(self._journal)
            self._numbers, self._next_number, self._journal, self._versions_saved = {}, count(), [], {}
            self._must_checkpoint, self._removals_saved = False, registry.removals
            return stale | {
                _CHECKPOINT: self._entry(everyone, self._changed_tables() | self._keyed(whole=True))
            }
        changed = [sensor for sensor in everyone if sensor.seen != sensor.saved]
        tables = self._changed_tables() | self._keyed(whole=False)
        if not (changed or tables):
            return {}
        self._journal.append(f"{_JOURNAL}{len(self._journal):04}")
        return {self._journal[-1]: self._entry(changed, tables)}

    def _keyed(self, *, whole: bool) -> dict[str, Any]:
        """The large tables, or their keys that changed. None stands for a key that is gone."""
        policy, retained = self._policy, self._policy.site.retained
        sources: list[tuple[Mapping[str, Any], set[str]]] = [
            (policy.declared, policy.unsaved_declarations),
            (policy.kept, policy.unsaved_keys),
            (retained.held, retained.unsaved),
        ]
        tables = {}
        for name, (table, unsaved) in zip(_KEYED, sources, strict=True):
            if keys := table if whole else unsaved:
                values = map(table.get, keys)
                plain = (each.said() if isinstance(each, Origin) else each for each in values)
                tables[name] = dict(zip(keys, plain, strict=True))
            unsaved.clear()
        return tables

    def _changed_tables(self) -> dict[str, Any]:
        site, learnt = self._policy.site, self._policy.namer.learnt
        moments = [[sensor.meaning.name, dict(item.attributes)] for item, sensor in site.moments.items()]
        versions = {"presence": site.presence.version, "moments": moments, "learnt": learnt}
        tables: dict[str, Any] = {"presence": site.presence.said, "moments": moments}
        changed = [name for name, version in versions.items() if self._versions_saved.get(name) != version]
        if "learnt" in changed:
            tables["learnt"] = {name: [rule.edges, rule.missing] for name, rule in learnt.items()}
        self._versions_saved = versions
        return {name: tables[name] for name in changed}

    def _entry(self, sensors: list[Sensor], tables: dict[str, Any]) -> bytes:
        entry: dict[str, Any] = {"new": [], "heard": [], **tables}
        for sensor in sensors:
            if sensor in self._numbers and not math.isnan(sensor.saved):
                entry["heard"].append((self._numbers[sensor], *reading_of(sensor)))
            else:
                self._numbers[sensor] = next(self._next_number)
                entry["new"].append(record_of(sensor))
            sensor.saved = sensor.seen
        return zlib.compress(msgpack.packb(entry, default=_packable, unicode_errors=_ANY_TEXT), 1)

    def restore(self, state: Mapping[str, bytes]) -> None:
        """Take up what is readable. Held state is only a head start: sensors report again."""
        self._journal = sorted(key for key in state if key.startswith(_JOURNAL))
        records: list[dict[str, Any]] = []
        tables: dict[str, Any] = {name: {} for name in _KEYED}
        with suppress(*_DAMAGED):
            for key in (_CHECKPOINT, *self._journal):
                data = zlib.decompress(state[key])
                entry = msgpack.unpackb(data, unicode_errors=_ANY_TEXT, strict_map_key=False)
                records += entry.pop("new")
                for number, *reading in entry.pop("heard"):
                    records[number] |= dict(zip(READING, reading, strict=False))
                tables |= entry | {name: tables[name] | entry.get(name, {}) for name in _KEYED}
        with suppress(*_DAMAGED):
            self._restore_tables(tables)
        for record in {source_of(each): each for each in records}.values():
            with suppress(*_DAMAGED):
                revive(self._policy, record)
        with suppress(*_DAMAGED):
            for name, attributes in tables.get("moments", ()):
                self._revive_moment(name, attributes)

    def _restore_tables(self, tables: dict[str, Any]) -> None:
        policy, site = self._policy, self._policy.site
        site.presence.said = {path: Announcement(*each) for path, each in tables.get("presence", {}).items()}
        site.retained.held = {topic: HeldPayload(*each) for topic, each in tables["retained"].items() if each}
        policy.kept |= {key: value for key, value in tables["kept"].items() if value is not None}
        policy.declared |= {name: origin_from(said) for name, said in tables["declared"].items() if said}
        learnt = {}
        for name, (edges, codes) in tables.get("learnt", {}).items():
            # Format 2 took any lone negative number for an error code.
            missing = tuple(code for code in codes if code in ERROR_CODES)
            learnt[name] = SensorRule(match="*", edges=edges, missing=missing)
        policy.adopt(learnt)

    def _revive_moment(self, name: str, attributes: dict[str, Any]) -> None:
        site, sensor = self._policy.site, self._policy.registry.sensors.get(name)
        if sensor and site.snapshots:
            meaning = sensor.meaning
            if "low" in attributes or "high" in attributes:
                state = meaning.place(attributes.get("low", -math.inf))[0]
            else:
                state = meaning.word(attributes["label"])
            site.moments[meaning.moment(state, attributes["moment"])] = sensor
