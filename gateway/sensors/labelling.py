"""From a trace to its items, all at once, as a live sensor would label it a reading at a time."""

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids
from gateway.core.readings import NUMBER, UNKNOWN, States, Trace
from gateway.sensors.meaning import Meaning


def label_rows(meaning: Meaning, trace: Trace, *, dead_band: bool = True) -> States:
    """An item for every row. Without the dead band, each row stands alone."""
    numeric = (trace.codes == NUMBER) & meaning.allowed(trace.numbers)
    bins = np.where(numeric, np.searchsorted(meaning.scale.cuts, trace.numbers, "right"), -1).astype(np.int32)
    used = np.flatnonzero(np.bincount(bins[numeric]))
    if dead_band and meaning.dead_band != 0 and len(used) > 1:
        present = trace.codes >= UNKNOWN  # a sensor keeps its bin while it is silent or offline
        bins[present] = _within_dead_band(meaning, trace.numbers[present], bins[present], used.tolist())
    items = [*map(meaning.word, trace.words), *map(meaning.bin, used.tolist())]
    others = np.where(trace.codes == NUMBER, UNKNOWN, trace.codes)
    codes = np.where(numeric, len(trace.words) + np.searchsorted(used, bins), others).astype(np.int32)
    if meaning.info.role == "event":
        items = [meaning.moment(item, "event") for item in items]
    return States(trace.times, codes, items)


def _within_dead_band(meaning: Meaning, numbers: Floats, bins: Ids, used: list[int]) -> Ids:
    """Only a number just under a higher bin depends on the row before, so only those are walked."""
    floors = np.full(len(meaning.scale.bins) + 1, np.inf)
    floors[used] = [meaning.scale.reach(index, meaning.dead_band)[0] for index in used]
    lowest_floor_from = np.minimum.accumulate(floors[::-1])[::-1]
    doubtful = np.flatnonzero((bins[1:] >= 0) & (numbers[1:] >= lowest_floor_from[bins[1:] + 1])) + 1
    floor_of, held, last_row = floors.tolist(), -1, -1
    rows = zip(doubtful.tolist(), numbers[doubtful].tolist(), bins[doubtful].tolist(), strict=True)
    for (row, number, own), plain_before in zip(rows, bins[doubtful - 1].tolist(), strict=True):
        before = held if last_row == row - 1 else plain_before
        held, last_row = before if before > own and number >= floor_of[before] else own, row
        bins[row] = held
    return bins


def entering(meaning: Meaning, rows: States) -> Bools:
    """The rows that change the item. Every event does."""
    entered: Bools = np.diff(rows.codes, prepend=NUMBER) != 0
    return entered | (rows.codes >= 0) if meaning.info.role == "event" else entered


def label(meaning: Meaning, trace: Trace) -> States:
    rows = label_rows(meaning, trace)
    entered = entering(meaning, rows)
    return States(rows.times[entered], rows.codes[entered], rows.items)
