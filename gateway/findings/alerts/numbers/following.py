"""Follows one group of numbers from tick to tick, and says when each leaves and regains what was learnt."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.findings.alerts.numbers.expectations import Basis
from gateway.findings.alerts.numbers.grid import Grid, hours_of, samples
from gateway.findings.alerts.numbers.model import GroupModel
from gateway.findings.alerts.numbers.reach import Standard, strangeness
from gateway.findings.alerts.trouble import News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

# A sensor is calm below this share of the margin, so that one which hovers at the margin alerts once.
_CALM = 0.75
# What has fallen to this share of its peak has recovered, though a machine seldom settles just where it was.
_RECOVERED = 0.1
# A peak must last this many ticks, and fades by a factor of e in this many.
_PEAK_TICKS, _PEAK_FADES = 4, 200
# A trouble that stays below this many times the margin is the far end of normal life, as a heat wave is.
_GRAVE = 2.0
# Ticks judged at a time, which bounds the memory.
_BATCH = 1024
# Troubles that begin within this many ticks have one cause.
_NEARBY_TICKS = 30
_MOST_PARTNERS = 2


def key_of(name: str) -> str:
    return f"number {name}"


def prepared(values: Floats, standard: Standard) -> Floats:
    """If the standard steadies readings, each is replaced by the middle one of the last three."""
    if not standard.steadied:
        return values
    first, second, third = values[:-2], values[1:-1], values[2:]
    steadied = np.full_like(values, np.nan)
    steadied[2:] = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    return steadied


class Scored(NamedTuple):
    """Some ticks and what was made of them. The first few only lead up to those that are judged."""

    ticks: Floats
    hours: Ints
    values: Floats
    departures: Floats  # by tick, basis and sensor
    scores: Floats  # the same, as multiples of the margin


class Follower:
    """Between calls it holds only the ticks that its averages span."""

    def __init__(self, model: GroupModel, grid: Grid, standard: Standard, gravest: Floats) -> None:
        self.model, self._grid, self._standard = model, grid, standard
        self._lead = max(standard.spans) + _PEAK_TICKS + 2
        self._held = np.empty((0, len(model.names)))  # the readings of the last ticks
        self._next_tick = -math.inf
        self._calm_for = np.zeros(len(model.names), np.int64)
        self.gravest = gravest  # each sensor's highest score in its present trouble
        self._peaks = np.zeros((len(Basis), len(model.names)))

    def judge(self, news: News) -> Iterator[Report]:
        if news.until <= self._next_tick:
            return
        troubled = np.array([key_of(name) in news.troubles for name in self.model.names])
        ticks = self._grid.ticks(news.since - self._lead * self._grid.step, news.until)
        self._next_tick = ticks[-1] + self._grid.step
        for first in range(int(np.searchsorted(ticks, news.since)), len(ticks), _BATCH):
            lead = min(first, self._lead)
            scored = self._score(news, ticks[first - lead : first + _BATCH], lead)
            worst = scored.scores.max(axis=1)
            stirred = (worst > 1).any(axis=1)
            for row in range(lead, len(worst)):
                if not (stirred[row] or troubled.any()):
                    continue
                known = ~np.isnan(scored.values[row])  # a sensor that is unknown stays as it was
                self._calm_for = np.where(worst[row] < _CALM, self._calm_for + known, 0)
                self.gravest = np.maximum(np.where(troubled, self.gravest, 0), worst[row])
                for column in np.flatnonzero(
                    troubled & (self._calm_for >= self._standard.calm_ticks)
                ).tolist():
                    troubled[column] = False
                    slight = bool(self.gravest[column] < _GRAVE)
                    yield Recovery(key_of(self.model.names[column]), float(scored.ticks[row]), slight)
                for column in np.flatnonzero(~troubled & known & (worst[row] > 1)).tolist():
                    troubled[column] = True
                    yield self._trouble(news, scored, row, column)

    def _score(self, news: News, ticks: Floats, lead: int) -> Scored:
        held = self._held[max(len(self._held) - lead, 0) :]
        raw = np.vstack([held, samples(news, self.model.names, ticks[len(held) :])])
        self._held = raw[-self._lead - 1 :].copy()
        values, hours = prepared(raw, self._standard), hours_of(news, ticks)
        departures = self.model.departures(values, hours)
        scores = strangeness(departures, self.model.reach, self._standard.spans) / self._standard.margin
        lasting = np.minimum.reduce([np.roll(scores, back, axis=0) for back in range(_PEAK_TICKS)])[lead:]
        fading = np.exp(-np.arange(1, len(lasting) + 1) / _PEAK_FADES)[:, None, None]
        peaks = np.maximum(np.maximum.accumulate(lasting / fading), self._peaks) * fading
        self._peaks = peaks[-1].copy()
        scores[lead:][scores[lead:] < _RECOVERED * peaks] = 0
        return Scored(ticks, hours, values, departures, scores)

    def _trouble(self, news: News, scored: Scored, row: int, column: int) -> Trouble:
        names, scores, noticed = self.model.names, scored.scores[row], float(scored.ticks[row])
        # The plainest comparison that shows the trouble is the one to tell.
        basis = next(basis for basis in Basis if scores[basis, column] > 1)
        since = float(scored.ticks[self._onset(scored, row, basis, column)])
        # When a relation breaks, both sides look wrong. The one that has itself moved is to blame.
        blame = scores.max(axis=0) + scores[Basis.LEVEL] + scores[Basis.HOUR]
        partners = self._partners(basis, column)
        stirred = [each for each in np.argsort(-blame).tolist() if scores[:, each].max() > _CALM]
        company = [names[each] for each in dict.fromkeys([*stirred, *partners]) if each != column]
        value = float(scored.values[row, column])
        sensor, began = news.sensors[names[column]], news.clock(since, noticed)
        unit = self.model.expectations.unit(basis, scored.hours[row], column) * self.model.spread[column]
        expected = value - float(scored.departures[row, basis, column]) * unit
        if basis == Basis.LEVEL:
            usual = float(self.model.lowest[column]), float(self.model.highest[column])
            sentence = wording.unusual_level(sensor, value, expected, began, usual)
        elif basis == Basis.HOUR:
            sentence = wording.unusual_for_hour(sensor, value, expected, began)
        else:
            others = [news.history.sensors[names[each]] for each in partners]
            sentence = wording.broken_relation(sensor, value, expected, began, others)
        return Trouble(
            key=key_of(sensor.name),
            kind="unusual",
            sensor=sensor.name,
            since=since,
            noticed=noticed,
            sentence=sentence,
            company=company,
            blame=float(blame[column]),
            nearby=_NEARBY_TICKS * self._grid.step,
        )

    def _onset(self, scored: Scored, row: int, basis: Basis, column: int) -> int:
        """The tick from which the departure has, on the whole, been over half of what it is now."""
        departures = np.nan_to_num(
            scored.departures[row - min(row, max(self._standard.spans)) : row + 1, basis, column]
        )
        backwards = departures[::-1] * np.sign(departures[-1])
        return row - int(np.argmax(np.cumsum(backwards - backwards[0] / 2)))

    def _partners(self, basis: Basis, column: int) -> list[int]:
        """The sensors that an expectation leans on most."""
        if basis in (Basis.LEVEL, Basis.HOUR):
            return []
        expectations = self.model.expectations
        regression = expectations.others if basis == Basis.OTHERS else expectations.course
        weights = np.abs(regression.weights[: len(self.model.names), column])
        heavy = np.flatnonzero(weights > weights[column] / 4)
        return [each for each in heavy[np.argsort(-weights[heavy])].tolist() if each != column][
            :_MOST_PARTNERS
        ]
