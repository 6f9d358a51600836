"""Follows one group of numbers from tick to tick, and says when each leaves and regains what was learnt."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gateway.core.arrays import Bools
from gateway.findings.alerts.numbers.expectations import Basis
from gateway.findings.alerts.numbers.grid import Grid
from gateway.findings.alerts.numbers.model import GroupModel
from gateway.findings.alerts.numbers.reach import Standard
from gateway.findings.alerts.numbers.scoring import ScoredTicks, Scorer
from gateway.findings.alerts.trouble import News, Recovery, Report, Trouble
from gateway.wording import alerts as wording

# A sensor is calm below this share of the margin, so that one which hovers at the margin alerts once.
_CALM = 0.75
# A trouble that stays below this many times the margin is the far end of normal life, as a heat wave is.
_GRAVE = 2.0
# Ticks judged at a time, which bounds the memory.
_BATCH = 256
# Troubles that begin within this many ticks have one cause.
_NEARBY_TICKS = 30
_MOST_PARTNERS = 2


def key_of(name: str) -> str:
    return f"number {name}"


@dataclass
class Course:
    """How one sensor has fared. It outlives the models, which are replaced at each lesson."""

    gravest: float = math.inf  # the highest score of its open trouble, which a restart forgets
    calm_for: int = 0  # ticks, during a trouble
    recovered: float = -math.inf  # when it became calm after its last trouble


class Follower:
    """Turns a group's scores into troubles and recoveries."""

    def __init__(self, model: GroupModel, grid: Grid, standard: Standard, courses: Sequence[Course]) -> None:
        self.model, self._grid, self._standard, self.courses = model, grid, standard, courses
        self.scorer = Scorer(model, standard)
        self._next_tick = -math.inf

    def judge(self, news: News) -> Iterator[Report]:
        if news.until <= self._next_tick:
            return
        troubled = np.array([key_of(name) in news.troubles for name in self.model.names])
        ticks = self._grid.ticks(news.since - self.scorer.lead * self._grid.step, news.until)
        self._next_tick = ticks[-1] + self._grid.step
        for first in range(int(np.searchsorted(ticks, news.since)), len(ticks), _BATCH):
            lead = min(first, self.scorer.lead)
            scored = self.scorer.score(news, ticks[first - lead : first + _BATCH], lead)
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
            state=float(scored.values[row, column]),
            expected=self._expected(scored, row, basis, column),
            blame=float(blame[column]),
            nearby=_NEARBY_TICKS * self._grid.step,
        )

    def _expected(self, scored: ScoredTicks, row: int, basis: Basis, column: int) -> float:
        unit = self.model.expectations.unit(basis, scored.hours[row], column) * self.model.spread[column]
        return float(scored.values[row, column] - scored.departures[row, basis, column] * unit)

    def _sentence(
        self, news: News, scored: ScoredTicks, row: int, basis: Basis, column: int, since: str
    ) -> str:
        model, value = self.model, float(scored.values[row, column])
        sensor = news.sensors[model.names[column]]
        expected = self._expected(scored, row, basis, column)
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
