"""Picks the pairs of steps that are worth a full test, from a sample of each step's occasions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.findings.habits.steps import BURST, MIN_OCCASIONS, Step, first_in
from gateway.mining.budget import Budget

# The seconds within which one step may follow another.
WINDOWS = (2.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0)
# A habit that holds only under a condition, such as after dark, may hold this seldom in all.
LEAST_SHARE = 0.15

# Every outcome is looked up at every sampled occasion, so among many steps each one's sample is smaller.
_SAMPLE, _LEAST_SAMPLE, _ALL_SAMPLES = 96, 16, 60_000
# About three standard deviations: far less than the full test asks, so that few true habits are lost here.
_LEAST_SURPRISE = 4.0
# This bounds the time of the full tests. The strongest pairs go first.
_MOST_PAIRS = 3_000


def promising(steps: Sequence[Step], start: float, end: float, budget: Budget) -> list[tuple[Step, Step]]:
    """Pairs of a cause and an outcome, the most surprising first."""
    size = min(max(_ALL_SAMPLES // max(len(steps), 1), _LEAST_SAMPLE), _SAMPLE)
    samples = [_sample(step, size) for step in steps]
    causes = np.repeat(np.arange(len(steps)), [len(sample) for sample in samples])
    times = np.concatenate([np.empty(0), *samples])
    order = np.argsort(times)
    times, causes = times[order], causes[order]
    anytime = np.linspace(start, end, 20 * _SAMPLE)
    found = []
    for done, outcome in enumerate(steps):
        if budget.stopped:
            break
        budget.progress[0] = done / len(steps) / 2
        for surprise, cause in _surprises(outcome, times, causes, len(steps), anytime):
            if steps[cause].sensor.name != outcome.sensor.name:
                found.append((surprise, cause, done))
    pairs = [(steps[cause], steps[outcome]) for _, cause, outcome in sorted(found, reverse=True)]
    return _fairly_cut(pairs)


def _fairly_cut(pairs: list[tuple[Step, Step]]) -> list[tuple[Step, Step]]:
    """Each two sensors get their best pair of steps tested before any two get a second."""
    turns: defaultdict[tuple[str, str], count[int]] = defaultdict(count)
    turn_of = {pair: next(turns[pair[0].sensor.name, pair[1].sensor.name]) for pair in pairs}
    return sorted(pairs, key=turn_of.__getitem__)[:_MOST_PAIRS]


def _sample(step: Step, size: int) -> Floats:
    times = step.onsets[first_in(step.onsets, BURST)]
    return times if len(times) <= size else times[np.arange(size) * len(times) // size]


def _surprises(
    outcome: Step, times: Floats, causes: Ints, steps: int, anytime: Floats
) -> Iterator[tuple[float, int]]:
    """For each cause that stands out, the log-likelihood ratio of its share against the usual share."""
    waits = outcome.waits(times)
    occasions = np.bincount(causes[~np.isnan(waits)], minlength=steps)[:, None]
    soon = np.flatnonzero(waits <= WINDOWS[-1])
    cells = causes[soon] * len(WINDOWS) + np.searchsorted(WINDOWS, waits[soon])
    held = np.bincount(cells, minlength=steps * len(WINDOWS)).reshape(steps, -1).cumsum(axis=1)
    usual_waits = outcome.waits(anytime)
    usual = ((usual_waits[:, None] <= WINDOWS).sum(axis=0) + 1) / (np.sum(~np.isnan(usual_waits)) + 2)
    share = np.clip(held / np.maximum(occasions, 1), 1e-9, 1 - 1e-9)
    surprise = occasions * (share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual)))
    possible = (held >= MIN_OCCASIONS) & (share >= np.maximum(LEAST_SHARE, 2 * usual))
    best = np.where(possible, surprise, 0).max(axis=1)
    return ((float(best[cause]), cause) for cause in np.flatnonzero(best >= _LEAST_SURPRISE).tolist())
