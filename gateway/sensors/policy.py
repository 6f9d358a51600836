"""The one place that decides what a field is: a sensor, a battery, noise or a secret.

A source only decodes. It offers each new field with whatever it knows, and then reports to the sensor that
it is given. The owner's rules outrank a device's declarations, and those outrank the name lists. Nothing
outranks a secret.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.calendar import MINUTE
from gateway.core.readings import Role, SensorInfo
from gateway.sensors import fields
from gateway.sensors.fields import Origin, sensor_name
from gateway.sensors.items import Namer
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.registry import SENSOR_TYPES, SensorRegistry
from gateway.sensors.secrets import is_secret, is_secret_title
from gateway.sensors.sensor import SECRET, Sensor, Site
from gateway.sensors.values import UNREADABLE, interpret, interpret_event

MAX_SENSOR_NAME = 300
LONG_NAME = f"a name that is empty or longer than {MAX_SENSOR_NAME} characters"
# Devices declare many settings for each reading. Only made-up names reach this many for each sensor allowed.
_FIELDS_A_SENSOR = 10
_LEAST_FIELDS = 10_000
# A declaration that comes this soon after a value that was left out takes that value up.
_STILL_FRESH = 10 * MINUTE
_LEFT_OUT = {"counter": "a counter", "setting": "a diagnostic or a setting"}


class Verdict(NamedTuple):
    """A field's role, or the reason why it has none."""

    role: Role | None
    reason: str = ""


class _Offer(NamedTuple):
    origin: Origin
    raw: Any
    time: float


def judge(namer: Namer, origin: Origin, value: object) -> Verdict:
    """`value` is the field's first, which only a name that may be a secret's depends on."""
    named_secret = is_secret(origin.path, value) or is_secret(origin.name, value)
    if named_secret or origin.secret or (origin.title and is_secret_title(origin.title, value)):
        return Verdict(None, SECRET)
    rule = namer.rule(origin.name)
    if rule.ignore:
        return Verdict(None, "ignored by the configuration")
    nature = origin.nature or fields.nature_of(origin.subject)
    if rule.ignore is None and nature in _LEFT_OUT:
        return Verdict(None, _LEFT_OUT[nature])
    if rule.ignore is None and nature == "battery":
        return Verdict("battery")
    return Verdict("event" if (nature == "event" if rule.event is None else rule.event) else "state")


