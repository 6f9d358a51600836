"""Which devices have said that they are online or offline."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from gateway.core.calendar import MINUTE

# Far more devices than sensors are allowed; only made-up names reach it.
MAX_PATHS = 20_000
# How long devices get to find a restarted broker, and say again that they are online.
_TIME_TO_RETURN = 5 * MINUTE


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
        self.news: list[str] = []  # the paths whose sensors must be looked at again
        self._doubted: set[str] = set()
        self._doubted_at = math.inf

    def say(self, path: str, online: bool | None, since: float, retained: bool) -> None:
        """None withdraws the device's word, as when it goes to sleep."""
        self._doubted.discard(path)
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
        self.news.append(path)
        self.version += 1

    def doubt(self, now: float, broker_forgot: bool) -> None:
        """On a new connection, "online" must be said again: a broker that lost its state sends no will."""
        self._doubted |= {
            path for path, each in self.said.items() if each.online and (each.retained or broker_forgot)
        }
        self._doubted_at = now
        for path in self._doubted:
            self._set(path, self.said[path]._replace(retained=True))

    def settle_doubts(self, now: float) -> None:
        if self._doubted and now - self._doubted_at >= _TIME_TO_RETURN:
            for path in list(self._doubted):
                self.say(path, False, self._doubted_at, False)

    def online(self, own: str, heard: float) -> bool | None:
        """None when nobody vouches for the device."""
        for path in nested_in(own):
            announcement = self.said.get(path)
            if announcement and not announcement.online:
                return False if announcement.since >= heard else None
        return True if own in self.said else None

    def shift(self, seconds: float) -> None:
        self.said = {path: each._replace(since=each.since + seconds) for path, each in self.said.items()}
        self._doubted_at += seconds

    def keep(self, paths: set[str]) -> None:
        """Make room, once the table is half full, by forgetting the paths that no sensor is under."""
        if len(self.said) > MAX_PATHS // 2:
            self.said = {path: each for path, each in self.said.items() if path in paths}
            self._doubted &= paths
            self.version += 1
