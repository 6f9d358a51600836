"""Sensors, values and lengths of time in an owner's words. The results are plain text."""

import math
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.core.items import Item
    from gateway.core.readings import SensorInfo

# Each unit of time, its seconds, and the length from which the next one reads better.
_UNITS = (("s", 1, 100), ("minute", 60, 100 * 60), ("hour", 3_600, 48 * 3_600), ("day", 86_400, math.inf))
_JOINED_UNITS = ("%",)
_VERBS = {
    "on": "turns on",
    "off": "turns off",
    "open": "opens",
    "closed": "closes",
    "locked": "locks",
    "unlocked": "unlocks",
    "detected": "is triggered",
    "clear": "clears",
    "home": "comes home",
    "not_home": "leaves home",
}


def number(value: float, digits: int = 3) -> str:
    """Rounded to that many significant digits, but never within its whole part."""
    if not value or not math.isfinite(value):
        return f"{value + 0.0:g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def with_unit(text: str, unit: str | None) -> str:
    return f"{text}{'' if unit in _JOINED_UNITS else ' '}{unit}" if unit else text


def amount(value: float, sensor: "SensorInfo", digits: int = 3) -> str:
    return with_unit(number(value, digits), sensor.unit)


def state(item: "Item", sensor: "SensorInfo") -> str:
    """An item's label as the owner would say it: "open", or "18 to 24 °C"."""
    label = str(item.attributes["label"])
    low, high = item.attributes.get("low"), item.attributes.get("high")
    if label in sensor.words or (low is None and high is None) or label[0].isalpha():
        return sensor.words.get(label, label)
    lowest, highest = (number(float(edge or 0), digits=8) for edge in (low, high))
    if low is None:
        return f"below {with_unit(highest, sensor.unit)}"
    if high is None:
        return f"{with_unit(lowest, sensor.unit)} or more"
    return with_unit(lowest if low == high else f"{lowest} to {highest}", sensor.unit)


def becoming(word: str) -> str:
    """Entering a state, as a verb: "opens", "turns on" or "becomes low"."""
    return _VERBS.get(word, f"becomes {word}")


def length(seconds: float, *, at_most: bool = False) -> str:
    """A length of time in one unit: "45 s", "a minute", "3 hours". `at_most` rounds it up."""
    unit, size = next((unit, size) for unit, size, limit in _UNITS if seconds < limit)
    if seconds == _UNITS[1][1]:
        return "a minute"
    whole = max(math.ceil(seconds / size) if at_most else round(seconds / size), 1)
    return f"{whole:,} {unit}{'' if unit == 's' or whole == 1 else 's'}"


def time_of_day(seconds: float) -> str:
    """Seconds after midnight, as "06:45"."""
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours % 24:02}:{minutes:02}"


def moment(when: datetime) -> str:
    """A local time, as "14:05 on 6 March"."""
    return f"{when:%H:%M} on {when.day} {when:%B}"


def moment_with_year(when: datetime) -> str:
    return f"{moment(when)} {when.year}"
