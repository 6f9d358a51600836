"""Works out how many QoS 1 messages the broker dropped because its queue for us was full.

MQTT has no way to say so. But Mosquitto numbers a client's messages before it decides to drop them, which
leaves gaps in the packet ids, and it publishes how many it has dropped for all its clients. Either alone
would mislead: other brokers skip ids freely, and the total may be another client's. We count what both show.
"""

from dataclasses import dataclass

# Retained, and published again within 10 s of a change. Its own packet id reveals a gap just before it.
TOTAL_TOPIC = "$SYS/broker/publish/messages/dropped"
_PACKET_IDS = 65_535


@dataclass(slots=True)
class DropCount:
    """The evidence so far. It is stored with each commit, since most drops happen while we are stopped."""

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
