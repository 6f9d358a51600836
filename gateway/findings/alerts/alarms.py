"""What needs no learning: alarms that are on, readings past the owner's limits, and low batteries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.core.states import is_active
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble, turns
from gateway.findings.roles import COOLERS, HAZARDS, is_alarm, name_words
from gateway.wording import alerts as wording

# Words that an alarm may send for on, beside those of any two-state sensor.
_ALARM_WORDS = frozenset({"alarm", "triggered", "leak", "smoke", "tripped", "fault", "error"})


class Parameters:
    """Promises in the manual."""

    LOW, REPLACED, FULL = 15, 40, 90  # in percent. A reading wavers with the cold
    # As shares of the highest voltage. Coin, alkaline, lithium-ion and lead cells have little left by then.
    SAGGED, RESTORED = 0.8, 0.9
    SUDDEN_DROP = 10.0 * MINUTE  # a fall from a healthy level must last this long, since gauges glitch
    SAG = 1.0 * HOUR  # a voltage dips whenever the radio sends
    RECOVERED = 2.0 * DAY  # a weak cell reads well again by day, unless it has jumped to full
    RECHARGED = 1.0 * DAY  # a battery that was charged in the last week must stay low this long
    LEAST_VOLTS = 1.0  # a field that never reached this is no cell's voltage


class Alarms(Detector):
    """An alarm is raised the moment that it is on. Off is healthy, however long it lasts."""

    def __init__(self) -> None:
        super().__init__()
        self._amounts: set[str] = set()  # named like alarms, such as a gas meter, but seen to read amounts
        self._checked: dict[
            str, tuple[SensorInfo, int]
        ] = {}  # no alarms, as described and with so many words

    def train(self, training: Training) -> None:
        self._amounts = {name for name, each in training.roles.profiles.items() if each.numeric}
        self._checked = {}

    def _is_alarm(self, sensor: SensorInfo, trace: Trace) -> bool:
        if self._checked.get(sensor.name) == (sensor, len(trace.words)):
            return False
        if is_alarm(sensor, trace) and (sensor.stated_role or sensor.name not in self._amounts):
            return True
        self._checked[sensor.name] = sensor, len(trace.words)
        return False

    def judge(self, batch: Batch) -> Iterator[Report]:
        for name, sensor in batch.sensors.items():
            key = f"alarm {name}"
            if not self._is_alarm(sensor, batch.traces[name]):
                self.watching.pop(name, None)
                continue
            self.watching[name], wait = ["being on"], sensor.alert_after or 0.0
            trace = batch.trace(name, batch.since - wait) if wait else batch.traces[name]
            on = _is_on(trace, sensor)
            if not (on.any() or key in batch.troubles):
                continue
            off = ~on & (trace.codes >= NUMBER)
            for turn in turns(trace.times, on, off, batch, key in batch.troubles, (wait, 0.0)):
                if not turn.opens:
                    yield Recovery(key, turn.noticed)
                    continue
                since, value = float(trace.times[turn.row]), trace.value(turn.row)
                yield Trouble(
                    key=key,
                    kind="alarm",
                    sensor=name,
                    since=since,
                    noticed=turn.noticed,
                    priority="high" if _is_hazard(sensor, value) else "normal",
                    state=value,
                    **wording.alarm(sensor, value, batch.clock(since)),
                )
        yield from batch.abandoned("alarm ", self.watching)


def _is_hazard(sensor: SensorInfo, value: float | str | None) -> bool:
    """A smoke detector's tamper switch is no smoke, and nor is its own fault."""
    words = {sensor.device_class, value, *name_words(sensor)}
    if {"tamper", "fault", "problem", "error"} & {sensor.device_class, sensor.field, value}:
        return False
    return bool(sensor.stated_role or words & {*HAZARDS, "water"})


def _is_on(trace: Trace, sensor: SensorInfo) -> Bools:
    active = (bool(is_active(word, sensor.words)) and word != "connected" for word in trace.words)
    words = [each or word.lower() in _ALARM_WORDS for each, word in zip(active, trace.words, strict=True)]
    on: Bools = (trace.codes >= 0) & np.array([*words, False])[trace.codes.clip(-1)]
    on |= (trace.codes == NUMBER) & (trace.numbers != 0)
    return on


class OwnLimits(Detector):
    """Holds numbers to the limits that their owner has set."""

    def judge(self, batch: Batch) -> Iterator[Report]:
        for name, sensor in batch.sensors.items():
            for word, side, limit in (("above", 1, sensor.alert_above), ("below", -1, sensor.alert_below)):
                key = f"{word} {name}"
                if limit is not None:
                    self.watching[name] = ["passing your limits"]
                    yield from _passings(key, sensor, side, limit, batch)
                elif key in batch.troubles:
                    yield Recovery(key, batch.since)


def _passings(key: str, sensor: SensorInfo, side: int, limit: float, batch: Batch) -> Iterator[Report]:
    wait = sensor.alert_after or 0.0
    trace = batch.trace(sensor.name, batch.since - wait)
    beyond = side * (trace.numbers - limit)
    for turn in turns(trace.times, beyond > 0, beyond <= 0, batch, key in batch.troubles, (wait, 0.0)):
        if not turn.opens:
            yield Recovery(key, turn.noticed)
            continue
        since = float(trace.times[turn.row])
        value = float(trace.numbers[trace.times.searchsorted(turn.noticed, "right") - 1])
        yield Trouble(
            key=key,
            kind="limit",
            sensor=sensor.name,
            since=since,
            noticed=turn.noticed,
            priority="high" if side > 0 and name_words(sensor) & COOLERS else "normal",
            state=value,
            expected=limit,
            **wording.past_limit(batch.described(sensor.name), value, limit, batch.clock(since)),
        )


