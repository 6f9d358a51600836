"""Follows one group of numbers from tick to tick, and says when each leaves and regains what was learnt."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.findings.alerts.numbers.expectations import Basis
from gateway.findings.alerts.numbers.grid import Grid, hours_of, samples
from gateway.findings.alerts.numbers.model import GroupModel
from gateway.findings.alerts.numbers.reach import Standard, strangeness
from gateway.findings.alerts.rounding import rounding_errors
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
_BATCH = 256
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


class ScoredTicks(NamedTuple):
    """Some ticks and what was made of them. The first few only lead up to those that are judged."""

    ticks: Floats
    hours: Ints
    values: Floats
    departures: Floats  # by tick, basis and sensor
    scores: Floats  # by tick, span, basis and sensor, as multiples of the margin


@dataclass
class Course:
    """How one sensor has fared. It outlives the models, which are replaced at each lesson."""

    gravest: float = math.inf  # the highest score of its open trouble, which a restart forgets
    calm_for: int = 0  # ticks, during a trouble
    recovered: float = -math.inf  # when it became calm after its last trouble


class Follower:
    """Between calls it holds only the ticks that its averages span."""

    def __init__(self, model: GroupModel, grid: Grid, standard: Standard, courses: Sequence[Course]) -> None:
        self.model, self._grid, self._standard, self.courses = model, grid, standard, courses
        self._lead = max(standard.spans) + standard.waiting_ticks + _PEAK_TICKS + 2
        self._held = np.empty((0, len(model.names)))  # the readings of the last ticks
        self._next_tick = -math.inf
        self.is_rounder = False  # some sensor now has fewer decimals than it had in the lesson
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
            worst, known = scored.scores.max(axis=(1, 2)), ~np.isnan(scored.values)
            stirred = (worst > 1).any(axis=1)
            for row in range(lead, len(worst)):
                if stirred[row] or troubled.any():
                    # A sensor that is unknown stays as it was.
                    columns = np.flatnonzero(known[row] & (troubled | (worst[row] > 1))).tolist()
                    earlier = troubled.copy()
                    for column in columns:
                        if earlier[column]:
                            report = self._recovery(
                                float(scored.ticks[row]), column, float(worst[row, column])
                            )
                        else:
                            report = self._trouble(news, scored, row, column, earlier)
                        if report:
                            troubled[column] = not earlier[column]
                            yield report

    def _score(self, news: News, ticks: Floats, lead: int) -> ScoredTicks:
        held = self._held[max(len(self._held) - lead, 0) :]
        raw = np.vstack([held, samples(news, self.model.names, ticks[len(held) :])])
        self._held = raw[-self._lead - 1 :].copy()
        values, hours, margin = prepared(raw, self._standard), hours_of(news, ticks), self._standard.margin
        errors = rounding_errors(values, self.model.roundness)
        self.is_rounder = bool(np.median(errors, axis=0).any())
        departures = self.model.departures(values, errors, hours, margin)
        scores = strangeness(departures, self.model.reach, self._standard.spans) / margin
        highest = scores.max(axis=1)
        lasting = np.minimum.reduce([np.roll(highest, back, axis=0) for back in range(_PEAK_TICKS)])[lead:]
        lasting = np.maximum(
            lasting, lasting[:, [Basis.LEVEL]]
        )  # relations do not see a level that is far out
        fading = np.exp(-np.arange(1, len(lasting) + 1) / _PEAK_FADES)[:, None, None]
        peaks = np.maximum(np.maximum.accumulate(lasting / fading), self._peaks) * fading
        self._peaks = peaks[-1].copy()
        scores[lead:] *= (highest[lead:] >= _RECOVERED * peaks)[:, None]
        return ScoredTicks(ticks, hours, values, departures, scores)

    def _recovery(self, tick: float, column: int, score: float) -> Report | None:
        course = self.courses[column]
        course.gravest = max(course.gravest, score)
        course.calm_for = course.calm_for + 1 if score < _CALM else 0
        if course.calm_for < self._standard.calm_ticks:
            return None
        course.recovered = tick - course.calm_for * self._grid.step
        return Recovery(key_of(self.model.names[column]), tick, slight=course.gravest < _GRAVE)

    def _trouble(
        self, news: News, scored: ScoredTicks, row: int, column: int, troubled: Bools
    ) -> Report | None:
        names, course, noticed = self.model.names, self.courses[column], float(scored.ticks[row])
        # An average that reaches back into the last trouble would only raise that one again.
        fresh = np.array(self._standard.spans) * self._grid.step <= noticed - course.recovered
        # The sentence gives the present reading, so that must show the trouble too.
        now, reach = scored.departures[row] / self._standard.margin, self.model.reach
        telling = np.maximum(now / reach.above, -now / reach.below) > _CALM
        scores = (scored.scores[row] * telling)[fresh].max(axis=0)
        # The plainest comparison that shows the trouble is the one to tell.
        basis = next((basis for basis in Basis if scores[basis, column] > 1), None)
        waited = scored.scores[row - self._standard.waiting_ticks : row + 1, :, :, column].max(axis=(1, 2))
        if basis is None or (waited < _CALM).any():
            return None
        course.gravest, course.calm_for = float(scores[:, column].max()), 0
        since = max(float(scored.ticks[self._onset(scored, row, basis, column)]), course.recovered)
        # When a relation breaks, both sides look wrong. The one that has itself moved is to blame.
        blame = scores.max(axis=0) + scores[Basis.LEVEL] + scores[Basis.HOUR]
        stirred = (scores.max(axis=0) > _CALM) & ~troubled
        partners = self._partners(basis, column)
        company = dict.fromkeys([*(each for each in np.argsort(-blame).tolist() if stirred[each]), *partners])
        return Trouble(
            key=key_of(names[column]),
            kind="unusual",
            sensor=names[column],
            since=since,
            noticed=noticed,
            sentence=self._sentence(news, scored, row, basis, column, news.clock(since)),
            company=[names[each] for each in company if each != column],
            blame=float(blame[column]),
            nearby=_NEARBY_TICKS * self._grid.step,
        )

    def _sentence(
        self, news: News, scored: ScoredTicks, row: int, basis: Basis, column: int, since: str
    ) -> str:
        model, value = self.model, float(scored.values[row, column])
        sensor = news.sensors[model.names[column]]
        unit = model.expectations.unit(basis, scored.hours[row], column) * model.spread[column]
        expected = value - float(scored.departures[row, basis, column]) * unit
        if basis == Basis.LEVEL:
            usual = float(model.lowest[column]), float(model.highest[column])
            return wording.unusual_level(sensor, value, expected, since, usual)
        if basis == Basis.HOUR:
            return wording.unusual_for_hour(sensor, value, expected, since)
        partners = (model.names[each] for each in self._partners(basis, column))
        others = [news.sensors[name] for name in partners if name in news.sensors]
        return wording.broken_relation(sensor, value, expected, since, others)

    def _onset(self, scored: ScoredTicks, row: int, basis: Basis, column: int) -> int:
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
