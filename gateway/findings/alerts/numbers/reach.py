"""How far the departures from each expectation are known to reach, and so how strange a new one is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.findings.alerts.numbers.expectations import Basis

# In ticks. Each is held in memory and judged again at every tick.
_LONGEST_SPAN = 160
_LONGEST_WAIT = 2 * HOUR


@dataclass(frozen=True, kw_only=True)
class Standard:
    """How closely numbers are held to what was learnt."""

    spans: tuple[int, ...]  # the ticks over which departures are averaged: a slight one must last longer
    span_seconds: tuple[float, ...]  # more of them, by the clock
    least_step: float  # the fewest seconds between ticks
    bases: tuple[Basis, ...]
    passed_by: float  # the share of the learnt departures that lie beyond the reach, on each side
    lopsided: float  # the reach on one side is at least this share of that on the other
    least_reach: float  # in spreads
    margin: float  # an alert is raised at this many times the reach
    crowding: float  # which grows by this share with each doubling of the sensors, as each may cry wolf
    calm_ticks: int  # it ends after this many calm ticks in a row
    calm_seconds: float  # which must also cover this long
    learning: float  # the seconds of readings that a sensor needs
    full_lesson: float  # with fewer seconds than this, the reach is widened
    sampling_allowance: float  # and by this share, divided by the root of the lesson's ticks
    drift_allowance: float  # the reach is widened by this many times a sensor's drift
    steadied: bool  # a reading that lasts a single tick is passed over
    # Where alerts often come and go, a departure must last this many seconds more for each of the week's.
    wariness: float
    waiting_ticks: int = 0

    def fitted(self, sensors: int, step: float, passing: int) -> "Standard":
        """For that many sensors, at ticks that are `step` seconds apart, after `passing` alerts lately."""
        timed = (min(max(round(seconds / step), 1), _LONGEST_SPAN) for seconds in self.span_seconds)
        return replace(
            self,
            spans=tuple(sorted({*self.spans, *timed})),
            margin=self.margin * (1 + self.crowding * math.log2(sensors)),
            calm_ticks=max(self.calm_ticks, math.ceil(self.calm_seconds / step)),
            waiting_ticks=int(min(self.wariness * max(passing - 1, 0), _LONGEST_WAIT) / step),
        )


# The owner vouches for a pinned baseline, and wants to hear of any real departure from it.
PINNED = Standard(
    spans=(1, 4, 16),
    span_seconds=(),
    least_step=1.0,
    bases=tuple(Basis),
    passed_by=0.005,
    lopsided=1.0,
    least_reach=1e-3,
    margin=2.0,
    crowding=0.0,
    calm_ticks=7,
    calm_seconds=0.0,
    learning=0.0,
    full_lesson=0.0,
    sampling_allowance=2.0,
    drift_allowance=5.0,
    steadied=False,
    wariness=0.0,
)
# Everyday life has weather and guests in it, so only what is well beyond all that was seen is worth a word.
EVERYDAY = Standard(
    spans=(1,),
    span_seconds=(HOUR, 4 * HOUR, 12 * HOUR),
    least_step=MINUTE,
    bases=(Basis.LEVEL, Basis.HOUR, Basis.OTHERS),
    passed_by=0.0,
    lopsided=0.5,
    least_reach=0.7,  # an average that strays by less than the readings scatter is no news
    margin=1.5,
    crowding=0.125,
    calm_ticks=4,
    calm_seconds=HOUR,
    learning=DAY,
    full_lesson=WEEK,
    sampling_allowance=0.0,
    drift_allowance=0.0,
    steadied=True,
    wariness=15 * MINUTE,
)

# An average counts for no more than twice its last few ticks, so that an alert ends soon after its cause.
_LAST_TICKS, _LAST_WEIGHT = 5, 2
# The least by which a departure must pass the farthest one that was learnt.
_ROOM = 1.1
# Keeps the working memory of a lesson small.
_SENSORS_AT_A_TIME = 12


class Reach(NamedTuple):
    """By span, basis and sensor. Both are positive, and infinite for what is not judged."""

    below: Floats
    above: Floats


def averages(departures: Floats, spans: tuple[int, ...]) -> Iterator[Floats]:
    """For each span, the mean of the ticks up to each one. What is unknown counts as no departure."""
    longest = max(*spans, _LAST_TICKS)
    sums = np.zeros((longest + len(departures), *departures.shape[1:]))
    np.cumsum(np.where(np.isnan(departures), 0, departures), axis=0, out=sums[longest:])

    def mean(span: int) -> Floats:
        return (sums[longest:] - sums[longest - span : -span]) / span

    latest = _LAST_WEIGHT * mean(_LAST_TICKS)
    for span in spans:
        yield (
            mean(span)
            if span <= _LAST_TICKS
            else np.clip(mean(span), np.minimum(latest, 0), np.maximum(latest, 0))
        )


def reach_of(departures: Floats, standard: Standard) -> Reach:
    shape = (len(standard.spans), *departures.shape[1:])
    below, above = np.zeros(shape), np.zeros(shape)
    for basis, first in product(standard.bases, range(0, shape[-1], _SENSORS_AT_A_TIME)):
        sensors = slice(first, first + _SENSORS_AT_A_TIME)
        for span, means in enumerate(averages(departures[:, basis, sensors], standard.spans)):
            below[span, basis, sensors] = _far_end(-means, basis, standard)
            above[span, basis, sensors] = _far_end(means, basis, standard)
    least = standard.lopsided * np.maximum(below, above)
    return Reach(np.maximum(below, least), np.maximum(above, least))


def _far_end(means: Floats, basis: Basis, standard: Standard) -> Floats:
    """However rare it was, no level that the lesson holds lies past the margin."""
    farthest: Floats = means.max(axis=0)
    beyond = int(standard.passed_by * len(means))
    if not beyond:
        return farthest
    usual: Floats = np.partition(means, -1 - beyond, axis=0)[-1 - beyond]
    return np.maximum(usual, farthest * _ROOM / standard.margin) if basis <= Basis.HOUR else usual


def strangeness(departures: Floats, reach: Reach, spans: tuple[int, ...]) -> Floats:
    """Each average as a multiple of its reach: by tick, span, basis and sensor."""
    means = np.stack(list(averages(departures, spans)), axis=1)
    return np.maximum(means / reach.above, -means / reach.below)
