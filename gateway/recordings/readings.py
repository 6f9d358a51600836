"""The series that a reader decoded, as a recording."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import orjson

from gateway.api import status
from gateway.config import Config
from gateway.core.arrays import Floats, Ints
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, OFFLINE, SensorInfo, States, Trace
from gateway.core.sheets import file_error
from gateway.history import History
from gateway.history.traces import picked, thinned, without_repeats
from gateway.recordings.files import Files
from gateway.recordings.recording import Message, Recording, without_times
from gateway.sensors import columns, fields, registry, snapshots
from gateway.sensors.bins import Sample
from gateway.sensors.columns import BLANK, Decoded, RawSeries
from gateway.sensors.items import Namer
from gateway.sensors.policy import judge
from gateway.sensors.problems import Counters
from gateway.sensors.recorded import (
    RecordedSensor,
    RecordedSensors,
    cadence_of,
    even_ticks,
    has_chosen_tick,
    share_their_times,
)
from gateway.sensors.registry import SENSOR_TYPES
from gateway.sensors.sensor import Site
from gateway.sensors.snapshots import label_rows
from gateway.sensors.values import TEXT_AMONG_NUMBERS, Reading

_REASONS_SHOWN = 5


class _Admitted(NamedTuple):
    """A series that the sensor policy has accepted."""

    series: RawSeries
    info: SensorInfo
    unavailable: Ints  # the rows in which Home Assistant could not reach it


class SeriesRecording(Recording):
    """A recording whose readings are known a series at a time."""

    def __init__(self, files: Files, config: Config, decoded: Decoded) -> None:
        super().__init__(files, config)
        self.timed, self._by_row = decoded.timed, decoded.by_row
        self.rows_read = decoded.rows_read
        if self._by_row:
            self.mode = "snapshot"
            settings = config.transactions.model_copy(update={"mode": "snapshot"})
            self.config = config.model_copy(update={"transactions": settings})
        self._namer = Namer(self.config)
        self._site = Site(config.transactions.every, config.items.max_labels)
        self._admitted = list(filter(None, map(self._admit, decoded.series)))
        self._listed = [each for each in self._admitted if each.info.makes_items]
        if not self._admitted:
            listed = self.problems.listed()[:_REASONS_SHOWN]
            reasons = "; ".join(f"{each['topic']}: {each['reason']}" for each in listed)
            raise file_error(files.path, f"no column holds readings{f' ({reasons})' if reasons else ''}.")
        names = [each.origin.name for each in decoded.series] + [each.info.name for each in self._admitted]
        self.unmatched_rules = self._namer.unmatched(names)

    def _admit(self, series: RawSeries) -> _Admitted | None:
        series, unavailable = columns.without_unavailable(series)
        origin = series.origin
        # A column's name is all that a wide table declares, and its values may say otherwise.
        undeclared = self._by_row and origin.nature is None and self._namer.rule(origin.name).ignore is None
        if undeclared and fields.nature_of(origin.subject) == "counter" and columns.rises_and_falls(series):
            origin = origin._replace(nature="reading")
        role, reason = judge(self._namer, origin, columns.first_value(series))
        if role and undeclared and (why := columns.why_no_readings(series, self._site.max_labels)):
            role, reason = None, why
        if role is None:
            self.problems.note(origin.name, "skipped", reason, len(series.times))
            return None
        info = self._namer.describe(origin, role)
        return _Admitted(series, info, unavailable if origin.entity_id else unavailable[:0])

    @cached_property
    def _readings(self) -> dict[str, Trace]:
        """Every row of each sensor, by name."""
        readings = {}
        for series, info, unavailable in self._admitted:
            meaning = self._namer.meaning_of(info)
            trace = columns.readings_of(
                series, meaning, self._site.max_labels, self.problems, wide=self._by_row
            )
            trace.codes[unavailable] = OFFLINE
            readings[info.name] = trace
        if garbled := [
            each["topic"] for each in self.problems.listed() if each["reason"] == TEXT_AMONG_NUMBERS
        ]:
            self.files.warn(self.files.path, f"text among the numbers of {garbled[0]!r} was read as unknown.")
        return readings

    @cached_property
    def _times(self) -> Floats:
        distinct = {id(each.series.times): each.series.times for each in self._admitted}
        return np.unique(np.concatenate(list(distinct.values())))

    @cached_property
    def _ticks_with_rows(self) -> bool:
        """Whether the readings' own times are the snapshots', as when all sensors are logged together."""
        if self._by_row or not (self.timed and self._listed):
            return True
        shared = share_their_times([each.series.times for each in self._listed], self._times)
        return shared and not has_chosen_tick(self.config.transactions)

    @cached_property
    def _recorded(self) -> RecordedSensors:
        sensors = {each.info.name: self._recorded_sensor(each) for each in self._admitted}
        return RecordedSensors(self.config, sensors, self._times, self.timed, self.problems)

    def _recorded_sensor(self, admitted: _Admitted) -> RecordedSensor:
        series, info, _ = admitted
        trace = self._readings[info.name]
        numbers = trace.numbers[trace.codes == NUMBER] if self._by_row else None
        if self._by_row:
            trace = picked(trace, series.cells.numbers != BLANK)
        reports = len(trace.times)
        if info.role == "event":
            return RecordedSensor(info, picked(trace, trace.codes >= NUMBER), reports, numbers)
        stale_after = self._namer.meaning_of(info).rule.stale_after
        if self.timed and (stale_after or not info.on_change):
            end, least = float(self._times[-1]), self._site.least_timeout
            trace, beat = columns.with_silences(trace, end, stale_after, least, is_total=info.role == "total")
            info = replace(info, beat=beat)
        trace = without_repeats(trace)
        if not self._ticks_with_rows:
            trace = thinned(trace, self.config.transactions.every)
        return RecordedSensor(info, trace, reports, numbers)

    def counters(self) -> Counters:
        self.history()  # some readings are only left out while it is made
        return super().counters()

    def samples(self) -> list[Sample]:
        return self._recorded.samples

    def history(self) -> History:
        return self._recorded.history

    def batches(self) -> Iterator[Batch]:
        recorded = self._recorded
        if not self._listed:
            return iter(())
        if self._by_row:
            return snapshots.by_row([self._rows(each.info) for each in self._listed], recorded.clock)
        if self.mode == "message":
            senders = {
                each.info.device: recorded.namer.device_item(each.info.device) for each in self._listed
            }
            series = [(senders[each.info.device], self._rows(each.info)) for each in self._listed]
            return snapshots.by_message(series, self.timed)
        if self._ticks_with_rows:
            return recorded.snapshots(self._times)
        cadence = cadence_of([each.series.times for each in self._listed])
        return recorded.snapshots(even_ticks(recorded.history, self.config.transactions, cadence))

    def _rows(self, info: SensorInfo) -> States:
        return label_rows(self._recorded.namer.meaning_of(info), self._readings[info.name], dead_band=False)

    def sensors(self) -> list[status.SensorRow]:
        shown = (each for each in self._admitted if each.info.role != "battery")
        described = sorted(map(self._row_of, shown), key=itemgetter("name"))
        return described if self.timed else without_times(described)

    def _row_of(self, admitted: _Admitted) -> status.SensorRow:
        series, info, _ = admitted
        recorded, last = self._recorded, int(np.flatnonzero(series.cells.numbers != BLANK)[-1])
        sensor = SENSOR_TYPES[info.role](
            recorded.namer.meaning_of(info), series.origin, self._site, recorded.end
        )
        registry.restore_from_trace(sensor, recorded.history.traces[info.name], float(series.times[last]))
        if sensor.word is not None:
            sensor.value = columns.value_at(series, last)  # as the file spells it
        return registry.row_of(sensor)

    def messages(self) -> Iterator[Message]:
        """Each device's readings at one time make a JSON map. A wide file is one device."""
        readings = merge(*(self._fields(each.series) for each in self._admitted), key=itemgetter(0))
        for (time, _, topic), group in groupby(readings, itemgetter(0)):
            payload = orjson.dumps({field: value for _, field, value in group})
            yield Message(topic, payload, time=time if self.timed else None)

    def _fields(self, series: RawSeries) -> Iterator[tuple[tuple[float, int, str], str, Reading]]:
        """The message that each belongs to (time, row of a wide file, topic), its field and its value."""
        topic, field = series.origin.device, series.origin.field or "value"
        if self._by_row:
            topic, field = self.files.path.stem, series.origin.device
        for row in map(int, np.flatnonzero(series.cells.numbers != BLANK)):
            message = float(series.times[row]), row if self._by_row else 0, topic
            yield message, field, columns.value_at(series, row)
