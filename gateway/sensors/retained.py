"""Tells a retained message that the broker repeats at every connection from one that is new.

A message reaches those who listen as a live one, whether or not the broker retains it. So when an old payload
comes again, it may be left over, or the device may have gone back to it while nobody listened. It is taken as
left over unless the topic is known to retain its live messages. To find that out, the daemon asks the broker
what it holds for a topic as soon as a live message differs from the retained one.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import NamedTuple

from gateway.core.calendar import DAY
from gateway.sensors.presence import MAX_PATHS


class Evidence(IntEnum):
    """What is known of the payload that the broker holds for a topic."""

    GUESSED = 0  # it was the topic's first live message, which may have been retained
    REPLAYED = 1  # the broker has sent it as retained
    CURRENT = 2  # it has changed in step with the live messages, so it is always the latest


class HeldPayload(NamedTuple):
    """A topic's retained payload."""

    checksum: int
    evidence: int  # an Evidence


class RetainedMessages:
    """What the broker is known to hold, by topic."""

    def __init__(self) -> None:
        self.held: dict[str, HeldPayload] = {}
        self.unsaved: set[str] = set()
        self.in_doubt: set[str] = set()  # the topics to ask the broker about
        self.settled: set[str] = set()  # the topics that need not be asked about
        # Of the message that is being read. The sensors say how it compares with their live values.
        self.is_repeat = False
        self._comparisons: set[bool] = set()

    @contextmanager
    def reading(self, topic: str, payload: bytes) -> Iterator[None]:
        """Read one retained message inside this block."""
        held = self.held.get(topic)
        current = held is not None and held.evidence == Evidence.CURRENT
        self.is_repeat = held is not None and not current and held.checksum == zlib.crc32(payload)
        self._comparisons.clear()
        try:
            yield
        finally:
            self.is_repeat = False
        if not current:
            in_step = held is not None and self._comparisons == {True}
            self._set(topic, payload, Evidence.CURRENT if in_step else Evidence.REPLAYED)

    def compared(self, *, agrees: bool) -> None:
        self._comparisons.add(agrees)

    def note_first(self, topic: str, payload: bytes) -> None:
        if topic not in self.held:
            self._set(topic, payload, Evidence.GUESSED)

    def heard_live(self, topic: str, payload: bytes) -> None:
        held = self.held.get(topic)
        if held is None or held.evidence == Evidence.CURRENT:
            if len(self.settled) < MAX_PATHS:
                self.settled.add(topic)
        elif held.checksum == zlib.crc32(payload):
            self.in_doubt.discard(topic)
        else:
            self.in_doubt.add(topic)

    def settle(self, asked: Iterable[str], retained: Mapping[str, bytes]) -> bool:
        """Take what the broker holds for the topics that were asked about. Say whether any is now current."""
        found = False
        for topic in asked:
            held, payload = self.held.get(topic), retained.get(topic)
            if held and payload is not None and held.checksum != zlib.crc32(payload):
                self._set(topic, payload, Evidence.CURRENT)
                found = True
            elif topic in self.in_doubt:  # else it has gone back to its old payload, which shows nothing
                self.settled.add(topic)
            self.in_doubt.discard(topic)
        return found

    def _set(self, topic: str, payload: bytes, evidence: Evidence) -> None:
        held = HeldPayload(zlib.crc32(payload), evidence)
        if held != self.held.get(topic) and (topic in self.held or len(self.held) < MAX_PATHS):
            self.held[topic] = held
            self.unsaved.add(topic)

    def note_reconnection(self, seconds_away: float) -> None:
        """After a day away, believe a retained message unless the broker is known to have sent it before."""
        full = len(self.held) >= MAX_PATHS
        if full or seconds_away > DAY:
            gone = [topic for topic, held in self.held.items() if full or held.evidence == Evidence.GUESSED]
            self.unsaved.update(gone)
            for topic in gone:
                del self.held[topic]
