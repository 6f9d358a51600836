"""Whether a sensor keeps a steady beat. Only one that does can fall silent.

The gap between reports is sampled once a period: the gap that crosses into it. A burst therefore gives one
sample at most, and a heartbeat shows through the extra reports that changes cause.
"""

import math
from collections import deque
from typing import Any

from gateway.core.calendar import MINUTE

SAMPLE_PERIOD = 20 * MINUTE
# A beat is this many alike among the last few samples, which takes about two hours at the least.
_ALIKE, _KEPT = 6, 8
# Gaps are alike within this share, plus these seconds for the network.
_SLACK_SHARE, _SLACK_SECONDS = 0.1, 2.0
# A sensor is silent after this many beats, since radios lose a report or two. Nor is a shorter wait safe.
_BEATS_MISSED = 3
_LEAST_PATIENCE = 30.0


def next_sample(now: float) -> float:
    return (now // SAMPLE_PERIOD + 1) * SAMPLE_PERIOD


def _alike(gap: float, beat: float) -> bool:
    return abs(gap - beat) <= _SLACK_SHARE * beat + _SLACK_SECONDS


class Beat:
    """What the sampled gaps of one sensor show."""

    __slots__ = ("_gaps", "patience", "repeats", "repeats_at_rest", "seconds")

    def __init__(self) -> None:
        self.seconds: float | None = None
        self.patience = math.inf  # how long a value holds without a report
        self.repeats = False  # it has said the same value twice running
        self.repeats_at_rest = False  # and that value was off, or zero
        self._gaps: deque[float] = deque(maxlen=_KEPT)

    def note(self, gap: float, repeated: bool, resting: bool) -> bool:
        """Take a sample, and say whether that changed what is known."""
        before = self.seconds, self.repeats, self.repeats_at_rest
        if repeated:
            self.repeats = True
            self.repeats_at_rest |= resting
        self._gaps.append(gap)
        on_beat = gap == self.seconds or (self.seconds is not None and _alike(gap, self.seconds))
        if not on_beat and len(self._gaps) >= _ALIKE:
            usual = sorted(self._gaps)[len(self._gaps) // 2]
            if sum(_alike(each, usual) for each in self._gaps) >= _ALIKE:
                # The slower beat stands: a plug may chatter while it is in use, and only idle along after.
                self.set(max(usual, self.seconds or 0.0))
            elif sum(map(self._is_off_beat, self._gaps)) > _KEPT - _ALIKE:
                self.set(None)
        return before != (self.seconds, self.repeats, self.repeats_at_rest)

    def _is_off_beat(self, gap: float) -> bool:
        """Longer than the beat, and not as one or two lost reports would make it."""
        beat = self.seconds or math.inf
        return gap > beat and not any(_alike(gap, beats * beat) for beats in range(1, _BEATS_MISSED + 1))

    def set(self, seconds: float | None) -> None:
        self.seconds = seconds
        if seconds is None:
            self.patience = math.inf
        else:
            # The slack keeps a report that comes on the last beat from being late.
            self.patience = max((_BEATS_MISSED + _SLACK_SHARE) * seconds, _LEAST_PATIENCE)

    def would_repeat(self, resting: bool, measured: bool) -> bool:
        """Whether it is known to go on reporting in this state.

        A switch that speaks only on change has no beat, however evenly it is worked. Nor need a meter that
        changed all day say anything while it rests at zero.
        """
        return self.repeats_at_rest if resting else self.repeats or measured

    def saved(self) -> list[Any]:
        return [self.seconds, self.repeats, self.repeats_at_rest, list(self._gaps)]

    def restore(self, saved: list[Any]) -> None:
        seconds, self.repeats, self.repeats_at_rest, gaps = saved
        self.set(seconds)
        self._gaps.extend(gaps)
