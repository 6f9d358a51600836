"""How far the departures from each expectation are known to reach, and so how strange a new one is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.findings.alerts.numbers.expectations import Basis

# In ticks. Each is held in memory and judged again at every tick.
_LONGEST_SPAN = 160


@dataclass(frozen=True, kw_only=True)
class Standard:
    """How closely numbers are held to what was learnt."""

    spans: tuple[int, ...]  # the ticks over which departures are averaged: a slight one must last longer
    span_seconds: tuple[float, ...]  # more of them, by the clock
    least_step: float  # the fewest seconds between ticks
    bases: tuple[Basis, ...]
    passed_by: float  # the share of the learnt departures that lie beyond the reach, on each side
    lopsided: float  # the reach on one side is at least this share of that on the other
    margin: float  # an alert is raised at this many times the reach
    crowding: float  # which grows by this share with each doubling of the sensors, as each may cry wolf
    calm_ticks: int  # it ends after this many calm ticks in a row
    calm_seconds: float  # which must also cover this long
    learning: float  # the seconds of readings that a sensor needs
    full_lesson: float  # with fewer seconds than this, the reach is widened
    drift_allowance: float  # the reach is widened by this many times a sensor's drift
    steadied: bool  # a reading that lasts a single tick is passed over

    def fitted(self, sensors: int, step: float) -> "Standard":
        """For that many sensors, at ticks that are `step` seconds apart."""
        timed = (min(max(round(seconds / step), 1), _LONGEST_SPAN) for seconds in self.span_seconds)
        return replace(
            self,
            spans=tuple(sorted({*self.spans, *timed})),
            margin=self.margin * (1 + self.crowding * math.log2(sensors)),
            calm_ticks=max(self.calm_ticks, math.ceil(self.calm_seconds / step)),
        )


# The owner vouches for a pinned baseline, and wants to hear of any real departure from it.
PINNED = Standard(
    spans=(1, 4, 16),
    span_seconds=(),
    least_step=1.0,
    bases=tuple(Basis),
    passed_by=0.005,
    lopsided=1.0,
    margin=2.2,
    crowding=0.0,
    calm_ticks=4,
    calm_seconds=0.0,
    learning=0.0,
    full_lesson=0.0,
    drift_allowance=4.0,
    steadied=False,
)
# Everyday life has weather and guests in it, so only what is well beyond all that was seen is worth a word.
EVERYDAY = Standard(
    spans=(1,),
    span_seconds=(HOUR, 4 * HOUR, 12 * HOUR),
    least_step=MINUTE,
    bases=(Basis.LEVEL, Basis.HOUR, Basis.OTHERS),
    passed_by=0.0,
    lopsided=0.5,
    margin=1.5,
    crowding=0.125,
    calm_ticks=4,
    calm_seconds=HOUR,
    learning=DAY,
    full_lesson=WEEK,
    drift_allowance=0.0,
    steadied=True,
)

# An average counts for no more than twice its last few ticks, so that an alert ends soon after its cause.
_LAST_TICKS, _LAST_WEIGHT = 5, 2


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
    """One basis at a time, which keeps the working memory small."""
    shape = (len(standard.spans), *departures.shape[1:])
    below, above = np.zeros(shape), np.zeros(shape)
    beyond = int(standard.passed_by * len(departures))
    for basis in standard.bases:
        for span, means in enumerate(averages(departures[:, basis], standard.spans)):
            if beyond:
                means = np.partition(means, (beyond, -1 - beyond), axis=0)[beyond:-beyond]
            below[span, basis], above[span, basis] = -means.min(axis=0), means.max(axis=0)
    least = standard.lopsided * np.maximum(below, above)
    return Reach(np.maximum(below, least), np.maximum(above, least))


def strangeness(departures: Floats, reach: Reach, spans: tuple[int, ...]) -> Floats:
    """Each departure as a multiple of its reach, over the span that makes it largest."""
    most = np.zeros(departures.shape)
    for means, below, above in zip(averages(departures, spans), reach.below, reach.above, strict=True):
        np.maximum(most, np.maximum(means / above, -means / below), out=most)
    return most
