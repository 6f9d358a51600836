"""The time that the window goes by: the wall clock, with its steps smoothed."""

from typing import Protocol

# A smaller difference between the two system clocks is drift, not a step.
STEP = 2.0


class SystemClocks(Protocol):
    def time(self) -> float: ...
    def monotonic(self) -> float: ...


class Clock:
    """Never runs backwards, and never leaps more than `longest_leap`.

    When ahead of the wall clock it runs at half speed, and when too far behind at double speed, until they
    meet.
    """

    def __init__(self, longest_leap: float, system: SystemClocks) -> None:
        self._longest_leap = longest_leap
        self._system = system
        self._read_at = system.monotonic()
        self._now = system.time()
        self._wall_offset = self._now - self._read_at
        self.lead = 0.0  # over the wall clock, at the last reading

    def not_before(self, moment: float) -> None:
        self._now = max(self._now, moment)

    def now(self) -> float:
        monotonic, wall = self._system.monotonic(), self._system.time()
        elapsed, self._read_at = monotonic - self._read_at, monotonic
        if wall - self._now - elapsed > self._longest_leap:
            self._now += 2 * elapsed
        else:
            self._now = max(wall, self._now + elapsed / 2)
        self.lead = self._now - wall
        return self._now

    def take_step(self) -> float:
        """How far the wall clock has stepped since the last call."""
        offset = self._system.time() - self._system.monotonic()
        step, self._wall_offset = offset - self._wall_offset, offset
        return step if abs(step) > STEP else 0.0
