"""How the history is read, wherever it is kept."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from gateway.core.readings import SensorInfo, States, Trace


class History(Protocol):
    """The history as it stood at one moment. It is safe to read from any thread."""

    @property
    def start(self) -> float:
        """The time of the oldest reading, or `end` if there is none."""

    @property
    def end(self) -> float:
        """The time up to which everything is known: a daemon's now, or a recording's last reading."""

    @property
    def sensors(self) -> Mapping[str, SensorInfo]: ...

    @property
    def outages(self) -> Sequence[tuple[float, float]]:
        """The periods in which nobody was listening, so that no reading says nothing of the sensors."""

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        """A sensor's rows before `until`, from the one that is in force at `since`."""

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        """The same rows as changes of item, under today's bins."""
