"""Whether a sensor is still there: what its device announces, and the beat of its reports.

The gap between reports is sampled once a period: the gap that crosses into it. A burst therefore gives one
sample at most, and a heartbeat shows through the extra reports that changes cause.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from gateway.core.calendar import MINUTE

# A resource limit, which only made-up names reach.
MAX_PATHS = 20_000
# A promise in the manual: how long devices get to say again that they are online, after a reconnection.
_TIME_TO_RETURN = 5 * MINUTE

# The beat. The manual promises the two hours, the six reports and the three missed beats.
SAMPLE_PERIOD = 20 * MINUTE
# A beat is this many alike among the last few samples, which takes about two hours at the least.
_ALIKE, GAPS_KEPT = 6, 8
# Gaps are alike within this share, plus these seconds for the network.
_SLACK_SHARE, _SLACK_SECONDS = 0.1, 2.0
# A sensor is silent after this many beats, since radios lose a report or two. Nor is a shorter wait safe.
_BEATS_MISSED = 3
_LEAST_TIMEOUT = 30.0


class Announcement(NamedTuple):
    """What a device last said of itself."""

    online: bool
    since: float  # only a reading after this outweighs "offline"
    retained: bool = False  # the broker holds it, and so repeats it at every connection


def nested_in(path: str) -> Iterator[str]:
    """A path, and those above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]


class Presence:
    """Paths nest like topics: a bridge that goes offline takes the devices under it along."""

    def __init__(self) -> None:
        self.said: dict[str, Announcement] = {}
        self.version = 0
        self.changed_paths: list[str] = []  # the paths whose sensors must be looked at again
        self._unconfirmed: set[str] = set()

    def say(self, path: str, online: bool | None, since: float, retained: bool) -> None:
        """None withdraws what the device said, as when it goes to sleep."""
        self._unconfirmed.discard(path)
        before = self.said.get(path)
        if before and before.online == online and (retained or online):
            if retained and not before.retained:
                self._set(path, before._replace(retained=True))
        elif online is None:
            if before:
                self._set(path, None)
        elif before or len(self.said) < MAX_PATHS:
            self._set(path, Announcement(online, since, retained))

    def _set(self, path: str, announcement: Announcement | None) -> None:
        if announcement:
            self.said[path] = announcement
        else:
            del self.said[path]
        self.changed_paths.append(path)
        self.version += 1

    def await_confirmation(self, broker_forgot: bool) -> None:
        """On a new connection, "online" must be said again: a broker that lost its state sends no will."""
        self._unconfirmed |= {
            path for path, each in self.said.items() if each.online and (each.retained or broker_forgot)
        }
        for path in self._unconfirmed:
            self._set(path, self.said[path]._replace(retained=True))

    def expire_unconfirmed(self, connected_at: float, now: float) -> None:
        if self._unconfirmed and now - connected_at >= _TIME_TO_RETURN:
            for path in list(self._unconfirmed):
                self.say(path, False, connected_at, False)

    def online(self, own: str, heard: float) -> bool | None:
        """None if the device has said neither."""
        for path in nested_in(own):
            announcement = self.said.get(path)
            if announcement and not announcement.online:
                return False if announcement.since >= heard else None
        return True if own in self.said else None

    def prune(self, paths: set[str]) -> None:
        """Make room, once the table is half full, by forgetting the paths that no sensor is under."""
        if len(self.said) > MAX_PATHS // 2:
            self.said = {path: each for path, each in self.said.items() if path in paths}
            self._unconfirmed &= paths
            self.version += 1


def next_sample(now: float) -> float:
    return (now // SAMPLE_PERIOD + 1) * SAMPLE_PERIOD


def _alike(gap: float, beat: float) -> bool:
    return abs(gap - beat) <= _SLACK_SHARE * beat + _SLACK_SECONDS


class Beat:
    """The interval at which one sensor reports, from samples of the gaps between its reports."""

    __slots__ = ("_gaps", "repeats", "repeats_at_rest", "seconds", "timeout")

    def __init__(self) -> None:
        self.seconds: float | None = None
        self.timeout = math.inf  # how long a value holds without a report
        self.repeats = False  # it has said the same value twice running
        self.repeats_at_rest = False  # and that value was off, or zero
        self._gaps: deque[float] = deque(maxlen=GAPS_KEPT)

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
            elif sum(map(self._is_off_beat, self._gaps)) > GAPS_KEPT - _ALIKE:
                self.set(None)
        return before != (self.seconds, self.repeats, self.repeats_at_rest)

    def _is_off_beat(self, gap: float) -> bool:
        """Longer than the beat, and not as one or two lost reports would make it."""
        beat = self.seconds or math.inf
        return gap > beat and not any(_alike(gap, beats * beat) for beats in range(1, _BEATS_MISSED + 1))

    def set(self, seconds: float | None) -> None:
        self.seconds = seconds
        if seconds is None:
            self.timeout = math.inf
        else:
            # The slack keeps a report that comes on the last beat from being late.
            self.timeout = max((_BEATS_MISSED + _SLACK_SHARE) * seconds, _LEAST_TIMEOUT)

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
