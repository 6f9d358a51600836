"""Recognises a QoS 1 message that was counted but whose acknowledgement never reached the broker."""

import struct
import time
import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

PREFIX = "receipts/"
# Packet ids wrap at 65,535. With at most this many in flight and about as many remembered, a remembered id
# cannot also belong to a new message.
MOST_IN_FLIGHT = 30_000
_GROUP = 1000


@dataclass(slots=True)
class _Group:
    number: int
    receipts: list[int]
    acknowledged_at: float | None = None  # on the present connection


class Receipts:
    """The packet id and a digest of each recent message, stored in the same commit as what it changed."""

    def __init__(self, stored: Mapping[str, bytes], *, delivery_time: float) -> None:
        self._delivery_time = delivery_time  # a connection that outlives a send by this long has delivered it
        self._known: dict[int, int] = {}  # receipt -> the last group that has it
        self._groups: deque[_Group] = deque()
        self._new: list[int] = []
        self._changes: dict[str, bytes | None] = {}
        self._next = 0
        for number in sorted(int(key.removeprefix(PREFIX)) for key in stored if key.startswith(PREFIX)):
            receipts = [receipt for (receipt,) in struct.iter_unpack("<Q", stored[f"{PREFIX}{number}"])]
            self._groups.append(_Group(number, receipts))
            self._known.update(dict.fromkeys(receipts, number))
            self._next = number + 1

    def is_new(self, packet_id: int, topic: bytes, payload: bytes, duplicate: bool) -> bool:
        """Ids wrap and payloads repeat, so a match counts only when the broker says that it is resending."""
        receipt = packet_id << 32 | zlib.crc32(payload, zlib.crc32(topic))
        seen = duplicate and receipt in self._known
        self._known[receipt] = self._next
        self._new.append(receipt)
        if len(self._new) == _GROUP:
            self._close_group()
        return not seen

    def connected(self, *, session_present: bool) -> None:
        self._close_group()
        for group in self._groups:
            group.acknowledged_at = None
        while self._groups and not session_present:  # a new session starts its ids again
            self._drop_oldest()

    def take_changes(self) -> dict[str, bytes | None]:
        self._close_group()
        changes, self._changes = self._changes, {}
        return changes

    @property
    def position(self) -> int:
        return self._next

    def acknowledged(self, position: int) -> None:
        """The messages before `position` are acknowledged. Forget those the broker must have heard of."""
        now = time.monotonic()
        for group in takewhile(lambda group: group.acknowledged_at is None, reversed(self._groups)):
            if group.number < position:
                group.acknowledged_at = now
        while self._groups and now - (self._groups[0].acknowledged_at or now) > self._delivery_time:
            self._drop_oldest()

    def _close_group(self) -> None:
        if self._new:
            self._groups.append(_Group(self._next, self._new))
            self._changes[f"{PREFIX}{self._next}"] = struct.pack(f"<{len(self._new)}Q", *self._new)
            self._new, self._next = [], self._next + 1
            while len(self._known) > MOST_IN_FLIGHT + _GROUP:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        group = self._groups.popleft()
        self._changes[f"{PREFIX}{group.number}"] = None
        for receipt in group.receipts:
            if self._known.get(receipt) == group.number:
                del self._known[receipt]
