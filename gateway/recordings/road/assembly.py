"""A table's readings as transactions that are no snapshots: by row, or by message."""

from collections.abc import Iterator, Sequence

import numpy as np

from gateway.core.arrays import Rows
from gateway.core.items import Batch, Item
from gateway.core.readings import States
from gateway.sensors.clock_items import ClockItems
from gateway.sensors.snapshots import BatchMaker


def by_row(columns: Sequence[States], clock: ClockItems | None) -> Iterator[Batch]:
    """The columns share their rows, and each row is a transaction."""
    maker = BatchMaker(clock)
    placed = [(maker.place(each.items), each.codes) for each in columns]
    times = columns[0].times
    for part in maker.parts(len(times), len(columns)):
        yield maker.batch(times[part], [positions[codes[part]] for positions, codes in placed])


def by_message(series: Sequence[tuple[Item, States]], timed: bool) -> Iterator[Batch]:
    """One transaction for each sender and time."""
    maker = BatchMaker(None)
    times, senders, codes = [], [], []
    for sender, rows in series:
        known = rows.codes >= 0
        times.append(rows.times[known])
        senders.append(np.full(len(times[-1]), maker.place([sender])[0]))
        codes.append(maker.place(rows.items)[rows.codes[known]])
    time, device, code = np.concatenate(times), np.concatenate(senders), np.concatenate(codes)
    order = np.lexsort((device, time))
    time, device, code = time[order], device[order], code[order]
    starts = np.flatnonzero((np.diff(time, prepend=-np.inf) != 0) | (np.diff(device, prepend=-1) != 0))
    offsets = np.append(starts + np.arange(len(starts)), len(code) + len(starts))
    yield Batch(
        list(maker.positions), Rows(offsets, np.insert(code, starts, device[starts])), time[starts] * timed
    )
