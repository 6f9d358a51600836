"""What an item's kind and attributes say about it."""

import math
import re

from gateway.core import states
from gateway.core.items import Item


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


def is_range(item: Item) -> bool:
    """Whether it is a bin, unlike a word or an exact value such as a switch's 0 and 1."""
    return item.attributes.get("low") != item.attributes.get("high")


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
    """Whether its label says that nothing is happening, or that something has stopped."""
    return item.kind != "event" and states.is_resting(label_of(item))


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts 9 before 10."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name)]
