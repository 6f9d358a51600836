"""What an item's name and attributes say about it."""

import re

from gateway.core.items import Item

DEVICE = "device"  # the sensor of the item that says who sent a message

_RESTING = {"off", "false", "0", "no", "none", "closed", "clear", "idle", "inactive", "ok", "normal", "dry"}
_SAME_QUANTITY = {
    "temp": "temperature",
    "tempc": "temperature",
    "tempf": "temperature",
    "tempk": "temperature",
    "tc": "temperature",
    "tf": "temperature",
    "hum": "humidity",
    "rh": "humidity",
    "ah": "humidity",
    "lux": "illuminance",
    "batt": "battery",
    "current": "power",
}
_UNITS = re.compile(
    r"c|f|k|deg|celsius|fahrenheit|kelvin|lux|lx|pct|percent|percentage|raw|ratio|relative|absolute"
    r"|pa|hpa|inhg|mbar|psi|v|mv|w|kw|apparent|reactive|active|mm|in|mph|kmh|ppm"
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def sensor_of(item: Item) -> str:
    return str(item.attributes.get("sensor", item.name))


def device_of(item: Item) -> str:
    return str(item.attributes.get("device", sensor_of(item)))


def is_reading(item: Item) -> bool:
    """Whether it gives a sensor's label, unlike a transition or a plain name."""
    return item.name.startswith(f"{sensor_of(item)}=")


def is_plain(item: Item) -> bool:
    return sensor_of(item) == item.name


def is_clock(item: Item) -> bool:
    return item.name.startswith("clock.")


def is_numeric(item: Item) -> bool:
    return "low" in item.attributes or "high" in item.attributes


def dullness(item: Item) -> float:
    """1 for a label that says nothing is happening, or a transition; a half for a middling level; else 0."""
    label = str(item.attributes.get("label", "")).lower()
    if label in _RESTING or item.name.startswith(f"{sensor_of(item)}->"):
        return 1.0
    low, high = item.attributes.get("low"), item.attributes.get("high")
    return 0.5 if low is not None and high is not None and low != high else 0.0


def are_alike(items: list[Item]) -> bool:
    """Whether they are levels of one field in several places, which nobody is surprised to see agree."""
    return all(map(is_numeric, items)) and len({item.attributes.get("field") for item in items}) == 1


def quantity_of(sensor: str) -> str:
    """A name that the sensors for one quantity share, such as `attic.tempc` and `attic.temperature_F`."""
    place, _, field = sensor.rpartition(".")
    words = [_SAME_QUANTITY.get(word.lower(), word.lower()) for word in _WORDS.findall(field)]
    if {*_SAME_QUANTITY.values(), "pressure", "rain", "wind"}.isdisjoint(words):
        return sensor  # `relay_c` and `relay_f` are not one relay in two units
    return f"{place}.{' '.join(dict.fromkeys(word for word in words if not _UNITS.fullmatch(word)))}"


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 9 before 10."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name)]
