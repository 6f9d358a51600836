"""Finds the habits in which one step follows another within some time.

An occasion is a cause with no other in the window or the two minutes before it, at a moment when the outcome
is possible: its sensor has a reading and is not in that state already. It holds if the outcome comes within
the window.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, MINUTE
from gateway.findings.habits import conditions
from gateway.findings.habits.chance import Controls, Period, Tally, enough_for, evidence
from gateway.findings.habits.conditions import Circumstance, WhileIn
from gateway.findings.habits.model import MACHINE_SECONDS, MACHINE_SHARE, Follows
from gateway.findings.habits.steps import BURST, MIN_OCCASIONS, Step, first_in
from gateway.findings.stats.evidence import ENOUGH, discoveries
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


MIN_SHARE = 0.5
_MIN_LIFT = 2.0
# The most pairs of sensors that count towards easing the test of the others.
_MOST_DISCOVERIES = 30
# A narrower window is preferred for as long as it keeps this share of the evidence.
_NEARLY_AS_STRONG = 0.92
# What happened on fewer days than this is an episode.
_MIN_DAYS = 3
# With fewer controls than this on the same weekday, their share says nothing.
_MIN_WEEKLY_CONTROLS = 20
# Chance is judged on at most this many occasions, spread evenly, so that a busy sensor costs no more.
_MOST_CONTROLLED = 300
# "A little earlier or later" is this many seconds away, and a window more.
_NEARBY = np.array([-40, -25, -10, 10, 25, 40])[:, None] * MINUTE


def find_follows(steps: Sequence[Step], period: Period, budget: Budget) -> list[Follows]:
    """Every pair of steps that is more than chance, each with its best window."""
    needed = enough_for(len(steps) ** 2)
    hopeful = needed - math.log(_MOST_DISCOVERIES)
    circumstances = list(conditions.circumstances(steps))
    position = {step: at for at, step in enumerate(steps)}
    pairs = sorted(promising(steps, period.start, period.end, budget), key=lambda pair: position[pair[0]])
    found: list[Follows | None] = []
    for cause, its_pairs in groupby(pairs, lambda pair: pair[0]):
        if budget.stopped:
            break
        budget.progress[0] = (1 + position[cause] / len(steps)) / 2
        trial = _Trial(cause, period, circumstances, hopeful)
        found += [trial.best(outcome) for _, outcome in its_pairs]
    return _discoveries(list(filter(None, found)), needed)


def _discoveries(links: list[Follows], needed: float) -> list[Follows]:
    """Where k pairs of sensors are linked, each may have k times the p-value."""
    if not links:
        return []
    corrected = np.array([link.evidence - needed + ENOUGH for link in links])
    names = np.array([link.sensors for link in links])
    easing = math.log(discoveries(corrected, np.unique(names, return_inverse=True)[1].reshape(names.shape)))
    return [link for link in links if link.evidence + easing >= needed]


class _Trial:
    """One cause's occasions and their controls, against which its outcomes are tested."""

    def __init__(self, cause: Step, period: Period, circumstances: list[Circumstance], needed: float) -> None:
        self._cause, self._period, self._circumstances, self._needed = cause, period, circumstances, needed
        apart = first_in(cause.onsets, BURST)
        self._times = cause.onsets[apart]
        self._first = {window: first_in(cause.onsets, window)[apart] for window in WINDOWS}
        self._sample = slice(None, None, -(-len(self._times) // _MOST_CONTROLLED))
        self._controls: Controls = period.controls(self._times[self._sample])
        self._holding: Bools | None = None

    def best(self, outcome: Step) -> Follows | None:
        waits, control_waits = outcome.waits(self._times), outcome.waits(self._controls.times)
        linked = {}
        for window in WINDOWS:
            judged = (waits <= window) | (~np.isnan(waits) & (self._times + window <= self._period.end))
            chosen = self._first[window] & judged
            if habit := self._test(outcome, window, chosen, waits, control_waits):
                linked[window] = habit, chosen
        if not linked:
            return None
        dependable = _narrowest([habit for habit, _ in linked.values() if habit.share >= MIN_SHARE])
        general = dependable or max((habit for habit, _ in linked.values()), key=lambda habit: habit.evidence)
        chosen = linked[general.within][1]
        if condition := self._condition(general, chosen):
            chosen = chosen & condition.holds(self._times, self._period.calendar)
            if narrowed := self._test(outcome, general.within, chosen, waits, control_waits):
                return self._finished(replace(narrowed, condition=condition))
        return self._finished(dependable) if dependable else None

    def _test(
        self, outcome: Step, window: float, chosen: Bools, waits: Floats, control_waits: Floats
    ) -> Follows | None:
        times, delays = self._times[chosen], waits[chosen]
        outcomes = delays <= window
        seen = Tally.of(outcomes)
        if seen.held < MIN_OCCASIONS or seen.share < LEAST_SHARE:
            return None
        possible = chosen[self._sample] & ~np.isnan(control_waits)
        control, clustering = _control(control_waits <= window, possible, self._controls)
        if seen.share < _MIN_LIFT * control.share:
            return None
        strength = evidence(seen.thinned(clustering), control.thinned(clustering))
        if strength < self._needed or len(np.unique(times[outcomes] // DAY)) < _MIN_DAYS:
            return None
        return Follows(
            steps=(self._cause, outcome),
            windows=(window,),
            times=times,
            outcomes=outcomes,
            delays=delays,
            evidence=strength,
            chance=control.share,
            nearby_chance=0.0,
        )

    def _condition(self, habit: Follows, chosen: Bools) -> Circumstance | None:
        if habit.share >= conditions.DEPENDABLE:
            return None
        if self._holding is None:
            calendar, times = self._period.calendar, self._times[self._sample]
            self._holding = np.array([each.holds(times, calendar) for each in self._circumstances])
        lines = [
            line
            for line, each in enumerate(self._circumstances)
            if not (isinstance(each, WhileIn) and each.step.sensor.name in habit.sensors)
        ]
        outcomes = np.zeros(len(chosen), np.bool_)
        outcomes[chosen] = habit.outcomes
        sampled = chosen[self._sample]
        line = conditions.deciding(self._holding[lines][:, sampled], outcomes[self._sample][sampled])
        return None if line is None else self._circumstances[lines[line]]

    def _finished(self, habit: Follows) -> Follows:
        waits = habit.outcome.waits(habit.times + _NEARBY + np.sign(_NEARBY) * habit.within)
        nearby = Tally.of(waits <= habit.within, ~np.isnan(waits))
        return replace(habit, nearby_chance=nearby.share, automated=_is_automated(habit))


def _narrowest(habits: list[Follows]) -> Follows | None:
    strongest = max((habit.evidence for habit in habits), default=0.0)
    return next((habit for habit in habits if habit.evidence >= _NEARLY_AS_STRONG * strongest), None)


def _control(held: Bools, possible: Bools, controls: Controls) -> tuple[Tally, float]:
    """The tally on other days, and how many times more it varies between shifts than coin tosses would.

    Occasions that come in clusters say less than their number, and that factor is how much less.
    """
    counted = possible & controls.comparable
    hits, totals = (held & counted).sum(axis=1), counted.sum(axis=1)
    control = Tally(int(hits.sum()), int(totals.sum()))
    hits, totals = hits[totals > 0], totals[totals > 0]
    clustering = 1.0
    if 0 < control.share < 1:
        expected = totals * control.share
        clustering = max(float(np.mean((hits - expected) ** 2 / (expected * (1 - control.share)))), 1.0)
    same_weekday = possible & controls.same_weekday
    weekly = Tally.of(held & same_weekday, same_weekday)
    if weekly.occasions >= _MIN_WEEKLY_CONTROLS and weekly.share > control.share:
        control = Tally(weekly.share * control.occasions, control.occasions)
    return control, clustering


def _is_automated(habit: Follows) -> bool:
    """Times that are only kept to the minute, or coarser, cannot tell a machine from a person."""
    prompt = np.count_nonzero(habit.delays <= MACHINE_SECONDS) >= MACHINE_SHARE * habit.occasions
    finely_timed = (habit.delays[habit.outcomes] > 0).any() or (np.diff(habit.times) % MINUTE).any()
    return bool(prompt and finely_timed)
