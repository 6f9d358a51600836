"""One live sensor: its held value, its item, and whether it is still there."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from gateway.core.items import Item
from gateway.core.readings import HOME_ASSISTANT, OFFLINE, SILENT, UNKNOWN, SensorInfo
from gateway.core.states import is_resting
from gateway.core.units import conversion
from gateway.history.traces import TraceWriter
from gateway.sensors.fields import Origin
from gateway.sensors.items import Meaning
from gateway.sensors.presence import Beat, Presence, next_sample
from gateway.sensors.problems import Problems
from gateway.sensors.retained import RetainedMessages
from gateway.sensors.secrets import SECRET, Secrecy, is_secret_title, secrecy_of
from gateway.sensors.values import (
    LARGEST_WHOLE,
    UNAVAILABLE,
    UNREADABLE,
    Reading,
    Spelling,
    as_written,
    interpret,
    interpret_event,
    is_switch,
    spell,
)

# Tuned, so that a value is in a few snapshots: missed beats never end it sooner than this many ticks.
_LEAST_TICKS = 3

INVALID = "outside its valid range, or an error code"
NO_LABEL = "not a number or a short word"
# A promise in the manual. An event sensor has this many times `max_labels`, as a remote has many buttons.
_EVENTS_A_LABEL = 8
# A resource limit on the words for which a sensor skips reading the text again.
_WORDS_REMEMBERED = 16

# Tuned on Zigbee2MQTT. The same event on two topics within this many seconds is one event.
SAME_PRESS = 1.0


@dataclass(slots=True)
class Excursion:
    """The numbers with which a sensor entered a bin since the last tick, and the one before them."""

    before: float
    lowest: float
    highest: float


def is_peak(highest: Any, before: Any, after: Any) -> Any:
    """More than double both ends, so that noise around an edge is no pulse. It takes numbers or arrays."""
    return (highest > before + abs(before)) & (highest > after + abs(after))


def is_dip(lowest: Any, before: Any, after: Any) -> Any:
    return (lowest < before - abs(before) / 2) & (lowest < after - abs(after) / 2)


class Site:
    """The state that belongs to no one sensor. `every` is None in message mode."""

    def __init__(self, every: float | None, max_labels: int) -> None:
        self.snapshots, self.max_labels = every is not None, max_labels
        self.least_timeout = _LEAST_TICKS * (every or 0.0)
        self.moments: dict[Item, Sensor] = {}  # events and transitions since the last tick
        self.excursions: dict[Sensor, Excursion] = {}  # the numbers that changed bin since the last tick
        self.presence = Presence()
        self.problems = Problems()
        self.retained = RetainedMessages()
        self.version = 0  # when it changes, sources forget which sensor each field was, and offer it again
        self.listening_since = -math.inf  # no silence counts before this; inf while nobody listens

    def take_moments(self) -> list[Item]:
        """The events, transitions and pulses since the last tick."""
        moments = list(self.moments)
        for sensor, path in self.excursions.items():
            if path.lowest < path.highest:
                for number, is_pulse in ((path.highest, is_peak), (path.lowest, is_dip)):
                    if is_pulse(number, path.before, sensor.anchor):
                        moments.append(sensor.meaning.moment(sensor.meaning.place(number)[0], "transition"))
        self.moments.clear()
        self.excursions.clear()
        return moments


def spelling_for(origin: Origin, meaning: Meaning, max_labels: int) -> Spelling:
    return Spelling(origin.labels, max_labels * (_EVENTS_A_LABEL if meaning.info.role == "event" else 1))


def is_switch_only(origin: Origin) -> bool:
    by_name = Secrecy.SWITCH_ONLY in (secrecy_of(origin.path), secrecy_of(origin.name))
    return by_name or bool(origin.title and is_secret_title(origin.title, None))


class HeldValue:
    """The part of a sensor that knows nothing of time: it takes a value, and finds its item."""

    # With this many attributes, only slots keep them quick to reach.
    __slots__ = (
        *("meaning", "origin", "spelling", "saved", "absence", "unavailable"),
        *("value", "word", "item", "held", "last_item", "anchor", "last_number", "discrete"),
        *("_site", "_reported_item", "_floor", "_ceiling", "_error_codes", "_switch_only", "_known_words"),
    )
    is_event, makes_items = False, True
    _interpret = staticmethod(interpret)

    def __init__(self, meaning: Meaning, origin: Origin, site: Site) -> None:
        self._site = site
        self.value: Reading = None
        self.word: str | None = None  # the label, if the value is no number
        self.item: Item | None = None
        self.held: Item | None = None  # the item, unless the sensor is absent
        self.last_item: Item | None = None  # the last that was known, for a transition across `unavailable`
        self.anchor: float = math.nan  # the last number that brought it into a bin
        self.last_number: float = math.nan  # while the value is no number: the last that was allowed
        self.discrete = True  # it has only ever given words, 0 and 1
        self.absence: int | None = None  # SILENT or OFFLINE, or UNKNOWN while Home Assistant is down
        self.unavailable = False  # it has no value since Home Assistant cannot reach its device
        self.spelling = spelling_for(origin, meaning, site.max_labels)
        self._reported_item: Item | None = None  # the item that a report gives
        self._describe(meaning, origin)

    def _describe(self, meaning: Meaning, origin: Origin) -> None:
        self.meaning, self.origin, self.spelling.renamed = meaning, origin, origin.labels
        self.saved = math.nan  # `seen` when it was last stored; NaN has it stored in full
        self._known_words: dict[str | bool, tuple[Reading, str, Item]] = {}  # value, label and item
        self._switch_only = is_switch_only(origin)
        self._error_codes = meaning.missing | meaning.suspect  # which never take the quick path
        self._floor = self._ceiling = 0.0  # a number between them leaves the item as it is
        if self.item:
            if self.word is None and not self.discrete:  # the dead band goes on holding it
                self.item, self._floor, self._ceiling = meaning.place(self.anchor)
            self.take(self.value)
            self.last_item = self.item

    def _reading(self) -> object:
        """What differs after any change that the history should have."""
        return UNAVAILABLE if self.unavailable else self.word or self.value

    def _is_resting(self) -> bool:
        if self.meaning.info.role == "total":  # a meter may say nothing while nothing flows
            return True
        return self.value == 0 if self.word is None else is_resting(self.word)

    def take(self, raw: Any) -> None:
        """Set the value and its item, and nothing else."""
        kind = type(raw)
        if (kind is str or kind is bool) and self.word and raw in self._known_words:  # the quick path
            self.value, self.word, self.item = self._known_words[raw]
        else:
            self._take_new(raw, kind)
        self._reported_item = self.item if self.makes_items else None
        self.held = None if self.absence else self._reported_item

    def _take_new(self, raw: Any, kind: type) -> None:
        plain = kind is bool or ((kind is int or kind is float) and -LARGEST_WHOLE < raw < LARGEST_WHOLE)
        value: Any = raw if plain else self._interpret(raw)
        self.unavailable = value is None and raw == UNAVAILABLE and self.origin.entity_id is not None
        if value is None and kind is str and raw in self.origin.labels:  # such as a state that is named NONE
            self._take_word(raw, raw)
        elif value is None:
            self._hold(None, None)
        elif value is UNREADABLE:
            self._set_unknown(NO_LABEL)
        elif self._switch_only and not is_switch(value):
            self._set_unknown(SECRET)
        elif type(value) is bool or type(value) is str:
            self._take_word(value, value)
        elif self.origin.labels and spell(value) in self.origin.labels:
            self._take_word(value, spell(value))
        else:
            self._take_number(value)
        is_plain_word = kind in (str, bool) and raw == self.value
        if is_plain_word and self.word and self.item and len(self._known_words) < _WORDS_REMEMBERED:
            self._known_words[raw] = self.value, self.word, self.item

    def _take_number(self, number: float) -> None:
        meaning = self.meaning
        if not meaning.allows(number):
            return self._set_unknown(INVALID)
        before: Any = self.value if self.item and self.word is None else self.last_number
        if meaning.is_glitch(number, before):
            self._set_unknown(INVALID)
            self.last_number = number
            return None
        if not self._floor <= number < self._ceiling:
            self.item, self._floor, self._ceiling = meaning.place(number)
            if self.item is not self.last_item:
                self.anchor = number
            self.discrete = self.discrete and number in (0, 1)
            if self.discrete:
                # It may be a switch. An empty range sends the next number here too, which may show it is not.
                self._floor = self._ceiling = 0.0
        self.value, self.word = number, None
        return None

    def _take_word(self, value: Reading, word: bool | str) -> None:
        known = len(self.spelling.labels)
        label = self.spelling.label(word, not self.discrete)
        if len(self.spelling.labels) > known:
            self.saved = math.nan
        if label is None:
            self._set_unknown(str(self.spelling.refusal(not self.discrete)))
        else:
            self._hold(value, label)

    def _hold(self, value: Any, label: str | None) -> None:
        if self.item and self.word is None:
            self.last_number = self.value  # type: ignore[assignment]
        self.value, self.word = value, label
        self.item = None if label is None else self.meaning.word(label)
        self._floor = self._ceiling = 0.0

    def _set_unknown(self, reason: str) -> None:
        self._site.problems.note(self.meaning.name, "skipped", reason)
        self._hold(None, None)


class Sensor(HeldValue):
    """A state. It holds until a reading, its device going offline, or missed beats say otherwise."""

    __slots__ = (
        *("first", "seen", "changed", "heard", "seeded", "live", "reports", "serial", "via"),
        *("beat", "convert", "stored", "writer", "reported_info", "until"),
        *("_flat", "_full_report_at", "_timeout"),
    )

    def __init__(self, meaning: Meaning, origin: Origin, site: Site, now: float) -> None:
        super().__init__(meaning, origin, site)
        self.first = self.seen = self.changed = now
        self.heard = False  # live, and not only as a retained message
        self.seeded = -math.inf  # when a retained message last brought a new value
        self.live = True  # not only known from an import
        self.stored = False  # the history has heard of it
        self.reports = 0
        self.serial: Any = None  # the device's own count of its events
        self.via: object = None  # the route of its last event
        self.beat, self.convert = Beat(), _conversion_for(origin)
        self.writer = TraceWriter()
        self.until = -math.inf  # it needs no review until then
        self.reported_info: SensorInfo | None = None  # None while the history's description is out of date
        self._flat = self.writer.flat
        self._full_report_at = -math.inf  # from then on, a report goes through `_report_in_full`
        self._timeout = math.inf

    def define(self, meaning: Meaning, origin: Origin) -> None:
        """Take up a new description or new bins. The value stays, and may get another label."""
        word = self.word
        self._describe(meaning, origin)
        self.convert, self.reported_info = _conversion_for(origin), None
        self.until = self._full_report_at = -math.inf
        if self.word != word and not (self.absence or self.is_event):
            self.write(max(self.seen, self.changed))

    def current_info(self) -> SensorInfo:
        """Its description, for the history."""
        self.stored = True
        self.reported_info = self.reported_info or replace(self.meaning.info, beat=self.beat.seconds)
        return self.reported_info

    def report(self, raw: Any, now: float) -> Item | None:
        """Take a live value. This runs for every reading, so the usual case makes no further call."""
        self.reports += 1
        if now >= self._full_report_at or now - self.seen > self._timeout:
            return self._report_in_full(raw, now)
        self.seen = now
        # True equals 1, but they are different readings.
        if raw is self.value or (raw == self.value and bool not in (type(raw), type(self.value))):
            return self._reported_item
        kind = type(raw)
        if (
            (kind is float or kind is int)
            and self._floor <= raw < self._ceiling
            and raw not in self._error_codes
        ):
            self.value, self.changed = raw, now
            self._flat += (now, raw)
        else:
            self._change(raw, now)
        return self._reported_item

    def _report_in_full(self, raw: Any, now: float) -> Item | None:
        """For the first report, one that samples the beat, one that may end an absence, or one to convert."""
        self._notice_silence(now)
        before, first = self.seen, not self.heard and self.item is None and not self.absence
        sampled = self.heard and before >= self._site.listening_since and now >= next_sample(before)
        moved = self._change(self._converted(raw), now)
        if self.absence == UNKNOWN and self.item:  # Home Assistant's birth is not retained, and was missed
            self._site.presence.say(HOME_ASSISTANT, None, now, False)
        if sampled and self.beat.note(now - before, not moved, self._is_resting()):
            self.reported_info = None
        if first and not moved:
            self.write(now)
        self.seen, self.heard, self.saved = now, True, math.nan
        self.review(now, spoke=True)
        self._full_report_at = -math.inf if self.absence or self.convert else next_sample(now)
        return self._reported_item

    def _converted(self, raw: Any) -> Any:
        if self.convert and type(number := interpret(raw)) in (int, float):
            return as_written(float(self.convert(number)))
        return raw

    def value_as_sent(self) -> Any:
        origin = self.origin
        back = self.convert and conversion(origin.history_unit or "", origin.unit or "")
        return as_written(float(back(self.value))) if back and self.item and self.word is None else self.value

    def take_back(self) -> Any:
        """Forget the last number, and return it as it was sent. It turned out to be in another unit."""
        value = self.value_as_sent()
        if self._flat[-2:] == [self.changed, self.value]:
            del self._flat[-2:]
        self.take(None)
        return value

    def seed(self, raw: Any, now: float) -> None:
        """Take a retained value. It makes no transition, and ends a silence only if it is a new value."""
        if self._site.retained.is_repeat and (self.heard or self.item):
            return
        before = self._reading()
        self.take(self._converted(raw))
        agrees = self._reading() == before
        if self.heard:
            self._site.retained.compared(agrees=agrees)
        if not agrees:
            self.changed = self.seeded = now
            self.last_item, self.saved = self.item, math.nan
            if not self.absence:
                self.write(now)
            self.review(now, spoke=True)

    def is_new(self, raw: Any, serial: int | None, via: object, now: float) -> bool:
        """Whether an event is neither resent with its old count nor the echo of one on another topic."""
        resent = serial is not None and serial == self.serial
        # After a restart the last topic is not known, and a repeat must not be taken for an echo.
        is_elsewhere = self.via is not None and via is not self.via
        echo = is_elsewhere and raw == self.value and now - self.seen < SAME_PRESS
        if not (resent or echo):
            self.serial, self.via = serial, via
        return not (resent or echo)

    def _change(self, raw: Any, now: float) -> bool:
        before, anchor = self._reading(), self.anchor
        self.take(raw)
        if self._reading() == before:
            return False
        self.changed = now
        if not self.absence:
            self.write(now)
        item, last = self.item, self.last_item
        if item is None:
            self.saved = math.nan  # only a full record has the last item
        elif item is not last:
            self.last_item = item
            if last and self._site.snapshots and self.makes_items:
                self._note_entry(item, anchor)
        return True

    def _note_entry(self, item: Item, anchor_before: float) -> None:
        if self.discrete:
            self._site.moments[self.meaning.moment(item, "transition")] = self
        elif self.word is None:
            if (excursion := self._site.excursions.get(self)) is None:
                self._site.excursions[self] = Excursion(anchor_before, self.anchor, self.anchor)
            elif self.anchor > excursion.highest:
                excursion.highest = self.anchor
            elif self.anchor < excursion.lowest:
                excursion.lowest = self.anchor

    def write(self, now: float) -> None:
        """Add the value to the trace."""
        if self.item is None:
            self.writer.add_other(now, OFFLINE if self.unavailable else UNKNOWN)
        elif self.word is None:
            self._flat += (now, self.value)  # type: ignore[arg-type]
        else:
            self.writer.add_other(now, self.word)

    def review(self, now: float, *, spoke: bool = False) -> None:
        """Decide whether it is absent, and write any change of that. `until` says when to look again."""
        self._notice_silence(now)
        heard = self.seen if self.heard else -math.inf
        said = [self._site.presence.online(path, heard) for path in (self.origin.presence, *self.origin.also)]
        stated_timeout = self.meaning.rule.stale_after or self.origin.expires
        is_online = True in said and not stated_timeout
        if stated_timeout:
            self._timeout = stated_timeout
        elif is_online or self.origin.on_change:
            self._timeout = math.inf
        else:
            self._timeout = max(self.beat.timeout, self._site.least_timeout)
        still_silent = self.absence == SILENT and not (spoke or is_online)
        silent = still_silent or now > self._silent_at()
        if self.origin.is_relayed and HOME_ASSISTANT in self._site.presence.said:
            self._set_absence(UNKNOWN, now)
        else:
            self._set_absence(OFFLINE if False in said else SILENT if silent else None, now)
        self.until = math.inf if self.absence else min(self._silent_at(), now + self._timeout)

    def _silent_at(self) -> float:
        stated_timeout = self.meaning.rule.stale_after or self.origin.expires
        if not (stated_timeout or self.beat.would_repeat(self._is_resting(), not self.discrete)):
            return math.inf
        return max(self.seen, self.seeded, self._site.listening_since) + self._timeout

    def _notice_silence(self, now: float) -> None:
        if not self.absence and now - self.seen > self._timeout and now > (silent_at := self._silent_at()):
            self._set_absence(SILENT, math.nextafter(silent_at, math.inf))

    def _set_absence(self, absence: int | None, when: float) -> None:
        if absence != self.absence:
            self.absence, self.saved, self._full_report_at = absence, math.nan, -math.inf
            self.held = None if absence else self._reported_item
            if absence or self.is_event:
                self.writer.add_other(when, absence or UNKNOWN)
            else:
                self.write(when)

    def shift(self, seconds: float) -> None:
        for name in ("first", "seen", "changed", "seeded"):
            setattr(self, name, getattr(self, name) + seconds)
        self._flat[::2] = [time + seconds for time in self._flat[::2]]
        self.until = self._full_report_at = -math.inf


def _conversion_for(origin: Origin) -> Callable[[Any], Any] | None:
    if origin.unit and origin.history_unit and origin.unit != origin.history_unit:
        return conversion(origin.unit, origin.history_unit)
    return None


class ItemlessSensor(Sensor):
    """A device's battery or a meter's total. It is kept in the history for alerts, and gives no item."""

    __slots__ = ()
    makes_items = False


class EventSensor(Sensor):
    """Its `value` and `item` are those of the last event."""

    __slots__ = ()
    is_event = True
    _interpret = staticmethod(interpret_event)

    def report(self, raw: Any, now: float) -> Item | None:
        self.reports += 1
        self._notice_silence(now)
        self.take(raw)
        self.seen = self.changed = now
        self.heard, self.until = True, -math.inf
        self._floor = self._ceiling = 0.0
        if self.item is None:
            return None
        self.absence = None
        self.write(now)
        event = self.meaning.moment(self.item, "event")
        if self._site.snapshots:
            self._site.moments[event] = self
        return event
