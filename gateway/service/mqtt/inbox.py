"""Takes each message once, and has it acknowledged only after the commit that holds it."""

import json
import logging
import struct
import time
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from itertools import takewhile

from paho.mqtt.client import MQTTMessage

from gateway.service.mqtt.connection import MOST_IN_FLIGHT
from gateway.service.state.intake import Intake

log = logging.getLogger(__name__)

Delivery = tuple[int, int]  # a message's packet id and QoS

# Retained, and published again within 10 s of a change. Its own packet id reveals a gap just before it.
TOTAL_TOPIC = "$SYS/broker/publish/messages/dropped"
_PACKET_IDS = 65_535


@dataclass(slots=True)
class DropCount:
    """Works out how many QoS 1 messages the broker dropped because its queue for us was full.

    MQTT has no way to say so. But Mosquitto numbers a client's messages before it decides to drop them, which
    leaves gaps in the packet ids, and it publishes how many it has dropped for all its clients. Either alone
    would mislead: other brokers skip ids freely, and the total may be another client's. We count what both
    show. The evidence is stored with each commit, since most drops happen while we are stopped.
    """

    last_id: int | None = None  # None if the session began before we kept count
    skipped_ids: int = 0  # that the broker's total has not explained yet
    broker_total: int = 0

    def new_session(self) -> None:
        self.last_id = self.skipped_ids = 0

    def saw(self, packet_id: int) -> None:
        """Call for each message that is not a repeat."""
        if self.last_id is not None:
            self.skipped_ids += (packet_id - self.last_id - 1) % _PACKET_IDS
        self.last_id = packet_id

    def confirmed_by(self, payload: bytes, retained: bool) -> int:
        """Take a message on TOTAL_TOPIC, and return how many more are now known to have been dropped."""
        try:
            total = max(0, int(payload))
        except ValueError:
            return 0
        rise = total - self.broker_total if total >= self.broker_total else total  # it restarts from 0
        dropped = min(self.skipped_ids, rise)
        self.broker_total = total
        # A retained total may be a few seconds old, and the next one may explain the rest.
        self.skipped_ids = self.skipped_ids - dropped if retained else 0
        return dropped


PREFIX = "receipts/"
_GROUP = 1000


@dataclass(slots=True)
class _Group:
    number: int
    receipts: list[int]
    acknowledged_at: float | None = None  # on the present connection


class Receipts:
    """Recognises a message that was counted but whose acknowledgement never reached the broker.

    A receipt is a packet id and a digest, stored in the same commit as what the message changed. Ids wrap at
    65,535. With MOST_IN_FLIGHT in flight and about as many remembered, a remembered id cannot also belong to
    a new message.
    """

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


_DROPS_KEY = "drops"
_DROP_ADVICE = (
    "its queue for the gateway was full. "
    "Raise max_queued_messages in its configuration, as systemd/mosquitto.conf does, and restart it."
)


class Inbox:
    """The messages of one session with the broker, across connections and restarts."""

    def __init__(
        self, intake: Intake, stored: Mapping[str, bytes], *, delivery_time: float, total_is_a_source: bool
    ) -> None:
        self.redelivered = self.dropped = 0
        self.unacknowledged: list[Delivery] = []  # on the present connection
        self.uncommitted = 0  # the end of that list, which no commit has taken yet
        # paho confirms a QoS 2 message before it hands it over, and the broker then does not send it again.
        self.holds_the_only_copy = False
        self._intake, self._retained = intake, intake.pipeline.policy.site.retained
        self._receipts = Receipts(stored, delivery_time=delivery_time)
        self._drops = DropCount(**json.loads(stored.get(_DROPS_KEY, b"{}")))
        self._total_is_a_source = total_is_a_source
        self._is_connected = False

    def connected(self, *, session_lost: bool, session_kept: bool) -> None:
        """Neither is so when we ask for no session."""
        self.disconnected()
        self._is_connected = True
        self._receipts.connected(session_present=session_kept)
        if not session_kept:
            self._drops.new_session()
        self._intake.listen(broker_forgot=session_lost)

    def disconnected(self) -> None:
        if self._is_connected:
            self._intake.stop_listening()
        self._is_connected, self.unacknowledged, self.uncommitted = False, [], 0

    def receive(self, message: MQTTMessage) -> None:
        try:
            topic = message.topic
        except UnicodeDecodeError:  # a broker should refuse these; one that does not would resend it for ever
            topic = ""
        payload = bytes(message.payload)
        if message.qos:
            self.unacknowledged.append((message.mid, message.qos))
            self.uncommitted += 1
            self.holds_the_only_copy |= message.qos == 2
            if not self._receipts.is_new(message.mid, topic.encode(), payload, message.dup):
                self.redelivered += topic != TOTAL_TOPIC
                return
            self._drops.saw(message.mid)
        if topic == TOTAL_TOPIC:
            self._count_drops(payload, message.retain)
            if not self._total_is_a_source:
                return
        if not topic:
            self._intake.pipeline.reject("?", "the topic is not UTF-8 text")
            return
        self._intake.receive(topic, payload, message.retain)
        if topic not in self._retained.settled and not message.retain:
            self._retained.heard_live(topic, payload)

    def checkpoint(
        self, acknowledge: Callable[[list[Delivery]], None]
    ) -> tuple[dict[str, bytes | None], Callable[[], None]]:
        """What a commit must store for the messages so far, and what to call once it has."""
        changes = self._receipts.take_changes()
        changes[_DROPS_KEY] = json.dumps(asdict(self._drops)).encode()
        waiting, count, position = self.unacknowledged, len(self.unacknowledged), self._receipts.position
        self.uncommitted, self.holds_the_only_copy = 0, False

        def on_stored() -> None:
            # If the connection has ended, the broker will resend them, and their receipts are still needed.
            if self._is_connected and waiting is self.unacknowledged:
                acknowledge(waiting[:count])
                del waiting[:count]
                self._receipts.acknowledged(position)

        return changes, on_stored

    def warnings(self) -> list[str]:
        return (
            [f"The broker dropped at least {self.dropped:,} messages: {_DROP_ADVICE}"] if self.dropped else []
        )

    def _count_drops(self, payload: bytes, retained: bool) -> None:
        if dropped := self._drops.confirmed_by(payload, retained):
            self.dropped += dropped
            log.warning("The broker dropped at least %s messages: %s", f"{dropped:,}", _DROP_ADVICE)
