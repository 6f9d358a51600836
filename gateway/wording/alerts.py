"""The sentences of alerts. Times come in as text, since only the caller knows the zone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from gateway.wording.readings import amount, length, moment, number, time_of_day, title
from gateway.wording.sentences import counted

if TYPE_CHECKING:
    from gateway.api.alerts import AlertKind
    from gateway.core.readings import SensorInfo

_MOST_NAMED = 3
_USUAL_DIGITS, _MOST_DIGITS = 3, 7


def long_spell(
    kind: "AlertKind",
    sensor: "SensorInfo",
    value: float | str | None,
    since: str,
    longest: float | None,
    other: float | str | None,
) -> str:
    """`other` is the sensor's other state, if it has just two.

    Without `longest`, the sensor is in steady use, and has been still for longer only while people were out.
    """
    name = title(sensor)
    if longest is None:
        still = "has not been heard" if sensor.role == "event" else f"has stayed {_state(sensor, value)}"
        return f"{name} {still} since {since}. It is usually used several times a day when someone is about."
    most = length(longest, at_most=True)
    if kind == "stuck":
        reading = _state(sensor, value)
        return f"{name} has read exactly {reading} since {since}. It usually changes within {most}."
    if sensor.role == "event":
        return f"{name} has not been heard since {since}. It is usually heard again within {most}."
    if kind == "quiet":
        return f"{name} has stayed {_state(sensor, value)} since {since}. It usually changes within {most}."
    usually = "That usually ends" if other is None else f"It is usually {_state(sensor, other)} again"
    return f"{name} has been {_state(sensor, value)} since {since}. {usually} within {most}."


def still_place(sensors: Sequence["SensorInfo"], since: str, longest: float) -> str:
    subject = (
        f"{title(sensors[0])} has not changed" if len(sensors) == 1 else "No sensor has changed its state"
    )
    return f"{subject} since {since}. There is usually a change within {length(longest, at_most=True)}."


def missed_habit(
    cause: str, outcome: str, within: float, misses: int, since: str, held: int, occasions: int
) -> str:
    return (
        f"Usually after {cause}, {outcome} within {length(within, at_most=True)} "
        f"({held:,} of {occasions:,} times). That has failed {misses:,} times in a row since {since}."
    )


def missed_routine(action: str, at: float, misses: int, since: str, held: int, occasions: int) -> str:
    return (
        f"Usually {action} at about {time_of_day(at)} ({held:,} of {occasions:,} days). "
        f"That has failed {misses:,} days in a row since {since}."
    )


def flapping(sensor: "SensorInfo", changes: int, since: str, busiest: int, period: float) -> str:
    return (
        f"{title(sensor)} has changed {changes:,} times since {since}. "
        f"It usually changes no more than {_times(busiest)} in {length(period)}."
    )


def away(kind: "AlertKind", sensors: Sequence["SensorInfo"], since: str) -> str:
    """A device is named in place of its sensors when several of them are away."""
    by_device: dict[str, list[SensorInfo]] = {}
    for sensor in sensors:
        by_device.setdefault(sensor.device or sensor.name, []).append(sensor)
    names = [device if len(own) > 1 else title(own[0]) for device, own in by_device.items()]
    has = "has" if len(names) == 1 else "have"
    if kind == "offline":
        return f"{_listed(names)} {has} been offline since {since}."
    return f"{_listed(names)} {has} stopped reporting. The reports were overdue at {since}."


def low_battery(sensor: "SensorInfo", percent: float | None) -> str:
    level = "low" if percent is None else f"down to {number(percent)}%"
    return f"{_battery(sensor)} is {level}."


def sagging_battery(sensor: "SensorInfo", voltage: float, full: float) -> str:
    volts = sensor if sensor.unit in ("V", "mV") else replace(sensor, unit="V")
    return f"{_battery(sensor)} is down to {amount(voltage, volts)}, from {amount(full, volts)}."


def _battery(sensor: "SensorInfo") -> str:
    return f"The battery of {sensor.device if sensor.field and sensor.device else title(sensor)}"


def unusual_level(
    sensor: "SensorInfo", value: float, mean: float, since: str, usual: tuple[float, float]
) -> str:
    lowest, highest = usual
    digits = _digits_to_tell(value, mean)
    reading = amount(value, sensor, digits)
    opening = f"{title(sensor)} has been {_side(value, mean)} since {since}, and reads {reading}."
    if lowest == highest or lowest <= value <= highest:
        return f"{opening} It usually averages {amount(mean, sensor, digits)}."
    return f"{opening} It is usually between {number(lowest, digits)} and {amount(highest, sensor, digits)}."


def unusual_for_hour(sensor: "SensorInfo", value: float, expected: float, since: str) -> str:
    digits = _digits_to_tell(value, expected)
    return (
        f"{title(sensor)} has been {_side(value, expected)} for the time of day since {since}, and reads "
        f"{amount(value, sensor, digits)}. "
        f"At this hour it is usually about {amount(expected, sensor, digits)}."
    )


def broken_relation(
    sensor: "SensorInfo", value: float, expected: float, since: str, others: Sequence["SensorInfo"]
) -> str:
    digits = _digits_to_tell(value, expected)
    company = _listed([title(other) for other in others]) if others else "the other readings"
    return (
        f"{title(sensor)} has been out of step with {company} since {since}. It reads "
        f"{amount(value, sensor, digits)}, where about {amount(expected, sensor, digits)} would be expected."
    )


def others_too(count: int) -> str:
    return "One other sensor is affected too." if count == 1 else f"{count:,} other sensors are affected too."


def learning(subject: str, sensors: int, seconds_left: float | None) -> str:
    """With no time left to give, the baseline is pinned and no more will be learnt."""
    whose = counted(sensors, "sensor")
    if seconds_left is None:
        return f"The baseline has too few readings to learn {subject} for {whose}."
    return f"Still learning {subject} for {whose}. That takes about {length(seconds_left)} more."


def newcomers(sensors: int, pinned: bool) -> str:
    if pinned:
        return f"The baseline has no readings of {counted(sensors, 'sensor')}, so nothing is learnt of them."
    return (
        f"Still learning {counted(sensors, 'new sensor')}. "
        "Usual ranges take a day, habits 4 days, and how long states last a week."
    )


def awaiting_baseline(until: datetime) -> str:
    return f"Still gathering the baseline, until {moment(until)}. Only batteries and lost sensors are judged."


def _state(sensor: "SensorInfo", value: float | str | None) -> str:
    if isinstance(value, str):
        return sensor.words.get(value, value)
    return amount(value or 0.0, sensor, _MOST_DIGITS)


def _side(value: float, expected: float) -> str:
    return "high" if value > expected else "low"


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _digits_to_tell(value: float, other: float) -> int:
    """Enough for the two to look different."""
    if not value or value == other:
        return _USUAL_DIGITS
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(value - other))) + 2
    return min(max(needed, _USUAL_DIGITS), _MOST_DIGITS)
