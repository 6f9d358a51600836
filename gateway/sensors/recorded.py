"""A recording's sensors together: their history and bins, its outages, and the times of its snapshots."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.config.ingest import SensorRule, Transactions
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR, Calendar
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, SILENT, UNKNOWN, SensorInfo, States, Trace
from gateway.history import History, MemoryHistory
from gateway.history.periods import Period
from gateway.history.traces import without_repeats
from gateway.sensors.bins import MIN_VALUES, Sample, learn, sample_of
from gateway.sensors.items import ClockItems, Namer
from gateway.sensors.problems import Problems
from gateway.sensors.sensor import INVALID
from gateway.sensors.snapshots import label, snapshots

# Tuned on real homes. With nothing for this long, though some sensor reports regularly, the recorder was off.
_PAUSE = 26 * HOUR
# With nothing at all for this long, it was off whatever the sensors are.
_LONG_PAUSE = 31 * DAY
# Resource limits. A long recording is sampled less often, to make about one default window of snapshots.
_MOST_TICKS = 65_000
_MOST_ITEMS = 20_000_000
_MOST_CHOSEN_TICKS = 50_000_000
_ROUND_STEPS = (15, 30, 60, 120, 300, 600, 900, 1_800, 3_600)
# Tuned on logged tables. Sensors share their times if the median one has a reading at this share of them.
_SHARED_TIMES = 0.7
# A series has a cadence if it has this many gaps, and this share is within this factor of the median.
_LEAST_GAPS, _MOST_GAPS, _EVEN = 6, 0.9, 1.5


def has_chosen_tick(settings: Transactions) -> bool:
    return "every" in settings.model_fields_set


def most_ticks(sensors: int) -> int:
    return min(_MOST_TICKS, _MOST_ITEMS // max(sensors, 1))


def outages_in(times: Floats, traces: Iterable[Trace]) -> list[Period]:
    """The gaps between a recording's times in which the recorder, and not a sensor, had stopped."""
    silences = [trace.times[trace.codes == SILENT] for trace in traces]
    fallen = np.bincount(np.searchsorted(times, np.concatenate([[], *silences])), minlength=len(times) + 1)
    fallen, gaps = fallen[1 : len(times)], np.diff(times)
    usual = float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0.0
    most_fell_silent = 2 * fallen > len(silences)
    off = most_fell_silent | ((gaps > _PAUSE) & (fallen > 0)) | (gaps > max(_LONG_PAUSE, 3 * usual))
    return list(zip(times[:-1][off].tolist(), times[1:][off].tolist(), strict=True))


def share_their_times(series: Sequence[Floats], all_times: Floats) -> bool:
    distinct = {id(times): times for times in series}.values()
    usual = np.median([np.count_nonzero(np.diff(times)) + 1 for times in distinct])
    return len(series) > 1 and bool(usual >= _SHARED_TIMES * len(all_times))


def cadence_of(series: Sequence[Floats]) -> float:
    """How often the quickest series reports, or 0 if any reports unevenly."""
    cadences = []
    for times in {id(times): times for times in series}.values():
        if len(gaps := np.diff(np.unique(times))):
            even = len(gaps) >= _LEAST_GAPS and np.quantile(gaps, _MOST_GAPS) <= _EVEN * np.median(gaps)
            cadences.append(float(np.median(gaps)) if even else 0.0)
    return min(cadences, default=0.0)


def even_ticks(history: History, settings: Transactions, cadence: float = 0.0) -> Floats:
    """None falls in a long outage. The last tick before one, or the end, is at or after the last reading."""
    pauses = [(start, stop) for start, stop in history.outages if stop - start > _PAUSE]
    edges = [history.start, *(edge for pause in pauses for edge in pause), history.end]
    runs = list(zip(edges[::2], edges[1::2], strict=True))
    covered = sum(max(stop - start, 0.0) for start, stop in runs)
    if has_chosen_tick(settings):
        step = max(settings.every, covered / _MOST_CHOSEN_TICKS)
    else:
        least = covered / most_ticks(len(history.sensors))
        step = next((step for step in (settings.every, *_ROUND_STEPS) if step >= least), _ROUND_STEPS[-1])
        step = max(step, round(cadence))
    return np.concatenate(
        [start + step * np.arange(np.ceil((stop - start) / step) + 1) for start, stop in runs]
    )


class RecordedSensor(NamedTuple):
    """One sensor of a recording."""

    info: SensorInfo
    trace: Trace
    reports: int
    rows: Floats | None = None  # its numbers, if each row of a table counts the same


class RecordedSensors:
    """A recording's sensors. `times` are those of all the recording's rows or messages, rising."""

    def __init__(
        self,
        config: Config,
        sensors: Mapping[str, RecordedSensor],
        times: Floats,
        timed: bool,
        problems: Problems,
    ) -> None:
        self._problems = problems
        self._config, self.sensors, self.times, self._timed = config, sensors, times, timed
        self.end = float(times[-1]) if len(times) else 0.0

    @cached_property
    def samples(self) -> list[Sample]:
        namer, samples = Namer(self._config), []
        for info, trace, reports, rows in self.sensors.values():
            if info.makes_items and (numeric := trace.codes == NUMBER).any():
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
        self._problems.note(sensor.info.name, "skipped", INVALID, int(wrong.sum()))
        codes = np.where(wrong, np.int32(UNKNOWN), trace.codes)
        trace = Trace(trace.times, np.where(wrong, np.nan, trace.numbers), codes, trace.words)
        return trace if sensor.info.role == "event" else without_repeats(trace)

    def _label(self, info: SensorInfo, trace: Trace) -> States:
        return label(self.namer.meaning_of(info), trace)

    def snapshots(self, ticks: Floats) -> Iterator[Batch]:
        return snapshots(self.history, self.namer, self.clock, ticks)
