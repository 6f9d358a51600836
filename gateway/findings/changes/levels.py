"""Numbers in their own units: those far outside all that came before, and how far any other has moved."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, MINUTE
from gateway.findings.changes.difference import Difference, Values
from gateway.findings.changes.periods import Periods
from gateway.findings.stats import bits, days, meanings
from gateway.findings.stats.series import MOST_READ, Series, numbers_at
from gateway.history import History
from gateway.mining.budget import Budget

# A level is far outside if it is beyond the baseline's range by this many times that range's width...
FAR = 1
# ...or by this many, if the baseline is under a day and so has not shown the daily swing.
FAR_WITHOUT_A_DAY = 5
# A number that has had only this many values has no useful width, which is then this share of its size.
FEW_VALUES = 3
STILL_WIDTH = 0.1

# A level lasts this many transactions, and this long or a quarter of the period. Less is a glitch.
MIN_READINGS = 3
MIN_SECONDS = 5 * MINUTE
MIN_SHARE = 0.25
# The baseline's range leaves out glitches too, but never more than this share of it at each end.
MAX_GLITCHES = 0.002


class _Excursion(NamedTuple):
    """By transaction: how a number stands on one side of its baseline's range."""

    outside: Bools
    far: Bools


class Levels:
    """The numeric sensors' readings at the times of a series' transactions."""

    def __init__(self, series: Series, periods: Periods, history: History) -> None:
        self._series, self._periods, self._history = series, periods, history
        self._before = ~periods.current  # at all hours

    def far_outside(self, eligible: Bools, budget: Budget) -> Iterator[Difference]:
        """They are given whatever chance might say, so they carry no evidence."""
        for sensor in self._suspects(eligible):
            if budget.stopped:
                return
            numbers = self._numbers(sensor)
            if excursion := self._excursion(numbers):
                labels = [label for label in self._series.labels[sensor] if eligible[label]]
                yield self._level(labels, numbers, excursion)

    def _level(self, labels: list[int], numbers: Floats, excursion: _Excursion) -> Difference:
        """Its item is its commonest bin while far out. It lasts from leaving the range to returning."""
        flags = bits.unpack(self._series.bitmaps[labels], len(numbers))
        commonest = int(flags[:, excursion.far].sum(axis=1).argmax())
        known = ~np.isnan(numbers)
        before, now = known & self._before, known & self._periods.current
        first, last = np.flatnonzero(excursion.far)[[0, -1]]
        inside = np.flatnonzero(self._before | (known & ~excursion.outside))
        left_after, returns = inside[inside < first][-1], inside[inside > last]
        return Difference(
            "level",
            np.array([labels[commonest]]),
            before=float(flags[commonest, before].mean()),
            now=float(flags[commonest, now].mean()),
            evidence=0.0,
            onset=int(left_after + excursion.outside[left_after:].argmax()),
            values=Values(float(np.median(numbers[before])), float(np.median(numbers[excursion.far]))),
            end=int(returns[0]) if len(returns) else None,
        )

    def values(self, change: Difference) -> Values | None:
        """For one bin that emerged or faded: the usual readings, if those too have entered or left it."""
        item, *others = change.itemset.tolist()
        if (
            others
            or change.kind not in ("emerged", "faded")
            or not meanings.is_numeric(self._series.items[item])
        ):
            return None
        numbers = self._numbers(item)
        before, now = (
            part[~np.isnan(part)] for part in (numbers[self._periods.baseline], numbers[change.onset :])
        )
        if not len(before) or not len(now):
            return None
        values = Values(float(np.median(before)), float(np.median(now)))
        low, high = meanings.edges_of(self._series.items[item])
        was_in, is_in = (low <= value < high or value == low for value in values)
        return values if was_in != is_in == (change.kind == "emerged") else None

    def _numbers(self, item: int) -> Floats:
        """By transaction: that item's sensor's reading, or NaN where the history has none."""
        return numbers_at(self._history, meanings.sensor_of(self._series.items[item]), self._series.times)

    def _suspects(self, eligible: Bools) -> list[int]:
        """The sensors that have been in or beyond the outermost bins of their baseline, likeliest first."""
        series, current = self._series, bits.pack(self._periods.current)
        gains: dict[int, float] = {}
        for sensor, labels in series.labels.items():
            bins = [label for label in labels if meanings.is_numeric(series.items[label])]
            bins.sort(key=lambda label: meanings.edges_of(series.items[label]))
            now = bits.count(series.bitmaps[bins] & current)
            before = series.counts[bins] - now
            if not (eligible[bins].any() and before.any()):
                continue
            lowest, highest = np.flatnonzero(before)[[0, -1]]
            for end in (slice(lowest + 1), slice(highest, None)):
                if now[end].sum() >= MIN_READINGS:
                    gain = now[end].sum() / now.sum() - before[end].sum() / before.sum()
                    gains[sensor] = max(gains.get(sensor, gain), gain)
        return sorted(gains, key=lambda sensor: -gains[sensor])[:MOST_READ]

    def _excursion(self, numbers: Floats) -> _Excursion | None:
        """A lasting level far above the baseline's range, or else far below it."""
        times, current = self._series.times, self._periods.current
        known = ~np.isnan(numbers)
        before = np.sort(numbers[known & self._before])
        # A switch that sends 0 and 1 has no level.
        if len(before) < MIN_READINGS or np.isin(numbers[known], (0, 1)).all():
            return None
        lasting = max(MIN_READINGS, MIN_SECONDS / (days.usual_step(times) or MIN_SECONDS))
        glitches = int(min(lasting - 1, MAX_GLITCHES * len(before)))
        low, high = before[glitches], before[-1 - glitches]
        width = high - low
        if len(np.unique(before)) <= FEW_VALUES:
            width = max(width, STILL_WIDTH * abs(high))
        has_a_day = days.duration(times[known & self._before]) >= DAY
        margin = width * (FAR if has_a_day else FAR_WITHOUT_A_DAY)
        for distance in (numbers - high, low - numbers):
            far = current & (distance > margin)
            if far.sum() >= max(MIN_READINGS, min(lasting, MIN_SHARE * current.sum())):
                return _Excursion(current & (distance > 0), far)
        return None
