"""Finds the habits of one sensor: what it does at the same local time each day, and how long that lasts.

A routine is compared with equal stretches of the hours around it, so a sensor that is simply busy all
evening has none.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

import numpy as np

from gateway.api.habits import Days
from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, is_weekend
from gateway.findings.habits.model import (
    MACHINE_SECONDS,
    MACHINE_SHARE,
    TESTED_KINDS,
    Occasions,
    Routine,
    UsualLength,
    activities,
    on_days,
    routine_occasions,
)
from gateway.findings.habits.steps import INSIDE, MIN_OCCASIONS, OUTSIDE, Step
from gateway.findings.stats.days import HOURS_A_DAY, LocalPeriod
from gateway.findings.stats.evidence import ENOUGH, Tally, fisher
from gateway.mining.budget import Budget

# Promises in the manual.
_LEEWAYS = (10 * MINUTE, 30 * MINUTE, HOUR)  # to either side of a routine's usual time
_MIN_SHARE = 0.7  # of its days
_MIN_SHARE_ON_TIMER = 0.5  # people often overrule a set-point's schedule
_HOURS_AROUND = 5 * HOUR  # to either side, which it is compared with
_MIN_SPELLS = 10
_MOST_SPREAD = 6.0  # lengths whose quartiles differ by more have no usual one
_FREAK, _NEARLY_ALL = 10.0, 0.95  # a spell this many times beyond that quantile sets no limit

# Resource limit.
_GRID = 5 * MINUTE  # between the times of day that are tried

# Tuned on the public homes.
_MIN_LIFT = 2.5  # over the hours around
_SHARE_OF_EACH_KIND = 0.7  # of the least share: weekdays and weekends must each keep a routine for all days
_SAME_ROUTINE = 2 * HOUR  # two closer routines of one sensor are one, such as a start and its end
_BRIEF_RUN = 15 * MINUTE  # when a load that runs for less stops says no more than when it starts
_STEADY_RESTS, _SHORT_REST = 2.0, 6 * HOUR  # the most spread and length of a cycling machine's rests

_SLOTS = DAY // _GRID

Seconds = TypeVar("Seconds", float, Floats)


def find_routines(
    steps: Sequence[Step], period: LocalPeriod, budget: Budget, is_set_point: Callable[[str], bool]
) -> list[Routine]:
    """Each sensor's routines, said once."""
    # Neighbouring times of day and leeways are nearly the same test, so each hour counts as one.
    correction = math.log(max(len(steps), 1) * HOURS_A_DAY * TESTED_KINDS)
    grid = period.moments(period.days[:, None], np.arange(_SLOTS, dtype=np.float64) * _GRID)
    found = [
        replace(routine, correction=correction)
        for step in steps
        if not budget.stopped and not _ends_brief_run(step)
        for routine in _routines_of(step, period, grid, is_set_point(step.sensor.name))
        if routine.evidence - correction >= ENOUGH
    ]
    kept: dict[str, list[Routine]] = {}
    for routine in sorted(found, key=lambda each: (each.steps[0].is_end, -each.evidence)):
        others = kept.setdefault(routine.sensors[0], [])
        if not any(coincide(routine, other, _SAME_ROUTINE) for other in others):
            others.append(routine)
    return [
        replace(routine, rank=sum(other.id == routine.id and other.at < routine.at for other in routines))
        for routines in kept.values()
        for routine in routines
    ]


def coincide(one: Routine, other: Routine, within: float) -> bool:
    share_days = one.days == other.days or "all" in (one.days, other.days)
    return share_days and abs(_nearest(one.at - other.at)) < within


def _nearest(seconds: Seconds) -> Seconds:
    """A difference between times of day, the short way round."""
    return (seconds + DAY / 2) % DAY - DAY / 2


def _ends_brief_run(step: Step) -> bool:
    runs = step.stays(OUTSIDE) if step.is_load and step.is_end else np.empty(0)
    return bool(len(runs) and np.median(runs) < _BRIEF_RUN)


