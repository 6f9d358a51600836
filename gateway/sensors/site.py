"""What all the sensors of one gateway share."""

import math
from typing import TYPE_CHECKING

from gateway.core.items import Item
from gateway.sensors.presence import Presence
from gateway.sensors.problems import Problems
from gateway.sensors.pulses import Excursion, is_dip, is_peak
from gateway.sensors.retained import RetainedMessages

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
