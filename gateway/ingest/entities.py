"""Home Assistant's entities as sensors: from its states, its registries and its recorder's rows.

A sensor is named by its entity id, as statestream and imports name it. States arrive in the compressed form
of the WebSocket API: `s` is the state, `a` the attributes, `lc` when it changed and `lu` when anything did.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from gateway.config.service import ORIGIN
from gateway.core.readings import HOME_ASSISTANT, SensorInfo, Trace
from gateway.core.states import is_active
from gateway.core.units import conversion
from gateway.history.traces import take_traces
from gateway.sensors.fields import Origin
from gateway.sensors.home_assistant import (
    NOT_SENSORS,
    USED_ATTRIBUTES,
    domain_of,
    measured_attributes,
    origin_of,
    value_of,
)
from gateway.sensors.policy import SensorPolicy
from gateway.sensors.problems import DroppedError
from gateway.sensors.sensor import Sensor, Site
from gateway.sensors.values import interpret, short_text

if TYPE_CHECKING:
    from gateway.ingest.pipeline import Pipeline

Json = Mapping[str, Any]

_UNKNOWN = "unknown"
_WRITTEN_WITHIN = 1.0  # seconds from an event to its state
# In the policy's store, before an entity id. The value is its id in the registry, which outlives a rename.
_KEPT = "entity:"


class Registration(NamedTuple):
    """What the registries say of an entity. The defaults are for one that they do not list."""

    id: str = ""
    unique_id: str | None = None  # only if MQTT discovery gave it
    category: str | None = None
    room: str | None = None
    is_a_gateways: bool = False


def registrations_in(entities: list[Json], devices: list[Json], areas: list[Json]) -> dict[str, Registration]:
    rooms = {area["area_id"]: short_text(area["name"]) for area in areas}
    by_id: dict[object, Json] = {device["id"]: device for device in devices}

    def registration(entry: Json) -> Registration:
        device = by_id.get(entry.get("device_id"), {})
        return Registration(
            entry.get("id") or "",
            str(entry["unique_id"]) if entry.get("platform") == "mqtt" else None,
            entry.get("entity_category"),
            rooms.get(entry.get("area_id") or device.get("area_id")),
            device.get("model") == ORIGIN,
        )

    return {entry["entity_id"]: registration(entry) for entry in entities}


class State(NamedTuple):
    """An entity at one moment. Its times are by Home Assistant's clock."""

    state: str
    attributes: Json
    changed: float
    updated: float

    def has_held_since(self, moment: float) -> bool:
        return self is not _NO_STATE and self.updated <= moment

    def after(self, added: Json, removed: Iterable[str] = ()) -> "State":
        used = {name: each for name, each in added.get("a", {}).items() if name in USED_ATTRIBUTES}
        kept = {name: each for name, each in self.attributes.items() if name not in removed}
        updated = float(added.get("lu") or added.get("lc") or self.updated)
        return State(added.get("s", self.state), kept | used, float(added.get("lc", self.changed)), updated)


_NO_STATE = State(_UNKNOWN, {}, 0.0, 0.0)


def _time_of_event(state: str) -> float:
    """An event entity's state is when it last fired. A restart or an outage brings the same state again."""
    try:
        return datetime.fromisoformat(state).timestamp()
    except ValueError:
        return -math.inf


