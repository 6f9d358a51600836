"""A topic's fields: each is offered to the sensor policy once, and its sensor is remembered."""

from collections.abc import Mapping
from typing import Any, Self

from paho.mqtt.matcher import MQTTMatcher

from gateway.core.calendar import DAY
from gateway.core.items import Item
from gateway.core.readings import Nature
from gateway.ingest.discovery.catalogue import (
    Authority,
    DescriptionCatalogue,
    FieldDescription,
    Keys,
    entity_subject,
)
from gateway.ingest.payloads import (
    MAX_DEPTH,
    TOO_DEEP,
    VALUE_KEYS,
    Senders,
    labels_for,
    opened_records,
    record_name,
    unit_beside,
    why_labelled_private,
)
from gateway.ingest.profile import TopicMatch, by_name, fill, lookup, names_like
from gateway.sensors.fields import LEAST_UNIX_TIME, Origin, sensor_name
from gateway.sensors.policy import LONG_NAME, MAX_SENSOR_NAME, SensorPolicy
from gateway.sensors.problems import DroppedError, RejectedError, SkippedError
from gateway.sensors.sensor import Sensor
from gateway.sensors.values import interpret, short_text, unit_after_number

_WRAPPED: Keys = ("value",)
_DEGREES = {"C": "°C", "℃": "°C", "F": "°F", "℉": "°F"}
# Resource limits. No device has this many fields, but a topic may make up names without end.
_MAX_REMEMBERED = 500

# Nearly every device's state fits. With the limit on topics, it bounds what made-up traffic can occupy.
LARGEST_REMEMBERED = 4_096
MAX_TOPICS = 10_000

# A meter has a few channels. A longer list is a waveform, a schedule or a table.
MAX_CHANNELS = 16
# Room for a site of 1,000 sensors in one message. Meeting this many new fields must not stall the loop.
MAX_FIELDS = 1_500

Found = list[tuple[Sensor, Any]]

# The key of a value that stands alone in its payload. Its branch's path is its field.
BARE = object()


def _tells_the_time(raw: Any, now: float) -> bool:
    """Whether a number is about now as a Unix time, in seconds or milliseconds, whatever it is called."""
    is_comparable = type(raw) in (int, float) and now > LEAST_UNIX_TIME
    return is_comparable and min(abs(raw - now), abs(raw / 1000 - now)) < DAY


