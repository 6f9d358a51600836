"""One sensor against the many that are like it. Neither detector needs that sensor to have been healthy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.readings import SensorInfo
from gateway.findings.alerts.detector import (
    Batch,
    Detector,
    Recovery,
    Report,
    Training,
    Trouble,
    Window,
    turns,
)
from gateway.findings.alerts.measures import TICK
from gateway.findings.alerts.thresholds import noticeable
from gateway.findings.roles import COOLERS, MACHINES, column_quantiles, device_of, name_words, twins_output
from gateway.wording import alerts as wording


class Parameters:
    """Promises in the manual."""

    # While its twins are busy, one has stopped if it gives under a share of what they do for long enough.
    BUSY, STOPPED, STOPPED_FOR, DEAD, DEAD_FOR = 0.2, 0.3, 2.0 * HOUR, 0.02, 30.0 * MINUTE
    BACK, BACK_FOR = 0.6, 20.0 * MINUTE
    # Among this many like devices, one is wrong if it is this many noticeable amounts from their median, and
    # this many times their own spread, for a quarter of a day.
    LEAST_ALIKE, FAR, SPREADS, LOOK_EVERY, STEP = 8, 8.0, 10.0, 6.0 * HOUR, 15.0 * MINUTE
    # Among fewer, a thermometer must be farther out than a freezer or a winter's night could put it.
    FEW_ALIKE, FAR_AMONG_FEW = 3, 20.0
    OWN_CLIMATE = COOLERS | MACHINES | {"boiler", "oven", "sauna", "water", "tank", "cpu", "flow"}


def twin_shares(group: Sequence[str], window: Window, ticks: Floats) -> tuple[Floats, Floats, Floats]:
    """Each twin's size, its output as a share of that size, and the share that a healthy one gives."""
    sizes = np.array([window.roles.profiles[name].peak for name in group])
    sizes[sizes <= 0] = np.median(sizes[sizes > 0])
    shares = window.table(group, ticks) / sizes
    return sizes, shares, twins_output(shares)


class Twins(Detector):
    """Finds the inverter that gives nothing while the others are busy."""

    def __init__(self) -> None:
        super().__init__()
        self._excused: set[str] = set()

    def train(self, training: Training) -> None:
        twins = [name for group in training.roles.twins for name in group]
        self._excused = {name for name in twins if training.is_marked_normal(f"twin {name}")}
        self.watching = {name: ["giving less than its twins"] for name in twins}

    def judge(self, batch: Batch) -> Iterator[Report]:
        if not batch.has_tick(TICK):
            return
        for key, trouble in batch.troubles.items():
            if (
                key.startswith("twin ")
                and trouble.sensor not in self.watching
                and trouble.sensor in batch.traces
            ):
                trace = batch.traces[trouble.sensor]  # it has no twins now, so any real output will do
                times = trace.times[trace.numbers > Parameters.STOPPED * (trouble.expected or 0.0)]
                yield from (Recovery(key, max(float(time), batch.since)) for time in times[:1])
        ticks = batch.ticks(TICK, Parameters.STOPPED_FOR + 2 * TICK)
        for group in batch.roles.twins:
            sizes, shares, output = twin_shares(group, batch, ticks)
            ratios = shares / np.where(output > Parameters.BUSY, output, np.nan)[:, None]
            for column, name in enumerate(group):
                key, stopped = f"twin {name}", ratios[:, column] < Parameters.STOPPED
                if name not in batch.sensors or not (stopped.any() or key in batch.troubles):
                    continue
                back, dead = ratios[:, column] > Parameters.BACK, ratios[:, column] < Parameters.DEAD
                waits = np.where(dead, Parameters.DEAD_FOR, Parameters.STOPPED_FOR), Parameters.BACK_FOR
                for turn in turns(ticks, stopped, back, batch, key in batch.troubles, waits):
                    since, row = float(ticks[turn.row]), int(ticks.searchsorted(turn.noticed))
                    if not turn.opens:
                        yield Recovery(key, turn.noticed, since)
                    elif name not in self._excused:
                        value, expected = (
                            float(shares[row, column] * sizes[column]),
                            float(output[row] * sizes[column]),
                        )
                        yield Trouble(
                            key=key,
                            kind="stopped",
                            sensor=name,
                            since=since,
                            noticed=turn.noticed,
                            related=[
                                each for at, each in enumerate(group) if ratios[row, at] > Parameters.BACK
                            ],
                            state=value,
                            expected=expected,
                            nearby=2 * TICK,
                            **wording.twin_stopped(
                                batch.described(name), value, expected, batch.clock(since)
                            ),
                        )


