"""Puts recorded messages through a pipeline, to keep what their sensors said."""

from array import array

import numpy as np

from gateway.config import Config
from gateway.core.readings import Message, SensorInfo, Trace
from gateway.history.traces import in_order_of_time
from gateway.ingest.pipeline import Pipeline
from gateway.sensors.recorded import RecordedSensor, RecordedSensors

# A resource limit. Rows are taken from the pipeline after about this many messages, as arrays are smaller.
_TAKE_EVERY = 100_000
# Too short for any sensor to fall silent in a log that has no times.
_UNTIMED_GAP = 1e-6


class TrafficListener:
    """Keeps all that the sensors said. Messages with no times are taken to be a moment apart."""

    def __init__(self, config: Config) -> None:
        self.pipeline = Pipeline(config)
        self.timed = False
        self.taken = 0  # messages
        self.now = 0.0
        self._config, self._every = config, config.transactions.every
        self._times = array("d")
        self._infos: dict[str, SensorInfo] = {}
        self._traces: dict[str, list[Trace]] = {}
        self._take_at = _TAKE_EVERY

    def receive(self, message: Message) -> None:
        before = self.now
        if message.time is not None and not self.timed:
            self.pipeline.shift(message.time - before)
            self._times = array("d")
            self.timed, before = True, message.time
        self.now = max(before, message.time or 0.0) if self.timed else before + _UNTIMED_GAP
        # A tick's rows are thinned together, so they are taken only between ticks.
        is_new_tick = self.now // self._every != before // self._every
        if self.taken >= self._take_at and (is_new_tick or not self.timed):
            self._take_readings(before)
        if message.retained:  # the recorder has just connected
            self.pipeline.policy.site.retained.note_reconnection(self.now - before)
        self._times.append(self.now)
        self.taken += self.pipeline.receive(message.topic, message.payload, message.retained, self.now)

    def _take_readings(self, now: float) -> None:
        self._take_at = self.taken + _TAKE_EVERY
        for old, info in self.pipeline.take_renames():
            self._infos[info.name] = info
            if traces := self._traces.pop(old, None):
                self._traces.setdefault(info.name, []).extend(traces)
        for info in self.pipeline.take_late_secrets():
            self._traces.pop(info.name, None)
        series = self.pipeline.take_readings(now, thin=self.timed)
        self.pipeline.discard()
        for info, trace in series:
            self._infos[info.name] = info
            if len(trace.times):
                self._traces.setdefault(info.name, []).append(trace)

    def recorded(self) -> RecordedSensors:
        self._take_readings(self.now)
        sensors = {}
        for name, traces in self._traces.items():
            trace, live = in_order_of_time(traces), self.pipeline.policy.registry.get(name)
            sensors[name] = RecordedSensor(
                self._infos[name], trace, live.reports if live else len(trace.times)
            )
        return RecordedSensors(
            self._config, sensors, np.unique(self._times), self.timed, self.pipeline.policy.site.problems
        )
