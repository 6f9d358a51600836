"""Batteries that are running out."""

from collections.abc import Iterator

from gateway.core.readings import SensorInfo
from gateway.findings.alerts.trouble import Detector, News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

# In percent. A reading wavers with the cold, so the alert ends only well above where it begins.
_LOW, _REPLACED = 15, 40
_LOW_WORD = "low"


class Batteries(Detector):
    """A battery is low if its share or its flag says so. A voltage says nothing without the cell's kind."""

    def judge(self, news: News) -> Iterator[Report]:
        for name, sensor in news.sensors.items():
            if sensor.role != "battery":
                continue
            key, trace = f"battery {name}", news.traces[name]
            was_low = key in news.troubles
            for row, time in enumerate(trace.times.tolist()):
                value, noticed = trace.value(row), max(time, news.since)
                if value is None or _is_low(sensor, value, was_low) == was_low:
                    continue
                was_low = not was_low
                if not was_low:
                    yield Recovery(key, noticed)
                    continue
                yield Trouble(
                    key=key,
                    kind="battery",
                    sensor=name,
                    since=time,
                    noticed=noticed,
                    sentence=wording.low_battery(sensor, None if _is_flag(sensor, value) else float(value)),
                    company=_other_gauges(sensor, news),
                )


def _is_flag(sensor: SensorInfo, value: float | str) -> bool:
    """A flag's `words` say which of its labels means "low"."""
    return isinstance(value, str) or (sensor.unit is None and _LOW_WORD in sensor.words.values())


def _is_low(sensor: SensorInfo, value: float | str, was_low: bool) -> bool:
    if _is_flag(sensor, value):
        label = value if isinstance(value, str) else f"{value:g}"
        return sensor.words.get(label, label) == _LOW_WORD
    return sensor.unit in (None, "%") and float(value) <= (_REPLACED if was_low else _LOW)


def _other_gauges(sensor: SensorInfo, news: News) -> list[str]:
    """A device may give both a share and a flag for its one battery, or be heard by two routes."""
    return [
        other.name
        for other in news.sensors.values()
        if other.role == "battery"
        and other is not sensor
        and (
            (sensor.device and other.device == sensor.device)
            or (sensor.entity_id and other.entity_id == sensor.entity_id)
        )
        and len(news.traces[other.name].times)
    ]
