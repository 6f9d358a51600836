"""The route of a topic that carries readings: from a payload's fields to their sensors."""

import math
from typing import Any

from gateway.core.items import Item
from gateway.ingest import decoders
from gateway.ingest.payloads import MAX_DEPTH, TOO_DEEP, decode
from gateway.ingest.profile import Match, fill, lookup, presence_path, reads_payload
from gateway.sensors import fields
from gateway.sensors.naming import sensor_name
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.registry import Shared
from gateway.sensors.sensor import Origin, Sensor
from gateway.sensors.values import UNREADABLE, interpret

MAX_SENSOR_NAME = 300
_LONG_NAME = f"a name that is empty or longer than {MAX_SENSOR_NAME} characters"
# A meter has a few channels. A longer list is a waveform, a schedule or a table.
MAX_CHANNELS = 16
# Room for a site of 1,000 sensors in one message. Meeting this many new fields must not stall the loop.
MAX_FIELDS = 1_500

Found = list[tuple[Sensor, Any]]


class Branch:
    """One level of one device's payloads, with what each key there turned out to be."""

    __slots__ = ("branches", "depth", "device", "device_item", "path", "presence", "sensors")

    def __init__(self, device: str, presence: str, path: str, depth: int = 0) -> None:
        self.device, self.presence, self.path, self.depth = device, presence, path, depth
        self.sensors: dict[Any, Sensor | None] = {}  # None is noise
        self.branches: dict[Any, Branch] = {}
        self.device_item: Item | None = None

    def field(self, key: Any) -> str:
        return sensor_name(self.path, str(key))


