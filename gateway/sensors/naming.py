"""Sensors' items and their attributes, for live messages and recordings alike.

Every item has `device`, `field`, `sensor` and `label`. A numeric bin adds `low` and `high`: an open end has
neither, and for an exact value they are equal. `moment` is "event" or "transition" on what is not a held
state. In message mode an item belongs to no device, so its field stands in for device and sensor.
"""

import math
from collections.abc import Iterable, Mapping
from copy import copy
from difflib import get_close_matches
from fnmatch import fnmatchcase

from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.items import Item, ItemKind, Value
from gateway.core.readings import Role, SensorInfo
from gateway.core.text import composed, printable
from gateway.sensors import fields
from gateway.sensors.attributes import read_attributes
from gateway.sensors.bins import Bin, range_label, scale_of
from gateway.sensors.meaning import Meaning
from gateway.sensors.origin import Origin, sensor_name, subject_of

_NO_RULE = SensorRule(match="*")
# Finding the nearest name is slow, so only the first few unmatched rules get one.
_HINTS = 3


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
        origin = origin.under(
            Origin(device, field, unit=rule.unit, title=rule.title, room=room, device_class=rule.device_class)
        )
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
            guessed = not origin.device_class and not origin.entity_id
            unit = quantity.unit
            words = {} if guessed and device_class in ("door", "window") else fields.words_of(device_class)
        return SensorInfo(
            name=sensor_name(device, field),
            device=device,
            field=field,
            role=role,
            unit=origin.unit or unit,
            device_class=device_class,
            title=origin.title,
            room=origin.room,
            entity_id=origin.entity_id,
            words={**words, **origin.words},
            on_change=origin.on_change,
            source=origin.name if alias else "",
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
