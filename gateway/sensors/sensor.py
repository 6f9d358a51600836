"""One sensor: its held value, its item, and its health against its own habit."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from gateway.api import status
from gateway.core.items import Item
from gateway.sensors.naming import Meaning
from gateway.sensors.presence import Presence
from gateway.sensors.problems import Problems
from gateway.sensors.rhythm import DAY, LEARNING, TOLERANCE, Habit
from gateway.sensors.values import UNREADABLE, Reading, interpret, is_switch, word_label

# Messages closer together than this are one report.
SAME_REPORT = 0.05
SAME_PRESS = 1.0
# Label changes are counted by period. Fewer than this many in one are never flapping.
FLAP_PERIOD = 600.0
MIN_FLAPS = 12
MIN_STUCK = 1_800.0
# Until a sensor has been watched for a day, its habit may only be that of the hour.
EARLY_TOLERANCE = 30

INVALID = "outside its valid range, or an error code"


class Origin(NamedTuple):
    """Where a sensor comes from, as its profile read it and before any alias."""

    device: str
    field: str
    presence: str = ""  # the path under which its device says that it is online
    event: bool = False
    labels: Mapping[str, str] = MappingProxyType({})  # the profile's own words for "on" and "off"


class Site:
    """What all sensors share."""

    def __init__(self, every: float | None) -> None:
        self.snapshots = every is not None
        self.least_patience = TOLERANCE * (every or 0.0)
        self.moments: dict[Item, Sensor] = {}  # events and transitions since the last tick
        self.presence = Presence()
        self.problems = Problems()
        self.deaf_until = -math.inf  # a gap that began by then may be the gateway's own absence


class Sensor:
    is_event = False

    def __init__(self, meaning: Meaning, origin: Origin, site: Site, now: float) -> None:
        self.meaning, self.origin, self._site = meaning, origin, site
        self.value: Reading = None
        self.anchor: Reading = None  # the value that brought it into its bin
        self.item: Item | None = None
        self.serial: Any = None  # the device's own count of its events
        self.via: object = None  # the route of its last event
        self.first = self.seen = self.changed = self.flaps_since = now
        self.heard = False  # live, and not only as a retained message
        self.discrete = True  # it has only ever given words and exact values
        self.periodic = False
        self.gaps, self.spells, self.flaps = Habit(SAME_REPORT), Habit(SAME_REPORT), Habit(-1)
        self.flaps_now = 0
        self.until = -math.inf  # known to be held until then
        self.saved = math.nan  # `seen` when it was last stored
        self.learnt = True  # its gaps have changed since they were stored
        self._floor = self._ceiling = 0.0  # a number between them leaves the item as it is
        self._missing = meaning.missing

    def report(self, raw: Any, now: float) -> Item | None:
        """Take a live value. This runs for every reading, so the usual case makes no further call."""
        if now - self.seen > self.gaps.floor:
            self._note_gap(now)
        self.seen = now
        kind = type(raw)
        if (kind is float or kind is int) and self._floor <= raw < self._ceiling and raw not in self._missing:
            if raw != self.value:
                if now - self.changed > self.spells.floor:
                    self._note_spell(now)
                self.value, self.changed = raw, now
        elif raw != self.value or kind is not type(self.value):
            self._change(raw, now)
        self.heard = True
        return self.item

    def is_new(self, raw: Any, serial: int | None, via: object, now: float) -> bool:
        """Whether an event is neither resent with its old count nor the echo of one on another topic."""
        resent = serial is not None and serial == self.serial
        echo = via is not self.via and raw == self.value and now - self.seen < SAME_PRESS
        if not (resent or echo):
            self.serial, self.via = serial, via
        return not (resent or echo)

    def seed(self, raw: Any, now: float) -> None:
        """Take a value of unknown age: it is no transition and no sign of life."""
        before = self.value
        self.take(raw)
        if self.value != before:
            self.changed, self.saved = now, math.nan

    def _change(self, raw: Any, now: float) -> None:
        value, item = self.value, self.item
        self.take(raw)
        if self.value != value:
            if now - self.changed > self.spells.floor:
                self._note_spell(now)
            self.changed = now
        if self.item is not item and item and self.item:
            if now - self.flaps_since >= FLAP_PERIOD:
                self.flaps.note(self.flaps_now, now)
                self.flaps_since, self.flaps_now = now, 0
            self.flaps_now += 1
            if self.discrete and self._site.snapshots:
                self._site.moments[self.meaning.moment(self.item, "transition")] = self

    def take(self, raw: Any) -> None:
        kind = type(raw)
        plain = kind is int or kind is bool or (kind is float and math.isfinite(raw))
        value: Any = raw if plain else interpret(raw)
        if value is None or value is UNREADABLE:
            self._hold(None, None)
        elif type(value) is bool or type(value) is str:
            self._take_word(value)
        elif not self.meaning.allows(value):
            self._lose(INVALID)
        elif self._floor <= value < self._ceiling:
            self.value = value
        else:
            self.item, self._floor, self._ceiling = self.meaning.place(value)
            self.value = self.anchor = value
            self.discrete = self.discrete and value in (0, 1)

    def _take_word(self, value: bool | str) -> None:
        label = word_label(value)
        if not (self.discrete or is_switch(value) or self.meaning.knows(label)):
            return self._lose("text from a numeric sensor")
        item = self.meaning.word(self.origin.labels.get(label, label))
        return self._hold(value, item) if item else self._lose("more labels than items.max_labels")

    def _hold(self, value: Reading, item: Item | None) -> None:
        self.value = self.anchor = value
        self.item = item
        self._floor = self._ceiling = 0.0

    def _lose(self, reason: str) -> None:
        self._site.problems.note(self.meaning.name, "skipped", reason)
        self._hold(None, None)

    def _note_gap(self, now: float) -> None:
        if self.heard and self.seen > self._site.deaf_until:
            self.gaps.note(now - self.seen, now)
            # A switch that speaks only when it changes has no period, however evenly it is worked.
            repeats = not self.discrete or self.changed < self.seen
            self.periodic = self.periodic or (repeats and self.gaps.steady)
            self.until, self.learnt = -math.inf, True

    def _note_spell(self, now: float) -> None:
        if self.heard:
            self.spells.note(now - self.changed, now)

    def shift(self, seconds: float) -> None:
        for name in ("first", "seen", "changed", "flaps_since", "until"):
            setattr(self, name, getattr(self, name) + seconds)
        for habit in (self.gaps, self.spells, self.flaps):
            habit.restore([(amount, when + seconds) for amount, when in habit.largest])

    @property
    def patience(self) -> float:
        """How long it is held without a report."""
        if self.meaning.rule.stale_after:
            return self.meaning.rule.stale_after
        if self.periodic:
            return max(TOLERANCE * self.gaps.usual, self._site.least_patience)
        if self.gaps.formed and self.seen - self.first >= LEARNING:
            return max(TOLERANCE * self.gaps.most, self._site.least_patience)
        return max(LEARNING, TOLERANCE * self.gaps.most if self.gaps.largest else 0)

    def absence(self, now: float) -> str | None:
        """Why it is left out of snapshots, if it is. Otherwise `until` says how long that stays so."""
        online = self._site.presence.online(self.origin.presence, self.seen if self.heard else -math.inf)
        if online is False:
            return "offline"
        held = online and not self.meaning.rule.stale_after
        self.until = math.inf if held else self.seen + self.patience
        return "silent" if now > self.until else None

    def describe(self, now: float) -> status.SensorRow:
        absence = self.absence(now)
        item = None if absence else self.item
        return {
            "name": self.meaning.name,
            "value": self.value if item else None,
            "label": str(item.attributes["label"]) if item else None,
            "health": absence or self._health(now),
            "last_seen": self.seen if self.heard else None,
            "last_changed": self.changed if self.heard else None,
        }

    def _health(self, now: float) -> str:
        if self.item is None:
            return "unknown"
        return "stuck" if self._stuck() else "flapping" if self._flapping(now) else "ok"

    def _stuck(self) -> bool:
        watched = self.changed - self.first
        if not self.spells.formed or (watched < DAY and not self.value):  # zero all night is no fault
            return False
        # A switch's longest rest may be the weekend.
        tolerance = TOLERANCE if watched >= (7 * DAY if self.discrete else DAY) else EARLY_TOLERANCE
        return self.seen - self.changed > max(tolerance * self.spells.most, MIN_STUCK)

    def _flapping(self, now: float) -> bool:
        if not self.flaps.formed or now - self.flaps_since > 2 * FLAP_PERIOD:
            return False
        recent = [count for count, ended in self.flaps.largest if now - ended < FLAP_PERIOD]
        earlier = [count for count, ended in self.flaps.largest if now - ended >= DAY / 4]
        usual = max(earlier) if earlier else self.flaps.floor
        return max([self.flaps_now, *recent]) >= max(MIN_FLAPS, TOLERANCE * usual)


class EventSensor(Sensor):
    """Each report happens once and is not held. `value` and `item` are the last one's."""

    is_event = True

    def report(self, raw: Any, now: float) -> Item | None:
        self.take(raw)
        self.seen = self.changed = now
        self.heard = True
        self._floor = self._ceiling = 0.0
        if self.item is None:
            return None
        event = self.meaning.moment(self.item, "event")
        if self._site.snapshots:
            self._site.moments[event] = self
        return event

    @property
    def patience(self) -> float:
        return self.meaning.rule.stale_after or math.inf
