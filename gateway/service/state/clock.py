"""The gateway's time: the system clock, with its steps smoothed, and the correction of one that was ahead.

This is the one owner of time. Everything that is stored with a time is stamped by the `SteadyClock`, and is
moved by the same `Correction`.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import HOUR, MINUTE
from gateway.core.durations import format_duration

log = logging.getLogger(__name__)

# A smaller difference between the two system clocks is drift, not a step.
STEP = 2.0
# The next two are stated in the manual. A step is followed once it has lasted this many seconds.
DOUBTED_FOR = 10.0
# A smaller lead is closed by running at half speed. A larger one may call for a correction.
FAR_AHEAD = HOUR
# Within this many seconds the last time is given again, which is ten times cheaper than working it out.
_SAME_MOMENT = 0.0002


class SystemClocks(Protocol):
    """The part of the `time` module that a test replaces."""

    def time(self) -> float: ...
    def monotonic(self) -> float: ...


class SteadyClock:
    """Never runs backwards, and never leaps more than `longest_leap`.

    When ahead of the wall clock it runs at half speed, and when too far behind at double speed, until they
    meet. `on_leap` is given the times before and after a leap.
    """

    def __init__(
        self, longest_leap: float, system: SystemClocks, on_leap: Callable[[float, float], None]
    ) -> None:
        self._longest_leap, self._system, self._on_leap = longest_leap, system, on_leap
        self._read_at = system.monotonic()
        self._now = system.time()
        self._offset = self._now - self._read_at  # of the wall clock that is believed
        self._doubted: tuple[float, float] | None = None  # another offset, and since when it has held
        self._stamp: float | None = None  # the last reading, while it stands
        self.lead = 0.0  # over the believed wall clock, at the last reading

    def not_before(self, moment: float) -> None:
        self._now, self._stamp = max(self._now, moment), None

    def set_back(self, seconds: float) -> None:
        """For a caller that moves everything stamped so far back with it."""
        self._now, self.lead, self._stamp = self._now - seconds, self.lead - seconds, None

    def now(self) -> float:
        """In whole milliseconds, which take half the room in the history."""
        monotonic = self._system.monotonic()
        if 0 <= monotonic - self._read_at < _SAME_MOMENT and self._stamp:
            return self._stamp
        offset = self._system.time() - monotonic
        if abs(offset - self._offset) <= STEP or self._has_lasted(offset, monotonic):
            self._offset, self._doubted = offset, None
        wall, before = monotonic + self._offset, self._now
        elapsed, self._read_at = monotonic - self._read_at, monotonic
        behind = wall - before - elapsed
        if behind > self._longest_leap:
            self._now += 2 * elapsed
        else:
            self._now = max(wall, before + elapsed / 2)
            if behind > STEP:
                self._on_leap(before + elapsed, wall)
        self.lead = self._now - wall
        self._stamp = round(self._now * 1000) / 1000
        return self._stamp

    def warnings(self) -> list[str]:
        if abs(self.lead) < MINUTE:
            return []
        return [
            f"The system clock stepped. The gateway's time is {format_duration(abs(self.lead))} "
            f"{'ahead of' if self.lead > 0 else 'behind'} it, and is closing the gap."
        ]

    def _has_lasted(self, offset: float, monotonic: float) -> bool:
        if not self._doubted or abs(offset - self._doubted[0]) > STEP:
            self._doubted = offset, monotonic
        if monotonic - self._doubted[1] < DOUBTED_FOR:
            return False
        step = offset - self._offset
        log.warning(
            "The system clock stepped %s by %s.", "on" if step > 0 else "back", format_duration(abs(step))
        )
        return True


@dataclass(frozen=True)
class Correction:
    """Call it with a stored time to get the right one. It keeps the order of times."""

    after: float  # only a clock that was ahead can have stamped a later time
    seconds: float
    earliest: float  # the last time that was right

    def __call__(self, moment: float) -> float:
        return max(moment - self.seconds, self.earliest) if moment > self.after else moment

    def of_array(self, times: Floats) -> Floats:
        return np.where(times > self.after, np.maximum(times - self.seconds, self.earliest), times)


def correction_for(stamps: Floats, now: float, lead: float) -> Correction | None:
    """A lead may mean that the clock was ahead, or that it is behind now, as after a boot with no network.

    It was ahead if the stored times jump from the past to well beyond the system clock. Times that all lie
    ahead are moved only if they span too little to matter.
    """
    system_time = now - lead
    earlier, first_ahead = stamps[stamps <= system_time], stamps[stamps > system_time].min(initial=now)
    if first_ahead - system_time < FAR_AHEAD or (not len(earlier) and now - first_ahead > FAR_AHEAD):
        return None
    return Correction(system_time, lead, float(earlier.max(initial=0)))
