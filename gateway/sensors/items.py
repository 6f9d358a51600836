"""Items and their attributes, for live messages and recordings alike.

Every item has `device`, `field`, `sensor` and `label`. A numeric bin adds `low` and `high`: an open end has
neither, and for an exact value they are equal. `moment` is "event" or "transition" on what is not a held
state. In message mode an item belongs to no device, so its field stands in for device and sensor.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAYPARTS, QUARTER_HOUR, Calendar, is_weekend
from gateway.core.items import Item, ItemKind, Value
from gateway.core.readings import Role, SensorInfo
from gateway.core.states import words_of
from gateway.core.text import composed, printable
from gateway.sensors import fields
from gateway.sensors.attributes import read_attributes
from gateway.sensors.fields import Origin, Quantity, sensor_name, subject_of
from gateway.sensors.problems import RejectedError
from gateway.sensors.values import LARGEST_WHOLE, Bin, range_label, scale_of

# A promise in the manual: a suspect value this far from the number before it is an error code.
_LEAP = 20.0

_NO_RULE = SensorRule(match="*")
# Finding the nearest name is slow, so only the first few unmatched rules get one.
_HINTS = 3

# Resource limits. The first is five times the snapshot of the largest site.
MAX_ITEMS = 5_000
MAX_NAME = 500
_CACHED = 50_000

ItemMaker = Callable[[str | int], Item | None]


class Meaning:
    """One sensor's bins, valid values and items. Each item is made once."""

    def __init__(self, namer: "Namer", info: SensorInfo, rule: SensorRule, quantity: Quantity) -> None:
        self.info, self.rule, self.quantity = info, rule, quantity
        self.name, self.device, self.field = info.name, info.device, info.field
        self.source = info.source or info.name
        self.scale = scale_of(rule.edges, rule.labels) if rule.edges else quantity.scale
        # A message stands alone, so its label follows from its value unless the owner says otherwise.
        self.dead_band = (rule.dead_band or 0.0) if namer.shared_items else rule.dead_band
        self.valid = rule.valid or quantity.valid
        self.missing = frozenset(rule.missing if rule.valid else rule.missing + quantity.missing)
        self.suspect = frozenset(() if rule.valid else quantity.suspect)
        self._suspect_below = -math.inf if rule.valid else quantity.suspect_below
        self._namer = namer
        self._bins: dict[int, Item] = {}
        self._places: dict[int, tuple[Item, float, float]] = {}
        self._words: dict[str, Item] = {}
        self._moments: dict[tuple[Item, str], Item] = {}

    def allows(self, number: float) -> bool:
        return self.valid[0] <= number <= self.valid[1] and number not in self.missing

    def allowed(self, numbers: Floats) -> Bools:
        """`allows`, for an array."""
        return (numbers >= self.valid[0]) & (numbers <= self.valid[1]) & ~np.isin(numbers, list(self.missing))

    def is_glitch(self, number: float, before: float) -> bool:
        """Whether a value that could be real is an error code here. `before` is NaN for the first."""
        return (number in self.suspect or number < self._suspect_below) and abs(number - before) > _LEAP

    def glitches(self, numbers: Floats) -> Bools:
        """`is_glitch`, for a sensor's allowed numbers in order."""
        suspect = np.isin(numbers, list(self.suspect)) | (numbers < self._suspect_below)
        return suspect & (np.abs(np.diff(numbers, prepend=np.nan)) > _LEAP)

    def place(self, number: float) -> tuple[Item, float, float]:
        """A number's item, and the floor and ceiling between which a sensor then keeps that item."""
        index = bisect_right(self.scale.cuts, number)
        if index not in self._places:
            floor, ceiling = self.scale.holding_range(index, self.dead_band)
            floor, ceiling = (
                max(floor, self.valid[0], -LARGEST_WHOLE),
                min(ceiling, self.valid[1], LARGEST_WHOLE),
            )
            self._places[index] = self.bin(index), floor, ceiling
        return self._places[index]

    def bin(self, index: int) -> Item:
        if index not in self._bins:
            label, low, high = self.scale.bins[index]
            if self._namer.shared_items and self.rule.labels:
                label = self._namer.shared_label(self.field or self.device, low, high)
            bounds = {"low": float(low), "high": float(high)}
            self._bins[index] = self._make(
                label, {key: end for key, end in bounds.items() if math.isfinite(end)}
            )
        return self._bins[index]

    def word(self, label: str) -> Item:
        if label not in self._words:
            self._words[label] = self._make(label, {})
        return self._words[label]

    def moment(self, state: Item, kind: ItemKind) -> Item:
        """The "event" or "transition" item of a state."""
        if (state, kind) not in self._moments:
            own = state.attributes
            name = f"{own['sensor']}->{own['label']}" if kind == "transition" else state.name
            self._moments[state, kind] = self._namer.item(name, {**own, "moment": kind}, self.rule, kind)
        return self._moments[state, kind]

    def _make(self, label: str, bounds: Mapping[str, Value]) -> Item:
        device, field, sensor, rule = self.device, self.field or self.device, self.name, self.rule
        if self._namer.shared_items:
            device, sensor, rule = field, field, self._namer.shared_rule(field)
        own = {"device": device, "field": field, "sensor": sensor, "label": label, **bounds}
        return self._namer.item(f"{sensor}={label}", own, rule, "state")


