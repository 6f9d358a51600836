"""One live sensor: its held value, its item, and whether it is still there."""

import math
from dataclasses import replace
from typing import Any

from gateway.core.items import Item
from gateway.core.readings import OFFLINE, SILENT, UNKNOWN, SensorInfo
from gateway.sensors.beat import Beat, next_sample
from gateway.sensors.health import Flaps, StillSpells
from gateway.sensors.held_value import HeldValue
from gateway.sensors.meaning import Meaning
from gateway.sensors.origin import Origin
from gateway.sensors.pulses import Excursion
from gateway.sensors.site import Site
from gateway.sensors.tracing import TraceWriter

SAME_PRESS = 1.0


class Sensor(HeldValue):
    """A state. It holds until a reading, its device going offline, or missed beats say otherwise."""

    __slots__ = (
        *("first", "seen", "changed", "heard", "seeded", "live", "reports", "serial", "via"),
        *("beat", "spells", "flaps", "writer", "told", "until", "_flat", "_attend_at", "_patience"),
    )

    def __init__(self, meaning: Meaning, origin: Origin, site: Site, now: float) -> None:
        super().__init__(meaning, origin, site)
        self.first = self.seen = self.changed = now
        self.heard = False  # live, and not only as a retained message
        self.seeded = -math.inf  # when a retained message last brought news
        self.live = True  # not only known from an import
        self.reports = 0
        self.serial: Any = None  # the device's own count of its events
        self.via: object = None  # the route of its last event
        self.beat, self.spells, self.flaps = Beat(), StillSpells(), Flaps(now)
        self.writer = TraceWriter()
        self.until = -math.inf  # it needs no review until then
        self.told: SensorInfo | None = None  # the description that the history has, if that is up to date
        self._flat = self.writer.flat
        self._attend_at = -math.inf  # from then on, a report takes the long way
        self._patience = math.inf

    def define(self, meaning: Meaning, origin: Origin) -> None:
        """Take up a new description or new bins. The value stays, and may get another label."""
        word = self.word
        self._describe(meaning, origin)
        self.told, self.until = None, -math.inf
        if self.word != word and not (self.absence or self.is_event):
            self.write(max(self.seen, self.changed))

    def tell(self) -> SensorInfo:
        """Its description, for the history."""
        self.told = replace(self.meaning.info, beat=self.beat.seconds)
        return self.told

    def report(self, raw: Any, now: float) -> Item | None:
        """Take a live value. This runs for every reading, so the usual case makes no further call."""
        self.reports += 1
        if now >= self._attend_at or now - self.seen > self._patience:
            return self._report_in_full(raw, now)
        self.seen = now
        # True equals 1, but they are different readings.
        if raw is self.value or (raw == self.value and bool not in (type(raw), type(self.value))):
            return self._counted
        kind = type(raw)
        if (kind is float or kind is int) and self._floor <= raw < self._ceiling and raw not in self._special:
            if now - self.changed > self.spells.floor:
                self.spells.note(now - self.changed, now)
            self.value, self.changed = raw, now
            self._flat += (now, raw)
        else:
            self._change(raw, now)
        return self._counted

    def _report_in_full(self, raw: Any, now: float) -> Item | None:
        """For the first report, one that samples the beat, and one that may end an absence."""
        self._notice_silence(now)
        before, first = self.seen, not self.heard and self.item is None and not self.absence
        sampled = self.heard and before >= self._site.listening_since and now >= next_sample(before)
        moved = self._change(raw, now)
        if sampled and self.beat.note(now - before, not moved, self._is_resting()):
            self.told = None
        if first and not moved:
            self.write(now)
        self.seen, self.heard, self.saved = now, True, math.nan
        self.review(now, spoke=True)
        self._attend_at = -math.inf if self.absence else next_sample(now)
        return self._counted

    def seed(self, raw: Any, now: float) -> None:
        """Take a retained value. It is no transition, and no sign of life unless it is news."""
        if self._site.retained.is_repeat and (self.heard or self.item):
            return
        before = self._reading()
        self.take(raw)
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
        echo = via is not self.via and raw == self.value and now - self.seen < SAME_PRESS
        if not (resent or echo):
            self.serial, self.via = serial, via
        return not (resent or echo)

    def _change(self, raw: Any, now: float) -> bool:
        before, anchor = self._reading(), self.anchor
        self.take(raw)
        if self._reading() == before:
            return False
        if self.heard and now - self.changed > self.spells.floor:
            self.spells.note(now - self.changed, now)
        self.changed = now
        if not self.absence:
            self.write(now)
        item, last = self.item, self.last_item
        if item is None:
            self.saved = math.nan  # only a full record has the last item
        elif item is not last:
            self.last_item = item
            if last:
                self.flaps.add(now)
                if self._site.snapshots and not self.is_battery:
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
        stated = self.meaning.rule.stale_after or self.origin.expires
        vouched = True in said and not stated
        if stated:
            self._patience = stated
        elif vouched or self.origin.on_change:
            self._patience = math.inf
        else:
            self._patience = max(self.beat.patience, self._site.least_patience)
        still_silent = self.absence == SILENT and not (spoke or vouched)
        silent = still_silent or now > self._silent_at()
        self._set_absence(OFFLINE if False in said else SILENT if silent else None, now)
        self.until = math.inf if self.absence else min(self._silent_at(), now + self._patience)

    def _silent_at(self) -> float:
        stated = self.meaning.rule.stale_after or self.origin.expires
        if not (stated or self.beat.would_repeat(self._is_resting(), not self.discrete)):
            return math.inf
        return max(self.seen, self.seeded, self._site.listening_since) + self._patience

    def _notice_silence(self, now: float) -> None:
        if not self.absence and now - self.seen > self._patience and now > (silent_at := self._silent_at()):
            self._set_absence(SILENT, math.nextafter(silent_at, math.inf))

    def _set_absence(self, absence: int | None, when: float) -> None:
        if absence != self.absence:
            self.absence, self.saved, self._attend_at = absence, math.nan, -math.inf
            self.held = None if absence else self._counted
            if absence or self.is_event:
                self.writer.add_other(when, absence or UNKNOWN)
            else:
                self.write(when)

    def shift(self, seconds: float) -> None:
        for name in ("first", "seen", "changed", "seeded"):
            setattr(self, name, getattr(self, name) + seconds)
        for part in (self.spells, self.flaps, self.writer):
            part.shift(seconds)
        self.until = self._attend_at = -math.inf


class BatterySensor(Sensor):
    """A device's battery. It is traced for alerts, and gives no item."""

    __slots__ = ()
    is_battery = True
