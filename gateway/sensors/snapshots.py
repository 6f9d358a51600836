"""From traces to items and transactions, as a listening gateway would have made them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints, Rows, rows_of_sizes
from gateway.core.items import Batch, Item
from gateway.core.readings import NUMBER, OFFLINE, UNKNOWN, SensorInfo, States, Trace
from gateway.history import History
from gateway.sensors.items import ClockItems, Meaning, Namer
from gateway.sensors.sensor import is_dip, is_peak

# Resource limits. A batch holds about this many items, which bounds the memory that making it takes.
BATCH_ITEMS = 500_000
_LEAST_ROWS = 1_000
NO_ITEM = -1

# A live tick may come a little late. After a longer gap, nobody was listening.
_LATEST_TICK = 1.5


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
    floors[used] = [meaning.scale.holding_range(index, meaning.dead_band)[0] for index in used]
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


class BatchMaker:
    """Puts columns of items together as transactions. Without a clock, they have no times."""

    def __init__(self, clock: ClockItems | None, *, keep_empty: bool = True) -> None:
        self._clock, self._keep_empty = clock, keep_empty
        self.positions: dict[Item, int] = {}

    def place(self, items: Sequence[Item]) -> Ids:
        """The position of each item in the batches. Every negative code then maps to NO_ITEM."""
        positions = [self.positions.setdefault(item, len(self.positions)) for item in items]
        return np.array(positions + [NO_ITEM] * -OFFLINE, np.int32)

    @staticmethod
    def parts(rows: int, columns: int) -> Iterator[slice]:
        size = max(_LEAST_ROWS, BATCH_ITEMS // max(columns, 1))
        return (slice(start, start + size) for start in range(0, rows, size))

    def batch(self, times: Floats, columns: list[Ids], moments: tuple[Ints, Ids] | None = None) -> Batch:
        """`moments` are further items: the row of each, rising, and its position."""
        clock = np.empty((len(times), 0), np.int32)
        if self._clock:
            clock = self.place(self._clock.items)[self._clock.codes(times)]
        table = np.column_stack([*columns, clock])
        present = table != NO_ITEM
        kept = np.ones(len(times), np.bool_)
        moment_rows, moment_items = moments or (np.empty(0, np.int64), np.empty(0, np.int32))
        if not self._keep_empty:
            kept = present[:, : len(columns)].any(axis=1)
            kept[moment_rows] = True
            present &= kept[:, None]
        sizes, codes = present.sum(axis=1), table[present]
        if moments:
            codes = np.insert(codes, np.cumsum(sizes)[moment_rows], moment_items)
            sizes += np.bincount(moment_rows, minlength=len(times))
        return Batch(list(self.positions), rows_of_sizes(sizes[kept], codes), times[kept] * bool(self._clock))


def snapshots(
    history: History,
    namer: Namer,
    clock: ClockItems | None,
    ticks: Floats,
    after: float = -np.inf,
    *,
    keep_empty: bool = False,
) -> Iterator[Batch]:
    """One at each tick, under the namer's bins. What happened up to `after` belongs to an earlier tick."""
    if not len(ticks):
        return
    maker = BatchMaker(clock, keep_empty=keep_empty)
    held: list[tuple[Floats, Ids]] = []
    when, what = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
    for name, info in history.sensors.items():
        if not info.makes_items:
            continue
        meaning = namer.meaning_of(info)
        trace = history.trace(name, after, float(np.nextafter(ticks[-1], np.inf)))
        rows = label_rows(meaning, trace)
        if info.role == "state":
            entered = entering(meaning, rows)
            placed = maker.place(rows.items)[rows.codes[entered]]
            held.append((rows.times[entered], np.insert(placed, 0, NO_ITEM)))
        momentary = (
            np.flatnonzero(rows.codes >= 0) if info.role == "event" else _transitions(trace, rows, ticks)
        )
        momentary = momentary[rows.times[momentary] > after]
        codes, code_of = np.unique(rows.codes[momentary], return_inverse=True)
        when.append(np.searchsorted(ticks, rows.times[momentary]))
        what.append(maker.place(_moments(meaning, (rows.items[code] for code in codes)))[code_of])
    order = np.argsort(np.concatenate(when), kind="stable")
    moment_ticks, moments = np.concatenate(when)[order], np.concatenate(what)[order]
    for part in maker.parts(len(ticks), len(held)):
        within = slice(*np.searchsorted(moment_ticks, (part.start, part.stop)))
        columns = [items[np.searchsorted(times, ticks[part], "right")] for times, items in held]
        if batch := maker.batch(ticks[part], columns, (moment_ticks[within] - part.start, moments[within])):
            yield batch


def _moments(meaning: Meaning, items: Iterable[Item]) -> list[Item]:
    return [item if item.kind == "event" else meaning.moment(item, "transition") for item in items]


def _transitions(trace: Trace, rows: States, ticks: Floats) -> Ints:
    """The rows that enter a label from another while the sensor is a switch, and then those of its pulses."""
    known = np.flatnonzero(rows.codes >= 0)
    entries: Ints = known[np.diff(rows.codes[known], prepend=NO_ITEM) != 0]
    numbers = trace.numbers[known]
    measured = known[~np.isnan(numbers) & (numbers != 0) & (numbers != 1)]
    if not len(measured):
        return entries[1:]
    switching = max(int(np.searchsorted(entries, measured[0])), 1)
    return np.concatenate((entries[1:switching], _pulses(trace, entries[switching - 1 :], ticks)))


def _pulses(trace: Trace, entries: Ints, ticks: Floats) -> Ints:
    """The first entry only gives the number before the others."""
    entries = entries[~np.isnan(trace.numbers[entries])]
    if len(entries) < 3:  # a pulse leaves a bin and comes back
        return entries[:0]
    anchors, later = trace.numbers[entries], entries[1:]
    first = np.diff(np.searchsorted(ticks, trace.times[later]), prepend=-1) != 0
    starts, tick_of = np.flatnonzero(first), np.cumsum(first) - 1
    before, after = anchors[starts], anchors[np.append(starts[1:], len(later))]
    found = np.zeros(len(later), np.bool_)
    for extreme, is_pulse in ((np.maximum, is_peak), (np.minimum, is_dip)):
        furthest = extreme.reduceat(anchors[1:], starts)
        found |= is_pulse(furthest, before, after)[tick_of] & (anchors[1:] == furthest[tick_of])
    return later[found]


def ticks_within(since: float, until: float, every: float, outages: Sequence[tuple[float, float]]) -> Floats:
    """The multiples of `every` from `since` and before `until`, except while nobody listened."""
    runs: list[Floats] = [np.empty(0)]
    for start, stop in [*sorted(outages), (until, until)]:
        # The tick that follows the last reading before an outage still shows it.
        end = min(start + every, stop, until)
        runs.append(np.arange(math.ceil(since / every), math.ceil(end / every), dtype=np.float64))
        since = max(since, stop)
    return np.concatenate(runs) * every


@dataclass(frozen=True)
class Replayer:
    """Labels traces, and takes snapshots of them."""

    namer: Namer
    clock: ClockItems
    every: float

    def label(self, info: SensorInfo, trace: Trace) -> States:
        return label(self.namer.meaning_of(info), trace)

    def replay_at(self, history: History, times: Floats) -> Iterator[Batch]:
        """One snapshot for each time, even an empty one."""
        after = float(times[0]) - _LATEST_TICK * self.every if len(times) else 0.0
        return snapshots(history, self.namer, self.clock, times, after, keep_empty=True)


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
