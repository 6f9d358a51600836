"""What is usual for one sensor: its longest gaps, its longest still spells, its busiest periods."""

from typing import Any

DAY = 86_400.0
# A day and a margin: some battery devices report once in 25 hours.
LEARNING = 26 * 3_600.0
# A sensor is off its habit at this many times the usual.
TOLERANCE = 3
# Enough to tell a heartbeat, whose longest gaps are all alike, from reports that come at random.
KEPT = 6
_ALIKE = 0.7
# Two weekends, so that a weekly rhythm counts as usual.
_REMEMBERED = 15 * DAY


class Habit:
    """The largest amounts seen lately, largest first. Callers skip `note` for an amount within `floor`."""

    __slots__ = ("_least", "floor", "largest")

    def __init__(self, least: float) -> None:
        self._least = self.floor = least
        self.largest: list[tuple[float, float]] = []  # (amount, when)

    def note(self, amount: float, now: float) -> None:
        self._keep([(amount, now), *self.largest])

    def forget(self, now: float) -> None:
        if len(self.largest) == KEPT:
            self._keep([entry for entry in self.largest if entry[1] > now - _REMEMBERED] or self.largest)

    def _keep(self, entries: list[tuple[float, float]]) -> None:
        self.largest = sorted(entries, reverse=True)[:KEPT]
        self.floor = self.largest[-1][0] if len(self.largest) == KEPT else self._least

    def restore(self, saved: list[Any]) -> None:
        self._keep([(amount, when) for amount, when in saved])

    @property
    def formed(self) -> bool:
        return len(self.largest) == KEPT

    @property
    def most(self) -> float:
        return self.largest[0][0]

    @property
    def usual(self) -> float:
        """The largest amount but one: what happened once is no habit."""
        return self.largest[min(1, len(self.largest) - 1)][0]

    @property
    def steady(self) -> bool:
        return self.formed and self.floor >= _ALIKE * self.usual
