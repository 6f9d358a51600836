"""A stretch of the stream as one time series for each item, grouped by sensor."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints, Rows, Words
from gateway.core.calendar import Calendar
from gateway.core.items import Item
from gateway.findings.roles import sampled
from gateway.findings.stats import bits, days, meanings
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.window import View

# Resource limits.
_MAX_ITEMS = 8192  # every pair is counted, so time grows with the square. It holds 1,000 sensors of 8 labels
_BITMAP_COPIES = 3  # a query holds its items' bitmaps, where they switch, and where sensors are known
_BITMAP_SHARE = 0.75  # of a query's memory. The rest is for working arrays

# Tuned on simulated streams and the public recordings.
# An item that arrives as a name does not say whether it is a state. It is taken for one, and so for unknown
# while its sensor has no label, if that sensor keeps a label for this many transactions on average.
STATE_RUN = 8
_USUAL = 0.6  # a label that holds for more of the time is its sensor's usual state
_CENTRAL = 0.2  # a bin is in the middle if the shares of time below and above it differ by no more
_IRREGULAR_SHARE = 0.02  # readings come in rounds if no more of the changes come sooner than a round apart
_MIN_CHANGES = 100  # fewer may be evenly spaced by their own nature


@dataclass(frozen=True)
class Series:
    """Items are known by their position here. An itemset is a row of positions."""

    ids: Ids  # in the view
    items: list[Item]
    bitmaps: Words
    times: Floats
    rows: Words  # the transactions that take part
    calendar: Calendar

    @classmethod
    def load(cls, views: Sequence[View], ids: Ids, calendar: Calendar) -> Self:
        """The views' transactions, end to end. Items go by name, so the order of arrival does not matter."""
        known = views[0].items
        ordered = np.array(sorted(ids, key=lambda id_: meanings.natural_order(known[id_].name)), np.int32)
        bitmaps = bits.joined([view.bitmaps(ordered) for view in views], [len(view) for view in views])
        times = np.concatenate([view.times for view in views])
        rows = bits.pack(np.ones(len(times), np.bool_))
        return cls(ordered, [known[id_] for id_ in ordered], bitmaps, times, rows, calendar)

    def __len__(self) -> int:
        return self._length

    def within(self, rows: Words) -> Self:
        """Only these transactions, of which there must be one."""
        first, last = np.flatnonzero(rows)[[0, -1]]
        words = slice(first, last + 1)
        times = self.times[first * 64 : (last + 1) * 64]
        return replace(self, bitmaps=self.bitmaps[:, words] & rows[words], times=times, rows=rows[words])

    def only(self, itemset: Ints) -> Self:
        """These items first, in this order, and then only their sensors' other items."""
        others = np.setdiff1d(np.flatnonzero(np.isin(self.sensors, self.sensors[itemset])), itemset)
        kept = np.concatenate([itemset, others, np.setdiff1d(self.senders, [*itemset, *others])]).astype(
            np.int64
        )
        return replace(
            self, ids=self.ids[kept], items=[self.items[at] for at in kept], bitmaps=self.bitmaps[kept]
        )

    def by_device(self) -> Self:
        """Put each device's messages together: a reading repeats that device's last, not the stream's."""
        if not self.senders:
            return self
        sender = np.zeros(len(self.times), np.int32)
        for item in self.senders:
            sender[bits.unpack(self.bitmaps[item], len(self.times))] = item + 1
        order = np.argsort(sender, kind="stable")

        def reorder(bitmaps: Words) -> Words:
            return bits.pack(bits.unpack(bitmaps, len(order)).take(order, axis=-1))

        bitmaps = np.empty_like(self.bitmaps)
        for batch in bits.batches(len(bitmaps), len(order)):
            bitmaps[batch] = reorder(self.bitmaps[batch])
        return replace(self, bitmaps=bitmaps, times=self.times[order], rows=reorder(self.rows))

    def names(self, itemset: Ints) -> list[str]:
        return sorted(self.items[item].name for item in itemset)

    def sensor_names(self, itemset: Ints) -> list[str]:
        """In the order of the items. The clock is no sensor."""
        return [meanings.sensor_of(self.items[item]) for item in itemset if not self.is_clock[item]]

    def holding(self, itemsets: Ints) -> Words:
        """For each itemset, the transactions that have all of it."""
        return self._all_of(self.bitmaps, itemsets)

    def known(self, itemsets: Ints) -> Words:
        """For each itemset, the transactions in which none of its sensors is unknown."""
        bitmaps, positions = self._known
        return self._all_of(bitmaps, positions[itemsets])

    def chances(self, items: Ints) -> Words:
        """For each item, the transactions at which it could have switched."""
        bitmaps, positions = self._beats
        return bitmaps[positions[items]]

    def passes(self, constraint: Constraint, itemsets: Ints) -> Bools:
        offsets = np.arange(len(itemsets) + 1) * itemsets.shape[1]
        return constraint.passes(Rows(offsets, np.sort(self.ids[itemsets], axis=1).ravel()))

    @cached_property
    def local_times(self) -> Ints:
        """What the wall clock read, in whole seconds."""
        return self.calendar.local(self.times).astype(np.int64)

    @cached_property
    def counts(self) -> Ints:
        return bits.count(self.bitmaps)

    @cached_property
    def runs(self) -> Ints:
        return np.array([bits.runs(bitmap) for bitmap in self.bitmaps], np.int64)

    @cached_property
    def is_held(self) -> Bools:
        """By item: whether it comes in fewer runs than independent draws would."""
        return np.less(self.runs, self.counts * (1 - self.counts / len(self)))

    @cached_property
    def known_counts(self) -> Ints:
        """By item: the transactions in which its sensor is known."""
        bitmaps, positions = self._known
        return bits.count(bitmaps)[positions]

    @cached_property
    def is_clock(self) -> Bools:
        return np.array([item.kind == "clock" for item in self.items], np.bool_)

    @cached_property
    def is_usual(self) -> Bools:
        usual: Bools = self.counts > _USUAL * self.known_counts
        return usual

    @cached_property
    def sides(self) -> Floats:
        """By item: 1 for a high bin, -1 for a low one, and 0 for one in the middle or for no bin."""
        sides = np.zeros(len(self.items))
        for labels in self.labels.values():
            if bins := [label for label in labels if meanings.is_numeric(self.items[label])]:
                bins.sort(key=lambda label: meanings.edges_of(self.items[label]))
                shares = self.counts[bins] / max(self.counts[bins].sum(), 1)
                heights = 2 * np.cumsum(shares) - shares - 1  # the time in lower bins, less that in higher
                is_central = np.abs(heights) <= _CENTRAL
                is_central[[0, -1]] = False
                sides[bins] = np.where(is_central, 0, np.sign(heights))
        return sides

    @cached_property
    def senders(self) -> list[int]:
        """The items that name a message's device, in `message` mode."""
        return [at for at, item in enumerate(self.items) if item.kind == "sender"]

    @cached_property
    def sensors(self) -> Ints:
        """By item: its sensor's number, which is the position of that sensor's first item."""
        first: dict[str, int] = {}
        numbers = [first.setdefault(meanings.sensor_of(item), at) for at, item in enumerate(self.items)]
        sensors = np.array(numbers, np.int64)
        for column in self._one_hot_columns:
            sensors[column] = column[0]
        return sensors

    @cached_property
    def devices(self) -> Ints:
        return np.unique([meanings.device_of(item) for item in self.items], return_inverse=True)[1]

    @cached_property
    def labels(self) -> dict[int, list[int]]:
        """By sensor: the items that give its state, of which a transaction has at most one."""
        labels = defaultdict(list, {column[0]: column for column in self._one_hot_columns})
        for at, item in enumerate(self.items):
            if meanings.is_reading(item):
                labels[int(self.sensors[at])].append(at)
        return dict(labels)

    def presence(self, sensor: int) -> Words:
        """The transactions in which a sensor has a label."""
        present: Words = np.bitwise_or.reduce(self.bitmaps[self.labels[sensor]])
        return present

    def holds_state(self, sensor: int) -> bool:
        """Whether a transaction without any of its labels means "unknown", not "nothing happened"."""
        labels = self.labels[sensor]
        first = self.items[labels[0]]
        if first.kind != "plain" and not self.senders:
            return first.kind == "state"
        present = self.presence(sensor)
        has_levels = len(labels) > 1 or meanings.is_numeric(first)
        return has_levels and bool(bits.count(present) >= STATE_RUN * bits.runs(present))

    @cached_property
    def _length(self) -> int:
        return int(bits.count(self.rows))

    @cached_property
    def _one_hot_columns(self) -> list[list[int]]:
        bare = [at for at, item in enumerate(self.items) if meanings.is_bare(item)]
        return bits.partitions(self.bitmaps, bare, self.rows)

    @cached_property
    def _known(self) -> tuple[Words, Ints]:
        """The different bitmaps of where a sensor is known, and which one each item has."""
        found, positions = {self.rows.tobytes(): 0}, np.zeros(len(self.items), np.int64)
        for sensor in filter(self.holds_state, self.labels):
            positions[self.sensors == sensor] = found.setdefault(self.presence(sensor).tobytes(), len(found))
        return np.frombuffer(b"".join(found), np.uint64).reshape(len(found), -1), positions

    @cached_property
    def _beats(self) -> tuple[Words, Ints]:
        """Like `_known`. A sensor read at every 30th tick switches only then, as do those read with it."""
        beats = {(1, 0): 0}
        positions = [beats.setdefault(bits.beat(bitmap), len(beats)) for bitmap in self.bitmaps]
        ticks = np.arange(len(self.times))
        return np.array([bits.pack(ticks % period == phase) for period, phase in beats]), np.array(positions)

    def _all_of(self, bitmaps: Words, itemsets: Ints) -> Words:
        result = np.tile(self.rows, (len(itemsets), 1))
        for column in itemsets.T:
            result &= bitmaps[column]
        return result