class FieldOffers:
    """Offers one topic's fields to the policy."""

    def __init__(
        self, policy: SensorPolicy, catalogue: DescriptionCatalogue, match: TopicMatch, earlier: Self | None
    ) -> None:
        self._policy, self._catalogue, self._match = policy, catalogue, match
        self._admitted: dict[Keys, Origin] = earlier._admitted if earlier else {}
        self._declared: set[Keys] = earlier._declared if earlier else set()

    def offer(self, origin: Origin, keys: Keys | None, raw: Any, now: float) -> Sensor | None:
        """`keys` is None where the topic's descriptions cannot be about this field."""
        layout, profile = self._match.layout, self._match.profile
        field = profile.without_suffix(origin.field)
        is_entity = layout.entity and (not origin.field or keys == ())  # its state, or an attribute
        receiver = self._match.prefix + fill(profile.receiver, self._match.groups)
        origin = origin._replace(
            nature=self._nature(field or origin.device, raw, now),
            labels=profile.labels_of(origin.device, field),
            device_class=by_name(profile.classes, field),
            unit=origin.unit or layout.unit or by_name(profile.units, field),
            entity_id=origin.device.removeprefix(self._match.prefix) if is_entity else None,
            on_change=profile.on_change or (layout.entity and keys == ()),
            family=profile.name,
            also=(receiver,) if profile.receiver else (),
            note=self._new_id_note(origin.device) if profile.new_ids else None,
        )
        if keys is not None:
            self._declare(origin, keys, now)
        sensor = self._policy.admit(origin, raw, now)
        if sensor and keys is not None and len(self._admitted) < _MAX_REMEMBERED:
            self._admitted[keys] = origin
        return sensor

    def offer_again(self, changed: set[Keys], now: float) -> bool:
        """Pass on new descriptions of the topic's sensors. False if the last message must be read again."""
        unsettled = changed - self._admitted.keys()
        for keys, origin in self._admitted.items():
            if (keys or _WRAPPED) in changed or any(keys[:end] in changed for end in range(len(keys) + 1)):
                self._declare(origin, keys, now)
        said = (self._catalogue.describe(self._match.topic, keys) for keys in unsettled)
        return all(each and each.nature == "setting" for each in said)

    def withdraw(self, now: float) -> None:
        """The topic's sensors go on under other names."""
        for origin in self._admitted.values():
            self._policy.end(origin, now)
        self._admitted.clear()

    def _new_id_note(self, device: str) -> str | None:
        """Many radio sensors draw a new id when their battery is changed. It could also be a neighbour's."""
        model = device.rpartition("/")[0]
        known = (sensor.origin.device for sensor in self._policy.registry.sensors.values())
        # Sensors are listed oldest first, so this stops at the device itself if it is the first of its kind.
        older = next((each for each in known if each.rpartition("/")[0] == model), device)
        return f"a new id; it may be {older} after a change of battery" if model and older != device else None

    def _nature(self, field: str, raw: Any, now: float) -> Nature | None:
        layout, profile = self._match.layout, self._match.profile
        if field in names_like(profile.batteries):
            return "battery"
        if field in names_like(profile.totals):
            return "counter"
        # A skipped topic is read only for the fields that discovery names.
        is_kept = not layout.skip and (not layout.keep or field in names_like(layout.keep))
        if not is_kept or field in names_like(profile.noise) or _tells_the_time(raw, now):
            return "setting"
        if field in profile.noise_above:
            value = interpret(raw)
            if value is None:
                raise SkippedError("no reading in it")
            if isinstance(value, int | float) and value > profile.noise_above[field]:
                return "setting"
        return "event" if field in names_like(profile.events) else layout.nature

    def _declare(self, origin: Origin, keys: Keys, now: float) -> None:
        said = self._description(origin, keys)
        if said is None:
            if keys in self._declared:
                self._declared.remove(keys)
                self._policy.undeclare(origin.name)
                self._policy.keep(f"listed:{self._match.topic}", None)
            return
        if len(self._declared) < _MAX_REMEMBERED:
            self._declared.add(keys)
        declared = Origin(
            origin.device,
            origin.field,
            nature=said.nature,
            also=tuple(self._match.prefix + path for path in said.also or ()),
            secret=bool(said.secret),
            expires=said.expires,
            unit=said.unit,
            device_class=said.device_class,
            title=said.title,
            room=said.room,
            likely_ids=said.likely_ids or (),
            unique_id=said.unique_id,
            relayed_as=said.relayed_as or (),
            words={origin.labels.get(label, label): word for label, word in said.words or ()},
        )
        # After a restart descriptions come back one by one, and the first must not undo the others.
        stored, listed = self._policy.declared.get(origin.name), f"listed:{self._match.topic}"
        if said.listed and listed not in self._policy.kept:
            self._policy.keep(listed, True)
        if stored and not said.listed and listed in self._policy.kept:
            declared = declared._replace(nature=None)
        self._policy.declare(stored.under(declared) if stored else declared, now)

    def _description(self, origin: Origin, keys: Keys) -> FieldDescription | None:
        describe, topic = self._catalogue.describe, self._match.topic
        whole = describe(topic, ())
        if whole and (not keys or whole.authority == Authority.OWN):
            return whole
        if origin.entity_id and not origin.field:
            return describe(self._match.prefix + entity_subject(origin.entity_id), keys)
        if keys or self._match.layout.field is not None:
            return describe(topic, keys or _WRAPPED)
        # A bare value on a subtopic is the same sensor as that field in the topic above.
        above, _, last = topic.rpartition("/")
        return describe(topic, _WRAPPED) or describe(above, (last,))


