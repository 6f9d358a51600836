"""What is usual for one sensor, and whether it is stuck or flapping by that measure."""

from typing import Any

from gateway.core.calendar import DAY
from gateway.core.health import FLAP_PERIOD, flapping_from, stuck_after

# Messages closer together than this are one report.
SAME_REPORT = 0.05
# So many records must be set before any of them says what is usual.
KEPT = 6
# Two weekends, so that a weekly rhythm counts as usual.
_REMEMBERED = 15 * DAY
# Flapping is judged against periods at least this old, so that it does not become its own measure.
_SETTLED = DAY / 4


class Largest:
    """The largest amounts seen lately, largest first. Callers skip `note` for an amount within `floor`."""

    __slots__ = ("_least", "entries", "floor")

    def __init__(self, least: float) -> None:
        self._least = self.floor = least
        self.entries: list[tuple[float, float]] = []  # (amount, when)

    def note(self, amount: float, now: float) -> None:
        self.restore([(amount, now), *self.entries])

    def forget(self, now: float) -> None:
        if self.formed:
            self.restore([entry for entry in self.entries if entry[1] > now - _REMEMBERED] or self.entries)

    def shift(self, seconds: float) -> None:
        self.restore([(amount, when + seconds) for amount, when in self.entries])

    def restore(self, entries: list[Any]) -> None:
        self.entries = sorted(((amount, when) for amount, when in entries), reverse=True)[:KEPT]
        self.floor = self.entries[-1][0] if self.formed else self._least

    @property
    def formed(self) -> bool:
        return len(self.entries) == KEPT


class StillSpells(Largest):
    """The longest times for which a value stayed the same."""

    def __init__(self) -> None:
        super().__init__(SAME_REPORT)

    def is_stuck(self, still: float, watched: float, number: float) -> bool:
        return self.formed and still > stuck_after(self.entries[0][0], watched, number)


class Flaps(Largest):
    """The most changes of label in one period, and the count of the present period."""

    __slots__ = ("count", "since")

    def __init__(self, now: float) -> None:
        super().__init__(-1)
        self.count, self.since = 0, now

    def add(self, now: float) -> None:
        if now - self.since >= FLAP_PERIOD:
            self.note(self.count, now)
            self.count, self.since = 0, now
        self.count += 1

    def shift(self, seconds: float) -> None:
        super().shift(seconds)
        self.since += seconds

    def is_flapping(self, now: float) -> bool:
        if not self.formed or now - self.since > 2 * FLAP_PERIOD:
            return False
        recent = [count for count, ended in self.entries if now - ended < FLAP_PERIOD]
        earlier = [count for count, ended in self.entries if now - ended >= _SETTLED]
        return max([self.count, *recent]) >= flapping_from(int(max(earlier, default=self.floor)))
