"""The two subjects that every gateway can publish: its open alerts, and its sensors in trouble."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Protocol

from gateway.api.alerts import Alert
from gateway.api.status import SensorRow
from gateway.service.parts import Host, Part
from gateway.service.publish.publisher import Publisher
from gateway.service.publish.topics import Entry, Member, Posting, Subject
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


UNHEALTHY = ("silent", "offline", "stuck", "flapping")
_LOOK_EVERY = 5.0

HEALTH = Subject(
    name="health",
    title="Sensor health",
    listed_as="sensors",
    event_types=("troubled", "recovered"),
    entry=lambda member, _: dict(zip(("name", "health"), member, strict=True)),
    is_trouble=True,
)


class HealthLatch:
    """Holds a (sensor, trouble) pair until it has not been seen for `recover_after` seconds."""

    def __init__(self, held: Iterable[Member], recover_after: float, now: float) -> None:
        self._last_seen = dict.fromkeys(held, now)
        self._recover_after = recover_after

    def update(self, sensors: Iterable[SensorRow], now: float) -> Posting:
        troubled = [(sensor["name"], sensor["health"]) for sensor in sensors if sensor["health"] in UNHEALTHY]
        recent = {
            member: seen for member, seen in self._last_seen.items() if now - seen < self._recover_after
        }
        self._last_seen = recent | dict.fromkeys(troubled, now)
        return Posting(dict.fromkeys(self._last_seen))


class HealthPublishing(Part):
    """Judges only while `up_to_date`: a sensor is not to blame for what we were not there to hear."""

    def __init__(self, host: Host, publisher: Publisher, up_to_date: Callable[[], bool]) -> None:
        self._host, self._up_to_date = host, up_to_date
        settings = host.config.publish
        self._state = None
        if settings.enabled and settings.health:
            known = {sensor["name"] for sensor in host.sensor_rows()}
            self._state = publisher.register(HEALTH, lambda member: member[0] in known)

    async def run(self) -> None:
        if not self._state:
            return
        recover_after = self._host.config.publish.recover_after
        latch = HealthLatch(self._state.latest.members, recover_after, time.monotonic())
        while True:
            if self._up_to_date():
                self._state.post(latch.update(self._host.sensor_rows(), time.monotonic()))
            await asyncio.sleep(min(_LOOK_EVERY, recover_after))
