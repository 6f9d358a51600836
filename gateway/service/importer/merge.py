"""Plans how a recording changes the history, the bins and the window."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats, Words
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.history.periods import Period, clipped, gaps, start_of_last, union, within
from gateway.history.splicing import shift_of_end_mark, spliced
from gateway.history.traces import picked, same_rows, unheld_rows
from gateway.sensors.secrets import is_secret_sensor
from gateway.sensors.snapshots import ticks_within
from gateway.sensors.values import Spelling
from gateway.service.importer.outcome import Outcome
from gateway.service.importer.upload import EncodedRows, Upload
from gateway.service.state.corrections import LEARNT_FROM
from gateway.service.state.keeper import StateKeeper
from gateway.service.state.overlay import Overlay, batches_in, snapshot_times
from gateway.service.state.retention import window_extent
from gateway.service.state.rewriter import NewRuns, Past, Revision
from gateway.store.batches import only_rows, row_of_each_entry
from gateway.store.runs import encode_runs


def window_seconds(config: Config) -> float:
    """How long a recording must be to fill the window with snapshots."""
    return window_extent(config.window) * (1 if config.window.block_duration else config.transactions.every)


def longest_useful(config: Config) -> float:
    """In seconds of recording."""
    return max(config.history.keep, window_seconds(config))


def first_with_room(config: Config, held: Floats, added: Floats, now: float) -> float:
    """The time of the oldest transaction that a full window would still have, if these were added."""
    extent = window_extent(config.window)
    if config.window.block_duration:
        return now - extent
    times = np.concatenate((held, added))
    return float(np.sort(times)[-int(extent)]) if len(times) > extent else -math.inf


# In seconds. The gateway and a recorder stamp the same message at slightly different times.
SAME_MOMENT = 1.0
# Odd, and with its bits well mixed, so that neighbouring seconds get unrelated prints.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def unheld(recorded: Iterable[Batch], held: Iterable[Batch], until: float) -> Iterator[Batch]:
    """Those up to a time, except where the window has the same items at about the same time."""
    known = np.sort(
        np.concatenate([np.zeros(1, np.uint64), *(_prints(batch, batch.times) for batch in held)])
    )
    for batch in recorded:
        wanted = batch.times <= until
        for shift in (-SAME_MOMENT, 0, SAME_MOMENT):
            prints = _prints(batch, batch.times + shift)
            wanted &= known[known.searchsorted(prints) % len(known)] != prints
        yield only_rows(batch, wanted)


def unheard(recorded: Iterable[Batch], past: Past) -> Iterator[Batch]:
    """Leaves out each message that has a reading of a sensor which was being heard live at the time."""
    live_since = {
        (info.device, info.field): past.live_since[name]
        for name, info in past.history.described.items()
        if name in past.live_since
    }
    for batch in recorded:
        codes, rows = batch.rows.items, row_of_each_entry(batch)
        is_sender = np.array([item.kind == "sender" for item in batch.items], bool)[codes]
        senders = np.zeros(len(batch), np.int64)
        senders[rows[is_sender]] = codes[is_sender]
        # In a message, an item names only a field. The sender's item names the device.
        pairs, pair_of_entry = np.unique(senders[rows] * len(batch.items) + codes, return_inverse=True)
        devices, fields = (
            [str(item.attributes.get(key)) for item in batch.items] for key in ("device", "field")
        )
        since = [
            # A table with one column of names gives the whole name as the field.
            live_since.get((devices[sender], fields[code])) or past.live_since.get(fields[code], math.inf)
            for sender, code in zip(*np.divmod(pairs, len(batch.items)), strict=True)
        ]
        was_heard = np.zeros(len(batch), bool)
        was_heard[rows[batch.times[rows] >= np.array(since)[pair_of_entry]]] = True
        yield only_rows(batch, ~(was_heard & within(batch.times, past.listened)))


def _prints(batch: Batch, times: Floats) -> Words:
    """A number for each transaction that stands for its items, in any order, and its second."""
    of_item = np.array([hash(item.name) for item in batch.items], np.int64).view(np.uint64)
    running = np.concatenate((np.zeros(1, np.uint64), np.cumsum(of_item[batch.rows.items])))
    seconds = (times // SAME_MOMENT).astype(np.int64).view(np.uint64)
    prints: Words = np.diff(running[batch.rows.offsets]) + seconds * _SCATTER
    return prints


# In ticks. A tick this near a stored snapshot is that snapshot.
_SAME_TICK = 0.75


class ReadingsMerge:
    """One recording against one past. It tells what it does in `outcome`."""

    def __init__(
        self,
        keeper: StateKeeper,
        past: Past,
        upload: Upload,
        outcome: Outcome,
        end: float,
        outages: Sequence[Period],
    ) -> None:
        self._revision, self._outcome = Revision(), outcome
        self._keeper, self._past, self._upload = keeper, past, upload
        self._every, now = keeper.config.transactions.every, past.history.end
        extents = upload.readings.extents().values()
        # The tick after the last reading still shows it.
        end = max([end, *(last for _, last in extents)]) + self._every
        # An import stops at the present, so the same recording ends later next time. That is no news.
        self._goes_past_now, self._has_news = end > now, False
        end = min(end, now)
        recorded = gaps(union(outages), (min((first for first, _ in extents), default=end), end))
        if recorded:  # the present may lie in a long gap, before a row with a wrong date
            end = min(end, recorded[-1][1] + self._every)
        start = max(
            recorded[0][0] if recorded else end, start_of_last(recorded, longest_useful(keeper.config))
        )
        self._span = start, end
        self.periods = clipped(recorded, self._span)
        self._outages, self._shown = outages, (now - keeper.config.history.keep, now)
        self._kept_from = start_of_last(
            union([*past.history.covered, *self.periods]), keeper.config.history.keep
        )
        self._merged = EncodedRows()
        self._infos: dict[str, SensorInfo] = {}
        self._covered: dict[str, list[Period]] = {}

    def revision(self) -> Revision:
        self._check_room_for_sensors()
        for done, (name, said) in enumerate(self._upload.infos.items()):
            self._past.report(done / len(self._upload.infos))
            recorded = self._usable(self._upload.readings.read(name))
            del self._upload.readings.runs[name]
            if len(recorded.times) and (info := self._as_known(said, recorded)):
                self._merge(info, recorded)
        if not self._has_news:
            self._outcome.readings = 0
            return Revision()
        self._outcome.span = self._span[0], max(self._span[0], self._span[1] - self._every)
        self._outcome.learnt = list(self._revision.bins)
        if self._keeper.config.transactions.mode == "snapshot":
            self._revision.batches = self._new_window()
        return self._revision

    def _new_window(self) -> Iterator[Batch]:
        """The old snapshots with the recording's sensors in them, and new ones where there were none."""
        view = self._past.transactions
        held = snapshot_times(batches_in(view))
        ticks = self._ticks_apart_from(held)
        ticks = ticks[
            ticks >= first_with_room(self._keeper.config, view.times, ticks, self._past.history.end)
        ]
        self._outcome.transactions = len(ticks)
        history = replace(self._past.history, rows=self._merged, described=self._infos)
        fresh = self._keeper.pipeline.with_bins(self._revision.bins).replay_at(
            history, np.union1d(held, ticks)
        )
        overlay = Overlay(self._covered, self._keeper.history.coverage.before_history)
        return overlay.applied(batches_in(view), fresh)

    def _check_room_for_sensors(self) -> None:
        most = self._keeper.config.items.max_sensors
        imported = {name for name, info in self._past.history.described.items() if not info.live}
        if len(imported | self._upload.infos.keys()) > most:
            message = f"With earlier imports, that makes more than {most:,} sensors. Raise items.max_sensors."
            raise GatewayError("limit", message)

    def _usable(self, recorded: Trace) -> Trace:
        shown_from, future = recorded.times.searchsorted(self._shown).tolist()
        self._outcome.too_old += shown_from
        self._outcome.too_new += len(recorded.times) - future
        return picked(recorded, slice(future)).between(self._span[0], math.inf)

    def _as_known(self, said: SensorInfo, recorded: Trace) -> SensorInfo | None:
        """The broker's word on a sensor outranks the recording's. None if the sensor must be left out."""
        name, known = said.name, self._past.history.described.get(said.name)
        if is_secret_sensor(said, recorded):
            return None
        if not (known and self._keeper.pipeline.is_live(name)):
            self._outcome.unmatched.append(name)
            return replace(said, live=False)
        if known.unit and said.unit and _plain(known.unit) != _plain(said.unit) and NUMBER in recorded.codes:
            self._outcome.refused.append(
                f"Left out {name}, which is in {said.unit} here and in {known.unit} live."
            )
            return None
        self._outcome.matched.append(name)
        return known

    def _merge(self, info: SensorInfo, recorded: Trace) -> None:
        name, past, now = info.name, self._past, self._past.history.end
        held, position = self._keeper.store.archive.read_with_position(name, -math.inf, math.inf)
        recorded = _respelt(recorded, held.words)
        is_event = info.role == "event"
        # A recorder may have stamped the first live event a moment before we did.
        live_since = past.live_since.get(name, math.inf) - (SAME_MOMENT if is_event else 0)
        live = clipped(past.listened, (live_since, math.inf))
        live = union([*live, (now, math.inf)]) if info.live else live
        trace, periods = spliced(held, recorded, self._span, live, events=is_event)
        if not periods:
            return
        self._infos[name], self._covered[name] = info, periods
        runs = self._merged.runs[name] = list(encode_runs(name, trace))
        before, after = (each.between(self._kept_from, math.inf) for each in (held, trace))
        if not same_rows(before, after):
            shift = shift_of_end_mark(before, after)
            self._has_news |= math.isinf(shift) or (shift > self._every and not self._goes_past_now)
            self._revision.runs[name] = NewRuns(runs, position)
            self._revision.infos.append(info)
            is_shown = within(recorded.times, clipped(periods, self._shown))
            self._outcome.readings += int((is_shown & unheld_rows(recorded, held)).sum())
        until = now if info.live else self._span[1]
        if bins := self._keeper.pipeline.propose_bins(info, trace.between(until - LEARNT_FROM, until), until):
            self._revision.bins[name] = bins
            self._covered[name] = [(float(trace.times[0]), math.inf)]

    def _ticks_apart_from(self, held: Floats) -> Floats:
        since = max(self._span[0], start_of_last(self.periods, window_seconds(self._keeper.config)))
        outages = clipped(union(self._outages), (since, self._span[1]))
        ticks = np.unique(ticks_within(since, self._span[1], self._every, outages))
        near = _SAME_TICK * self._every
        apart: Floats = ticks[held.searchsorted(ticks - near) == held.searchsorted(ticks + near)]
        return apart


def _respelt(recorded: Trace, held: Sequence[str]) -> Trace:
    """A word keeps the spelling in which the gateway first met it, as it would in a live message."""
    spelling = Spelling({}, len(held) + len(recorded.words))
    usual = {spelling.label(word, numeric=False): word for word in held}
    words = [usual.get(spelling.label(word, numeric=False), word) for word in recorded.words]
    return recorded._replace(words=words)


def _plain(unit: str) -> str:
    """A file may spell "°C" as "C" or "deg C"."""
    return "".join(unit.casefold().replace("°", "").replace("deg", "").split())
