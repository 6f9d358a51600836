"""A sensor whose reports happen once and are not held, such as a button."""

import math
from typing import Any

from gateway.core.items import Item
from gateway.sensors.sensor import Sensor
from gateway.sensors.values import interpret_event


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
