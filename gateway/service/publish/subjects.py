"""The two subjects that every gateway can publish: its open alerts, and its sensors in trouble."""

import asyncio
import math
import time
from collections.abc import Callable, Container, Iterable

from gateway.api.alerts import Alert
from gateway.api.status import SensorRow
from gateway.findings.verdict import Situation
from gateway.service.alerts import Alerting
from gateway.service.parts import Host, Part
from gateway.service.publish.publisher import Publisher
from gateway.service.publish.topics import Entry, Member, Posting, Subject
from gateway.service.tasks import commit_if_possible

# One cause can trouble hundreds of sensors, and any one alert must fit in Home Assistant's attributes.
_MOST_SENSORS, _LONGEST_NAME, _LONGEST_SENTENCE = 5, 100, 400
_LONGEST_VERDICT = 240

ALERTS = Subject(
    name="alerts",
    title="Alerts",
    listed_as="alerts",
    event_types=("raised", "cleared", "grown"),
    entry=lambda _, details: dict(details),
    is_trouble=True,
    has_sentences=True,
    has_grown=lambda before, after: after["sensor_count"] > before.get("sensor_count", math.inf),
)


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


class AlertPublishing(Part):
    """Keeps the published alerts and verdict the same as the monitor's."""

    def __init__(self, host: Host, publisher: Publisher, alerting: Alerting) -> None:
        self._host, self._alerting = host, alerting
        settings = host.config.publish
        self._state = None
        if settings.enabled and settings.alerts:
            self._state = publisher.register(ALERTS)
            publisher.before_serving.append(self._post)

    async def run(self) -> None:
        changed = asyncio.Event()
        self._alerting.listeners.append(changed.set)
        while self._state:
            changed.clear()
            await self._post()
            await changed.wait()

    async def _post(self) -> None:
        assert self._state
        self._alerting.check_sources()  # or a new connection would first hear that the broker is away
        published = self._state.latest.members
        posting = alerts_posting(self._alerting.situation(), published)
        if posting.members.keys() != published.keys():
            await commit_if_possible(self._host.commit)  # or a crash would take back what was said
        self._state.post(posting)


def alerts_posting(situation: Situation, published: Container[Member] = ()) -> Posting:
    """The open alerts that are not muted, and the last word on those of `published` that have cleared."""
    newest_first = sorted(situation.alerts, key=lambda alert: alert["raised"], reverse=True)
    shown = [alert for alert in newest_first if alert["cleared"] is None and not alert.get("muted")]
    ended = [alert for alert in newest_first if alert["cleared"] is not None and (alert["id"],) in published]
    overall = situation.overall()
    return Posting(
        {(alert["id"],): _entry(alert) for alert in shown},
        overall={**overall, "sentence": overall["sentence"][:_LONGEST_VERDICT]},
        ended={(alert["id"],): _entry(alert) for alert in ended},
    )


def _entry(alert: Alert) -> Entry:
    return {
        "id": alert["id"],
        "kind": alert["kind"],
        "priority": alert["priority"],
        "sentence": alert["sentence"][:_LONGEST_SENTENCE],
        "sensors": [name[:_LONGEST_NAME] for name in alert["sensors"][:_MOST_SENSORS]],
        "sensor_count": len(alert["sensors"]),
        "since": alert["since"],
        "raised": alert["raised"],
    }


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

    def __init__(
        self,
        host: Host,
        publisher: Publisher,
        sensor_rows: Callable[[], list[SensorRow]],
        up_to_date: Callable[[], bool],
    ) -> None:
        self._host, self._sensor_rows, self._up_to_date = host, sensor_rows, up_to_date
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
                self._state.post(latch.update(self._sensor_rows(), time.monotonic()))
            await asyncio.sleep(min(_LOOK_EVERY, recover_after))
