"""Sets of periods. A period includes its start and not its end, and a set is in order with no overlap."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gateway.core.arrays import Bools, Floats

Period = tuple[float, float]

ALWAYS = (-math.inf, math.inf)


def union(periods: Iterable[Period]) -> list[Period]:
    merged: list[Period] = []
    for start, end in sorted(periods):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif start < end:
            merged.append((start, end))
    return merged


def clipped(periods: Iterable[Period], bounds: Period) -> list[Period]:
    cut = ((max(start, bounds[0]), min(end, bounds[1])) for start, end in periods)
    return [(start, end) for start, end in cut if start < end]


def gaps(periods: Sequence[Period], bounds: Period) -> list[Period]:
    """What the periods leave uncovered within the bounds."""
    starts, ends = [-math.inf, *(end for _, end in periods)], [*(start for start, _ in periods), math.inf]
    return clipped(zip(starts, ends, strict=True), bounds)


def within(times: Floats, periods: Sequence[Period]) -> Bools:
    edges_passed = np.searchsorted(np.array(periods, np.float64).ravel(), times, "right")
    inside: Bools = edges_passed % 2 == 1
    return inside


def start_of_last(periods: Sequence[Period], seconds: float) -> float:
    """The moment after which the periods add up to that many seconds, or minus infinity."""
    for start, end in reversed(periods):
        if end - start >= seconds:
            return end - seconds
        seconds -= end - start
    return -math.inf