class Namer:
    """Applies the owner's rules and the learnt bins. Any thread may use it."""

    def __init__(self, config: Config, learnt: Mapping[str, SensorRule] | None = None) -> None:
        self.shared_items = config.transactions.mode == "message"
        self.max_labels = config.items.max_labels
        self._rules = config.sensors
        # `gateway init` writes a rule for each sensor, so plain names are looked up, not tried in turn.
        self._by_match = {rule.match: at for at, rule in reversed(list(enumerate(self._rules)))}
        self._globs = [(at, rule) for at, rule in enumerate(self._rules) if set(rule.match) & set("*?[")]
        self._aliases = [(rule.alias, rule) for rule in self._rules if rule.alias]
        self.learnt = learnt or {}  # by sensor name; replaced, never changed
        path = config.items.attributes_file
        self._listed = read_attributes(path) if path else {}

    def rule(self, sensor: str) -> SensorRule:
        """The first rule to match the sensor or name its field, else the one that gave it its alias."""
        if not self._rules:
            return _NO_RULE
        sensor = composed(sensor)
        named = (self._by_match.get(name) for name in (sensor, sensor.rpartition(".")[2]))
        globbed = next((at for at, rule in self._globs if fnmatchcase(sensor, rule.match)), None)
        if matching := [at for at in (*named, globbed) if at is not None]:
            return self._rules[min(matching)]
        return next((rule for alias, rule in self._aliases if fnmatchcase(sensor, alias)), _NO_RULE)

    def with_learnt(self, learnt: Mapping[str, SensorRule]) -> "Namer":
        """A copy that also has these bins."""
        other = copy(self)
        other.learnt = {**self.learnt, **learnt}
        return other

    def unmatched(self, sensors: Iterable[str]) -> list[str]:
        """A sentence for each rule that matches none of these names."""
        names = set(map(composed, sensors))
        known = names | {name.rpartition(".")[2] for name in names}
        known |= {name for alias, _ in self._aliases for name in (alias, alias.rpartition(".")[2])}
        by_lower_case = {name.lower(): name for name in known}
        sentences: list[str] = []
        for match in self._by_match:
            if match not in known and not any(fnmatchcase(name, match) for name in names):
                near = get_close_matches(match.lower(), by_lower_case, 1) if len(sentences) < _HINTS else []
                advice = f'Did you mean "{by_lower_case[near[0]]}"?' if near else "Check its spelling."
                sentences.append(printable(f'The [[sensors]] rule "{match}" matches no sensor. {advice}'))
        return sentences

    def describe(self, origin: Origin, role: Role = "state") -> SensorInfo:
        """A sensor under its alias, with the unit and class that its name gives where its source does not."""
        device, field, subject = origin.device, origin.field, origin.subject
        rule = self.rule(origin.name)
        room = rule.room or str(rule.attributes.get("room", ""))
        is_total = (origin.nature or fields.nature_of(subject)) == "counter"
        sent_unit, unit = origin.unit, rule.unit or origin.history_unit
        origin = origin.under(
            Origin(device, field, unit=unit, title=rule.title, room=room, device_class=rule.device_class)
        )
        only_likely_id = origin.likely_ids[0] if len(origin.likely_ids) == 1 else None
        entity_id = rule.entity_id or origin.entity_id or only_likely_id
        if alias := rule.alias:
            device, dot, renamed = alias.rpartition(".")
            device, field = (device, field if renamed == "*" else renamed) if dot else (renamed, "")
        if role == "battery":
            device_class: str | None = "battery"
            unit, words = fields.battery_of(subject)
        else:
            quantity = fields.quantity_of(subject, origin.unit, origin.device_class)
            device_class = origin.device_class or quantity.device_class or fields.two_state_class(subject)
            # A name alone does not say whether "on" is open: some contacts are on while closed.
            guessed = not origin.device_class and not entity_id
            unit = quantity.unit
            words = {} if guessed and device_class in ("door", "window") else words_of(device_class)
        return SensorInfo(
            name=sensor_name(device, field),
            device=device,
            field=field,
            role=role,
            unit=origin.unit or unit,
            sent_unit=sent_unit if sent_unit != origin.unit and origin.history_unit else None,
            nature="counter" if role == "state" and is_total else None,
            device_class=device_class,
            title=origin.title,
            room=origin.room,
            entity_id=entity_id,
            words={**words, **origin.words},
            on_change=origin.on_change,
            source=origin.name if alias else "",
            stated_role=rule.role,
            alert_above=rule.alert_above,
            alert_below=rule.alert_below,
            alert_after=rule.alert_after,
            priority=rule.priority,
            sensitivity=rule.sensitivity,
        )

    def meaning_of(self, info: SensorInfo) -> Meaning:
        device, _, field = info.source.rpartition(".") if info.source else (info.device, "", info.field)
        quantity = fields.quantity_of(subject_of(device, field), info.unit, info.device_class)
        rule = with_learnt(self.rule(info.source or info.name), self.learnt.get(info.name))
        return Meaning(self, info, rule, quantity)

    def item(self, name: str, own: Mapping[str, Value], rule: SensorRule, kind: ItemKind) -> Item:
        configured = {**rule.attributes, **self._listed.get(str(own["sensor"]), {})}
        return Item(name, {**own, **configured, **self._listed.get(name, {})}, kind)

    def state(self, device: str, field: str, label: str, kind: ItemKind, sensor: str = "") -> Item:
        """An item that no sensor reports: the clock's, or a message's device."""
        sensor = sensor or sensor_name(device, field)
        own = {"device": device, "field": field, "sensor": sensor, "label": label}
        return self.item(f"{sensor}={label}", own, self.rule(sensor), kind)

    def device_item(self, device: str) -> Item:
        return self.state(device, "device", device, "sender", "device")

    def ready_made(self, name: str) -> Item:
        sensor, equals, label = name.partition("=")
        device, dot, field = sensor.partition(".")
        own = {"device": device, "sensor": sensor}
        own |= ({"field": field} if dot else {}) | ({"label": label} if equals else {})
        return self.item(name, own, self.rule(sensor), "plain")

    def shared_rule(self, field: str) -> SensorRule:
        """The rule that holds for this field on any device."""
        rule = self.rule(f"*.{field}")
        return self.rule(field) if rule is _NO_RULE else rule

    def shared_label(self, field: str, low: float, high: float) -> str:
        """Devices may have different edges for one field. The first rule to use a label keeps it."""
        meanings: dict[str, Bin] = {}
        for rule in self._rules:
            if rule.labels and fnmatchcase(field.rpartition(".")[2], rule.match.rpartition(".")[2]):
                meanings = {each.label: each for each in scale_of(rule.edges, rule.labels).bins} | meanings
        return _label_among(list(meanings.values()), low, high)

    def restate(self, stored: Item) -> Item:
        """A stored item with today's attributes. A bin whose label has a new meaning takes its range."""
        own = stored.attributes
        if "label" not in own or "field" not in own:
            return self.ready_made(stored.name)
        sensor, label = str(own["sensor"]), str(own["label"])
        kept = {key: own[key] for key in ("device", "field", "sensor", "low", "high", "moment") if key in own}
        shared = own["field"] == sensor and self.shared_items
        rule = self.shared_rule(sensor) if shared else self.rule(sensor)
        head = stored.name.removesuffix(label)
        if "low" in own or "high" in own:
            low, high = float(own.get("low", -math.inf)), float(own.get("high", math.inf))
            today = scale_of(rule.edges, rule.labels).bins if rule.edges else []
            label = self.shared_label(sensor, low, high) if shared else _label_among(today, low, high)
        return self.item(head + label, {**kept, "label": label}, rule, stored.kind)


