"""Listens to messages only to see what values their sensors take."""

from array import array

import numpy as np

from gateway.config import Config
from gateway.ingest import Pipeline
from gateway.recordings.learning import Sample
from gateway.recordings.pacing import PAUSE
from gateway.recordings.recording import Message
from gateway.sensors.sensor import Sensor


class Survey:
    def __init__(self, config: Config) -> None:
        self.pipeline = Pipeline(config)
        self.start: float | None = None  # the first time that a message had
        self.taken = 0  # messages
        self.covered = 0.0  # seconds, without pauses
        self._now = 0.0
        self._values: dict[Sensor, array[float]] = {}
        self._due = 0

    def receive(self, message: Message) -> None:
        if message.time is not None:
            if self.start is None:
                self.start = self._now = message.time
            gap = max(0.0, message.time - self._now)
            self.covered += gap if gap <= PAUSE else 0
            self._now += gap
        if self.pipeline.receive(message.topic, message.payload, message.retained, self._now):
            self.taken += 1
            if self.taken >= self._due:
                self._sample()

    def _sample(self) -> None:
        """Held values count, as they will in snapshots. The more sensors, the less often all are read."""
        sensors = self.pipeline.roster.sensors
        self._due = self.taken + len(sensors) // 8
        self.pipeline.discard()
        for sensor in sensors.values():
            if isinstance(sensor.value, int | float) and not isinstance(sensor.value, bool):
                if sensor not in self._values:
                    self._values[sensor] = array("d")
                self._values[sensor].append(sensor.value)
        if len(self._values) > 2 * len(sensors):
            self._values = {each: self._values[each] for each in sensors.values() if each in self._values}

    @property
    def sensors(self) -> int:
        return len(self.pipeline.roster.sensors)

    def samples(self) -> list[Sample]:
        return [Sample(each.meaning, np.array(values), self.covered) for each, values in self._values.items()]