class Entities:
    """Follows every entity, and reports to the sensors that the policy makes of them."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self.states: dict[str, State] = {}
        self.first: dict[str, State] = {}  # as the connection began, of those whose past may be wanted
        self.heard_until = 0.0  # the last change by Home Assistant's clock, or else `began`
        self.temperature_unit: str | None = None
        self._pipeline, self._policy = pipeline, pipeline.policy
        self._registrations: Mapping[str, Registration] = {}
        self._last_events: dict[str, float] = {}
        self.began = -math.inf  # changes before this are the past, and later ones come live

    def begin(
        self, registrations: Mapping[str, Registration], states: Json, asked: float, now: float
    ) -> None:
        """Take the states with which a connection begins."""
        first = {entity_id: _NO_STATE.after(said) for entity_id, said in states.items()}
        newest = max((state.updated for state in first.values()), default=0.0)
        # They were taken after we asked and after their newest change, and before any change that follows.
        self.began = self.heard_until = now = min(max(asked, math.nextafter(newest, math.inf)), now)
        self.states = {}
        self.register(registrations, now)
        self.states = first
        for entity_id, registry_id in self._known().items():
            if entity_id not in self.states and registry_id:
                self._remove(entity_id, now)
            elif entity_id not in self.states:  # one that is only pushed is missing after each restart
                self.states[entity_id] = _NO_STATE
        held = []
        for entity_id, state in self.states.items():
            fired = _time_of_event(state.state)
            self._last_events[entity_id] = fired if fired > -math.inf else state.updated
            held += [each for each in self._readings(entity_id, now) if not each[0].is_event]
        # A value that changed unseen is no transition now. The sensors are told before they are back.
        for sensor, value in held:
            sensor.seed(value, now)
            sensor.seeded = now
        self._policy.note_home_assistant(True, now)
        for sensor, value in held:
            sensor.report(value, now)
        self.first = {name: each for name, each in self.states.items() if domain_of(name) not in NOT_SENSORS}

    def lose(self, now: float) -> None:
        if self._policy.registry.has_any_under(HOME_ASSISTANT):
            self._policy.note_home_assistant(False, now)

    def register(self, registrations: Mapping[str, Registration], now: float) -> bool:
        """Take the registries as they now are. Return whether an entity has another id, which is followed."""
        before, self._registrations = self._registrations, registrations
        ids = {each.id: entity_id for entity_id, each in registrations.items() if each.id}
        renamed = {old: ids[key] for old, key in self._known().items() if ids.get(key, old) != old}
        for old, new in renamed.items():
            self._rename(old, new, now)
        for entity_id in self.states:
            if before.get(entity_id) != registrations.get(entity_id):
                for sensor, value in self._readings(entity_id, now):
                    if not (sensor.heard or sensor.is_event):  # it was left out until now
                        sensor.report(value, now)
        return bool(renamed)

    def change(self, event: Json, now: float) -> None:
        """Take one event of `subscribe_entities`."""
        for entity_id in event.get("r", ()):
            if entity_id in self.states:
                self._remove(entity_id, now)
        for entity_id, said in event.get("a", {}).items():
            self._update(entity_id, _NO_STATE.after(said), now)
        for entity_id, difference in event.get("c", {}).items():
            if state := self.states.get(entity_id):
                removed = difference.get("-", {}).get("a", ())
                self._update(entity_id, state.after(difference.get("+", {}), removed), now)

    def pasts(self, entity_ids: Iterable[str], *, of_twins: bool) -> list["EntityPast"]:
        """Readers for the entities that have sensors, or else for those whose devices have their own."""
        pasts = []
        for entity_id in filter(self.states.__contains__, entity_ids):
            fields = []
            for origin in self._origins(entity_id):
                own = self._policy.sensor_of(origin)
                if sensor := (None if own else self._policy.twin_of(origin)) if of_twins else own:
                    fields.append(_FieldPast(self._policy, sensor, origin))
            pasts += [EntityPast(entity_id, fields)] if fields else []
        return pasts

    def _known(self) -> dict[str, str]:
        """The entities that have had a sensor, in this run or an earlier one."""
        kept = self._policy.kept
        return {key.removeprefix(_KEPT): kept[key] for key in kept if key.startswith(_KEPT)}

    def _update(self, entity_id: str, state: State, now: float) -> None:
        self.states[entity_id], self.heard_until = state, max(self.heard_until, state.updated)
        self._report(entity_id, max(self.began, min(state.updated, now)), now)

    def _report(self, entity_id: str, when: float, now: float) -> None:
        items = []
        for sensor, value in self._readings(entity_id, when):
            if domain_of(entity_id) == "event":
                fired = _time_of_event(self.states[entity_id].state)
                if fired <= self._last_events.get(entity_id, self.began):
                    continue
                self._last_events[entity_id] = fired
            if item := sensor.report(value, max(when, sensor.seen)):
                items.append(item)
        if items and not self._policy.site.snapshots:
            self._pipeline.add_transaction([self._policy.namer.device_item(entity_id), *items], now)

    def _readings(self, entity_id: str, now: float) -> Iterator[tuple[Sensor, Any]]:
        """Each of the entity's sensors with its value. Offering them each time keeps them described."""
        state, policy = self.states[entity_id], self._policy
        for origin in self._origins(entity_id):
            if origin.field and origin.field not in state.attributes and not policy.sensor_of(origin):
                continue
            value = value_of(origin.field, state.state, state.attributes)
            if origin.nature == "event":
                value = state.attributes.get("event_type")
            if state is _NO_STATE:  # nothing describes it any more, so it stays as it was
                sensor = policy.sensor_of(origin)
            else:
                sensor = self._admit(origin, "event" if origin.nature == "event" else value, now)
            if sensor:
                yield sensor, value

    def _admit(self, origin: Origin, value: Any, now: float) -> Sensor | None:
        policy = self._policy
        policy.undeclare(origin.name)  # what statestream once said of it
        try:
            sensor = policy.admit(origin, value, now)
        except DroppedError as error:
            policy.site.problems.note(origin.name, error.kind, str(error))
            return policy.sensor_of(origin)
        registry_id = self._registrations.get(origin.device, Registration()).id
        if sensor and policy.kept.get(_KEPT + origin.device) != registry_id:
            policy.keep(_KEPT + origin.device, registry_id)
        return sensor

    def _origins(self, entity_id: str) -> Iterator[Origin]:
        """That of its state, and of each attribute that its domain may have."""
        domain, attributes = domain_of(entity_id), self.states[entity_id].attributes
        registration = self._registrations.get(entity_id, Registration())
        if domain in NOT_SENSORS or registration.is_a_gateways or attributes.get("origin") == ORIGIN:
            return
        category = registration.category or ("" if registration.id else None)
        state = origin_of(entity_id, "", attributes, category)
        yield state._replace(room=registration.room, unique_id=registration.unique_id)
        for name in measured_attributes(entity_id):
            origin = origin_of(entity_id, name, attributes, category)
            unit = origin.unit or (self.temperature_unit if "temp" in name else None)
            unique_id = registration.unique_id and f"{registration.unique_id}.{name}"
            yield origin._replace(room=registration.room, unit=unit, unique_id=unique_id)

    def _sensors_of(self, entity_id: str) -> list[Sensor]:
        fields = ("", *measured_attributes(entity_id))
        return list(filter(None, (self._policy.sensor_of(Origin(entity_id, field)) for field in fields)))

    def _rename(self, old: str, new: str, now: float) -> None:
        for sensor in self._sensors_of(old):
            renamed = sensor.origin._replace(device=new, entity_id=new, presence=new, path=new)
            self._policy.rename(sensor.origin, renamed, now)
        self._policy.keep(_KEPT + new, self._policy.kept[_KEPT + old])
        self._policy.keep(_KEPT + old, None)
        for states in (self.states, self.first):
            if old in states:
                states[new] = states.pop(old)
        if old in self._last_events:
            self._last_events[new] = self._last_events.pop(old)

    def _remove(self, entity_id: str, now: float) -> None:
        """Its history stays."""
        for sensor in self._sensors_of(entity_id):
            self._policy.end(sensor.origin, now)
        self._policy.keep(_KEPT + entity_id, None)
        self.states.pop(entity_id, None)
        self._last_events.pop(entity_id, None)


