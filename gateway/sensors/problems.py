"""Why a message gave no reading. A reason never quotes the payload, which may hold a secret."""

from collections import Counter
from typing import TypedDict

from gateway.api.status import MessageCounts, Problem
from gateway.sensors.secrets import masked_name

# A resource limit, enough for every noisy topic of a large house. Further ones are counted by reason.
MAX_LISTED = 500
MAX_TOPIC_SHOWN = 200
OTHER_TOPICS = "(other topics)"


class Counters(TypedDict):
    """What became of the messages, for `status`."""

    messages: MessageCounts
    problems: list[Problem]


class DroppedError(Exception):
    """A message or field that gave no reading."""

    kind: str


class SkippedError(DroppedError):
    """Left out on purpose."""

    kind = "skipped"


class RejectedError(DroppedError):
    """Unreadable, or past a limit."""

    kind = "rejected"


class Problems:
    """Counts what was dropped, by topic and reason."""

    def __init__(self) -> None:
        self._messages: Counter[str] = Counter()
        # One list a kind, so that a flood of skipped topics cannot hide a rejection.
        self._listed: dict[str, Counter[tuple[str, str]]] = {"rejected": Counter(), "skipped": Counter()}

    def drop(self, topic: str, kind: str, reason: str, count: int = 1) -> None:
        """Count whole messages."""
        self._messages[kind] += count
        self.note(topic, kind, reason, count)

    def note(self, topic: str, kind: str, reason: str, count: int = 1) -> None:
        """List a problem with one part of a message."""
        listed = self._listed[kind]
        key = (topic[:MAX_TOPIC_SHOWN], reason)
        if key not in listed and len(listed) >= MAX_LISTED:
            self._fold(listed)
        listed[key] += count

    @staticmethod
    def _fold(listed: Counter[tuple[str, str]]) -> None:
        for (topic, reason), _ in listed.most_common()[MAX_LISTED // 2 :]:
            count = listed.pop((topic, reason))  # it has grown meanwhile if it is that of the other topics
            listed[OTHER_TOPICS, reason] += count

    def counts(self, received: int) -> MessageCounts:
        skipped, rejected = self._messages["skipped"], self._messages["rejected"]
        accepted = received - skipped - rejected
        return {"received": received, "accepted": accepted, "skipped": skipped, "rejected": rejected}

    def counters(self, received: int) -> Counters:
        return {"messages": self.counts(received), "problems": self.listed()}

    def listed(self) -> list[Problem]:
        return [
            {"topic": masked_name(topic), "kind": kind, "reason": reason, "count": count}
            for kind, listed in self._listed.items()
            for (topic, reason), count in listed.most_common()
        ]
