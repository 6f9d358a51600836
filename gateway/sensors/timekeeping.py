"""Keeps the sensors' ages true across stops of the gateway and steps of the clock."""

import math
from collections.abc import Callable

from gateway.sensors.registry import SensorRegistry
from gateway.sensors.sensor import Site


class Timekeeper:
    """Time in which nobody listened is no sensor's silence. `on_shift` hears that all times have moved."""

    def __init__(self, site: Site, registry: SensorRegistry, on_shift: Callable[[], None]) -> None:
        self._site, self._registry, self._on_shift = site, registry, on_shift
        self._stopped = math.inf

    @property
    def is_listening(self) -> bool:
        return self._site.listening_since < math.inf

    def restored(self) -> None:
        self._site.listening_since = math.inf
        self._stopped = self._latest()

    def stop_listening(self, now: float) -> None:
        if self.is_listening:
            self._registry.review(now)
            self._site.listening_since, self._stopped = math.inf, now

    def listen(self, now: float) -> None:
        self._site.retained.back_after(now - self._stopped)
        self._site.listening_since, self._stopped = now, math.inf
        for sensor in self._registry:
            sensor.until = -math.inf

    def shift(self, seconds: float, after: float) -> None:
        """Sensors that have not been heard since `after` stay as they are."""
        for sensor in self._registry:
            if max(sensor.seen, sensor.changed) > after:
                sensor.shift(seconds)
        self._site.presence.shift(seconds)
        self._site.listening_since += seconds
        self._stopped += seconds
        self._on_shift()

    def _latest(self) -> float:
        return max((max(sensor.seen, sensor.changed) for sensor in self._registry), default=-math.inf)
