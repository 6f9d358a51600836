"""Real recordings with every link between sensors cut, and every rhythm kept.

Each sensor is moved by its own number of whole days, or of weeks if the recording is long, and what passes
the end comes round to the start. Whatever is then found between two sensors is false.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gateway.core.arrays import Floats, Ints, Rows
from gateway.core.calendar import DAY, WEEK
from gateway.core.items import Batch, Item
from gateway.core.readings import States, Trace
from gateway.history import History
from gateway.history.history import MemoryHistory

LONG = 10 * WEEK


@dataclass(frozen=True)
class Shifts:
    """How far each sensor is moved, within the whole days or weeks that follow `start`."""

    start: float
    length: float
    seconds: Mapping[str, float]

    @classmethod
    def drawn(cls, sensors: Iterable[str], start: float, end: float, seed: int) -> Self:
        """No two get the same shift, so if there are more sensors than shifts, some are left out."""
        random, unit = np.random.default_rng(seed), WEEK if end - start >= LONG else DAY
        count = int((end - start) // unit)
        names = random.permutation(sorted(sensors)).tolist()
        return cls(
            start, count * unit, dict(zip(names, (unit * random.permutation(count)).tolist(), strict=False))
        )

    def source(self, sensor: str, times: Floats) -> Floats:
        """The times from which the readings at these times are taken."""
        return self.start + (times - self.start - self.seconds[sensor]) % self.length


def shifted_history(history: History, seed: int) -> History:
    shifts = Shifts.drawn(history.sensors, history.start, history.end, seed)
    end = shifts.start + shifts.length
    traces, states = {}, {}
    for name in shifts.seconds:
        lasts = history.sensors[name].role != "event"
        trace, own = history.trace(name, until=end), history.states(name, until=end)
        times, rows = _moved(trace.times, shifts, name, lasts)
        traces[name] = Trace(times, trace.numbers[rows], trace.codes[rows], trace.words)
        times, rows = _moved(own.times, shifts, name, lasts)
        changed = (np.diff(own.codes[rows], prepend=np.nan) != 0) | (not lasts)
        states[name] = States(times[changed], own.codes[rows][changed], own.items)
    sensors = {name: history.sensors[name] for name in traces}
    return MemoryHistory(sensors, traces, lambda sensor, _: states[sensor.name], end)


def _moved(times: Floats, shifts: Shifts, sensor: str, lasts: bool) -> tuple[Floats, Ints]:
    """The new times in order, and the row that each had. A state that lasts is in force from the start."""
    moved = shifts.start + (times - shifts.start + shifts.seconds[sensor]) % shifts.length
    rows = np.argsort(moved, kind="stable")
    if lasts and len(rows) and moved[rows[0]] > shifts.start:
        return np.append(shifts.start, moved[rows]), np.append(rows[-1], rows)
    return moved[rows], rows


def shifted_transactions(batches: Sequence[Batch], seed: int) -> Batch:
    """The same transactions' times and clock items, each with its sensors' items from other days."""
    positions: dict[str, int] = {}
    items: list[Item] = []
    codes = []
    for batch in batches:
        for item in batch.items:
            if positions.setdefault(item.name, len(items)) == len(items):
                items.append(item)
        codes.append(np.array([positions[item.name] for item in batch.items], np.int32)[batch.rows.items])
    code, times = np.concatenate(codes), np.concatenate([batch.times for batch in batches])
    row = np.repeat(np.arange(len(times)), np.concatenate([np.diff(batch.rows.offsets) for batch in batches]))
    sensors = np.array(["" if item.kind == "clock" else item.attributes["sensor"] for item in items])
    shifts = Shifts.drawn(set(sensors.tolist()) - {""}, times[0], times[-1], seed)
    kept = times[times < shifts.start + shifts.length]
    half_step = np.median(np.diff(times)) / 2

    new_rows, new_codes = [], []
    for sensor in ["", *shifts.seconds]:
        wanted = shifts.source(sensor, kept) if sensor else kept
        source = np.searchsorted(times, wanted - half_step).clip(max=len(times) - 1)
        exists = np.abs(times[source] - wanted) <= half_step
        for item in np.flatnonzero(sensors == sensor):
            has = np.bincount(row[code == item], minlength=len(times)) > 0
            new_rows.append(np.flatnonzero(has[source] & exists))
            new_codes.append(np.full(len(new_rows[-1]), item, np.int32))
    row, code = np.concatenate(new_rows), np.concatenate(new_codes)
    offsets = np.append(0, np.cumsum(np.bincount(row, minlength=len(kept))))
    return Batch(items, Rows(offsets, code[np.argsort(row, kind="stable")]), kept)
