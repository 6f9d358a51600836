"""What an item's kind and attributes say about it."""

import math
import re

from gateway.core.items import Item

_RESTING = {
    "off",
    "false",
    "0",
    "no",
    "none",
    "closed",
    "clear",
    "idle",
    "inactive",
    "ok",
    "normal",
    "dry",
    "not_home",
    "away",
    "standby",
}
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
_MEASURED = {*_SAME_QUANTITY.values(), "pressure", "rain", "wind"}
_UNITS = re.compile(
    r"c|f|k|deg|celsius|fahrenheit|kelvin|lux|lx|pct|percent|percentage|raw|ratio|relative|absolute"
    r"|pa|hpa|inhg|mbar|psi|v|mv|w|kw|apparent|reactive|active|mm|in|mph|kmh|ppm"
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def sensor_of(item: Item) -> str:
    return str(item.attributes.get("sensor", item.name))


def device_of(item: Item) -> str:
    return str(item.attributes.get("device", sensor_of(item)))


def field_of(item: Item) -> str:
    return str(item.attributes.get("field", ""))


def label_of(item: Item) -> str:
    return str(item.attributes.get("label", ""))


def is_reading(item: Item) -> bool:
    """Whether it gives a sensor's label, unlike a transition or a bare name."""
    return "label" in item.attributes and item.kind != "transition"


def is_moment(item: Item) -> bool:
    """Whether it happens, and does not hold."""
    return item.kind in ("event", "transition")


def is_bare(item: Item) -> bool:
    """Whether it is only a name, as the things in a basket are."""
    return item.kind == "plain" and "label" not in item.attributes


def is_numeric(item: Item) -> bool:
    return "low" in item.attributes or "high" in item.attributes


def edges_of(item: Item) -> tuple[float, float]:
    """The range of a numeric item's bin."""
    return float(item.attributes.get("low", -math.inf)), float(item.attributes.get("high", math.inf))


def is_middling(item: Item) -> bool:
    """Whether it is a bin with others on both sides."""
    low, high = edges_of(item)
    return -math.inf < low < high < math.inf


def is_lowest(item: Item) -> bool:
    """Whether it is the bin below all edges."""
    return "high" in item.attributes and "low" not in item.attributes


def is_resting(item: Item) -> bool:
    """Whether it is a state whose label says that nothing is happening."""
    return item.kind in ("state", "plain") and label_of(item).lower() in _RESTING


def are_alike(items: list[Item]) -> bool:
    """Whether they are levels of one field in several places, which nobody is surprised to see agree."""
    return all(map(is_numeric, items)) and len(set(map(field_of, items))) == 1


def quantity_of(item: Item) -> tuple[str, str]:
    """What a device's sensors for one quantity share, such as its fields `tempc` and `temperature_F`."""
    device, field = device_of(item), field_of(item)
    words = [_SAME_QUANTITY.get(word.lower(), word.lower()) for word in _WORDS.findall(field)]
    if _MEASURED.isdisjoint(words):
        return device, sensor_of(item)  # `relay_c` and `relay_f` are not one relay in two units
    place = "" if device == field else device  # a table's column is its own device
    return place, " ".join(dict.fromkeys(word for word in words if not _UNITS.fullmatch(word)))


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 9 before 10."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name)]