def numbers_at(history: History, sensor: str, times: Floats) -> Floats:
    """The number in force at each time, or NaN where the history has none."""
    if sensor not in history.sensors or not times.all():
        return np.full(len(times), np.nan)
    return sampled(history.trace(sensor, times.min(), np.nextafter(times.max(), np.inf)), times)


class Afforded(NamedTuple):
    """The items that fit, and what did not."""

    ids: Ids
    heaviest_name_left_out: float  # the weight of the heaviest bare name, such as a thing in a basket
    sensors_left_out: int


def afforded(
    items: list[Item], weights: Floats | Ints, allowed: Bools, transactions: int, budget: Budget
) -> Afforded:
    """The items that a query takes when not all of them fit in its memory. The arguments are by id.

    A sensor is taken whole, or its other labels would look like no reading.
    """
    by_sensor: dict[str, list[int]] = defaultdict(list)
    for id_ in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        by_sensor[meanings.sensor_of(items[id_])].append(id_)

    def worth(ids: list[int]) -> tuple[bool, float]:
        """A sensor is worth the weight of its second label, since that shows whether it ever changes."""
        needed = items[ids[0]].kind == "sender" or bool(allowed[ids].any())
        if len(ids) == 1:
            return needed, 0.0 if items[ids[0]].kind == "state" else float(weights[ids[0]])
        return needed, float(weights[ids[1]])

    bytes_an_item = _BITMAP_COPIES * (transactions // 8 + 1)
    room = min(_MAX_ITEMS, int(_BITMAP_SHARE * budget.memory) // bytes_an_item + 1)
    taken: list[int] = []
    heaviest_name, sensors_left_out = 0.0, 0
    for ids in sorted(by_sensor.values(), key=worth, reverse=True):
        if len(taken) + len(ids) <= room:
            taken += ids
        elif allowed[ids].any() and meanings.is_bare(items[ids[0]]):
            heaviest_name = max(heaviest_name, float(weights[ids[0]]))
        elif allowed[ids].any():
            sensors_left_out += 1
    return Afforded(np.array(taken, np.int32), heaviest_name, sensors_left_out)


def stride_of(series: Series) -> int:
    """The number of snapshots from one round of readings to the next, or 1 if they keep no common pace."""
    if series.senders or not days.duration(series.times):
        return 1
    changes = np.zeros_like(series.rows)
    for item, bitmap in zip(series.items, series.bitmaps, strict=True):
        if item.kind == "state":
            changes |= bitmap & ~bits.earlier(bitmap)
    gaps = np.diff(np.flatnonzero(bits.unpack(changes, len(series.times))))
    if len(gaps) < _MIN_CHANGES:
        return 1
    shortest, usual = np.quantile(gaps, (_IRREGULAR_SHARE, 0.5), method="lower")
    return int(usual) if shortest == usual else 1


def thinned(series: Series, stride: int) -> Series:
    """One snapshot in `stride`, with the events and transitions of those that it stands for.

    Snapshots that come faster than a logger's readings only repeat each other. A search at the logger's own
    pace is quicker, and gives the same rules whatever the tick.
    """
    if stride == 1:
        return series
    length = len(series.times)
    firsts = np.arange(0, length, stride)
    rows = bits.pack(np.ones(len(firsts), np.bool_))
    bitmaps = np.empty((len(series.items), len(rows)), np.uint64)
    for at, item in enumerate(series.items):
        flags = bits.unpack(series.bitmaps[at], length)
        bitmaps[at] = bits.pack(
            np.logical_or.reduceat(flags, firsts) if meanings.is_moment(item) else flags[firsts]
        )
    return replace(series, bitmaps=bitmaps, times=series.times[firsts], rows=rows)
