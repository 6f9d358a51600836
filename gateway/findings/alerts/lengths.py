"""How long a sensor's spells last, and so how long is too long. A spell is a time with one value."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.health import TOLERANCE
from gateway.core.readings import NUMBER, Trace
from gateway.findings.alerts.activity import Stopwatch

# Fewer spells, or spells on fewer days, say too little about the next one, unless all were brief.
_LEAST_SPELLS, _LEAST_DAYS = 10, 3
_LEAST_TOO_LONG = 10.0 * MINUTE
# A spell this many times longer than any other was a fault, and is not learnt unless it recurs.
_OUTLANDISH = 10
# The longest few show how quickly long spells thin out.
_KEPT = 7
# A rest may pass the longest one by this many times the usual lead of a long rest, and at least by a third.
_TAIL_STEPS, LEAST_MARGIN = 4, 4 / 3
# What is used every day, give or take a few hours, does not go a whole day unused.
DAILY, A_DAY_MISSED = 27.0 * HOUR, 30.0 * HOUR
# A state that is left this long troubles nobody, or its sensor sticks. For some days, that is no news.
IGNORED, IGNORED_FOR = 20.0 * HOUR, 3.0 * DAY


class TimedSpells(NamedTuple):
    """A trace's spells. A time with no reading neither ends a spell nor adds to it."""

    rows: Ints  # where each begins in the trace
    starts: Floats
    lengths: Floats  # the last one's is its length so far
    counted: Floats  # for each row of the trace, the seconds that it adds


def spells_of(trace: Trace, until: float, stopwatch: Stopwatch, events: bool = False) -> TimedSpells:
    known = trace.codes >= NUMBER
    counted = np.diff(stopwatch.read(np.append(trace.times, until))) * known
    rows = np.flatnonzero(known)
    if len(rows) and not events:
        codes, numbers = trace.codes[rows], trace.numbers[rows]
        moved = (codes[1:] != codes[:-1]) | ((codes[1:] == NUMBER) & (numbers[1:] != numbers[:-1]))
        rows = rows[np.append(True, moved)]
    return TimedSpells(
        rows, trace.times[rows], np.add.reduceat(counted, rows) if len(rows) else np.empty(0), counted
    )


@dataclass
class Lengths:
    """What is known of the lengths of one sort of spell."""

    top: list[float]  # the longest, longest first
    total: float  # of them all, where none counts for more than a day
    vouched: float  # the longest that the owner has called normal

    @classmethod
    def of(cls, starts: Floats, lengths: Floats, vouched: float, pinned: bool) -> "Lengths | None":
        brief = len(lengths) >= _KEPT and lengths.max() < _LEAST_TOO_LONG
        many = len(lengths) >= _LEAST_SPELLS and (pinned or len(np.unique(starts // DAY)) >= _LEAST_DAYS)
        if not (brief or many):
            return None
        top = np.sort(lengths)[::-1][:_KEPT].tolist()
        return cls(top, float(np.minimum(lengths, DAY).sum()), math.inf if pinned else vouched)

    def add(self, length: float) -> None:
        if self.vouched < math.inf:
            self.top = sorted([*self.top, length], reverse=True)[:_KEPT]
            self.vouched = max(self.vouched, length if length >= IGNORED else 0.0)

    @property
    def _usual(self) -> list[float]:
        """The longest few, without a fault."""
        first, second = self.top[:2]
        return (
            self.top[1:]
            if first > max(_OUTLANDISH * second, _LEAST_TOO_LONG, self.vouched)
            else self.top[:-1]
        )

    @property
    def longest(self) -> float:
        return self._usual[0]

    @property
    def too_long(self) -> float:
        """A state that has been left for long before, and for very different lengths, is given more room."""
        spread = self.longest / max(self._usual[-1], 1.0) if self.longest > _LEAST_TOO_LONG else 1.0
        return max(min(max(spread, TOLERANCE), _OUTLANDISH) * self.longest, _LEAST_TOO_LONG)

    def too_still(self, every_day: bool) -> float:
        """What is known to be used every day is missed sooner than what has rests that vary widely."""
        *longer, shortest = self._usual
        lead = sum(longer) / len(longer) - shortest
        tail = self.longest + _TAIL_STEPS * lead
        limit = min(max(tail, LEAST_MARGIN * self.longest, DAY), self.too_long)
        return min(limit, A_DAY_MISSED) if every_day else limit
