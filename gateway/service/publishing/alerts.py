"""Open alerts, as a subject."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from gateway.api.alerts import Alert
from gateway.service.parts import Host, Part
from gateway.service.publishing.announced import Posting
from gateway.service.publishing.publisher import Publisher
from gateway.service.publishing.subject import Entry, Subject
from gateway.service.system.committing import commit_if_possible

# One cause can trouble hundreds of sensors, and any one alert must fit in Home Assistant's attributes.
_MOST_SENSORS, _LONGEST_NAME, _LONGEST_SENTENCE = 5, 100, 600

ALERTS = Subject(
    name="alerts",
    title="Alerts",
    listed_as="alerts",
    event_types=("raised", "cleared"),
    entry=lambda _, details: dict(details),
    is_trouble=True,
    has_sentences=True,
)


class AlertSource(Protocol):
    """The monitor, as those who deliver its alerts see it."""

    listeners: list[Callable[[], None]]  # called when `deliverable` may have changed

    def deliverable(self) -> list[Alert]:
        """The open alerts that are not muted, and those that were cleared lately."""


class AlertPublishing(Part):
    """Keeps the published alerts the same as the monitor's."""

    def __init__(self, host: Host, publisher: Publisher, source: AlertSource) -> None:
        self._host, self._source = host, source
        settings = host.config.publish
        self._state = publisher.register(ALERTS) if settings.enabled and settings.alerts else None

    async def run(self) -> None:
        if not self._state:
            return
        changed = asyncio.Event()
        self._source.listeners.append(changed.set)
        while True:
            changed.clear()
            posting = open_alerts(self._source.deliverable())
            if posting.members.keys() != self._state.latest.members.keys():
                await commit_if_possible(self._host.commit)  # or a crash would take back what was said
                self._state.post(posting)
            await changed.wait()


def open_alerts(alerts: list[Alert]) -> Posting:
    newest_first = sorted(alerts, key=lambda alert: alert["raised"], reverse=True)
    return Posting({(alert["id"],): _entry(alert) for alert in newest_first if alert["cleared"] is None})


def _entry(alert: Alert) -> Entry:
    return {
        "id": alert["id"],
        "kind": alert["kind"],
        "sentence": alert["sentence"][:_LONGEST_SENTENCE],
        "sensors": [name[:_LONGEST_NAME] for name in alert["sensors"][:_MOST_SENSORS]],
        "since": alert["since"],
        "raised": alert["raised"],
    }
