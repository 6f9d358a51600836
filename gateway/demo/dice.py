"""The random processes that the simulated house is made of."""

import math
import random


class Spell:
    """Something that is on for a while and off for a while. The lengths are averages, in minutes."""

    def __init__(self, chance: random.Random, on: float, off: float) -> None:
        self._chance = chance
        self._lengths = off, on
        self._on = False
        self._left = chance.uniform(0, off)

    def step(self, eagerness: float = 1.0) -> bool:
        """Move on a minute. Eagerness shortens the wait for the next spell."""
        self._left -= 1 if self._on else eagerness
        if self._left <= 0:
            self._on = not self._on
            self._left = self._lengths[self._on] * self._chance.uniform(0.3, 1.7)
        return self._on


class Drift:
    """A quantity that wanders around zero, `spread` to either side, and forgets in `memory` minutes."""

    def __init__(self, chance: random.Random, spread: float, memory: float) -> None:
        self._chance = chance
        self._keep = 1 - 1 / memory
        self._noise = spread * math.sqrt(1 - self._keep**2)
        self._value = 0.0

    def step(self) -> float:
        self._value = self._value * self._keep + self._chance.gauss(0, self._noise)
        return self._value
