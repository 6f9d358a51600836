"""Sensors' items and their attributes, for live messages and recordings alike.

Every item has `device`, `field`, `sensor` and `label`. A numeric bin adds `low` and `high`: an open end has
neither, and for an exact value they are equal. `moment` is "event" or "transition" on what is not a held
state. In message mode an item belongs to no device, so its field stands in for device and sensor.
"""

import math
import sys
from bisect import bisect_right
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.items import Item, ItemKind, Value
from gateway.core.text import composed
from gateway.sensors import fields
from gateway.sensors.attributes import read_attributes
from gateway.sensors.bins import Bin, Scale, range_label

_NO_RULE = SensorRule(match="*")
_scale = cache(Scale)


def sensor_name(device: str, field: str) -> str:
    return f"{device}.{field}" if device and field else device or field


class Namer:
    def __init__(self, config: Config, learnt: Mapping[str, SensorRule] | None = None) -> None:
        self.shared_items = config.transactions.mode == "message"
        self.max_labels = config.items.max_labels
        self._rules = config.sensors
        # `gateway init` writes a rule for each sensor, so plain names are looked up, not tried in turn.
        self._by_match = {rule.match: at for at, rule in reversed(list(enumerate(self._rules)))}
        self._globs = [(at, rule) for at, rule in enumerate(self._rules) if set(rule.match) & set("*?[")]
        self._aliases = [(rule.alias, rule) for rule in self._rules if rule.alias]
        self._learnt = learnt or {}
        path = config.items.attributes_file
        self._listed = read_attributes(path) if path else {}

    def rule(self, sensor: str) -> SensorRule:
        """The first rule to match the sensor or name its field, else the one that gave it its alias."""
        sensor = composed(sensor)
        named = (self._by_match.get(name) for name in (sensor, sensor.rpartition(".")[2]))
        globbed = next((at for at, rule in self._globs if fnmatchcase(sensor, rule.match)), None)
        if matching := [at for at in (*named, globbed) if at is not None]:
            return self._rules[min(matching)]
        return next((rule for alias, rule in self._aliases if fnmatchcase(sensor, alias)), _NO_RULE)

    def meaning(self, device: str, field: str) -> "Meaning":
        source = sensor_name(device, field)
        rule = self.rule(source)
        # {"value": 21.5} on hall/temperature is a temperature.
        quantity = fields.quantity_of(source.removesuffix(".value") if field in ("", "value") else field)
        if rule.alias:
            device, dot, renamed = rule.alias.rpartition(".")
            device, field = (device, field if renamed == "*" else renamed) if dot else (renamed, "")
        learnt = self._learnt.get(sensor_name(device, field))
        return Meaning(self, source, device, field, with_learnt(rule, learnt), quantity)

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
                meanings = {each.label: each for each in _scale(rule.edges, rule.labels).bins} | meanings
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
            today = _scale(rule.edges, rule.labels).bins if rule.edges else []
            label = self.shared_label(sensor, low, high) if shared else _label_among(today, low, high)
        return self.item(head + label, {**kept, "label": label}, rule, stored.kind)


def _label_among(bins: list[Bin], low: float, high: float) -> str:
    return next((each.label for each in bins if each[1:] == (low, high)), range_label(low, high))


def with_learnt(rule: SensorRule, learnt: SensorRule | None) -> SensorRule:
    """What was learnt from data fills in only what the owner left open."""
    if learnt is None:
        return rule
    edges = {} if rule.edges else {"edges": learnt.edges, "labels": learnt.labels}
    return rule.model_copy(update=edges | ({} if rule.missing or rule.valid else {"missing": learnt.missing}))


class Meaning:
    """How one sensor's values become items. Each item is made once."""

    def __init__(
        self, namer: Namer, source: str, device: str, field: str, rule: SensorRule, quantity: fields.Quantity
    ) -> None:
        self.source = source  # its name before any alias
        self.name = sensor_name(device, field)
        self.device, self.field, self.rule = device, field, rule
        self.scale = _scale(rule.edges, rule.labels) if rule.edges else quantity.scale
        self.valid = rule.valid or quantity.valid
        self.missing = frozenset(rule.missing if rule.valid else rule.missing + quantity.missing)
        self._namer = namer
        self._bins: dict[int, Item] = {}
        self._places: dict[int, tuple[Item, float, float]] = {}
        self._words: dict[str, Item] = {}
        self._moments: dict[tuple[Item, str], Item] = {}

    def allows(self, number: float) -> bool:
        return self.valid[0] <= number <= self.valid[1] and number not in self.missing

    def place(self, number: float) -> tuple[Item, float, float]:
        """A number's item, and the floor and ceiling between which a sensor then keeps that item."""
        index = bisect_right(self.scale.cuts, number)
        if index not in self._places:
            # A message stands alone, so its label follows from its value unless the owner says otherwise.
            band = (self.rule.dead_band or 0.0) if self._namer.shared_items else self.rule.dead_band
            floor, ceiling = self.scale.reach(index, band)
            floor, ceiling = max(floor, self.valid[0], -sys.float_info.max), min(ceiling, self.valid[1])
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

    def knows(self, label: str) -> bool:
        return label in self._words

    def word(self, label: str) -> Item | None:
        """None for a new label of a sensor that has too many."""
        if label not in self._words and len(self._words) < self._namer.max_labels:
            self._words[label] = self._make(label, {})
        return self._words.get(label)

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
