"""One subject's members (a watch's itemsets, troubled sensors, open alerts): as they are, and as announced.

Announcements are differences between the two. So nothing piles up while the broker is away, and a restart,
which finds the announced members in the store, says only what is new.
"""

import logging
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgpack

from gateway.api.declaring import Span

log = logging.getLogger(__name__)

Member: TypeAlias = tuple[str, ...]  # an itemset's names, (sensor, trouble), or (an alert's id,)

# Past this, the oldest changes are announced as one.
MAX_UNANNOUNCED = 16


class Posting(NamedTuple):
    """A subject's members at one time."""

    members: Mapping[Member, Any]  # each with the subject's own details of it, such as a count, or None
    window: Span | None = None
    error: str | None = None


class AnnouncedState:
    """What has been said of a subject, and the postings that wait to be."""

    def __init__(
        self,
        name: str,
        stored: bytes | None,
        on_post: Callable[[], None],
        is_known: Callable[[Member], bool] = lambda member: True,
    ) -> None:
        self.announced = Posting(_decode(stored, name, is_known) if stored else {})
        self.unannounced: deque[Posting] = deque(maxlen=MAX_UNANNOUNCED)
        # Stored from the start, so that the subject's retained topics can be cleared once it is gone.
        self.unsaved: bytes | None = encode(self.announced)
        self._on_post = on_post

    @property
    def latest(self) -> Posting:
        return self.unannounced[-1] if self.unannounced else self.announced

    def post(self, posting: Posting) -> None:
        if posting.error != self.latest.error or posting.members.keys() != self.latest.members.keys():
            self.unannounced.append(posting)
            self._on_post()

    def mark_announced(self, posting: Posting, encoded: bytes) -> None:
        self.announced, self.unsaved = posting, encoded
        if self.unannounced[0] is posting:  # newer ones may have pushed it out
            self.unannounced.popleft()


def encode(posting: Posting) -> bytes:
    record = {"members": list(posting.members), "details": list(posting.members.values())}
    return zlib.compress(msgpack.packb(record))


def _decode(stored: bytes, name: str, is_known: Callable[[Member], bool]) -> dict[Member, Any]:
    try:
        record = msgpack.unpackb(zlib.decompress(stored), use_list=False)
    except zlib.error:  # which checks the contents too
        log.warning("The stored state of %s is damaged, so all of it will be announced again", name)
        return {}
    if "details" in record:
        return dict(zip(record["members"], record["details"], strict=True))
    # Store format 1 may name secrets that have since been erased. An event that they left would show them.
    return dict.fromkeys(filter(is_known, record["members"]))
