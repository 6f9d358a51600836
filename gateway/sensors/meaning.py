"""How one sensor's values become items."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from gateway.config.ingest import SensorRule
from gateway.core.arrays import Bools, Floats
from gateway.core.items import Item, ItemKind, Value
from gateway.core.readings import SensorInfo
from gateway.sensors.bins import scale_of
from gateway.sensors.fields import Quantity
from gateway.sensors.values import LARGEST_WHOLE

if TYPE_CHECKING:
    from gateway.sensors.naming import Namer

# A suspect value is an error code if it is further than this from the number before it.
_LEAP = 20.0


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
            floor, ceiling = self.scale.reach(index, self.dead_band)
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
