"""The one further condition under which a habit holds: the time of day, or the state of another sensor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAYPARTS, HOUR, Calendar, is_weekend
from gateway.findings.habits.chance import Tally, enough_for, evidence
from gateway.findings.habits.steps import MIN_OCCASIONS, Step

# With its condition a habit must be dependable, and without it at most this share as likely.
DEPENDABLE = 0.8
_MOST_OTHERWISE = 0.35
# Each circumstance is tried on about this many habits, and none should get one by chance.
_HABITS_TRIED = 20
# A state that is briefer than this is an action of its own, and no circumstance.
_LASTING = HOUR / 4


@dataclass(frozen=True)
class Hours:
    """From one local hour until another, which may lie past midnight."""

    first: int
    stop: int

    def holds(self, times: Floats, calendar: Calendar) -> Bools:
        return (calendar.times_of_day(times) / HOUR - self.first) % 24 < (self.stop - self.first) % 24


@dataclass(frozen=True)
class KindOfDay:
    """On weekdays, or at weekends."""

    days: Literal["weekdays", "weekends"]

    def holds(self, times: Floats, calendar: Calendar) -> Bools:
        weekend = is_weekend(calendar.days(times))
        return weekend if self.days == "weekends" else ~weekend


@dataclass(frozen=True)
class WhileIn:
    """While a sensor is in the state, or past the edge, that a step leads to."""

    step: Step

    def holds(self, times: Floats, calendar: Calendar) -> Bools:
        return self.step.inside[self.step.rows_before(times)]


Circumstance = Hours | KindOfDay | WhileIn


def circumstances(steps: Sequence[Step]) -> Iterator[Circumstance]:
    """Sensors come first, so that "after dark" wins a tie with the hours that are dark."""
    for step in steps:
        lengths = step.spells().lengths if step.kind != "event" else np.empty(0)
        if len(lengths) and np.median(lengths) >= _LASTING:
            yield WhileIn(step)
    part = 24 // len(DAYPARTS)
    for first in range(0, 24, part):
        for parts in range(1, len(DAYPARTS)):
            yield Hours(first, (first + parts * part) % 24)
    yield KindOfDay("weekdays")
    yield KindOfDay("weekends")


def deciding(holding: Bools, outcomes: Bools) -> int | None:
    """Which line of `holding`, a circumstance by occasion, decides the outcome. None if none does."""
    occasions, held = holding.sum(axis=1), holding[:, outcomes].sum(axis=1)
    other_occasions, other_held = len(outcomes) - occasions, outcomes.sum() - held
    dependable = (held >= MIN_OCCASIONS) & (held >= DEPENDABLE * occasions)
    matters = other_held * occasions <= _MOST_OTHERWISE * held * other_occasions
    strengths = {
        line: evidence(Tally(held[line], occasions[line]), Tally(other_held[line], other_occasions[line]))
        for line in np.flatnonzero(dependable & matters).tolist()
    }
    best = max(strengths, key=strengths.__getitem__, default=None)
    return best if best is not None and strengths[best] >= enough_for(len(holding) * _HABITS_TRIED) else None
