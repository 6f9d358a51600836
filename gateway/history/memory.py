"""A history that is whole in memory, as a recording's is."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gateway.core.readings import SensorInfo, States, Trace


@dataclass(frozen=True)
class MemoryHistory:
    """`label` is the sensor policy's way from a trace to its items."""

    sensors: Mapping[str, SensorInfo]
    traces: Mapping[str, Trace]
    label: Callable[[SensorInfo, Trace], States]
    end: float
    outages: Sequence[tuple[float, float]] = ()

    @property
    def start(self) -> float:
        return min(
            (float(each.times[0]) for each in self.traces.values() if len(each.times)), default=self.end
        )

    def trace(self, name: str, since: float = -math.inf, until: float = math.inf) -> Trace:
        return self.traces[name].between(since, until)

    def states(self, name: str, since: float = -math.inf, until: float = math.inf) -> States:
        return self.label(self.sensors[name], self.traces[name]).between(since, until)


def _unlabelled(sensor: SensorInfo, trace: Trace) -> States:
    raise KeyError(sensor.name)


NO_HISTORY = MemoryHistory({}, {}, _unlabelled, 0.0)
