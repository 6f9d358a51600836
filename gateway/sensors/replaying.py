"""A history in the window's terms, under one set of bins. Any thread may use it."""

from collections.abc import Iterator
from dataclasses import dataclass

from gateway.core.arrays import Floats
from gateway.core.items import Batch
from gateway.core.readings import SensorInfo, States, Trace
from gateway.history import History
from gateway.sensors import labelling
from gateway.sensors.clock_items import ClockItems
from gateway.sensors.naming import Namer
from gateway.sensors.snapshots import snapshots, ticks_within

# A live tick may come a little late. After a longer gap, nobody was listening.
_LATEST_TICK = 1.5


@dataclass(frozen=True)
class Replayer:
    """Labels traces, and takes snapshots of them."""

    namer: Namer
    clock: ClockItems
    every: float

    def label(self, info: SensorInfo, trace: Trace) -> States:
        return labelling.label(self.namer.meaning_of(info), trace)

    def replay(self, history: History, since: float, until: float) -> Iterator[Batch]:
        """The snapshots that would have been taken in a period, at the multiples of `every`."""
        ticks = ticks_within(since, until, self.every, history.outages)
        after = float(ticks[0]) - self.every if len(ticks) else since
        return snapshots(history, self.namer, self.clock, ticks, after)

    def replay_at(self, history: History, times: Floats, after: float | None = None) -> Iterator[Batch]:
        """One snapshot for each time, even an empty one. `after` is the tick before them, if known."""
        if after is None:
            after = float(times[0]) - _LATEST_TICK * self.every if len(times) else 0.0
        return snapshots(history, self.namer, self.clock, times, after, keep_empty=True)
