"""What is remembered of each topic, for longer than its route."""

from typing import Any

from paho.mqtt.matcher import MQTTMatcher

from gateway.ingest.offers import FieldOffers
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

    def topics_of(self, subject: str) -> list[str]:
        """The remembered topics that a description is about. Its subject may be an entity or have a "+"."""
        topic = self._entity_topics.get(subject, subject)
        if "+" not in topic or topic in self:
            return [topic] if topic in self else []
        ending = topic.rpartition("+")[2]  # nearly always a device's address, and far quicker to compare
        wanted = MQTTMatcher()  # type: ignore[no-untyped-call]
        wanted[topic] = True
        likely = (each for each in self if each.endswith(ending))
        return [each for each in likely if any(wanted.iter_match(each))]  # type: ignore[no-untyped-call]


def _make_room(table: dict[str, Any]) -> None:
    if len(table) >= MAX_TOPICS:
        del table[next(iter(table))]
