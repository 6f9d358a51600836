"""The one place that decides what a field is: a sensor, a battery, a total, noise, a position or a secret.

A source only decodes. It offers each new field with whatever it knows, and then reports to the sensor that
it is given. The owner's rules outrank a device's declarations, and those outrank the name lists. Only the
owner's rules outrank a position, and nothing outranks a secret.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.calendar import HOUR, MINUTE
from gateway.core.items import Item
from gateway.core.readings import HOME_ASSISTANT, NUMBER, Role, SensorInfo, Trace
from gateway.core.units import conversion, scale_of_unit
from gateway.sensors import fields, secrets
from gateway.sensors.fields import Origin, sensor_name
from gateway.sensors.items import Namer
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.registry import SENSOR_TYPES, SensorRegistry
from gateway.sensors.secrets import POSITION, SECRET
from gateway.sensors.sensor import NO_LABEL, Sensor, Site
from gateway.sensors.values import UNREADABLE, holds_position, holds_secret, interpret, interpret_event

# Resource limits. Devices declare many settings for each reading; only made-up names come to this many.
MAX_SENSOR_NAME = 300
_FIELDS_A_SENSOR = 10
_LEAST_FIELDS = 10_000

# Tuned on how devices start up: a value that was left out is still used if its description comes this soon.
_LONGEST_WAIT_FOR_DESCRIPTION = 10 * MINUTE
# Tuned on statestream, which sends a new unit within this many seconds after the first number in it.
_UNIT_LAG = 2.0
# A promise in the manual: Home Assistant's copy of a sensor is the one kept if it is older by this much.
_HEAD_START = HOUR

LONG_NAME = f"a name that is empty or longer than {MAX_SENSOR_NAME} characters"
PRIVATE = (SECRET, POSITION)  # the reasons for which a stored past is erased
_SETTING = "a diagnostic or a setting"
_TWIN = "a copy of another sensor, through Home Assistant"
_TOO_MANY_DESCRIBED = "a description of more fields than items.max_sensors allows"
_HOME_ASSISTANT_STATUS = Origin(HOME_ASSISTANT, "", HOME_ASSISTANT, on_change=True, title="Home Assistant")


class Decision(NamedTuple):
    """A field's role, or the reason why it has none."""

    role: Role | None
    reason: str = ""


class _Offer(NamedTuple):
    origin: Origin
    raw: Any
    time: float


def judge(namer: Namer, origin: Origin, value: object) -> Decision:
    """`value` is the field's first. It settles the names that may mean two things, such as `key`."""
    named_secret = secrets.is_secret(origin.path, value) or secrets.is_secret(origin.name, value)
    if named_secret or origin.secret or (origin.title and secrets.is_secret_title(origin.title, value)):
        return Decision(None, SECRET)
    rule = namer.rule(origin.name)
    # In a title only the unmistakable words count, such as "Latitude". Passing True leaves out the others.
    titled_position = origin.title and secrets.is_position(origin.title, True, origin.unit)
    if rule.ignore is not False and (titled_position or secrets.is_position(origin.name, value, origin.unit)):
        return Decision(None, POSITION)
    if rule.ignore:
        return Decision(None, "ignored by the configuration")
    nature = origin.nature or fields.nature_of(origin.subject, value)
    if rule.role == "total":
        return Decision("total")
    if rule.ignore is None and rule.role is None:
        if nature == "setting":
            return Decision(None, _SETTING)
        if nature in ("battery", "counter"):
            return Decision("battery" if nature == "battery" else "total")
    return Decision("event" if (nature == "event" if rule.event is None else rule.event) else "state")


def judge_known(namer: Namer, origin: Origin, value: object) -> Decision:
    """For a field whose value may be unknown: a `car_key` that is unavailable may yet be a switch."""
    return judge(namer, origin, True if value is None else value)


def _is_converted(one: Origin, other: Origin) -> bool:
    """Whether Home Assistant may show the device's value in another unit or in other words."""
    entity, device = (one, other) if one.is_relayed else (other, one)
    return entity.name in device.relayed_as or entity.unique_id in device.relayed_as


