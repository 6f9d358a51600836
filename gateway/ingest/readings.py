"""The route of a topic that carries readings: from a payload to its devices, and on to their sensors."""

from contextlib import suppress
from typing import Any

import msgpack

from gateway.core.items import Item
from gateway.ingest.fields import (
    BARE,
    LARGEST_REMEMBERED,
    MAX_CHANNELS,
    MAX_FIELDS,
    Branch,
    FieldOffers,
    FieldWalker,
    Found,
    TopicMemory,
)
from gateway.ingest.formats import DECODERS, lifted_records
from gateway.ingest.payloads import (
    UNIT_KEYS,
    VALUE_KEYS,
    DecodedDevice,
    Senders,
    is_packed,
    is_wrapper,
    labels_for,
    opened_records,
    record_name,
    sender_keys,
    unit_beside,
    value_key,
)
from gateway.ingest.profile import TopicLayout, TopicMatch, fill, lookup, presence_path, reads_payload
from gateway.sensors.policy import LONG_NAME, MAX_SENSOR_NAME, SensorPolicy
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.sensor import Sensor

_NESTED = (dict, list)
_NO_KEYS = frozenset([object()])  # no payload has these


def reports_in(data: Any, layout: TopicLayout, senders: Senders | None) -> list[DecodedDevice]:
    if type(data) is list:
        return _listed(data, layout)
    if type(data) is not dict:
        return [DecodedDevice({BARE: data})]
    if any(lookup(data, path) == value for path, value in layout.unless.items()):
        raise SkippedError("a passing device")
    if any(lookup(data, path) is None for path in layout.only_with):
        raise SkippedError("a device that the receiver could not decode")
    values = lookup(data, layout.root) if layout.root else data
    if not isinstance(values, dict):
        raise SkippedError(f"no {layout.root} in it")
    if layout.decoder == "records":
        values = lifted_records(values, *layout.records)
    # Where a profile finds the device in the payload, a lone value is one of its fields.
    if layout.root or layout.only_with:
        return [DecodedDevice(values)]
    return [_of_map(values, senders)]


def _of_map(data: dict[Any, Any], senders: Senders | None) -> DecodedDevice:
    levels: tuple[str, ...] = ()
    if senders and senders.several:
        levels = senders.name(data)
        data = {key: value for key, value in data.items() if key not in senders.keys}
    if record_name(data):
        values, units = opened_records([data])
        return DecodedDevice(values, levels, units)
    if is_wrapper(data):
        return DecodedDevice({BARE: data[value_key(data)]}, levels, {BARE: unit_beside(data) or ""})
    return DecodedDevice(data, levels)


def _listed(data: list[Any], layout: TopicLayout) -> list[DecodedDevice]:
    """A list holds several devices, or named records, or one device's channels."""
    keys = sender_keys(data[0]) if data and layout.shared else ()
    if keys and all(type(each) is dict for each in data):
        senders = Senders(keys, several=True)
        return [_of_map(each, senders) for each in data]
    if data and record_name(data[0]):
        values, units = opened_records(data)
        return [DecodedDevice(values, units=units)]
    if len(data) > MAX_CHANNELS:
        raise SkippedError("no reading in it")
    return [DecodedDevice(dict(enumerate(data)))]


