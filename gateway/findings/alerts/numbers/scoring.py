"""Scores one group's ticks, as multiples of the margin at which an alert is raised."""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.findings.alerts.numbers.expectations import Basis
from gateway.findings.alerts.numbers.grid import hours_of, samples
from gateway.findings.alerts.numbers.model import GroupModel
from gateway.findings.alerts.numbers.reach import Standard, strangeness
from gateway.findings.alerts.rounding import rounding_errors
from gateway.findings.alerts.trouble import News

# What has fallen to this share of its peak has recovered, though a machine seldom settles just where it was.
_RECOVERED = 0.1
# A peak must last this many ticks, and fades by a factor of e in this many.
_PEAK_TICKS, _PEAK_FADES = 4, 200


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


class Scorer:
    """Between calls it holds only the ticks that its averages span."""

    def __init__(self, model: GroupModel, standard: Standard) -> None:
        self._model, self._standard = model, standard
        # The ticks that must come before one that is judged. Steadying takes two.
        self.lead = max(standard.spans) + standard.waiting_ticks + _PEAK_TICKS + 2
        self.is_rounder = False  # some sensor now has fewer decimals than it had in the lesson
        self._held = np.empty((0, len(model.names)))  # the readings of the last ticks
        self._peaks = np.zeros((len(Basis), len(model.names)))

    def score(self, news: News, ticks: Floats, lead: int) -> ScoredTicks:
        held = self._held[max(len(self._held) - lead, 0) :]
        raw = np.vstack([held, samples(news, self._model.names, ticks[len(held) :])])
        self._held = raw[-self.lead - 1 :].copy()
        values, hours, margin = prepared(raw, self._standard), hours_of(news, ticks), self._standard.margin
        errors = rounding_errors(values, self._model.roundness)
        self.is_rounder = bool(np.median(errors, axis=0).any())
        departures = self._model.departures(values, errors, hours, margin)
        scores = strangeness(departures, self._model.reach, self._standard.spans) / margin
        highest = scores.max(axis=1)
        lasting = np.minimum.reduce([np.roll(highest, back, axis=0) for back in range(_PEAK_TICKS)])[lead:]
        # Relations do not see a level that is far out.
        lasting = np.maximum(lasting, lasting[:, [Basis.LEVEL]])
        fading = np.exp(-np.arange(1, len(lasting) + 1) / _PEAK_FADES)[:, None, None]
        peaks = np.maximum(np.maximum.accumulate(lasting / fading), self._peaks) * fading
        self._peaks = peaks[-1].copy()
        scores[lead:] *= (highest[lead:] >= _RECOVERED * peaks)[:, None]
        return ScoredTicks(ticks, hours, values, departures, scores)