class _FieldPast:
    """Puts one field's recorded values through a spare sensor, so that they are read as live ones are."""

    def __init__(self, policy: SensorPolicy, sensor: Sensor, origin: Origin) -> None:
        self.origin, self._sensor = origin, sensor
        self.is_recorded = not origin.field  # the recorder leaves out some attributes, such as brightness
        own = sensor.origin
        if not own.is_relayed:
            own = origin._replace(labels=_labels_like(sensor), history_unit=sensor.meaning.info.unit)
        meaning = policy.namer.meaning_of(sensor.meaning.info)
        self.spare = type(sensor)(meaning, own, Site(None, policy.site.max_labels), -math.inf)

    def take(self, every: float) -> Iterator[tuple[SensorInfo, Trace]]:
        (trace,) = take_traces([self.spare.writer], every)
        if len(trace.times):
            if self._sensor.origin.is_relayed:  # of two twins, the one with the longer past stays
                self._sensor.first = min(self._sensor.first, float(trace.times[0]))
                self._sensor.saved = math.nan
            yield self._sensor.meaning.info, trace


def _labels_like(twin: Sensor) -> dict[str, str]:
    """A device may say "open", or even "off", where Home Assistant says "on"."""
    words = twin.meaning.info.words
    labels = [*twin.origin.labels.values(), *twin.spelling.labels.values(), *words]
    return {
        state: label
        for label in reversed(labels)
        for state, active in (("on", True), ("off", False))
        if is_active(label, words) is active
    }