class Outliers(Detector):
    """Finds the thermometer that reads nothing like those of many like devices, and perhaps never did."""

    def __init__(self) -> None:
        super().__init__()
        self._groups: list[list[str]] = []
        self._excused: set[str] = set()

    def train(self, training: Training) -> None:
        fields, alike = defaultdict(list), defaultdict(list)
        for sensor in training.sensors.values():
            fields[device_of(sensor)].append(sensor.name.removeprefix(device_of(sensor)))
        for name, profile in training.roles.profiles.items():
            sensor = training.sensors[name]
            is_level = profile.role == "level" and profile.quantity and profile.on_above is None
            field = name.removeprefix(device := device_of(sensor))
            if is_level and device and field and not name_words(sensor) & Parameters.OWN_CLIMATE:
                alike[field, sensor.unit, *fields[device]].append(name)
        self._groups = []
        for names in alike.values():
            is_temperature = training.roles.profiles[names[0]].quantity == "temperature"
            if len(names) >= (Parameters.FEW_ALIKE if is_temperature else Parameters.LEAST_ALIKE):
                self._groups.append(names)
        self._excused = {
            name for names in self._groups for name in names if training.is_marked_normal(f"outlier {name}")
        }

    def judge(self, batch: Batch) -> Iterator[Report]:
        yield from batch.abandoned("outlier ", {name for names in self._groups for name in names})
        for names in self._groups if batch.has_tick(Parameters.LOOK_EVERY) else ():
            ticks = batch.ticks(Parameters.STEP, lead=DAY)
            table = batch.table(names, ticks)
            median = column_quantiles(table.T, 0.5)[0]
            distances = np.abs(table - median[:, None])
            sensor = batch.sensors.get(names[0], SensorInfo(names[0]))
            typical = float(np.median([batch.roles.profiles[name].floor for name in names]))
            least = noticeable(sensor, batch.roles.profiles[names[0]], typical)
            least *= Parameters.FAR if len(names) >= Parameters.LEAST_ALIKE else Parameters.FAR_AMONG_FEW
            limits = np.maximum(Parameters.SPREADS * column_quantiles(distances.T, 0.5)[0], least)
            # Once most have failed, the healthy ones are those that differ.
            far = (distances > limits[:, None]) & (np.abs(table - typical) > least)
            if not far.any() and all(f"outlier {name}" not in batch.troubles for name in names):
                continue
            for moment in batch.ticks(Parameters.LOOK_EVERY):
                day = (ticks >= moment - DAY) & (ticks <= moment)
                yield from self._look(names, ticks[day], table[day], far[day], batch)

    def _look(
        self, names: list[str], ticks: Floats, table: Floats, far: Bools, batch: Batch
    ) -> Iterator[Report]:
        """Reports what is so after a day's ticks. What is known already only has its words renewed."""
        moment = float(ticks[-1])
        for column, name in enumerate(names):
            key, rows = f"outlier {name}", np.flatnonzero(far[:, column])
            if not len(rows) and not np.isnan(table[-1, column]):
                yield Recovery(key, moment, moment - DAY)
            elif 4 * len(rows) >= len(ticks) and name in batch.sensors and name not in self._excused:
                since, value = float(ticks[rows[0]]), float(table[rows[-1], column])
                expected = float(np.nanmedian(table[rows[-1]]))
                yield Trouble(
                    key=key,
                    kind="unusual",
                    sensor=name,
                    since=since,
                    noticed=moment,
                    related=[each for at, each in enumerate(names) if not far[:, at].any()],
                    state=value,
                    expected=expected,
                    **wording.outlier(batch.sensors[name], value, expected, len(names) - 1),
                )
