"""Scales, which cut the numbers into bins with labels that explain themselves."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, Self

# The dead band, as a share of the bin below. The owner's own edges also get at most a hundredth of the edge.
BAND_OF_WIDTH = 0.1
BAND_OF_EDGE = 0.01


class Bin(NamedTuple):
    """A range of numbers, and its label."""

    label: str
    low: float  # -inf and inf at the open ends; equal to `high` when the bin is one exact value
    high: float


def spell(number: float) -> str:
    """The shortest decimal, with no exponent."""
    return format(Decimal(repr(float(number) + 0.0)).normalize(), "f")


def range_label(low: float, high: float) -> str:
    if low == high:
        return spell(low)
    if low == -math.inf:
        return f"<{spell(high)}"
    return f"{spell(low)}+" if high == math.inf else f"{spell(low)}..{spell(high)}"


def _just_above(number: float) -> float:
    return math.nextafter(number, math.inf)


class Scale:
    """Bin i holds `cuts[i - 1] <= value < cuts[i]`, so a value on an edge goes up."""

    def __init__(
        self, edges: Sequence[float], labels: Sequence[str] | None = None, exact: Sequence[float] = ()
    ) -> None:
        shown = sorted([*{*edges, *exact}, *exact])
        self.cuts = sorted([*{*edges, *exact}, *map(_just_above, exact)])
        bounds = list(zip([-math.inf, *shown], [*shown, math.inf], strict=True))
        labels = labels or [range_label(*pair) for pair in bounds]
        self.bins = [Bin(label, *pair) for label, pair in zip(labels, bounds, strict=True)]
        self._band_of_edge = BAND_OF_EDGE

    @classmethod
    def built_in(cls, edges: Sequence[float] = ()) -> Self:
        """These edges, and a 1-2-5 scale beyond them. Zero and one stand alone there: switches send them."""
        steps = [float(f"{digit}e{power}") for power in range(-6, 13) for digit in (1, 2, 5)]
        first, last = (edges[0], edges[-1]) if edges else (math.inf, -math.inf)
        beyond = [edge for step in steps for edge in (step, -step) if not first <= edge <= last]
        scale = cls([*edges, *beyond], exact=[value for value in (0.0, 1.0) if not first <= value <= last])
        scale._band_of_edge = math.inf
        return scale

    def reach(self, index: int, dead_band: float | None) -> tuple[float, float]:
        """The values that keep a sensor in this bin once it is there."""
        ceiling = self.cuts[index] if index < len(self.cuts) else math.inf
        if index == 0:
            return -math.inf, ceiling
        floor = self.cuts[index - 1]
        if dead_band is None:
            width = min(near.high - near.low for near in self.bins[index - 1 : index + 1])
            dead_band = min(BAND_OF_WIDTH * width, self._band_of_edge * abs(floor) if floor else math.inf)
        return floor - (dead_band if math.isfinite(dead_band) else 0), ceiling


scale_of = lru_cache(maxsize=4096)(Scale)