class SensorPolicy:
    """The entry for live sources. `learnt` holds bins by sensor name, for those whose rules give none."""

    def __init__(self, config: Config, learnt: Mapping[str, SensorRule] | None = None) -> None:
        settings = config.transactions
        self.namer = Namer(config, learnt)
        self.site = Site(settings.every if settings.mode == "snapshot" else None, config.items.max_labels)
        self.registry = SensorRegistry(self.site, config.items.max_sensors)
        self.most_fields = max(_LEAST_FIELDS, _FIELDS_A_SENSOR * config.items.max_sensors)
        self.cached = 0  # the routes and fields that sources remember
        self.why_left_out = ""  # the last field that `admit` gave None for
        self.declared: dict[str, Origin] = {}  # by the name before any alias
        self.kept: dict[str, Any] = {}
        self.unsaved_declarations: set[str] = set()
        self.unsaved_keys: set[str] = set()
        self.left_out: dict[str, _Offer] = {}
        self.private_paths: set[str] = set()  # of the fields left out as private, for `record` to take
        self.late_secrets: list[SensorInfo] = []  # sensors that were read before they proved to be private

    @property
    def version(self) -> int:
        """What `admit` gave for a field holds until this changes."""
        return self.site.version

    def forget_routes(self) -> None:
        """Have sources offer every field again."""
        self.site.version += 1

    def admit(self, offered: Origin, raw: Any, now: float) -> Sensor | None:
        """The sensor of a field, or None if the field is left out.

        It raises a DroppedError if this value cannot show what the field is. Offer the next one then.
        """
        if not 0 < len(offered.name) <= MAX_SENSOR_NAME:
            raise RejectedError(LONG_NAME)
        origin = offered.under(self.declared.get(offered.name))
        value = interpret(raw)
        role, reason = judge_known(self.namer, origin, value)
        if role is None or self._is_duplicate(origin, now):
            self._leave_out(_Offer(offered, raw, now), reason or _TWIN, now)
            return None
        if role == "event":
            value = interpret_event(raw)
        if value is UNREADABLE:
            raise SkippedError(NO_LABEL)
        if value is None and (role == "event" or judge(self.namer, origin, None).role is None):
            raise SkippedError("no reading in it")
        return self.enrol(self._with_distinct_name(offered, origin), role, now)

    def declare(self, declared: Origin, now: float) -> None:
        """Take what a device says of a field, before or after its readings. It outranks any offer."""
        name, before = declared.name, self.declared.get(declared.name)
        if before and before.history_unit:
            declared = declared._replace(history_unit=before.history_unit)
        if before == declared or len(name) > MAX_SENSOR_NAME:
            return
        if before is None and not self._has_room_to_declare():
            self.site.problems.note(name, "rejected", _TOO_MANY_DESCRIBED)
            return
        self.declared[name] = declared
        self.unsaved_declarations.add(name)
        if sensor := self.sensor_of(declared):
            if declared.unit and not (before and before.unit):
                # Its unit so far was only supposed, so this corrects it and is no change.
                sensor.origin = sensor.origin._replace(unit=None)
            self._reconsider(sensor, sensor.origin.under(declared), now)
        if offer := self.left_out.get(name):
            if before and before.unit and before.unit != declared.unit:  # its value is in the unit before
                offer = self.left_out[name] = offer._replace(raw=None)
            if not sensor and judge(self.namer, offer.origin.under(declared), True).role:
                self._admit_late(self.left_out.pop(name), now)

    def undeclare(self, name: str) -> None:
        if self.declared.pop(name, None):
            self.unsaved_declarations.add(name)
            self.forget_routes()

    def _has_room_to_declare(self) -> bool:
        """A full table drops the fields that are no sensors. Their next message declares them again."""
        if len(self.declared) >= self.most_fields:
            in_use = {sensor.origin.name for sensor in self.registry}
            unused = [name for name, each in self.declared.items() if not (name in in_use or each.secret)]
            for name in unused[: self.most_fields // 2]:
                self.undeclare(name)
        return len(self.declared) < self.most_fields

    def _reconsider(self, sensor: Sensor, origin: Origin, now: float) -> None:
        role, reason = judge_known(self.namer, origin, sensor.value)
        if role is None or self._is_duplicate(origin, now):
            self._leave_out(_Offer(sensor.origin, sensor.value_as_sent(), now), reason or _TWIN, now)
            return
        has_new_unit = origin.unit != sensor.origin.unit and (sensor.origin.unit or origin.history_unit)
        just_changed = sensor.item and sensor.word is None and now - sensor.changed < _UNIT_LAG
        if has_new_unit and origin.is_relayed and just_changed:
            number = sensor.take_back()
            self.enrol(origin, role, now).seed(number, now)
        else:
            self.enrol(origin, role, now)

    def _admit_late(self, offer: _Offer, now: float) -> None:
        self.forget_routes()
        if now - offer.time > _LONGEST_WAIT_FOR_DESCRIPTION:
            return
        with suppress(DroppedError):
            sensor = self.admit(offer.origin, offer.raw, now)
            if sensor and not sensor.is_event:
                sensor.seed(offer.raw, now)

    def _leave_out(self, offer: _Offer, reason: str, now: float) -> None:
        origin, self.why_left_out = offer.origin, reason
        self.site.problems.note(origin.name, "skipped", reason)
        if len(self.left_out) >= self.most_fields:
            self.left_out.clear()
            self.private_paths.clear()
        if reason in PRIVATE:
            self.private_paths.add(origin.path)
        self.left_out[origin.name] = offer._replace(raw=None) if reason in PRIVATE else offer
        sensor = self.sensor_of(origin)
        if sensor and (sensor.origin.presence, sensor.origin.path) != (origin.presence, origin.path):
            return  # a namesake from another system
        if reason in PRIVATE and (known := sensor or self.registry.imported.get(origin.name)):
            self.registry.remove([sensor] if sensor else [])
            self.registry.unlist([origin.name])
            self.late_secrets.append(known.meaning.info)
        elif sensor:
            self._hide(sensor, now)

    def _hide(self, sensor: Sensor, now: float) -> None:
        """End its history. If all that it ever gave is a retained value, it gets no history at all."""
        if sensor.heard or sensor.stored:
            self.registry.end(sensor, now)
            self._store_unit(sensor.origin, sensor.origin.history_unit or sensor.origin.unit)
        else:
            self.registry.remove([sensor])

    def _store_unit(self, origin: Origin, unit: str | None) -> None:
        """While a sensor is hidden, its declaration holds the unit of its past."""
        declared = self.declared.get(origin.name) or Origin(origin.device, origin.field)
        if declared.history_unit != unit and self._has_room_to_declare():
            self.declared[origin.name] = declared._replace(history_unit=unit)
            self.unsaved_declarations.add(origin.name)

    def sensor_of(self, origin: Origin) -> Sensor | None:
        sensor = self.registry.get(self.namer.describe(origin).name)
        return sensor if sensor and sensor.origin.name == origin.name else None

    def twin_of(self, origin: Origin) -> Sensor | None:
        """The device's own sensor that has the very values of this entity, so that they can share a past."""
        twin = self._linked_to(origin)
        return None if twin is None or _is_converted(origin, twin.origin) else twin

    def _linked_to(self, origin: Origin) -> Sensor | None:
        """The device's own sensor for an entity of Home Assistant, or the other way round."""
        for key in origin.entity_keys:
            for sensor in self.registry.under(key):
                other = sensor.origin
                ids_agree = None in (other.unique_id, origin.unique_id) or other.unique_id == origin.unique_id
                if other.is_relayed != origin.is_relayed and (ids_agree or _is_converted(origin, other)):
                    return sensor
        return None

    def _is_duplicate(self, origin: Origin, now: float) -> bool:
        """Of a device's sensor and Home Assistant's copy, the one with the longer past stays.

        If that is this one, the other is hidden.
        """
        if (twin := self._linked_to(origin)) is None:
            return False
        own = self.sensor_of(origin) or self.registry.imported.get(origin.name)
        own_first = own.first if own else now
        if origin.is_relayed:
            is_duplicate = own_first > twin.first - _HEAD_START
        else:
            is_duplicate = twin.first <= own_first - _HEAD_START
        if not is_duplicate:
            self._leave_out(_Offer(twin.origin, twin.value_as_sent(), now), _TWIN, now)
        elif origin.is_relayed:
            # Only Home Assistant knows the entity's id and its room for certain.
            entity_id = None if _is_converted(origin, twin.origin) else origin.entity_id
            certain = Origin(twin.origin.device, twin.origin.field, entity_id=entity_id, room=origin.room)
            self._redescribe(twin, twin.origin.under(certain))
        return is_duplicate

    def _with_distinct_name(self, offered: Origin, origin: Origin) -> Origin:
        """Two systems may each have a device of one name. The later one is called by its whole path."""
        namesake = self.registry.get(origin.name)
        if not namesake or namesake.meaning.rule.alias or (origin.is_relayed and namesake.origin.is_relayed):
            return origin
        if namesake.origin.presence in (offered.presence, origin.presence):
            return origin
        own_path = origin.presence and origin.presence != origin.device
        return origin._replace(device=origin.presence if own_path else f"{origin.family}/{origin.device}")

    def enrol(self, origin: Origin, role: Role, now: float) -> Sensor:
        """The sensor of this origin: made if it is new, and described again if there is more to say."""
        info = self.namer.describe(origin, role)
        sensor = self.registry.get(info.name)
        if sensor and sensor.origin.name != origin.name:  # an alias has joined two sources
            return sensor
        origin = self._keeping_unit(info, sensor.origin.under(origin) if sensor else origin, now)
        sensor = self.registry.get(info.name)  # a new unit may have ended it
        if sensor and sensor.meaning.info.role == role:
            self._redescribe(sensor, origin)
            return sensor
        if sensor:
            self._hide(sensor, now)
        successor = self.registry.add(self.namer.meaning_of(self.namer.describe(origin, role)), origin, now)
        self._store_unit(origin, None)
        if sensor and not (sensor.is_event or successor.is_event):
            successor.seed(sensor.value_as_sent(), now)
        if origin.is_relayed:
            self._list_home_assistant_if_down(now)
        return successor

    def _redescribe(self, sensor: Sensor, origin: Origin) -> None:
        if origin != sensor.origin:
            info = self.namer.describe(origin, sensor.meaning.info.role)
            self.registry.redefine(sensor, self.namer.meaning_of(info), origin)

    def _keeping_unit(self, info: SensorInfo, origin: Origin, now: float) -> Origin:
        """A past keeps its unit. If new readings cannot be converted to it, the past takes another name."""
        live = self.registry.get(info.name)
        past = live or self.registry.imported.get(info.name)
        unit = (past.origin.history_unit or past.origin.unit) if past else origin.history_unit
        if unit is None or (live and origin.unit == live.origin.unit):
            return origin
        if origin.unit is None or conversion(origin.unit, unit):
            respelt = origin.unit and scale_of_unit(origin.unit) == scale_of_unit(unit)
            return origin._replace(history_unit=origin.unit if respelt else unit)
        old = past.meaning.info if past else replace(info, unit=unit, sent_unit=None)
        device, field = (old.device, f"{old.field} ({unit})") if old.field else (f"{old.device} ({unit})", "")
        ended = replace(old, name=sensor_name(device, field), device=device, field=field, live=False)
        self._move_bins(old.name, ended.name)
        if live:
            self.registry.end(live, now, ended)
        else:
            self.registry.unlist([old.name])
            self.registry.rename_past(old.name, ended)
        return origin._replace(history_unit=None)

    def end(self, origin: Origin, now: float) -> None:
        """A sensor is gone, or goes on under several names. Its history stays."""
        if sensor := self.sensor_of(origin):
            self._hide(sensor, now)

    def rename(self, old: Origin, new: Origin, now: float) -> None:
        """A sensor goes on under a new name, with its past, its value and its bins."""
        if (sensor := self.sensor_of(old)) is None:
            return
        self.undeclare(old.name)
        new = new._replace(history_unit=sensor.origin.history_unit)
        info = self.namer.describe(new, sensor.meaning.info.role)
        if info.name == sensor.meaning.name:  # the owner's alias covers both names
            self._redescribe(sensor, new)
            return
        early = self.registry.get(info.name)  # a message under the new name came first
        if early:
            self.registry.remove([early])
        self._move_bins(sensor.meaning.name, info.name)
        self.registry.rename(sensor, self.namer.meaning_of(info), new)
        if early and early.item and not sensor.is_event:
            sensor.seed(early.value, now)

    def _move_bins(self, old: str, new: str) -> None:
        if old in self.namer.learnt:
            self.namer.learnt = {
                new if name == old else name: rule for name, rule in self.namer.learnt.items() if name != new
            }

    def note_home_assistant(self, online: bool, now: float) -> None:
        """While it is down its entities are unknown, and one sensor stands for it as offline."""
        # Its birth is not retained, so an "online" would expire at a reconnection. Only its absence is kept.
        self.site.presence.say(HOME_ASSISTANT, None if online else False, now, False)
        self._list_home_assistant_if_down(now)
        self.registry.spread_presence(now)

    def _list_home_assistant_if_down(self, now: float) -> None:
        if HOME_ASSISTANT in self.site.presence.said and self.registry.has_any_under(HOME_ASSISTANT):
            with suppress(RejectedError):
                self.enrol(_HOME_ASSISTANT_STATUS, "state", now).review(now)

    def is_private_sensor(self, info: SensorInfo, trace: Trace | None = None) -> bool:
        """Whether a stored sensor is a secret, or a position that the owner has not asked for."""
        name = info.source or info.name
        # True gives nothing away, so with it the name is judged alone.
        values = (
            [True, *trace.words, *set(trace.numbers[trace.codes == NUMBER].tolist())] if trace else [True]
        )
        if any(secrets.is_secret(name, value) or holds_secret(str(value)) for value in values):
            return True
        is_wanted = self.namer.rule(name).ignore is False
        return not is_wanted and any(secrets.is_position(name, value, info.unit) for value in values)

    def is_private_item(self, item: Item) -> bool:
        """The same for an item of the window. In message mode, its `sensor` is only a field's name."""
        if item.kind in ("clock", "plain"):
            return False
        sensor, label = (str(item.attributes.get(key, "")) for key in ("sensor", "label"))
        if item.kind == "sender":  # its label is a device's name, and not a value
            return secrets.masked_name(label) != label
        if secrets.is_secret(sensor, label) or holds_secret(label):
            return True
        value = 0 if item.attributes.keys() & {"low", "high"} else label
        rule_for = self.namer.shared_rule if self.namer.shared_items else self.namer.rule
        is_position = secrets.is_position(sensor, value) or holds_position(label)
        return is_position and rule_for(sensor).ignore is not False

    def list_imported(self, origin: Origin, role: Role) -> Sensor:
        """A sensor that is listed, but is in no snapshot and never unwell until a message makes it live."""
        meaning = self.namer.meaning_of(replace(self.namer.describe(origin, role), live=False))
        sensor = self.registry.imported[meaning.name] = SENSOR_TYPES[role](meaning, origin, self.site, 0.0)
        sensor.live = False
        return sensor

    def keep(self, key: str, value: Any) -> None:
        """Put plain data of a source's own in `kept`, which outlives a restart. None removes it."""
        if value is not None and (key in self.kept or len(self.kept) < self.most_fields):
            self.kept[key] = value
        elif self.kept.pop(key, None) is None:
            return
        self.unsaved_keys.add(key)

    def adopt(self, learnt: Mapping[str, SensorRule]) -> None:
        """Give these sensors new bins from now on."""
        self.namer.learnt = self.namer.with_learnt(learnt).learnt
        for name in learnt:
            if sensor := self.registry.get(name) or self.registry.imported.get(name):
                sensor.define(self.namer.meaning_of(sensor.meaning.info), sensor.origin)