class TopicMemory:
    """A topic's last message, so that a description which comes later can still be applied to it."""

    __slots__ = ("offers", "payload", "senders", "time")

    def __init__(self) -> None:
        self.payload = b""  # the last one
        self.time = 0.0
        self.offers: FieldOffers | None = None
        self.senders: Senders | None = None

    def note(self, payload: bytes, now: float) -> None:
        self.payload, self.time = payload if len(payload) <= LARGEST_REMEMBERED else b"", now


class TopicMemories(dict[str, TopicMemory]):
    """By topic. The oldest makes room for a new one."""

    def __init__(self) -> None:
        self._entity_topics: dict[str, str] = {}

    def __missing__(self, topic: str) -> TopicMemory:
        _make_room(self)
        memory = self[topic] = TopicMemory()
        return memory

    def link(self, entity: str, topic: str) -> None:
        """Note the topic on which statestream sends an entity's state."""
        _make_room(self._entity_topics)
        self._entity_topics[entity] = topic

    def forget_under(self, topic: str) -> None:
        """A device has left its topic, so a later description must not bring its last message back."""
        for each in [each for each in self if f"{each}/".startswith(f"{topic}/")]:
            del self[each]

    def topics_of(self, subject: str) -> list[str]:
        """The remembered topics that a description is about. Its subject may be an entity or have a "+"."""
        topic = self._entity_topics.get(subject, subject)
        if "+" not in topic or topic in self:
            return [topic] if topic in self else []
        ending = topic.rpartition("+")[2]  # nearly always a device's address, and far quicker to compare
        wanted = MQTTMatcher()  # type: ignore[no-untyped-call]
        wanted[topic] = True
        likely = (each for each in self if each.endswith(ending))
        return [each for each in likely if any(wanted.iter_match(each))]  # type: ignore[no-untyped-call]


def _make_room(table: dict[str, Any]) -> None:
    if len(table) >= MAX_TOPICS:
        del table[next(iter(table))]


class Branch:
    """One level of one device's payloads, with what each key there turned out to be."""

    __slots__ = (
        *("device", "presence", "path", "depth", "keys"),
        *("sensors", "rechecked", "branches", "units", "device_item"),
    )

    def __init__(self, device: str, presence: str, path: str, keys: Keys | None, depth: int = 0) -> None:
        self.device, self.presence, self.path, self.depth = device, presence, path, depth
        self.keys = keys  # the way here from the top of the payload, if discovery could name one
        self.sensors: dict[Any, Sensor | None] = {}  # None is left out
        # The same for values that each message labels anew or gives a unit, with the unit that they had.
        self.rechecked: dict[Any, tuple[Sensor | None, Any]] = {}
        self.branches: dict[Any, Branch] = {}
        self.units: Mapping[str, str] = {}  # those that the message in hand gives
        self.device_item: Item | None = None

    def field(self, key: Any) -> str:
        return sensor_name(self.path, "" if key is BARE else str(key))

    def keys_to(self, key: Any) -> Keys | None:
        return self.keys if self.keys is None or key is BARE else (*self.keys, str(key))


