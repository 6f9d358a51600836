"""What is remembered of each topic, for longer than its route."""

from typing import Any

from gateway.ingest.origins import FieldOffers
from gateway.ingest.senders import Senders

# Nearly every device's state fits. With the limit on topics, it bounds what made-up traffic can occupy.
LARGEST_REMEMBERED = 4_096
MAX_TOPICS = 10_000


class TopicMemory:
    """With this, a description that comes after the values has the same effect as one that came before."""

    __slots__ = ("offers", "payload", "senders", "time")

    def __init__(self) -> None:
        self.payload = b""  # the last one
        self.time = 0.0
        self.offers: FieldOffers | None = None
        self.senders: Senders | None = None

    def note(self, payload: bytes, now: float) -> None:
        self.payload, self.time = payload if len(payload) <= LARGEST_REMEMBERED else b"", now


class TopicMemories(dict[str, TopicMemory]):
    """By topic. The oldest makes room for a new one."""

    def __init__(self) -> None:
        self._entity_topics: dict[str, str] = {}

    def __missing__(self, topic: str) -> TopicMemory:
        _make_room(self)
        memory = self[topic] = TopicMemory()
        return memory

    def link(self, entity: str, topic: str) -> None:
        """Note the topic on which statestream sends an entity's state."""
        _make_room(self._entity_topics)
        self._entity_topics[entity] = topic

    def topic_of(self, subject: str) -> str:
        return self._entity_topics.get(subject, subject)


def _make_room(table: dict[str, Any]) -> None:
    if len(table) >= MAX_TOPICS:
        del table[next(iter(table))]
