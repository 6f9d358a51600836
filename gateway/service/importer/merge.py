"""Plans how a recording changes the history, the bins and the window. It runs in a thread."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats, Words
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.core.units import conversion, scale_of_unit
from gateway.history.periods import ALWAYS, Period, clipped, gaps, start_of_last, union, within
from gateway.history.splicing import SAME_MOMENT, Circumstances, first_of_each, shift_of_end_mark, spliced
from gateway.history.traces import picked, same_rows
from gateway.ingest import Pipeline
from gateway.sensors.bins import LearntBins
from gateway.sensors.snapshots import ticks_within
from gateway.sensors.values import Spelling
from gateway.service.importer.outcome import Outcome
from gateway.service.importer.upload import Upload
from gateway.service.state.corrections import LEARNT_FROM
from gateway.service.state.overlay import Overlay, batches_in, snapshot_times
from gateway.service.state.retention import window_extent
from gateway.service.state.rewriter import NewRows, Past
from gateway.store.batches import only_rows, row_of_each_entry
from gateway.window import View

# In ticks. A tick this near a stored snapshot is that snapshot.
_SAME_TICK = 0.75
# In ticks. What happens is shown by the next snapshot, which may come a little late.
_NEXT_SNAPSHOT = 1.5
# Resource limit. New bins relabel the whole window, which so few new readings of a sensor do not justify.
_LEAST_READINGS_FOR_BINS = 30
# Odd, and with its bits well mixed, so that neighbouring seconds get unrelated fingerprints.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def window_seconds(config: Config) -> float:
    """How long a recording must be to fill the window with snapshots."""
    return window_extent(config.window) * (1 if config.window.block_duration else config.transactions.every)


def longest_useful(config: Config) -> float:
    """In seconds of recording."""
    return max(config.history.keep, window_seconds(config))


def first_with_room(config: Config, stored: Floats, added: Floats, now: float) -> float:
    """The time of the oldest transaction that a full window would still have, if these were added."""
    extent = window_extent(config.window)
    if config.window.block_duration:
        return now - extent
    times = np.concatenate((stored, added))
    return float(np.sort(times)[-int(extent)]) if len(times) > extent else -math.inf


def new_transactions(recorded: Sequence[Batch], past: Past) -> list[Batch]:
    """Those of a recording's ready-made transactions that the window does not have, up to the present."""
    since, until = float(recorded[0].times[0]), float(recorded[-1].times[-1])
    stored = batches_in(past.between(since - 2 * SAME_MOMENT, until + 2 * SAME_MOMENT))
    return list(_not_stored(_not_heard_live(_not_queued(recorded, past), past), stored, past.history.end))


def _not_stored(recorded: Iterable[Batch], stored: Iterable[Batch], until: float) -> Iterator[Batch]:
    """Those up to a time, except where the window has the same items at about the same time."""
    known = np.sort(
        np.concatenate([np.zeros(1, np.uint64), *(_fingerprints(batch, batch.times) for batch in stored)])
    )
    for batch in recorded:
        wanted = batch.times <= until
        for shift in (-SAME_MOMENT, 0, SAME_MOMENT):
            prints = _fingerprints(batch, batch.times + shift)
            wanted &= known[known.searchsorted(prints) % len(known)] != prints
        yield only_rows(batch, wanted)


def _not_queued(recorded: Sequence[Batch], past: Past) -> Iterator[Batch]:
    """Leaves out the messages of an outage that the broker delivered afterwards."""
    times = np.concatenate([batch.times for batch in recorded])
    prints, wanted = _timeless_fingerprints(recorded), np.ones(len(times), bool)
    for backlog in past.backlogs:
        stopped, resumed, until = times.searchsorted(backlog).tolist()
        if stopped < resumed:
            arrived = _timeless_fingerprints(batches_in(past.between(backlog.resumed, backlog.until)))
            late = Counter(arrived.tolist()) - Counter(prints[resumed:until].tolist())
            missed = stopped + np.flatnonzero(wanted[stopped:resumed])
            wanted[missed] = ~first_of_each(prints[missed].tolist(), late)
    return map(only_rows, recorded, np.split(wanted, np.cumsum([len(batch) for batch in recorded])))


def _not_heard_live(recorded: Iterable[Batch], past: Past) -> Iterator[Batch]:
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