class FieldWalker:
    """Pairs the values of one topic's messages with their sensors."""

    def __init__(
        self, policy: SensorPolicy, match: TopicMatch, memory: TopicMemory, offers: FieldOffers
    ) -> None:
        self._policy, self._match, self._memory, self._offers = policy, match, memory, offers
        self.left_out: DroppedError | None = None  # why the last new field was not taken
        self.has_events = False
        self.message: Any = None  # the one in hand, in which a profile's `unit_keys` are looked up
        self._unit_keys: dict[str, str | None] = {}  # by field

    def collect(self, branch: Branch, values: dict[Any, Any], found: Found, now: float, room: int) -> int:
        """Add the readings to `found`, and return how many more fields the message may have."""
        room -= len(values)
        if room < 0:
            raise RejectedError(f"more than {MAX_FIELDS:,} fields")
        known = branch.sensors
        for key, value in values.items():
            kind = type(value)
            if kind is dict:
                inner = branch.branches.get(key) or self._branch(branch, key)
                if not VALUE_KEYS.isdisjoint(value) and record_name(value):
                    value, inner.units = opened_records([value])
                room = self.collect(inner, value, found, now, room)
            elif kind is list:
                room = self._collect_list(branch, key, value, found, now, room)
            else:
                sensor = known[key] if key in known else self._offer_new(branch, key, values, now)
                # An empty event only resets the one before.
                if sensor and (value or not (sensor.is_event and value in ("", None))):
                    found.append((sensor, value))
        return room

    def _collect_list(
        self, branch: Branch, key: Any, listed: list[Any], found: Found, now: float, room: int
    ) -> int:
        named = bool(listed and record_name(listed[0]))
        if not named and len(listed) > MAX_CHANNELS:
            self._note(branch, key, SkippedError(f"a list of more than {MAX_CHANNELS} values"))
            return room
        inner = branch.branches.get(key) or self._branch(branch, key)
        if named:
            values, inner.units = opened_records(listed)
            return self.collect(inner, values, found, now, room)
        return self.collect(inner, dict(enumerate(listed)), found, now, room)

    def _branch(self, parent: Branch, key: Any) -> Branch:
        path = parent.field(key)
        if parent.depth + 1 >= MAX_DEPTH:
            raise RejectedError(TOO_DEEP)
        if len(path) > MAX_SENSOR_NAME:
            raise RejectedError(LONG_NAME)
        branch = Branch(parent.device, parent.presence, path, parent.keys_to(key), parent.depth + 1)
        parent.branches[key] = branch
        self._policy.cached += 1
        return branch

    def _offer_new(self, branch: Branch, key: Any, values: dict[Any, Any], now: float) -> Sensor | None:
        """Offer a field that is new, or whose unit has changed. If that fails, the next value is offered."""
        labelled, unit = labels_for(values, key), self._unit(branch, key, values)
        if labelled and (reason := why_labelled_private(values, key)):
            self._note(branch, key, SkippedError(reason))
            return None
        if key in branch.rechecked and branch.rechecked[key][1] == unit:
            return branch.rechecked[key][0]
        field, text = branch.field(key), short_text(unit)
        origin = Origin(
            device=branch.device,
            field=field,
            presence=branch.presence,
            path=self._match.topic if key is BARE else f"{self._match.topic}/{field}",
            unit=_DEGREES.get(text or "", text),
        )
        try:
            sensor = self._offers.offer(origin, branch.keys_to(key), values[key], now)
        except DroppedError as error:
            self._note(branch, key, error)
            return None
        if labelled or unit or key in branch.rechecked:
            branch.rechecked[key] = sensor, unit
        else:
            branch.sensors[key] = sensor
        self._policy.cached += 1
        if sensor is None:
            self.left_out = SkippedError(self._policy.why_left_out)
        else:
            self.has_events |= sensor.is_event
        return sensor

    def _note(self, branch: Branch, key: Any, error: DroppedError) -> None:
        """List a field that gave no reading. A bare value's topic is listed in its place."""
        self.left_out = error
        if key is not BARE or isinstance(error, RejectedError):
            self._policy.site.problems.note(
                sensor_name(branch.device, branch.field(key)), error.kind, str(error)
            )

    def _unit(self, branch: Branch, key: Any, values: dict[Any, Any]) -> Any:
        if unit_keys := self._match.profile.unit_keys:
            if (field := branch.field(key)) not in self._unit_keys:
                self._unit_keys[field] = by_name(unit_keys, field)
                self._policy.cached += 1
            if unit_key := self._unit_keys[field]:
                return lookup(self.message, unit_key)
        beside = unit_beside(values) if key in VALUE_KEYS else None
        return branch.units.get(key) or beside or unit_after_number(values[key])