class ReadingRoute:
    """Reads one topic's payloads into sensors."""

    def __init__(
        self, policy: SensorPolicy, match: TopicMatch, memory: TopicMemory, offers: FieldOffers
    ) -> None:
        self._policy, self._match, self._memory, self._offers = policy, match, memory, offers
        self._layout = layout = match.layout
        self._decoder = DECODERS[layout.decoder]
        self._parse = self._decoder.parse
        self._walker = FieldWalker(policy, match, memory, offers)
        self._makes_rows = not policy.site.snapshots
        self._repeats_within = match.profile.repeats_within
        self._named_by_payload = reads_payload(layout.device, match.groups)
        self._roots: dict[tuple[str, tuple[str, ...], bool], Branch] = {}
        # Most topics send one device's plain map or bare value, and those go straight to their root.
        special = layout.root or layout.unless or layout.only_with or layout.decoder == "records"
        self._simple = not (special or self._named_by_payload or self._decoder.reports)
        self._map_root: Branch | None = None
        self._bare_root: Branch | None = None
        self._usual_keys: frozenset[Any] | None = None
        self._usual_sensors: list[tuple[Any, Sensor]] = []
        self._usual_unit: dict[str, Any] = {}  # a wrapper's, under its key
        self._sender: Item | None = None
        self._keys_without_sender: frozenset[Any] | None = None  # those of the last map that named no device
        self._packed = f"packed:{match.topic}" in policy.kept

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        """This runs for every message, so one with the topic's usual keys goes straight to its sensors."""
        memory, size = self._memory, len(payload)
        data = self._parse(payload) if size != 1 else self._lone_byte(payload)
        is_map = type(data) is dict
        usual, senders = is_map and data.keys() == self._usual_keys, memory.senders
        if is_map and (not senders.last.items() <= data.items() if senders else not usual):
            self._notice_senders(data, now)
            usual = data.keys() == self._usual_keys
        if usual and self._usual_unit and not self._usual_unit.items() <= data.items():
            usual, self._usual_keys = False, None
        memory.payload, memory.time = payload if size <= LARGEST_REMEMBERED else b"", now
        if usual and not retained:
            row = [self._sender]
            for key, sensor in self._usual_sensors:
                value = data[key]
                if type(value) in _NESTED:  # its shape has changed. Reporting the others again does no harm
                    break
                row.append(sensor.report(value, now))
            else:
                return list(filter(None, row)) if self._makes_rows else None
        found: Found = []
        self._walker.message = data
        if is_map and (root := self._map_root) and VALUE_KEYS.isdisjoint(data):
            self._walker.collect(root, data, found, now, MAX_FIELDS)
        elif (root := self._bare_root) and type(data) not in _NESTED:
            self._walker.collect(root, {BARE: data}, found, now, MAX_FIELDS)
        else:
            root = self._collect(self._reports(data, now), data, found, now)
        transaction = self._deliver(root, found, data, retained, now)
        if is_map and root and self._usual_keys is None:
            self._learn_usual_keys(root, data)
        return transaction

    def _learn_usual_keys(self, root: Branch, data: dict[Any, Any]) -> None:
        """Only a flat map of states, or a wrapper, needs no second look."""
        self._usual_keys = _NO_KEYS
        if root is self._bare_root and not labels_for(data, value_key(data)):
            sensor = root.rechecked[BARE][0] if BARE in root.rechecked else root.sensors.get(BARE)
            sensors = {value_key(data): sensor}
            self._usual_unit = {key: data[key] for key in UNIT_KEYS if key in data}
        elif root is self._map_root and data.keys() <= root.sensors.keys() and VALUE_KEYS.isdisjoint(data):
            sensors = {key: root.sensors[key] for key in data}
        else:
            return
        usual = [(key, sensor) for key, sensor in sensors.items() if sensor]
        states = [sensor for _, sensor in usual if sensor.makes_items]
        if states and not (self._walker.has_events or self._repeats_within):
            self._usual_keys, self._usual_sensors = frozenset(data), usual
            self._sender = self._policy.namer.device_item(states[0].meaning.device)

    def take(self, reports: list[DecodedDevice], retained: bool, now: float) -> list[Item] | None:
        """Take in what was decoded elsewhere."""
        found: Found = []
        return self._deliver(self._collect(reports, None, found, now), found, None, retained, now)

    def revisit(self, now: float) -> None:
        """Give their last values to the fields that have only now become sensors."""
        found: Found = []
        data = self._walker.message = self._parse(self._memory.payload)
        self._collect(self._reports(data, now), data, found, now)
        for sensor, value in found:
            if not (sensor.heard or sensor.is_event):
                sensor.seed(value, now)

    def _lone_byte(self, payload: bytes) -> Any:
        """The byte of the text "2" is also MessagePack's 50. The topic's earlier payloads decide."""
        before = self._memory.payload
        if len(before) > 1 or not b" " <= before < b"\x80":  # any other is as doubtful as this one
            packed = is_packed(before) or (self._packed and len(before) <= 1)
            if packed != self._packed:
                self._packed = packed
                self._policy.keep(f"packed:{self._match.topic}", packed or None)
        return msgpack.unpackb(payload) if self._packed and payload.isascii() else self._parse(payload)

    def _notice_senders(self, data: dict[Any, Any], now: float) -> None:
        memory = self._memory
        if not self._layout.shared or (memory.senders is None and data.keys() == self._keys_without_sender):
            return
        key = f"senders:{self._match.topic}"
        if memory.senders is None:
            stored, keys = self._policy.kept.get(key), sender_keys(data)
            if not (stored or keys or "id" in data):
                self._keys_without_sender = frozenset(data)
                return
            memory.senders = Senders(tuple(stored or keys), several=bool(stored))
        if not memory.senders.several and memory.senders.is_second(data):
            self._policy.keep(key, list(memory.senders.keys))
            self._offers.withdraw(now)
            self._map_root, self._bare_root, self._usual_keys, self._roots = None, None, None, {}
            with suppress(DroppedError):
                self.revisit(now)

    def _reports(self, data: Any, now: float) -> list[DecodedDevice]:
        if self._decoder.reports:
            return self._decoder.reports(data, now)
        if type(data) is not dict and (self._layout.root or self._named_by_payload):
            raise SkippedError("no reading in it")
        return reports_in(data, self._layout, self._memory.senders)

    def _collect(self, reports: list[DecodedDevice], data: Any, found: Found, now: float) -> Branch | None:
        """Return the root of the first device that gave a reading."""
        first, room = None, MAX_FIELDS
        device = fill(self._layout.device, self._match.groups, data) if self._named_by_payload else ""
        for report in reports:
            key = (device, report.levels, BARE in report.values)
            root = self._roots.get(key) or self._new_root(*key)
            root.units = report.units
            room = self._walker.collect(root, report.values, found, now, room)
            first = first or (root if found else None)
        return first

    def _new_root(self, named: str, levels: tuple[str, ...], bare: bool) -> Branch:
        layout, groups = self._layout, self._match.groups
        device = named if self._named_by_payload else fill(layout.device, groups)
        field = fill(layout.field or "", groups).replace("/", ".")
        # Unless the profile names the field, that of a bare value is the last level of the device.
        if bare and layout.field is None and "/" in device.strip("/"):
            device, _, field = device.rstrip("/").rpartition("/")
        device = "/".join([device, *(level for level in levels if level not in device.split("/"))])
        if len(device) > MAX_SENSOR_NAME:
            raise RejectedError(LONG_NAME)
        keys = None if named or levels else tuple(filter(None, layout.root.split(".")))
        root = self._roots[named, levels, bare] = Branch(
            device, presence_path(self._match, device), field, keys
        )
        self._policy.cached += 1
        senders = self._memory.senders
        if self._simple and not levels and not (senders and senders.several):
            self._bare_root, self._map_root = (root, self._map_root) if bare else (self._bare_root, root)
        return root

    def _deliver(
        self, root: Branch | None, found: Found, data: Any, retained: bool, now: float
    ) -> list[Item] | None:
        if root is None or not found:
            left_out = self._walker.left_out
            raise left_out.with_traceback(None) if left_out else SkippedError("no reading in it")
        if retained:
            states = [(sensor, value) for sensor, value in found if not sensor.is_event]
            if not states:
                raise SkippedError("a retained event, which did not happen now")
            for sensor, value in states:
                sensor.seed(value, now)
            return None
        if self._repeats_within or self._walker.has_events:
            found = self._without_repeats(found, data, now)
        if self._makes_rows:
            return self._transaction(root, found, now)
        for sensor, value in found:
            sensor.report(value, now)
        return None

    def _transaction(self, root: Branch, found: Found, now: float) -> list[Item] | None:
        """Batteries and totals alone make none."""
        items = [sensor.report(value, now) for sensor, value in found]
        if not (found[0][0].makes_items or any(sensor.makes_items for sensor, _ in found)):
            return None
        if len(self._roots) > 1:  # a message may then be from several devices
            devices = dict.fromkeys(sensor.meaning.device for sensor, _ in found)
            if len(devices) > 1:
                return [*map(self._policy.namer.device_item, devices), *filter(None, items)]
        if root.device_item is None:
            root.device_item = self._policy.namer.device_item(found[0][0].meaning.device)
        return [root.device_item, *filter(None, items)]

    def _without_repeats(self, found: Found, data: Any, now: float) -> Found:
        """Leave out an event that was counted already, and a radio frame that was just heard."""
        serial = lookup(data, self._layout.counter) if self._layout.counter else None
        serial = serial if isinstance(serial, int) else None
        found = [
            (each, value)
            for each, value in found
            if not each.is_event or each.is_new(value, serial, self._memory, now)
        ]
        within = self._repeats_within
        if all(each.heard and now - each.seen < within and each.value == value for each, value in found):
            raise SkippedError("a repeat")
        return found
