"""The items that tell the local time of a snapshot."""

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import DAYPARTS, QUARTER_HOUR, Calendar, is_weekend
from gateway.core.items import Item
from gateway.sensors.naming import Namer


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
