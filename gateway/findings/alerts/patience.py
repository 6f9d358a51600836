"""How long a sensor may be away, given how often it and the others have been away and come back."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from gateway.core.calendar import HOUR, MINUTE

# What has been away this often, as a television is each night, may stay away for twice as long.
_RECURRING, _TOLERANCE = 3, 2
# Lapses up to this long come of a poor network or a restart, so one sensor's lapses speak for all.
_LAPSE = HOUR
# Sensors that come back within this many seconds of each other were away on one occasion.
_ONE_OCCASION = 2 * MINUTE


class PastAbsence(NamedTuple):
    """One that is over."""

    until: float
    seconds: float


class LongestAbsences:
    """The longest few as they stood at each time, so that no absence is judged by a later one."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._longest: list[list[PastAbsence]] = [[]]  # before the first time, and from each on

    def add(self, absence: PastAbsence, one_occasion: float = 0.0) -> None:
        """They come in the order of their ends."""
        known = self._longest[-1]
        if any(absence.until - each.until <= one_occasion for each in known):
            return
        longest = sorted([*known, absence], key=lambda each: -each.seconds)[:_RECURRING]
        if longest != known:
            self._times.append(absence.until)
            self._longest.append(longest)

    def allowance(self, moment: float) -> float:
        """The very longest is passed over, since it may have been a fault."""
        longest = self._longest[bisect_right(self._times, moment)]
        return _TOLERANCE * longest[1].seconds if len(longest) == _RECURRING else 0.0


class Patience:
    """Learns from each absence as soon as it is over."""

    def __init__(self) -> None:
        self._own: dict[str, LongestAbsences] = defaultdict(LongestAbsences)
        self._lapses: dict[int, LongestAbsences] = defaultdict(LongestAbsences)  # by the code of the absence

    def add(self, sensor: str, code: int, absence: PastAbsence) -> None:
        self._own[sensor].add(absence)
        if absence.seconds <= _LAPSE:
            self._lapses[code].add(absence, _ONE_OCCASION)

    def allowance(self, sensor: str, code: int, since: float) -> float:
        return max(self._own[sensor].allowance(since), self._lapses[code].allowance(since))