def _routines_of(step: Step, period: LocalPeriod, grid: Floats, is_set_point: bool) -> Iterator[Routine]:
    """`grid` has the moment of each [day, slot]."""
    times = activities(step)
    if len(times) < MIN_OCCASIONS:
        return
    local = period.calendar.local(times)
    watched = period.covers(grid) & step.is_known(grid, grid)
    slots = np.clip((local - period.days[0] * DAY) // _GRID, 0, grid.size - 1).astype(np.int64)
    running = np.append(0, np.cumsum(np.bincount(slots, minlength=grid.size)))
    kinds = {days: on_days(days, period) for days in get_args(Days)}
    occasions = {days: watched[counted].sum(axis=0) for days, counted in kinds.items()}
    for leeway in _LEEWAYS:
        side = leeway // _GRID
        least = _MIN_SHARE_ON_TIMER if is_set_point and leeway == _LEEWAYS[0] else _MIN_SHARE
        padded = np.pad(running, side, mode="edge")
        hit = (padded[2 * side : -1] > padded[: grid.size]).reshape(grid.shape) & watched
        for days, counted in kinds.items():
            for slot, chance in _peaks(hit[counted].sum(axis=0), occasions[days], side, least):
                offsets = _nearest(local - slot * _GRID)
                offsets = offsets[
                    (np.abs(offsets) <= leeway) & np.isin((local - offsets) // DAY, period.days[counted])
                ]
                usual = float(np.median(offsets))
                at = (slot * _GRID + usual) % DAY
                record = routine_occasions(step, at, leeway, days, period)
                if Tally.of(record.held).share >= least and _suits_its_days(record, period, least):
                    punctual = np.mean(np.abs(offsets - usual) <= MACHINE_SECONDS) >= MACHINE_SHARE
                    yield Routine(
                        steps=(step,),
                        record=record,
                        evidence=fisher(Tally.of(record.held), chance),
                        automated=bool(punctual and (step.times[1:-1] % MINUTE).any()),
                        at=at,
                        leeway=leeway,
                        days=days,
                    )


def _peaks(held: Ints, occasions: Ints, side: int, least: float) -> Iterator[tuple[int, Tally]]:
    """The slots that are kept on most days, each with its tally in the hours around."""
    shares = np.where(held >= MIN_OCCASIONS, held / np.maximum(occasions, 1), 0)
    away = np.arange(2 * side, _HOURS_AROUND // _GRID + 1, 2 * side)
    while shares[slot := int(shares.argmax())] >= least:
        around = (slot + np.concatenate((-away, away))) % _SLOTS
        chance = Tally(int(held[around].sum()), int(occasions[around].sum()))
        if shares[slot] >= _MIN_LIFT * chance.share:
            yield slot, chance
        shares[(slot + np.arange(-_SAME_ROUTINE // _GRID, _SAME_ROUTINE // _GRID)) % _SLOTS] = 0


def _suits_its_days(record: Occasions, period: LocalPeriod, least: float) -> bool:
    """One that weekends do not keep is a weekday routine, however many of all days that makes."""
    weekend: Bools = is_weekend(period.calendar.days(record.times))
    kinds = (record.held[weekend], record.held[~weekend])
    return all(kept.mean() >= _SHARE_OF_EACH_KIND * least for kept in kinds if len(kept))


def usual_length(step: Step) -> UsualLength | None:
    """How long the state that a step begins lasts, or the run that it starts, if that is much the same."""
    if step.kind != ("rises" if step.is_load else "begins"):
        return None
    spells = step.spells()
    inside = spells.states == INSIDE
    counted = inside & spells.whole
    lengths = spells.lengths[counted]
    if (
        len(lengths) < _MIN_SPELLS
        or not (usual := float(np.median(lengths)))
        or _spread(lengths) > _MOST_SPREAD
    ):
        return None
    nearly_all = float(np.quantile(lengths, _NEARLY_ALL, method="lower"))
    limit = float(lengths.max() if lengths.max() <= _FREAK * nearly_all else nearly_all)
    # The present spell has already failed if it is longer than that, though nobody knows its length yet.
    counted[-1] = inside[-1] and spells.lengths[-1] > limit and step.codes[-2] == INSIDE
    starts, all_lengths = spells.starts[counted], spells.lengths[counted]
    rests = step.stays(OUTSIDE)
    cycles = len(rests) >= _MIN_SPELLS and _spread(rests) <= _STEADY_RESTS and np.median(rests) <= _SHORT_REST
    return UsualLength(
        steps=(step,),
        record=Occasions(
            starts, starts + np.minimum(all_lengths, limit), all_lengths <= limit, starts + all_lengths
        ),
        usual=usual,
        longest=float(all_lengths.max()),
        limit=limit,
        spread=_spread(lengths),
        rest=float(np.median(rests)) if cycles else None,
        a_day=float(inside.sum() * DAY / spells.lengths.sum()),
        ongoing=float(spells.lengths[-1]) if counted[-1] else None,
    )


def _spread(lengths: Floats) -> float:
    """The upper quartile over the lower. Lengths under a second are all alike."""
    lower, upper = np.quantile(lengths, (0.25, 0.75)).clip(min=1.0)
    return float(upper / lower)
