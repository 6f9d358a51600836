"""One subject's members (a watch's itemsets, or the troubled sensors): as they are, and as last announced.

Announcements are differences between the two. So nothing piles up while the broker is away, and a restart,
which finds the announced members in the store, says only what is new.
"""

import asyncio
import logging
import zlib
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import msgpack

from gateway.api.declaring import Span

log = logging.getLogger(__name__)

Member: TypeAlias = tuple[str, ...]  # an itemset's names, or (sensor, trouble)

# Past this, the oldest changes are announced as one.
MAX_UNANNOUNCED = 16
_VERSION = 1


class Posting(NamedTuple):
    members: Mapping[Member, int]  # each with its count, where it has one
    window: Span | None = None
    error: str | None = None


class Board:
    def __init__(self, subject: str, stored: bytes | None, posted: asyncio.Event) -> None:
        self.subject = subject  # "health", or "watch/<name>"
        self.announced = Posting(dict.fromkeys(_decode(stored, subject) if stored else (), 0))
        self.unannounced: deque[Posting] = deque(maxlen=MAX_UNANNOUNCED)
        # A board is stored from the start, so that its retained topics can be cleared once it is gone.
        self.unsaved = None if stored else encode(self.announced)
        self._posted = posted

    @property
    def latest(self) -> Posting:
        return self.unannounced[-1] if self.unannounced else self.announced

    def post(self, posting: Posting) -> None:
        if posting.error != self.latest.error or posting.members.keys() != self.latest.members.keys():
            self.unannounced.append(posting)
            self._posted.set()

    def mark_announced(self, posting: Posting, encoded: bytes) -> None:
        self.announced, self.unsaved = posting, encoded
        if self.unannounced[0] is posting:  # newer ones may have pushed it out
            self.unannounced.popleft()


def encode(posting: Posting) -> bytes:
    return zlib.compress(msgpack.packb({"version": _VERSION, "members": list(posting.members)}))


def _decode(stored: bytes, subject: str) -> tuple[Member, ...]:
    try:
        members: tuple[Member, ...] = msgpack.unpackb(zlib.decompress(stored), use_list=False)["members"]
    except zlib.error:  # which checks the contents too
        log.warning("The stored state of %s is damaged, so all of it will be announced again", subject)
        return ()
    return members
