"""A number that goes far and comes back within a tick, such as 0, 2000, 0 W, counts as a transition."""

from dataclasses import dataclass
from typing import Any


@dataclass(slots=True)
class Excursion:
    """The numbers with which a sensor entered a bin since the last tick, and the one before them."""

    before: float
    lowest: float
    highest: float


def is_peak(highest: Any, before: Any, after: Any) -> Any:
    """More than double both ends, so that noise around an edge is no pulse. It takes numbers or arrays."""
    return (highest > before + abs(before)) & (highest > after + abs(after))


def is_dip(lowest: Any, before: Any, after: Any) -> Any:
    return (lowest < before - abs(before) / 2) & (lowest < after - abs(after) / 2)
