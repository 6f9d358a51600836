"""Sensors that are in trouble, as a subject."""

import asyncio
import time
from collections.abc import Callable, Iterable

from gateway.api.status import SensorRow
from gateway.service.parts import Host, Part
from gateway.service.publishing.announced import Member, Posting
from gateway.service.publishing.publisher import Publisher
from gateway.service.publishing.subject import Subject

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
