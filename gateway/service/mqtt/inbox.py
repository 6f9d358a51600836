"""Takes each message once, and has it acknowledged only after the commit that holds it."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict

from gateway.service.mqtt.drops import TOTAL_TOPIC, DropCount
from gateway.service.mqtt.receipts import Receipts
from gateway.service.storage.intake import Intake

log = logging.getLogger(__name__)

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
        self.uncommitted = 0  # the end of `_unacknowledged`, which no commit has taken yet
        self._intake = intake
        self._receipts = Receipts(stored, delivery_time=delivery_time)
        self._drops = DropCount(**json.loads(stored.get(_DROPS_KEY, b"{}")))
        self._total_is_a_source = total_is_a_source
        self._unacknowledged: list[int] = []  # on the present connection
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
        self._is_connected, self._unacknowledged, self.uncommitted = False, [], 0

    def receive(self, raw_topic: bytes, payload: bytes, packet_id: int, retained: bool, resent: bool) -> None:
        if packet_id:
            self._unacknowledged.append(packet_id)
            self.uncommitted += 1
            if not self._receipts.is_new(packet_id, raw_topic, payload, resent):
                self.redelivered += raw_topic != TOTAL_TOPIC.encode()
                return
            self._drops.saw(packet_id)
        try:
            topic = raw_topic.decode()
        except UnicodeDecodeError:  # a broker should refuse these; one that does not would resend it for ever
            topic = ""
        if topic == TOTAL_TOPIC:
            self._count_drops(payload, retained)
            if not self._total_is_a_source:
                return
        if topic:
            self._intake.receive(topic, payload, retained)
        else:
            self._intake.pipeline.reject("?", "the topic is not UTF-8 text")

    def checkpoint(
        self, acknowledge: Callable[[list[int]], None]
    ) -> tuple[dict[str, bytes | None], Callable[[], None]]:
        """What a commit must store for the messages so far, and what to call once it has."""
        changes = self._receipts.take_changes()
        changes[_DROPS_KEY] = json.dumps(asdict(self._drops)).encode()
        waiting, count, position = self._unacknowledged, len(self._unacknowledged), self._receipts.position
        self.uncommitted = 0

        def on_stored() -> None:
            # If the connection has ended, the broker will resend them, and their receipts are still needed.
            if self._is_connected and waiting is self._unacknowledged:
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
