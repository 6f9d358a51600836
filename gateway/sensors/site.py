"""What all the sensors of one gateway share."""

import math
import zlib
from typing import TYPE_CHECKING

from gateway.core.calendar import DAY
from gateway.core.items import Item
from gateway.sensors.presence import MAX_PATHS, Presence
from gateway.sensors.problems import Problems
from gateway.sensors.pulses import Excursion, is_dip, is_peak

if TYPE_CHECKING:
    from gateway.sensors.sensor import Sensor

# A value holds for at least this many ticks.
_LEAST_TICKS = 3


class Site:
    """The state that belongs to no one sensor. `every` is None in message mode."""

    def __init__(self, every: float | None, max_labels: int) -> None:
        self.snapshots, self.max_labels = every is not None, max_labels
        self.least_patience = _LEAST_TICKS * (every or 0.0)
        self.moments: dict[Item, Sensor] = {}  # events and transitions since the last tick
        self.excursions: dict[Sensor, Excursion] = {}  # the numbers that changed bin since the last tick
        self.presence = Presence()
        self.problems = Problems()
        self.retained = RetainedMessages()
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


class RetainedMessages:
    """Tells a retained message that the broker repeats at every connection from one that is news."""

    def __init__(self) -> None:
        self.checksums: dict[str, int] = {}  # by topic
        self.unsaved: set[str] = set()
        self.is_repeat = False  # of the message that is being read

    def note(self, topic: str, payload: bytes) -> None:
        checksum = zlib.crc32(payload)
        self.is_repeat = self.checksums.get(topic) == checksum
        if not self.is_repeat:
            self._set(topic, checksum)

    def note_first(self, topic: str, payload: bytes) -> None:
        """A message that is published as retained reaches those who listen as a live one."""
        if topic not in self.checksums:
            self._set(topic, zlib.crc32(payload))

    def _set(self, topic: str, checksum: int) -> None:
        if topic in self.checksums or len(self.checksums) < MAX_PATHS:
            self.checksums[topic] = checksum
            self.unsaved.add(topic)

    def back_after(self, seconds: float) -> None:
        """After a day away, what was heard live is no fresher than what the broker holds."""
        if seconds > DAY or len(self.checksums) >= MAX_PATHS:
            self.unsaved |= self.checksums.keys()
            self.checksums.clear()
