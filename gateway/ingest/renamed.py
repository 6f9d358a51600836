"""Removes the sensors of a format 1 state whose topics now give other names. They would hold for ever."""

from gateway.core.items import Item
from gateway.ingest.routes import Route
from gateway.sensors.problems import SkippedError
from gateway.sensors.registry import SensorRegistry
from gateway.sensors.sensor import Sensor


def _is_unclaimed(sensor: Sensor) -> bool:
    """Format 1 stored no path, and a sensor gets one as soon as a message reaches it."""
    return not sensor.origin.path


def unclaimed_by_topic(registry: SensorRegistry) -> dict[str, list[Sensor]]:
    """The names that have changed were all taken from a topic: that of a map, or that of a bare value."""
    by_topic: dict[str, list[Sensor]] = {}
    for sensor in filter(_is_unclaimed, registry):
        device, field = sensor.origin.device, sensor.origin.field
        for topic in (device, f"{device}/{field}"):
            by_topic.setdefault(topic, []).append(sensor)
    return by_topic


class FirstSinceUpgrade:
    """The route of one message. If it reaches none of the topic's old sensors, they have been renamed."""

    def __init__(self, route: Route, old: list[Sensor], registry: SensorRegistry) -> None:
        self._route, self._old, self._registry = route, old, registry

    def follow(self, payload: bytes, retained: bool, now: float) -> list[Item] | None:
        try:
            row = self._route.follow(payload, retained, now)
        except SkippedError:
            self._remove_renamed()
            raise
        self._remove_renamed()
        return row

    def _remove_renamed(self) -> None:
        listed = [sensor for sensor in self._old if self._registry.get(sensor.meaning.name) is sensor]
        if all(map(_is_unclaimed, listed)):
            self._registry.remove(listed, with_history=True)
