"""Everything that a recording's sensors said, and the bins and history that follow from it."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.arrays import Floats
from gateway.core.calendar import Calendar
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, UNKNOWN, SensorInfo, States, Trace
from gateway.history import MemoryHistory
from gateway.history.traces import without_repeats
from gateway.recordings.road.pacing import outages_in
from gateway.sensors.clock_items import ClockItems
from gateway.sensors.labelling import label
from gateway.sensors.learning import MIN_VALUES, Sample, learn, sample_of
from gateway.sensors.naming import Namer
from gateway.sensors.snapshots import snapshots


class RecordedSensor(NamedTuple):
    """One sensor of a recording."""

    info: SensorInfo
    trace: Trace
    reports: int
    rows: Floats | None = None  # its numbers, if each row of a table counts the same


class RecordedSensors:
    """A recording's sensors. `times` are those of all the recording's rows or messages, rising."""

    def __init__(
        self, config: Config, sensors: Mapping[str, RecordedSensor], times: Floats, timed: bool
    ) -> None:
        self._config, self.sensors, self.times, self._timed = config, sensors, times, timed
        self.end = float(times[-1]) if len(times) else 0.0

    @cached_property
    def samples(self) -> list[Sample]:
        namer, samples = Namer(self._config), []
        for info, trace, reports, rows in self.sensors.values():
            if info.role != "battery" and (numeric := trace.codes == NUMBER).any():
                meaning = namer.meaning_of(info)
                if rows is None and reports >= MIN_VALUES:
                    samples.append(sample_of(meaning, trace, self.end))
                else:
                    values = trace.numbers[numeric] if rows is None else rows
                    samples.append(Sample(meaning, values, self.end - float(trace.times[0])))
        return samples

    @cached_property
    def learnt(self) -> dict[str, SensorRule]:
        return learn(self.samples, self._config.transactions.mode == "message")

    @cached_property
    def namer(self) -> Namer:
        return Namer(self._config, self.learnt)

    @cached_property
    def clock(self) -> ClockItems | None:
        return ClockItems(self.namer, Calendar(self._config.transactions.timezone)) if self._timed else None

    @cached_property
    def history(self) -> MemoryHistory:
        infos = {name: each.info for name, each in self.sensors.items()}
        traces = {name: self._without_error_codes(each) for name, each in self.sensors.items()}
        beating = [traces[name] for name, info in infos.items() if info.role == "state"]
        return MemoryHistory(infos, traces, self._label, self.end, outages_in(self.times, beating))

    def _without_error_codes(self, sensor: RecordedSensor) -> Trace:
        trace = sensor.trace
        if not (sensor.info.name in self.learnt and self.learnt[sensor.info.name].missing):
            return trace
        wrong = (trace.codes == NUMBER) & ~self.namer.meaning_of(sensor.info).allowed(trace.numbers)
        codes = np.where(wrong, np.int32(UNKNOWN), trace.codes)
        trace = Trace(trace.times, np.where(wrong, np.nan, trace.numbers), codes, trace.words)
        return trace if sensor.info.role == "event" else without_repeats(trace)

    def _label(self, info: SensorInfo, trace: Trace) -> States:
        return label(self.namer.meaning_of(info), trace)

    def snapshots(self, ticks: Floats) -> Iterator[Batch]:
        return snapshots(self.history, self.namer, self.clock, ticks)