class EntityPast:
    """Turns one entity's recorded rows into traces. `read` may run in any thread."""

    def __init__(self, entity_id: str, fields: Sequence[_FieldPast]) -> None:
        self.entity_id, self._fields = entity_id, fields
        self._is_event = domain_of(entity_id) == "event"
        may_be_password = domain_of(entity_id) in ("text", "input_text")
        self.reads_attributes = self._is_event or may_be_password or any(each.origin.field for each in fields)
        self._unit = None if fields[0].origin.field else fields[0].origin.unit
        self._last_row = self._last_event = -math.inf

    def has_other_unit(self, row: Json) -> bool:
        return self._unit is not None and row.get("a", {}).get("unit_of_measurement") != self._unit

    def read(self, rows: Iterable[Json], since: float, latest: State) -> None:
        """Rows after `latest` have come live."""
        until = math.inf if latest is _NO_STATE else latest.updated
        for row in rows:
            if (time := max(row["lu"], since)) >= self._last_row and row["lu"] <= until:
                self._read_row(row["s"] or _UNKNOWN, row.get("a"), time, since)

    def read_latest(self, since: float, latest: State) -> None:
        """The recorder has no row for an entity that it leaves out, or that has long been as it is."""
        for time, attributes in ((latest.changed, None), (latest.updated, latest.attributes)):
            if max(time, since) >= self._last_row:
                self._read_row(latest.state, attributes, max(time, since), since)

    def take(self, every: float) -> list[tuple[SensorInfo, Trace]]:
        """What has been read, with numbers thinned to ticks of `every` seconds."""
        return [piece for field in self._fields for piece in field.take(every)]

    def _read_row(self, state: str, attributes: Json | None, time: float, since: float) -> None:
        self._last_row = time
        if attributes and attributes.get("mode") == "password":
            state = _UNKNOWN
        if self._is_event:
            if attributes and (fired := _time_of_event(state)) > self._last_event:
                # A row that is written as the event fires has the time that a live report would have.
                self._last_event, when = fired, time if abs(time - fired) < _WRITTEN_WITHIN else fired
                if when > since:
                    self._fields[0].spare.report(attributes.get("event_type"), when)
            return
        for field in self._fields:
            name = field.origin.field
            if not name:
                field.spare.report(self._in_present_unit(state, attributes), time)
            elif attributes is not None and (field.is_recorded or name in attributes):
                field.is_recorded = True
                field.spare.report(value_of(name, state, attributes), time)

    def _in_present_unit(self, state: str, attributes: Json | None) -> Any:
        if (number := _number_in(state)) is None:
            return state
        unit = attributes and short_text(attributes.get("unit_of_measurement"))
        if not (unit and self._unit and unit != self._unit):
            return number
        convert = conversion(unit, self._unit)
        return float(convert(number)) if convert else None


@lru_cache(maxsize=4096)
def _number_in(state: str) -> float | None:
    """A sensor's past repeats a few hundred texts, and reading one costs more than the rest of its row."""
    value = interpret(state)
    return value if isinstance(value, int | float) else None
