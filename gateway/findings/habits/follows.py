"""Finds the habits in which one step follows another within some time.

A quick screen on a sample of each step's occasions picks the pairs that are worth a full test. That test
compares how often the outcome follows with how often it comes at the same times on other days.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, groupby

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, DAYPARTS, HOUR, MINUTE
from gateway.findings.habits.model import (
    MACHINE_SECONDS,
    MACHINE_SHARE,
    TESTED_KINDS,
    Follows,
    follow_occasions,
)
from gateway.findings.habits.steps import (
    BURST,
    MIN_OCCASIONS,
    Circumstance,
    Hours,
    KindOfDay,
    Step,
    WhileIn,
    first_in,
)
from gateway.findings.stats.days import HOURS_A_DAY, Controls, LocalPeriod
from gateway.findings.stats.evidence import ENOUGH, Tally, discoveries, fisher
from gateway.mining.budget import Budget

# Promises in the manual.
_WINDOWS = np.array([2.0, 10, 30, 60, 120, 300, 900, 1800])  # seconds within which a step may follow
MIN_SHARE = 0.5  # of its occasions on which a habit holds
_MIN_SHARE_WITH_CONDITION = 0.8
_MIN_LIFT = 2.0  # over other days
_MIN_DAYS = 3  # what happened on fewer is an episode

# Statistical levels.
_MOST_DISCOVERIES = 30  # linked pairs of sensors that ease the test of the others
_HABITS_WITH_CONDITIONS = 20  # each condition is tried on about this many, and none should get one by chance
_MIN_WEEKLY_CONTROLS = 20  # the same weekday is no guide with fewer occasions
_SAMPLE_MARGIN = 0.8  # a sample's share may fall this far short of the whole's
_LEAST_SURPRISE = 4.0  # to pass the screen: about three standard deviations, far less than the full test asks

# Resource limits.
_MOST_PAIRS = 3_000  # that get the full test, as the manual says
_SAMPLE, _LEAST_SAMPLE, _ALL_SAMPLES = 96, 16, 60_000  # occasions in the screen: of one step, and of all
_MOST_CONTROLLED = 300  # occasions that are looked up on other days

# Tuned on the public homes.
_LEAST_SHARE = 0.15  # a habit that holds only under a condition, such as after dark, may be this rare in all
_MOST_WITHOUT_CONDITION = 0.35  # of its share with the condition
_SHORTEST_CONDITION = HOUR / 4  # a state that is usually briefer is an action, and not a circumstance
_NEARLY_AS_STRONG = 0.92  # a narrower window is preferred while it keeps this share of the evidence

Pair = tuple[Step, Step]  # a cause and an outcome


def find_follows(
    steps: Sequence[Step], period: LocalPeriod, budget: Budget, is_wanted: Callable[[Step, Step], bool]
) -> list[Follows]:
    """Every wanted pair of steps that is more than chance, each with its best window."""
    correction = _correction(len(steps))
    circumstances = list(_circumstances(steps))
    position = {step: at for at, step in enumerate(steps)}
    pairs = _fairly_cut([pair for pair in _screened(steps, period, budget) if is_wanted(*pair)])
    links: list[Follows] = []
    for cause, its_pairs in groupby(sorted(pairs, key=lambda pair: position[pair[0]]), lambda pair: pair[0]):
        if budget.stopped:
            break
        budget.progress[0] = (1 + position[cause] / len(steps)) / 2
        test = _CauseTest(cause, period, correction, circumstances)
        links += filter(None, (test.best(outcome) for _, outcome in its_pairs))
    if links:
        names = np.array([link.sensors for link in links])
        corrected = np.array([link.evidence - correction for link in links])
        correction -= math.log(
            discoveries(corrected, np.unique(names, return_inverse=True)[1].reshape(-1, 2))
        )
    return [replace(link, correction=correction) for link in links if link.evidence - correction >= ENOUGH]


def find_link(cause: Step, outcome: Step, period: LocalPeriod, steps: int) -> Follows | None:
    """What a search among that many steps would make of one pair, leaving conditions aside."""
    return _CauseTest(cause, period, _correction(steps)).best(outcome)


def _correction(steps: int) -> float:
    return math.log(max(steps, 1) ** 2 * TESTED_KINDS)


def _screened(steps: Sequence[Step], period: LocalPeriod, budget: Budget) -> list[Pair]:
    """The pairs in which the outcome comes far more often than at any time, the most surprising first."""
    size = min(max(_ALL_SAMPLES // max(len(steps), 1), _LEAST_SAMPLE), _SAMPLE)
    samples = [_sample(step, size) for step in steps]
    causes = np.repeat(np.arange(len(steps)), [len(sample) for sample in samples])
    times = np.concatenate([np.empty(0), *samples])
    order = np.argsort(times)
    times, causes = times[order], causes[order]
    anytime = np.linspace(period.start, period.end, 20 * _SAMPLE)
    found = []
    for done, outcome in enumerate(steps):
        if budget.stopped:
            break
        budget.progress[0] = done / len(steps) / 2
        for surprise, cause in _surprises(outcome, times, causes, len(steps), anytime):
            if steps[cause].sensor.name != outcome.sensor.name:
                found.append((surprise, cause, done))
    return [(steps[cause], steps[outcome]) for _, cause, outcome in sorted(found, reverse=True)]


def _sample(step: Step, size: int) -> Floats:
    times = step.onsets[first_in(step.onsets, BURST)]
    return times if len(times) <= size else times[np.arange(size) * len(times) // size]


def _surprises(
    outcome: Step, times: Floats, causes: Ints, steps: int, anytime: Floats
) -> Iterator[tuple[float, int]]:
    """For each cause that stands out, the log-likelihood ratio of its share against the usual share."""
    waits = outcome.waits(times)
    occasions = np.bincount(causes[~np.isnan(waits)], minlength=steps)[:, None]
    soon = np.flatnonzero(waits <= _WINDOWS[-1])
    cells = causes[soon] * len(_WINDOWS) + np.searchsorted(_WINDOWS, waits[soon])
    held = np.bincount(cells, minlength=steps * len(_WINDOWS)).reshape(steps, -1).cumsum(axis=1)
    usual_waits = outcome.waits(anytime)
    usual = ((usual_waits[:, None] <= _WINDOWS).sum(axis=0) + 1) / (np.sum(~np.isnan(usual_waits)) + 2)
    share = np.clip(held / np.maximum(occasions, 1), 1e-9, 1 - 1e-9)
    surprise = occasions * (share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual)))
    possible = (held >= MIN_OCCASIONS) & (share >= np.maximum(_LEAST_SHARE, _MIN_LIFT * usual))
    best = np.where(possible, surprise, 0).max(axis=1)
    return ((float(best[cause]), cause) for cause in np.flatnonzero(best >= _LEAST_SURPRISE).tolist())


def _fairly_cut(pairs: list[Pair]) -> list[Pair]:
    """Each two sensors get their best pair of steps tested before any two get a second."""
    turns: defaultdict[tuple[str, str], count[int]] = defaultdict(count)
    turn_of = {pair: next(turns[pair[0].sensor.name, pair[1].sensor.name]) for pair in pairs}
    return sorted(pairs, key=turn_of.__getitem__)[:_MOST_PAIRS]


def _circumstances(steps: Sequence[Step]) -> Iterator[Circumstance]:
    """Sensors come first, so that "after dark" wins a tie with the hours that are dark."""
    for step in steps:
        lengths = step.stays()
        if len(lengths) and np.median(lengths) >= _SHORTEST_CONDITION:
            yield WhileIn(step)
    part = HOURS_A_DAY // len(DAYPARTS)
    for first in range(0, HOURS_A_DAY, part):
        for parts in range(1, len(DAYPARTS)):
            yield Hours(first, (first + parts * part) % HOURS_A_DAY)
    yield KindOfDay("weekdays")
    yield KindOfDay("weekends")


class _CauseTest:
    """Tests outcomes against one cause. They share a sample of its onsets, and those times on other days."""

    def __init__(
        self, cause: Step, period: LocalPeriod, correction: float, circumstances: Sequence[Circumstance] = ()
    ) -> None:
        self._cause, self._period, self._circumstances = cause, period, circumstances
        self._least_evidence = ENOUGH + correction - math.log(_MOST_DISCOVERIES)
        self._least_for_condition = ENOUGH + math.log(
            max(len(circumstances), 1) * _HABITS_WITH_CONDITIONS * TESTED_KINDS
        )
        rows = np.flatnonzero(first_in(cause.onsets, BURST))
        rows = rows[:: len(rows) // (_MOST_CONTROLLED + 1) + 1]
        self._sample = cause.onsets[rows]
        self._is_first = np.diff(cause.onsets, prepend=-math.inf)[rows] > _WINDOWS[:, None]  # [window, time]
        local = period.calendar.local(self._sample)
        holding = [each.holds(self._sample, local) for each in circumstances]
        self._holding = np.array(holding, np.float64).reshape(len(holding), len(rows))

    def best(self, outcome: Step) -> Follows | None:
        """The link in its best window, with a condition if that makes it dependable."""
        waits = outcome.waits(self._sample)
        counted = self._is_first & ~np.isnan(waits)
        held = counted & (waits <= _WINDOWS[:, None])
        # The sample shows which windows could give a habit. One that adds no success cannot.
        shares = held.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
        deciding = self._deciding(counted, held)
        least_share = _LEAST_SHARE if deciding.any() else MIN_SHARE
        adds = np.diff(np.searchsorted(np.sort(waits), _WINDOWS, "right"), prepend=0) > 0
        if not (windows := _WINDOWS[adds & (shares >= _SAMPLE_MARGIN * least_share)].tolist()):
            return None
        control_waits = outcome.waits(self._controls.times)

        def links(condition: Circumstance | None) -> list[Follows]:
            tested = (self._test(outcome, window, condition, control_waits) for window in windows)
            return list(filter(None, tested))

        if not (plain := links(None)):
            return None
        link = _narrowest(plain, MIN_SHARE)
        general = link or max(plain, key=lambda each: each.evidence)
        row = np.searchsorted(_WINDOWS, general.within)
        if condition := self._condition(general, deciding[:, row], counted[row], held[row]):
            link = _narrowest(links(condition), _MIN_SHARE_WITH_CONDITION) or link
        return link and replace(link, automated=_is_automated(link))

    @cached_property
    def _controls(self) -> Controls:
        return self._period.controls(self._sample)

    def _test(
        self, outcome: Step, window: float, condition: Circumstance | None, control_waits: Floats
    ) -> Follows | None:
        record = follow_occasions(self._cause, outcome, window, condition, self._period.calendar)
        seen = Tally.of(record.held)
        if seen.held < MIN_OCCASIONS or seen.share < _LEAST_SHARE:
            return None
        is_occasion = (
            record.times.take(np.searchsorted(record.times, self._sample), mode="clip") == self._sample
        )
        control, clustering = _control(
            control_waits <= window, is_occasion & ~np.isnan(control_waits), self._controls
        )
        if seen.share < _MIN_LIFT * control.share:
            return None
        evidence = fisher(seen.divided(clustering), control.divided(clustering))
        days = 1 + np.count_nonzero(np.diff(record.times[record.held] // DAY))
        if evidence < self._least_evidence or days < _MIN_DAYS:
            return None
        return Follows(
            steps=(self._cause, outcome),
            windows=(window,),
            record=record,
            evidence=evidence,
            chance=control.share,
            condition=condition,
        )

    def _deciding(self, counted: Bools, held: Bools) -> Bools:
        """[circumstance, window]: whether the outcome is dependable in it, and rare outside it."""
        occasions, successes = self._holding @ counted.T, self._holding @ held.T
        other_occasions, other_successes = counted.sum(axis=1) - occasions, held.sum(axis=1) - successes
        dependable = (successes >= MIN_OCCASIONS) & (successes >= _MIN_SHARE_WITH_CONDITION * occasions)
        matters = other_successes * occasions <= _MOST_WITHOUT_CONDITION * successes * other_occasions
        deciding: Bools = dependable & matters & (other_occasions > 0)
        return deciding

    def _condition(self, link: Follows, deciding: Bools, counted: Bools, held: Bools) -> Circumstance | None:
        """Of the circumstances that decide whether a link holds, the best proven."""
        best, strongest = None, self._least_for_condition
        for row in np.flatnonzero(deciding & (link.share < _MIN_SHARE_WITH_CONDITION)).tolist():
            each, inside = self._circumstances[row], self._holding[row] > 0
            evidence = fisher(
                Tally.of(held & inside, counted & inside), Tally.of(held & ~inside, counted & ~inside)
            )
            is_own = isinstance(each, WhileIn) and each.step.sensor.name in link.sensors
            if evidence > strongest and not is_own:
                best, strongest = each, evidence
        return best


def _narrowest(links: list[Follows], least_share: float) -> Follows | None:
    links = [link for link in links if link.share >= least_share]
    strongest = max((link.evidence for link in links), default=0.0)
    return next((link for link in links if link.evidence >= _NEARLY_AS_STRONG * strongest), None)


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


def _is_automated(link: Follows) -> bool:
    """Times that are only kept to the minute, or coarser, cannot tell a machine from a person."""
    prompt = np.count_nonzero(link.delays <= MACHINE_SECONDS) >= MACHINE_SHARE * link.occasions
    finely_timed = link.delays.any() or (np.diff(link.record.times) % MINUTE).any()
    return bool(prompt and finely_timed)
