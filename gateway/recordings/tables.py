"""A CSV file, or a folder of them, as a recording."""

from collections.abc import Iterator
from functools import cached_property
from heapq import merge
from itertools import groupby
from operator import itemgetter

import numpy as np
import orjson

from gateway.api import status
from gateway.config import Config
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, UNKNOWN, Role, SensorInfo, States, Trace
from gateway.core.sheets import file_error
from gateway.history import History, MemoryHistory
from gateway.recordings.assembly import Assembly
from gateway.recordings.columns import BLANK
from gateway.recordings.files import Files
from gateway.recordings.learning import Sample, learn
from gateway.recordings.readers.decoded import Decoded
from gateway.recordings.recording import Message, Recording, without_times
from gateway.recordings.series import Coded, Series
from gateway.sensors import fields
from gateway.sensors.naming import Namer, sensor_name
from gateway.sensors.sensor import INVALID, Site
from gateway.sensors.values import Reading


class Tables(Recording):
    def __init__(self, files: Files, config: Config, decoded: Decoded) -> None:
        super().__init__(files, config)
        self._timed, self._by_row = decoded.timed, decoded.by_row
        self.problems, self.rows_read = decoded.problems, decoded.rows_read
        if self._by_row:
            self.mode = "snapshot"
            settings = config.transactions.model_copy(update={"mode": "snapshot"})
            self.config = config.model_copy(update={"transactions": settings})
        self._namer = Namer(self.config)
        series = (Series(info.device, info.field, *rest) for info, *rest in decoded.series)  # type: ignore[arg-type]
        self._series = list(filter(self._is_sensor, series))
        if not self._series:
            reasons = "; ".join(f"{each['topic']}: {each['reason']}" for each in self.problems.listed()[:5])
            raise file_error(files.path, f"no column holds readings{f' ({reasons})' if reasons else ''}.")

    def _is_sensor(self, series: Series) -> bool:
        name = sensor_name(series.device, series.field)
        ignore = self._namer.rule(name).ignore
        reason = "ignored by the configuration" if ignore else None
        if fields.is_secret(series.field or series.device):
            reason = "a secret"
        elif ignore is None:
            reason = series.why_not_a_sensor(self._namer.max_labels)
        if reason:
            self.problems.note(name, "skipped", reason, len(series.times))
        return reason is None

    def samples(self) -> list[Sample]:
        return [
            Sample(self._namer.meaning(each.device, each.field), each.numbers(), float(np.ptp(each.times)))
            for each in self._series
            if each.numeric
        ]

    @cached_property
    def _coded(self) -> list[Coded]:
        namer = Namer(self.config, learn(self.samples(), self._namer.shared_items))
        site = Site(None)
        coded = [Coded(each, namer.meaning(each.device, each.field), site) for each in self._series]
        for each in coded:
            if each.invalid:
                self.problems.note(each.meaning.name, "skipped", INVALID, each.invalid)
            if each.lost_words:
                self.problems.note(
                    each.meaning.name, "skipped", "text that is not one of its labels", each.lost_words
                )
        if garbled := [each.meaning.name for each in coded if each.lost_words and each.series.numeric]:
            self.files.warn(self.files.path, f"text among the numbers of {garbled[0]!r} was read as unknown.")
        return coded

    def batches(self) -> Iterator[Batch]:
        assembly = Assembly(self._coded, self._namer, self.config.transactions, self._timed)
        if self._by_row:
            return assembly.rows()
        return assembly.messages() if self.mode == "message" else assembly.snapshots()

    def history(self) -> History:
        infos, traces, states = {}, {}, {}
        for each in self._coded:
            name, series = each.meaning.name, each.series
            role: Role = "event" if each.is_event else "state"
            infos[name] = SensorInfo(name, each.meaning.device, each.meaning.field, role)
            rows = series.cells.numbers != BLANK
            times, numbers, codes = series.times[rows], series.cells.numbers[rows], each.codes[rows]
            is_number = np.isfinite(numbers) & (codes >= 0)
            kinds = np.where(is_number, NUMBER, np.where(codes >= 0, codes, UNKNOWN)).astype(np.int32)
            moved = (np.diff(np.where(is_number, numbers, kinds), prepend=np.nan) != 0) | each.is_event
            words = [str(item.attributes["label"]) for item in each.items]
            traces[name] = Trace(
                times[moved], np.where(is_number, numbers, np.nan)[moved], kinds[moved], words
            )
            entered = (np.diff(codes, prepend=UNKNOWN) != 0) | each.is_event
            states[name] = States(times[entered], codes[entered], each.items)
        end = max(float(each.times[-1]) for each in self._series)
        return MemoryHistory(infos, traces, lambda sensor, _: states[sensor.name], end)

    def sensors(self) -> list[status.SensorRow]:
        end = max(float(each.times[-1]) for each in self._series)
        described = sorted((each.sensor().describe(end) for each in self._coded), key=itemgetter("name"))
        return described if self._timed else without_times(described)

    def messages(self) -> Iterator[Message]:
        """Each device's readings at one time make a JSON map. A wide file is one device."""
        readings = merge(*map(self._readings, self._series), key=itemgetter(0))
        for (time, _, topic), group in groupby(readings, itemgetter(0)):
            payload = orjson.dumps({field: value for _, field, value in group})
            yield Message(topic, payload, time=time if self._timed else None)

    def _readings(self, series: Series) -> Iterator[tuple[tuple[float, int, str], str, Reading]]:
        """The message that each belongs to (time, row of a wide file, topic), its field and its value."""
        topic, field = series.device, series.field or "value"
        if self._by_row:
            topic, field = self.files.path.stem, series.device
        for row in map(int, np.flatnonzero(series.cells.numbers != BLANK)):
            yield (float(series.times[row]), row if self._by_row else 0, topic), field, series.value(row)