class Readings:
    def __init__(self, shared: Shared, match: Match) -> None:
        self._shared, self._match = shared, match
        self._layout, self._profile, self._groups = layout, profile, groups = match
        self._makes_rows = not shared.site.snapshots
        self._named_by_payload = reads_payload(layout.device, groups)
        self._roots: dict[str, Branch] = {}
        self._left_out: DroppedError | None = None  # why the last new field was not taken
        special = layout.root or layout.unless or layout.only_with or layout.decoder != "fields"
        # Most topics send one device's fields as a plain map, and those go straight to their root.
        plain = not (special or self._named_by_payload)
        self._plain = self._root(fill(layout.device, groups)) if plain else None
        self._may_repeat = bool(profile.repeats_within)
        self._bare: tuple[Branch, str] | None = None

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        data = decode(payload)
        root, values = self._plain, data
        if root is None or type(data) is not dict:
            root, values = self._unwrap(data, now)
        found: Found = []
        self._collect(root, values, found, now, MAX_FIELDS)
        if not found:
            raise self._left_out.with_traceback(None) if self._left_out else SkippedError("no reading in it")
        if retained:
            self._seed(found, now)
            return None
        if self._may_repeat:
            found = self._without_repeats(found, data, now)
        row = [sensor.report(value, now) for sensor, value in found]
        return self._transaction(root, found[0][0], row) if self._makes_rows else None

    def _collect(self, branch: Branch, values: dict[Any, Any], found: Found, now: float, room: int) -> int:
        """Add the readings to `found`, and return how many more fields the message may have."""
        room -= len(values)
        if room < 0:
            raise RejectedError(f"more than {MAX_FIELDS:,} fields")
        known = branch.sensors
        for key, value in values.items():
            kind = type(value)
            if kind is dict:
                room = self._collect(self._branch(branch, key), value, found, now, room)
            elif kind is list:
                if len(value) <= MAX_CHANNELS:
                    room = self._collect(self._branch(branch, key), dict(enumerate(value)), found, now, room)
            else:
                sensor = known[key] if key in known else self._meet(branch, key, value, now)
                # An empty event only resets the one before.
                if sensor and (value or not (sensor.is_event and value in ("", None))):
                    found.append((sensor, value))
        return room

    def _unwrap(self, data: Any, now: float) -> tuple[Branch, dict[Any, Any]]:
        """Find the device and its map of fields, in any payload but a plain map."""
        layout = self._layout
        if layout.decoder == "senml":
            data = decoders.senml(data, now)
        elif type(data) is list and len(data) <= MAX_CHANNELS:
            data = dict(enumerate(data))
        if not isinstance(data, dict):
            if layout.root or self._named_by_payload or isinstance(data, list):
                raise SkippedError("no reading in it")
            root, key = self._bare = self._bare or self._place_of_bare_value()
            return root, {key: data}
        if any(lookup(data, path) == value for path, value in layout.unless.items()):
            raise SkippedError("a passing device")
        if any(lookup(data, path) is None for path in layout.only_with):
            raise SkippedError("a device that the receiver could not decode")
        values = lookup(data, layout.root) if layout.root else data
        device = fill(layout.device, self._groups, data)
        if not isinstance(values, dict):
            raise SkippedError(f"no {layout.root} in it")
        if layout.decoder == "records":
            values = decoders.named_records(values, *layout.records)
        return self._root(device), values

    def _place_of_bare_value(self) -> tuple[Branch, str]:
        """Unless the profile names the field, it is the last level of the device."""
        device, field = fill(self._layout.device, self._groups), self._prefix()
        if self._layout.field is None and "/" in device.strip("/"):
            device, _, field = device.rstrip("/").rpartition("/")
        return Branch(device, presence_path(self._match, device), ""), field

    def _prefix(self) -> str:
        return fill(self._layout.field or "", self._groups).replace("/", ".")

    def _root(self, device: str) -> Branch:
        if device not in self._roots:
            if len(device) > MAX_SENSOR_NAME:
                raise RejectedError(_LONG_NAME)
            self._roots[device] = Branch(device, presence_path(self._match, device), self._prefix())
            self._shared.cached += 1
        return self._roots[device]

    def _branch(self, parent: Branch, key: Any) -> Branch:
        if key not in parent.branches:
            path = parent.field(key)
            if parent.depth + 1 >= MAX_DEPTH:
                raise RejectedError(TOO_DEEP)
            if len(path) > MAX_SENSOR_NAME:
                raise RejectedError(_LONG_NAME)
            parent.branches[key] = Branch(parent.device, parent.presence, path, parent.depth + 1)
            self._shared.cached += 1
        return parent.branches[key]

    def _meet(self, branch: Branch, key: Any, raw: Any, now: float) -> Sensor | None:
        """Decide what a new field is. One whose value settles nothing is looked at again next time."""
        field = branch.field(key)
        try:
            sensor = branch.sensors[key] = self._enrol(branch, field, raw, now)
        except DroppedError as error:
            self._left_out = error
            if isinstance(error, RejectedError):
                self._shared.site.problems.note(sensor_name(branch.device, field), error.kind, str(error))
            return None
        self._shared.cached += 1
        self._may_repeat = self._may_repeat or bool(sensor and sensor.is_event)
        return sensor

    def _enrol(self, branch: Branch, field: str, raw: Any, now: float) -> Sensor | None:
        profile, roster = self._profile, self._shared.roster
        device, name = branch.device, sensor_name(branch.device, field)
        if not 0 < len(name) <= MAX_SENSOR_NAME:
            raise RejectedError(_LONG_NAME)
        value = interpret(raw)
        if reason := self._noise(name, field or device, value):
            self._left_out = SkippedError(reason)
            self._shared.site.problems.note(name, "skipped", reason)
            return None
        event = field in fields.EVENTS or field in profile.momentary
        if value is UNREADABLE or (value is None and (event or field in profile.noise_above)):
            raise SkippedError("no reading in it" if value is None else "not a number or a short word")
        namesake = roster.sensors.get(name)
        if namesake and namesake.origin.presence != branch.presence and not namesake.meaning.rule.alias:
            device = branch.presence if branch.presence != device else f"{profile.name}/{device}"
        return roster.enrol(Origin(device, field, branch.presence, event, profile.labels.get(field, {})), now)

    def _noise(self, name: str, field: str, value: object) -> str | None:
        if fields.is_secret(field):
            return "a secret"
        ignore = self._shared.namer.rule(name).ignore
        if ignore is not None:
            return "ignored by the configuration" if ignore else None
        if field in fields.COUNTERS:
            return "a counter"
        large = isinstance(value, int | float) and value > self._profile.noise_above.get(field, math.inf)
        listed = fields.is_diagnostic(field) or field in self._profile.noisy or field not in self._layout.kept
        return "a diagnostic or a setting" if large or listed else None

    def _seed(self, found: Found, now: float) -> None:
        states = [(sensor, value) for sensor, value in found if not sensor.is_event]
        if not states:
            raise SkippedError("a retained event, which did not happen now")
        for sensor, value in states:
            sensor.seed(value, now)

    def _without_repeats(self, found: Found, data: Any, now: float) -> Found:
        """Leave out an event that was counted already, and a radio frame that was just heard."""
        serial = lookup(data, self._layout.counter) if self._layout.counter else None
        serial = serial if isinstance(serial, int) else None
        found = [
            (each, value)
            for each, value in found
            if not each.is_event or each.is_new(value, serial, self, now)
        ]
        within = self._profile.repeats_within
        if all(each.heard and now - each.seen < within and each.value == value for each, value in found):
            raise SkippedError("a repeat")
        return found

    def _transaction(self, root: Branch, first: Sensor, items: list[Item | None]) -> list[Item]:
        if root.device_item is None:
            root.device_item = self._shared.namer.device_item(first.meaning.device)
        return [root.device_item, *filter(None, items)]