def _fingerprints(batch: Batch, times: Floats) -> Words:
    """A number for each transaction that stands for its items, in any order, and its second."""
    of_item = np.array([hash(item.name) for item in batch.items], np.int64).view(np.uint64)
    running = np.concatenate((np.zeros(1, np.uint64), np.cumsum(of_item[batch.rows.items])))
    seconds = (times // SAME_MOMENT).astype(np.int64).view(np.uint64)
    prints: Words = np.diff(running[batch.rows.offsets]) + seconds * _SCATTER
    return prints


def _timeless_fingerprints(batches: Iterable[Batch]) -> Words:
    return np.concatenate(
        [np.empty(0, np.uint64), *(_fingerprints(batch, np.zeros(len(batch))) for batch in batches)]
    )


class Extent(NamedTuple):
    """When a recording was being made, as far as the gateway can use it."""

    span: Period
    outages: Sequence[Period] = ()
    goes_past_now: bool = False  # so the same recording will end later next time, which is no change
    complete: bool = False  # it is the whole truth about its sensors, even where the gateway was listening

    @property
    def periods(self) -> list[Period]:
        return gaps(union(self.outages), self.span)


def extent_of(upload: Upload, end: float, outages: Sequence[Period], now: float, config: Config) -> Extent:
    every, extents = config.transactions.every, upload.extents.values()
    # The tick after the last reading still shows it.
    own_end = max([end, *(last for _, last in extents)]) + every
    end = min(own_end, now)
    recorded = gaps(union(outages), (min((first for first, _ in extents), default=end), end))
    if not recorded:
        return Extent((end, end))
    # The present may lie in a long gap, before a row with a wrong date.
    end = min(end, recorded[-1][1] + every)
    start = max(recorded[0][0], start_of_last(recorded, longest_useful(config)))
    return Extent((start, end), outages, goes_past_now=own_end > now)


class ReadingsMerge:
    """Merges a recording's readings with the stored ones, and tells `outcome` what that does."""

    def __init__(
        self, config: Config, pipeline: Pipeline, past: Past, extent: Extent, outcome: Outcome
    ) -> None:
        self.rows: dict[str, NewRows] = {}
        self.bins: dict[str, LearntBins] = {}
        self.infos: dict[str, SensorInfo] = {}
        self._config, self._pipeline, self._past, self._extent = config, pipeline, past, extent
        self._outcome, self._every = outcome, config.transactions.every
        self._shown = past.history.end - config.history.keep, past.history.end
        self._kept_from = start_of_last(union([*past.history.covered, *extent.periods]), config.history.keep)
        self._has_new_rows = False
        self._covered: dict[str, list[Period]] = {}  # in which each sensor's snapshots are taken again

    def merge(self, upload: Upload) -> bool:
        """Returns whether the recording adds anything. It empties the upload."""
        self._check_room_for_sensors(upload)
        for done, (name, said) in enumerate(upload.infos.items()):
            self._past.report(done / len(upload.infos))
            recorded = self._usable(upload.take_trace(name))
            if len(recorded.times) and (known := self._as_known(said, recorded)):
                self._merge_sensor(*known)
        if not (self._has_new_rows or self._fills_an_outage()):
            self._outcome.readings, self.rows, self.bins, self._covered = 0, {}, {}, {}
            return False
        start, end = self._extent.span
        self._outcome.span = start, max(start, end - self._every)
        self._outcome.learnt = list(self.bins)
        return True

    def changed_period(self) -> Period | None:
        """Of the snapshots. It starts a tick early, so that what happened before it is left as it was."""
        if self._config.transactions.mode != "snapshot" or not self._covered:
            return None
        periods = union(period for each in self._covered.values() for period in each)
        start, end = self._extent.span
        return min(periods[0][0], start) - _NEXT_SNAPSHOT * self._every, max(
            periods[-1][1], end + self._every
        )

    def snapshots(self, old: View) -> Iterator[Batch]:
        """The old snapshots with the recording's sensors in them, and new ones where there were none."""
        stored = snapshot_times(old)
        ticks = self._ticks_apart_from(stored)
        past = self._past
        ticks = ticks[
            ticks >= first_with_room(self._config, past.transactions.times, ticks, past.history.end)
        ]
        self._outcome.transactions = len(ticks)
        history = self._past.history_with(self.rows, self.infos.values())
        fresh = self._pipeline.with_bins(self.bins).replay_at(history, np.union1d(stored, ticks))
        return Overlay(self._covered, self._past.before_history).applied(batches_in(old), fresh)

    def _fills_an_outage(self) -> bool:
        unknown = (gap for period in self._extent.periods for gap in gaps(self._past.history.covered, period))
        lasting = any(end - max(start, self._kept_from) > self._every for start, end in unknown)
        return lasting and bool(self._covered) and not self._extent.goes_past_now

    def _check_room_for_sensors(self, upload: Upload) -> None:
        most = self._config.items.max_sensors
        imported = self._past.history.described.keys() - self._past.live_since.keys()
        if len(imported | upload.infos.keys()) > most:
            message = f"With earlier imports, that makes more than {most:,} sensors. Raise items.max_sensors."
            raise GatewayError("limit", message)

    def _usable(self, recorded: Trace) -> Trace:
        shown_from, future = recorded.times.searchsorted(self._shown).tolist()
        self._outcome.too_old += shown_from
        self._outcome.too_new += len(recorded.times) - future
        return picked(recorded, slice(future)).between(*self._extent.span)

    def _as_known(self, said: SensorInfo, recorded: Trace) -> tuple[SensorInfo, Trace] | None:
        """What the gateway knows of a sensor outranks the recording. None if the sensor must be left out."""
        name, known = said.name, self._past.history.described.get(said.name)
        if self._pipeline.is_private_sensor(said, recorded):
            return None
        unit = known.unit if known and known.unit else said.unit
        if (
            unit
            and said.unit
            and scale_of_unit(unit) != scale_of_unit(said.unit)
            and NUMBER in recorded.codes
        ):
            if not (convert := conversion(said.unit, unit)):
                self._outcome.refused.append(
                    f"Left out {name}, which is in {said.unit} here and stored in {unit}."
                )
                return None
            recorded = recorded._replace(numbers=convert(recorded.numbers))
        if known and self._pipeline.is_live(name):
            self._outcome.matched.append(name)
            return known, recorded
        self._outcome.unmatched.append(name)
        return replace(said, live=False, unit=unit), recorded

    def _circumstances(self, info: SensorInfo) -> Circumstances:
        past, span, events = self._past, self._extent.span, info.role == "event"
        if self._extent.complete:
            return Circumstances(
                span, gaps([span], ALWAYS) if info.live else (), events=events, complete=True
            )
        ended = math.inf if info.live else past.archive.extent(info.name)[1]
        live = clipped(past.listened, (past.live_since.get(info.name, math.inf), ended))
        live = union([*live, (past.history.end, math.inf)]) if info.live else live
        return Circumstances(span, live, past.backlogs, events)

    def _merge_sensor(self, info: SensorInfo, recorded: Trace) -> None:
        name, (start, end) = info.name, self._extent.span
        queued_until = [each.until for each in self._past.backlogs if each.stopped < end]
        until = max([end + SAME_MOMENT, *queued_until[-1:]])
        stored, place = self._past.archive.read_to_replace(name, start - SAME_MOMENT, until)
        trace, added, periods = spliced(stored, _respelt(recorded, stored.words), self._circumstances(info))
        if not (periods and len(trace.times)):
            return
        self.infos[name] = info
        self._covered[name] = union((since, until + _NEXT_SNAPSHOT * self._every) for since, until in periods)
        before, after = (each.between(self._kept_from, math.inf) for each in (stored, trace))
        if same_rows(before, after):
            return
        shift = shift_of_end_mark(before, after)
        self._has_new_rows |= math.isinf(shift) or (shift > self._every and not self._extent.goes_past_now)
        self.rows[name] = NewRows.of(name, place, trace)
        self._outcome.readings += int(within(added, [self._shown]).sum())
        if len(added) >= _LEAST_READINGS_FOR_BINS:
            self._learn_bins(info, min(float(trace.times[0]), self._past.archive.extent(name)[0]))

    def _learn_bins(self, info: SensorInfo, first_reading: float) -> None:
        until = self._past.history.end if info.live else self._extent.span[1]
        recent = self._past.history_with(self.rows, [info]).trace(info.name, until - LEARNT_FROM, until)
        if self._config.transactions.mode == "snapshot" and (
            bins := self._pipeline.propose_bins(info, recent, until)
        ):
            self.bins[info.name] = bins
            self._covered[info.name] = [(first_reading, math.inf)]

    def _ticks_apart_from(self, stored: Floats) -> Floats:
        start, end = self._extent.span
        since = max(start, start_of_last(self._extent.periods, window_seconds(self._config)))
        ticks = np.unique(
            ticks_within(since, end, self._every, clipped(union(self._extent.outages), (since, end)))
        )
        near = _SAME_TICK * self._every
        apart: Floats = ticks[stored.searchsorted(ticks - near) == stored.searchsorted(ticks + near)]
        return apart


def _respelt(recorded: Trace, stored: Sequence[str]) -> Trace:
    """A word keeps the spelling in which the gateway first met it, as it would in a live message."""
    spelling = Spelling({}, len(stored) + len(recorded.words))
    usual = {spelling.label(word, numeric=False): word for word in stored}
    words = [usual.get(spelling.label(word, numeric=False), word) for word in recorded.words]
    return recorded._replace(words=words)
