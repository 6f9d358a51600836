"""How much must go on around a still sensor before it is called quiet.

Time alone misleads, since a cupboard also stays shut while its owner is out. So a rest is also timed by the
hours in which other sensors show that someone is about, and compared with the sensor's busiest rest.
"""

from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY
from gateway.findings.alerts.activity import BUSY_FOR, Clocks
from gateway.findings.alerts.lengths import Lengths

# A sensor is in steady use if it has this many separate uses a day. Others often skip a day or two.
_STEADY_USES = 2
# It is quiet at a multiple of its busiest rest. With fewer uses a day, that grows in proportion.
_USES_FOR_LEAST, _LEAST_MULTIPLE, _MOST_MULTIPLE = 3, 1.5, 10
# For a room that is entered every day, the missed day is the evidence, so long as the place was not empty.
_ENTERED_DAILY = 0.5


@dataclass
class Rests:
    """A sensor's spells, as the busy clock timed them."""

    lengths: Lengths | None
    uses: float  # a day

    @classmethod
    def of(cls, starts: Floats, over: Bools, clocks: Clocks, until: float, pinned: bool) -> "Rests":
        """`over` marks the spells to learn from."""
        edges = np.append(starts, until)
        busy = np.diff(clocks.busy.read(edges))
        days = np.ptp(clocks.lived.read(edges)) / DAY
        uses = np.count_nonzero(np.diff(starts) > BUSY_FOR)
        return cls(Lengths.of(starts[over], busy[over], 0.0, pinned), float(uses / max(days, 1)))

    @property
    def steady(self) -> bool:
        return self.uses >= _STEADY_USES

    @property
    def _multiple(self) -> float:
        wanted = _LEAST_MULTIPLE * _USES_FOR_LEAST / self.uses if self.uses else _MOST_MULTIPLE
        return min(max(wanted, _LEAST_MULTIPLE), _MOST_MULTIPLE)

    def add(self, since: float, until: float, clocks: Clocks) -> None:
        if self.lengths:
            self.lengths.add(float(np.ptp(clocks.busy.read(np.array([since, until])))))

    def evident_at(self, since: float, overdue: float, entered_daily: bool, clocks: Clocks) -> float:
        """When a rest counts as quiet, given when it became `overdue` by the time alone."""
        if self.lengths:
            times = _ENTERED_DAILY if entered_daily else self._multiple
            overdue = max(overdue, round(clocks.busy.after(since, times * self.lengths.longest), 3))
        for homecoming in clocks.homecomings:  # people take a day to fall back into their ways
            if since < homecoming <= overdue:
                overdue = max(overdue, homecoming + DAY)
        return overdue