class Gauge(NamedTuple):
    """What each of a battery's readings says."""

    low: Bools
    good: Bools
    full: Bools  # it has plainly been replaced or charged
    waits: Floats  # how long a low reading must last
    highest: Floats | None = None  # the voltage that it is compared with, if it is one


class Batteries(Detector):
    """A battery is low if its share or its flag says so, or, lacking those, if its voltage has sagged."""

    def __init__(self) -> None:
        super().__init__()
        self._looked: dict[str, tuple[float, float]] = {}  # the last row that was judged, and when

    def train(self, training: Training) -> None:
        self._looked = {}

    def judge(self, batch: Batch) -> Iterator[Report]:
        for name, sensor in batch.sensors.items():
            if sensor.role == "battery" and len(times := batch.traces[name].times):
                self.watching[name] = ["running low"]
                last_row, again = self._looked.get(name, (-np.inf, -np.inf))
                if times[-1] != last_row or batch.until > again:
                    yield from self._judge(sensor, batch)

    def _judge(self, sensor: SensorInfo, batch: Batch) -> Iterator[Report]:
        """From all the history, since a cell takes months to run down."""
        key, trace = f"battery {sensor.name}", batch.trace(sensor.name, -np.inf)
        known = trace.codes >= NUMBER
        trace = Trace(trace.times[known], trace.numbers[known], trace.codes[known], trace.words)
        gauge, times, is_open = _gauge(trace, sensor), trace.times, key in batch.troubles
        is_settled = not len(times) or (is_open == gauge.low[-1] and not (is_open and gauge.good[-1]))
        again = np.inf if is_settled else batch.until + MINUTE
        self._looked[sensor.name] = float(batch.traces[sensor.name].times[-1]), again
        others = _other_gauges(sensor, batch)
        if gauge.highest is not None and any(other.unit not in ("V", "mV") for other in others):
            return  # the device knows its own cell better
        waits = gauge.waits, np.where(gauge.full, 0.0, Parameters.RECOVERED)
        for turn in turns(times, gauge.low, gauge.good, batch, is_open, waits):
            if not turn.opens:
                yield Recovery(key, turn.noticed, float(times[turn.row]))
                continue
            highest = None if gauge.highest is None else float(gauge.highest[turn.row])
            yield Trouble(
                key=key,
                kind="battery",
                sensor=sensor.name,
                since=float(times[turn.row]),
                noticed=turn.noticed,
                priority="normal" if highest is None else "low",
                company=[each.name for each in others],
                **wording.low_battery(sensor, None if _is_flag(sensor) else trace.value(turn.row), highest),
            )


def _is_flag(sensor: SensorInfo) -> bool:
    return sensor.unit is None and "low" in sensor.words.values()


def _gauge(trace: Trace, sensor: SensorInfo) -> Gauge:
    numbers, at_once = trace.numbers, np.zeros(len(trace.times))
    if _is_flag(sensor) or np.all(trace.codes >= 0):
        labels = (trace.value(row) for row in range(len(trace.times)))
        words = [each if isinstance(each, str) else f"{each:g}" for each in labels]
        low = np.array([sensor.words.get(word, word) == "low" for word in words], bool)
        return Gauge(low, ~low, ~low & (np.cumsum(np.diff(low, prepend=False) & low) < 2), at_once)
    highest = np.fmax.accumulate(numbers)
    # A field that is just called "battery" is in volts if it has only ever held small fractions.
    if sensor.unit in ("V", "mV") or (np.all(highest < Parameters.LOW) and np.any(2 * numbers % 1)):
        low = (numbers > 0) & (numbers < Parameters.SAGGED * highest) & (highest >= Parameters.LEAST_VOLTS)
        good = numbers >= Parameters.RESTORED * highest
        return Gauge(low, good, numbers >= highest, at_once + Parameters.SAG, highest)
    low, full = (numbers <= Parameters.LOW) & (sensor.unit in (None, "%")), numbers >= Parameters.FULL
    before = np.append(np.nan, numbers[:-1])
    # A charge ends at full, after a reading far below that which was no glitch.
    drained = (numbers <= Parameters.REPLACED) & (
        np.diff(trace.times, append=np.inf) >= Parameters.SUDDEN_DROP
    )
    last_drained = np.maximum.accumulate(np.where(drained, trace.times, -np.inf))
    last_charged = np.maximum.accumulate(
        np.where(full & (trace.times - last_drained < DAY), trace.times, -np.inf)
    )
    waits = np.where(before > Parameters.REPLACED, Parameters.SUDDEN_DROP, 0.0)
    waits[trace.times - last_charged < WEEK] = Parameters.RECHARGED
    return Gauge(low, numbers > Parameters.REPLACED, full, waits)


def _other_gauges(sensor: SensorInfo, batch: Batch) -> list[SensorInfo]:
    """A device may give both a share and a flag for its one battery, or be heard by two routes."""
    return [
        other
        for other in batch.sensors.values()
        if other.role == "battery"
        and other is not sensor
        and (
            (sensor.device and other.device == sensor.device)
            or (sensor.entity_id and other.entity_id == sensor.entity_id)
        )
    ]
