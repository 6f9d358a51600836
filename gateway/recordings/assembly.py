"""Coded series put together as transactions: by row, by snapshot or by message."""

from collections.abc import Callable, Iterator

import numpy as np

from gateway.config.ingest import Transactions
from gateway.core.arrays import Floats, Ids, Ints, Rows
from gateway.core.items import Batch, Item, ItemKind
from gateway.recordings import pacing
from gateway.recordings.recording import BATCH_ITEMS
from gateway.recordings.series import UNKNOWN, Coded, is_steady
from gateway.sensors.clock_items import Clock
from gateway.sensors.naming import Namer

# Every zone's offset is a whole number of these, so the clock's items hold through one.
_QUARTER_HOUR = 900
# Sensors share their times if the usual one has a reading at this share of them.
_SHARED_TIMES = 0.7


class Assembly:
    def __init__(self, coded: list[Coded], namer: Namer, settings: Transactions, timed: bool) -> None:
        self._coded, self._namer, self._settings = coded, namer, settings
        self._clock = Clock(namer, settings.timezone) if timed else None
        self._positions: dict[Item, int] = {}

    def _place(self, items: list[Item]) -> Ids:
        """Positions in the batches' items, then UNKNOWN, which so maps to itself."""
        return np.array(
            [*(self._positions.setdefault(item, len(self._positions)) for item in items), UNKNOWN], np.int32
        )

    def rows(self) -> Iterator[Batch]:
        """The series share their rows, and each row is a transaction."""
        places = [(self._place(each.items), each.codes) for each in self._coded]
        times = self._coded[0].series.times
        for part in self._parts(len(times)):
            yield self._batch(times[part], [place[codes[part]] for place, codes in places])

    def snapshots(self) -> Iterator[Batch]:
        ticks = self._ticks()
        holders = [self._holder(each) for each in self._coded if not each.is_event]
        moment_ticks, moments = self._moments(ticks)
        for part in self._parts(len(ticks)):
            within = slice(*np.searchsorted(moment_ticks, (part.start, part.stop)))
            columns = [held(ticks[part]) for held in holders]
            batch = self._batch(ticks[part], columns, (moment_ticks[within] - part.start, moments[within]))
            if len(batch):
                yield batch

    def messages(self) -> Iterator[Batch]:
        """One transaction for each device and time."""
        times, devices, codes = [], [], []
        device_items: dict[str, Item] = {}
        for each in self._coded:
            known = each.codes != UNKNOWN
            item = device_items.setdefault(each.meaning.device, self._namer.device_item(each.meaning.device))
            times.append(each.series.times[known])
            devices.append(np.full(len(times[-1]), self._place([item])[0]))
            codes.append(self._place(each.items)[each.codes[known]])
        time, device, code = np.concatenate(times), np.concatenate(devices), np.concatenate(codes)
        order = np.lexsort((device, time))
        time, device, code = time[order], device[order], code[order]
        starts = np.flatnonzero((np.diff(time, prepend=-np.inf) != 0) | (np.diff(device, prepend=-1) != 0))
        offsets = np.append(starts + np.arange(len(starts)), len(code) + len(starts))
        rows = Rows(offsets, np.insert(code, starts, device[starts]))
        yield Batch(list(self._positions), rows, time[starts] * bool(self._clock))

    def _parts(self, count: int) -> Iterator[slice]:
        size = max(1_000, BATCH_ITEMS // len(self._coded))
        return (slice(start, start + size) for start in range(0, count, size))

    def _ticks(self) -> Floats:
        """The readings' own times where the sensors share them, else a clock at the pace of the quickest."""
        distinct = list({id(each.series.times): each.series.times for each in self._coded}.values())
        times = np.unique(np.concatenate(distinct))
        usual_readings = np.median([len(np.unique(each)) for each in distinct])
        shared = len(self._coded) > 1 and usual_readings >= _SHARED_TIMES * len(times)
        if self._clock is None or (shared and not pacing.is_chosen(self._settings)):
            return times
        gaps = (np.diff(np.unique(each)) for each in distinct)
        cadences = [float(np.median(each)) if is_steady(each) else 0 for each in gaps if len(each)]
        return pacing.ticks_over(times, self._settings, len(self._coded), min(cadences, default=0))

    def _holder(self, coded: Coded) -> Callable[[Floats], Ids]:
        place, times, patience = self._place(coded.items), coded.series.times, coded.sensor().patience

        def held(ticks: Floats) -> Ids:
            last = np.searchsorted(times, ticks, "right") - 1
            fresh = (last >= 0) & (ticks - times[last] <= patience)
            return np.where(fresh, place[coded.codes[last]], np.int32(UNKNOWN))

        return held

    def _moments(self, ticks: Floats) -> tuple[Ints, Ids]:
        """Events and transitions: the tick that each belongs to, rising, and its item."""
        when, what = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for each in self._coded:
            if each.is_event or each.discrete:
                kind: ItemKind = "event" if each.is_event else "transition"
                happened = each.codes != UNKNOWN if each.is_event else each.changes()
                place = self._place([each.meaning.moment(item, kind) for item in each.items])
                when.append(np.searchsorted(ticks, each.series.times[happened]))
                what.append(place[each.codes[happened]])
        order = np.argsort(np.concatenate(when), kind="stable")
        return np.concatenate(when)[order], np.concatenate(what)[order]

    def _batch(self, times: Floats, columns: list[Ids], moments: tuple[Ints, Ids] | None = None) -> Batch:
        """With `moments` these are snapshots, and none is taken while no sensor is known."""
        table = np.column_stack([*columns, self._clock_items(times)])
        present = table != UNKNOWN
        kept = np.ones(len(times), np.bool_)
        if moments:
            kept = present[:, : len(columns)].any(axis=1)
            kept[moments[0]] = True
            present &= kept[:, None]
        sizes, codes = present.sum(axis=1), table[present]
        if moments:
            codes = np.insert(codes, np.cumsum(sizes)[moments[0]], moments[1])
            sizes += np.bincount(moments[0], minlength=len(times))
        offsets = np.concatenate(([0], np.cumsum(sizes[kept])))
        return Batch(list(self._positions), Rows(offsets, codes), times[kept] * bool(self._clock))

    def _clock_items(self, times: Floats) -> Ids:
        if self._clock is None:
            return np.empty((len(times), 0), np.int32)
        quarters, rows = np.unique(times // _QUARTER_HOUR, return_inverse=True)
        items = [item for quarter in quarters.tolist() for item in self._clock.at(quarter * _QUARTER_HOUR)]
        return self._place(items)[:-1].reshape(-1, 2)[rows]