def _label_among(bins: list[Bin], low: float, high: float) -> str:
    return next((each.label for each in bins if each[1:] == (low, high)), range_label(low, high))


def with_learnt(rule: SensorRule, learnt: SensorRule | None) -> SensorRule:
    """What was learnt from data fills in only what the owner left open."""
    if learnt is None:
        return rule
    # A learnt bin may be narrow or one value, and a dead band would then give labels that do not fit.
    bins = {"edges": learnt.edges, "labels": learnt.labels, "dead_band": rule.dead_band or 0.0}
    edges = bins if learnt.edges and not rule.edges else {}
    return rule.model_copy(update=edges | ({} if rule.missing or rule.valid else {"missing": learnt.missing}))


class ClockItems:
    """The part of the day, and whether it is the weekend."""

    def __init__(self, namer: Namer, calendar: Calendar) -> None:
        self._calendar = calendar
        self.items = [
            namer.state("clock", field, label, "clock")
            for field, labels in (("daypart", DAYPARTS), ("day", ("weekday", "weekend")))
            for label in labels
        ]
        self._quarter: float | None = None
        self._present: list[Item] = []

    def codes(self, times: Floats) -> Ints:
        """Two positions in `items` for each time."""
        days = len(DAYPARTS) + is_weekend(self._calendar.days(times))
        return np.column_stack((self._calendar.dayparts(times), days))

    def at(self, now: float) -> list[Item]:
        if now // QUARTER_HOUR != self._quarter:
            self._quarter = now // QUARTER_HOUR
            self._present = [self.items[code] for code in self.codes(np.array([now], np.float64))[0]]
        return self._present


def item_maker(namer: Namer) -> ItemMaker:
    """Gives the item of a name, or None for one that the owner ignores."""

    @lru_cache(maxsize=_CACHED)
    def item_of(key: str | int) -> Item | None:
        name = str(key)
        if not 0 < len(name) <= MAX_NAME:
            raise RejectedError(f"an item's name is empty or longer than {MAX_NAME} characters")
        return None if namer.rule(name.partition("=")[0]).ignore else namer.ready_made(name)

    return item_of