class SensorPolicy:
    """The entry for live sources. `learnt` holds bins by sensor name, for those whose rules give none."""

    def __init__(self, config: Config, learnt: Mapping[str, SensorRule] | None = None) -> None:
        settings = config.transactions
        self.namer = Namer(config, learnt)
        self.site = Site(settings.every if settings.mode == "snapshot" else None, config.items.max_labels)
        self.registry = SensorRegistry(self.site, config.items.max_sensors)
        self.most_fields = max(_LEAST_FIELDS, _FIELDS_A_SENSOR * config.items.max_sensors)
        self.cached = 0  # the routes and fields that sources remember
        self.routes_are_stale = False
        self.why_left_out = ""  # the last field that `admit` gave None for
        self.declared: dict[str, Origin] = {}  # by the name before any alias
        self.kept: dict[str, Any] = {}
        self.unsaved_declarations: set[str] = set()
        self.unsaved_keys: set[str] = set()
        self.left_out: dict[str, _Offer] = {}
        self.late_secrets: list[SensorInfo] = []  # sensors that were read before they proved to be secrets

    def admit(self, offered: Origin, raw: Any, now: float) -> Sensor | None:
        """The sensor of a field, or None if the field is left out.

        It raises a DroppedError if this value settles nothing, and the field should then be offered again.
        """
        if not 0 < len(offered.name) <= MAX_SENSOR_NAME:
            raise RejectedError(LONG_NAME)
        origin = offered.under(self.declared.get(offered.name))
        value = interpret(raw)
        # A `car_key` that is unavailable may yet turn out to be a switch.
        role, reason = judge(self.namer, origin, True if value is None else value)
        if role is None:
            self._leave_out(_Offer(offered, raw, now), reason)
            return None
        if role == "event":
            value = interpret_event(raw)
        if value is UNREADABLE:
            raise SkippedError("not a number or a short word")
        if value is None and (role == "event" or judge(self.namer, origin, None).role is None):
            raise SkippedError("no reading in it")
        return self.enrol(self._apart_from_namesake(offered, origin), role, now)

    def _leave_out(self, offer: _Offer, reason: str) -> None:
        name, self.why_left_out = offer.origin.name, reason
        if reason == SECRET:
            offer = offer._replace(raw=None)
        self.site.problems.note(name, "skipped", reason)
        if len(self.left_out) >= self.most_fields:
            self.left_out.clear()
        self.left_out[name] = offer
        sensor = self._sensor_of(offer.origin)
        if (
            sensor
            and sensor.origin.presence == offer.origin.presence
            and sensor.origin.path == offer.origin.path
        ):
            self._withdraw(sensor, reason)

    def _withdraw(self, sensor: Sensor, reason: str) -> None:
        self.registry.remove([sensor], with_history=True)
        if reason == SECRET:
            self.late_secrets.append(sensor.meaning.info)

    def _sensor_of(self, origin: Origin) -> Sensor | None:
        sensor = self.registry.get(self.namer.describe(origin).name)
        return sensor if sensor and sensor.origin.name == origin.name else None

    def _apart_from_namesake(self, offered: Origin, origin: Origin) -> Origin:
        """Two systems may each have a device of one name. The later one is called by its whole path."""
        namesake = self.registry.get(origin.name)
        if not namesake or namesake.meaning.rule.alias:
            return origin
        if namesake.origin.presence in (offered.presence, origin.presence):
            return origin
        own_path = origin.presence and origin.presence != origin.device
        return origin._replace(device=origin.presence if own_path else f"{origin.family}/{origin.device}")

    def enrol(self, origin: Origin, role: Role, now: float) -> Sensor:
        """The sensor of this origin: made if it is new, and described again if there is more to say."""
        info = self.namer.describe(origin, role)
        sensor = self.registry.get(info.name)
        if sensor is None:
            return self.registry.add(self.namer.meaning_of(info), origin, now)
        if sensor.origin.name != origin.name:  # an alias has joined two sources
            return sensor
        if sensor.meaning.info.role != role:
            self.registry.remove([sensor], with_history=True)
            successor = self.registry.add(self.namer.meaning_of(info), origin, now)
            if not (sensor.is_event or successor.is_event):
                successor.seed(sensor.value, now)
            return successor
        merged = sensor.origin.under(origin)
        if merged != sensor.origin:
            self.registry.redefine(sensor, self.namer.meaning_of(self.namer.describe(merged, role)), merged)
        return sensor

    def list_imported(self, origin: Origin, role: Role) -> Sensor:
        """A sensor that is listed, but is in no snapshot and never unwell until a message makes it live."""
        meaning = self.namer.meaning_of(replace(self.namer.describe(origin, role), live=False))
        sensor = self.registry.imported[meaning.name] = SENSOR_TYPES[role](meaning, origin, self.site, 0.0)
        sensor.live = False
        return sensor

    def declare(self, declared: Origin, now: float) -> None:
        """Take what a device says of a field, before or after its readings. It outranks any offer."""
        name = declared.name
        full = name not in self.declared and len(self.declared) >= self.most_fields
        if full or len(name) > MAX_SENSOR_NAME or self.declared.get(name) == declared:
            return
        self.declared[name] = declared
        self.unsaved_declarations.add(name)
        if sensor := self._sensor_of(declared):
            origin = sensor.origin.under(declared)
            role, reason = judge(self.namer, origin, True if sensor.value is None else sensor.value)
            if role:
                self.enrol(origin, role, now)
            else:
                self._withdraw(sensor, reason)
                self._leave_out(_Offer(sensor.origin, sensor.value, now), reason)
        elif (
            name in self.left_out and judge(self.namer, self.left_out[name].origin.under(declared), True).role
        ):
            self._admit_late(self.left_out.pop(name), now)

    def _admit_late(self, offer: _Offer, now: float) -> None:
        self.forget_routes()
        if now - offer.time > _STILL_FRESH:
            return
        with suppress(DroppedError):
            sensor = self.admit(offer.origin, offer.raw, now)
            if sensor and not sensor.is_event:
                sensor.seed(offer.raw, now)

    def withdraw(self, device: str, field: str, now: float) -> None:
        """End a sensor, as when its topic turns out to be shared by several devices."""
        if sensor := self._sensor_of(Origin(device, field)):
            self.registry.retire(sensor, now)

    def undeclare(self, device: str, field: str, now: float) -> None:
        name = sensor_name(device, field)
        if self.declared.pop(name, None):
            self.unsaved_declarations.add(name)
            self.forget_routes()

    def forget_routes(self) -> None:
        """Have sources offer every field again."""
        self.routes_are_stale = True

    def keep(self, key: str, value: Any) -> None:
        """Put plain data of a source's own in `kept`, which outlives a restart. None removes it."""
        if value is None:
            self.kept.pop(key, None)
        else:
            self.kept[key] = value
        self.unsaved_keys.add(key)

    def adopt(self, learnt: Mapping[str, SensorRule]) -> None:
        """Give these sensors new bins from now on."""
        self.namer.learnt = self.namer.with_learnt(learnt).learnt
        for name in learnt:
            if sensor := self.registry.get(name) or self.registry.imported.get(name):
                sensor.define(self.namer.meaning_of(sensor.meaning.info), sensor.origin)
