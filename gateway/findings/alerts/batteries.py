"""Batteries that are running out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gateway.core.readings import NUMBER, SensorInfo
from gateway.findings.alerts.trouble import Detector, Lesson, News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

# In percent. A reading wavers with the cold, so the alert ends only well above where it begins.
_LOW, _REPLACED = 15, 40
# As shares of the full voltage. Coin, alkaline, lithium-ion and lead cells all have little left by then.
_SAGGED, _RESTORED = 0.8, 0.9
_LOW_WORD = "low"
_VOLTS = ("V", "mV")
# Some devices count in halves of a percent.
_FINEST_PERCENT = 0.5


@dataclass
class Gauge:
    """What a battery's readings so far say about how to read the next."""

    sensor: SensorInfo
    full: float = 0.0  # the highest
    fractional: bool = False

    def note(self, highest: float, fractional: bool) -> None:
        self.full, self.fractional = max(self.full, highest), self.fractional or fractional

    @property
    def in_volts(self) -> bool:
        """A field that is just called "battery" is in volts if it has only ever held small fractions."""
        return self.sensor.unit in _VOLTS or (self.fractional and self.full < _LOW)

    def complaint(self, value: float | str, was_low: bool) -> str | None:
        """The sentence to say, if the battery is low. A flag's `words` say which label means that."""
        sensor = self.sensor
        if isinstance(value, str) or (sensor.unit is None and _LOW_WORD in sensor.words.values()):
            label = value if isinstance(value, str) else f"{value:g}"
            return wording.low_battery(sensor, None) if sensor.words.get(label, label) == _LOW_WORD else None
        self.note(value, value % _FINEST_PERCENT > 0)
        if self.in_volts:  # none at all means that it runs on the mains
            sagged = 0 < value < (_RESTORED if was_low else _SAGGED) * self.full
            return wording.sagging_battery(sensor, value, self.full) if sagged else None
        low = sensor.unit in (None, "%") and value <= (_REPLACED if was_low else _LOW)
        return wording.low_battery(sensor, value) if low else None


class Batteries(Detector):
    """A battery is low if its share or its flag says so, or, lacking those, if its voltage has sagged."""

    def __init__(self) -> None:
        super().__init__()
        self._gauges: dict[str, Gauge] = {}

    def learn(self, lesson: Lesson) -> None:
        """From all the history, since a cell takes months to run down."""
        self._gauges = {name: Gauge(each) for name, each in lesson.sensors.items() if each.role == "battery"}
        for name, gauge in self._gauges.items():
            trace = lesson.history.trace(name, until=lesson.now)
            numbers = trace.numbers[trace.codes == NUMBER]
            gauge.note(float(numbers.max(initial=0)), bool(np.any(numbers % _FINEST_PERCENT)))

    def judge(self, news: News) -> Iterator[Report]:
        for name, sensor in news.sensors.items():
            if sensor.role == "battery":
                gauge = self._gauges.setdefault(name, Gauge(sensor))
                gauge.sensor = sensor
                yield from _changes(gauge, news)


def _changes(gauge: Gauge, news: News) -> Iterator[Report]:
    name = gauge.sensor.name
    key, trace = f"battery {name}", news.traces[name]
    was_low = key in news.troubles
    for row, time in enumerate(trace.times.tolist()):
        value, noticed = trace.value(row), max(time, news.since)
        if value is None or bool(sentence := gauge.complaint(value, was_low)) == was_low:
            continue
        others = _other_gauges(gauge.sensor, news, noticed)
        if not sentence:
            yield Recovery(key, noticed)
        elif gauge.in_volts and any(other.unit not in _VOLTS for other in others):
            continue  # the device knows its own cell better
        else:
            company = [other.name for other in others]
            yield Trouble(
                key=key,
                kind="battery",
                sensor=name,
                since=time,
                noticed=noticed,
                sentence=sentence,
                company=company,
            )
        was_low = not was_low


def _other_gauges(sensor: SensorInfo, news: News, moment: float) -> list[SensorInfo]:
    """A device may give both a share and a flag for its one battery, or be heard by two routes."""
    return [
        other
        for other in news.sensors.values()
        if other.role == "battery"
        and other is not sensor
        and (
            (sensor.device and other.device == sensor.device)
            or (sensor.entity_id and other.entity_id == sensor.entity_id)
        )
        and np.any(news.traces[other.name].times[:1] <= moment)
    ]
