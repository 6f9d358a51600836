"""A step that is taken at about the same local time, on all days, on weekdays or at weekends.

Chance is how often the step falls in an equal stretch of the hours around, so a sensor that is simply busy
all evening has no routine.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from gateway.api.habits import Days
from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, HOUR, MINUTE, is_weekend
from gateway.findings.habits.chance import Period, Tally, enough_for, evidence
from gateway.findings.habits.model import MACHINE_SECONDS, MACHINE_SHARE, Follows, Routine
from gateway.findings.habits.steps import MIN_OCCASIONS, Step, first_in
from gateway.mining.budget import Budget

Seconds = TypeVar("Seconds", float, Floats)

_LEEWAYS = (10 * MINUTE, 30 * MINUTE, HOUR)
# The times of day that are tried lie this far apart.
_GRID = 5 * MINUTE
_SLOTS = DAY // _GRID
# A routine is the start of a spell of activity, or its end: the first step in this long, or the last.
_APART = HOUR
_HOURS_AROUND = 5 * HOUR
_MIN_SHARE = 0.7
_MIN_LIFT = 2.5
# A routine is for all days if each kind of day keeps it this often.
_SHARE_OF_EACH_KIND = 0.5
# Two routines of one sensor that lie closer than this are one, such as a kettle's start and its end.
_SAME_ROUTINE = 2 * HOUR


def find_routines(steps: Sequence[Step], period: Period, budget: Budget) -> list[Routine]:
    """Each sensor's routines, said once."""
    # Neighbouring times of day and leeways are nearly the same test, so each hour counts as one.
    needed = enough_for(len(steps) * DAY / HOUR)
    found = [
        routine for step in steps if not budget.stopped for routine in _routines_of(step, period, needed)
    ]
    kept: dict[str, list[Routine]] = {}
    for routine in sorted(found, key=lambda each: (each.steps[0].kind == "ends", -each.evidence)):
        others = kept.setdefault(routine.steps[0].sensor.name, [])
        if not any(_overlap(routine, other, _SAME_ROUTINE) for other in others):
            others.append(routine)
    return [routine for routines in kept.values() for routine in routines]


def leading(routines: Sequence[Routine], links: Sequence[Follows]) -> list[Routine]:
    """Leave out a routine that only follows from a firmer one, as the flush does from getting up."""
    linked = {frozenset(link.sensors) for link in links}
    kept: list[Routine] = []
    for routine in sorted(routines, key=lambda each: -each.evidence):
        near = (other for other in kept if _overlap(routine, other, _APART))
        if not any(frozenset(routine.sensors + other.sensors) in linked for other in near):
            kept.append(routine)
    return kept


def _overlap(one: Routine, other: Routine, within: float) -> bool:
    share_days = one.days == other.days or "all" in (one.days, other.days)
    return share_days and abs(_nearest(one.at - other.at)) < within


def _nearest(seconds: Seconds) -> Seconds:
    """A difference between times of day, the short way round."""
    return (seconds + DAY / 2) % DAY - DAY / 2


def _routines_of(step: Step, period: Period, needed: float) -> Iterator[Routine]:
    times = step.onsets
    times = times[first_in(-times[::-1], _APART)[::-1] if step.kind == "ends" else first_in(times, _APART)]
    if len(times) < MIN_OCCASIONS:
        return
    local = period.calendar.local(times)
    grid = (period.days * DAY)[:, None] + np.arange(_SLOTS, dtype=np.float64) * _GRID
    moments = period.moments(grid)
    watched = period.covers(moments) & step.known[step.rows_before(moments)]
    slots = np.clip((local - grid[0, 0]) // _GRID, 0, grid.size - 1).astype(np.int64)
    running = np.concatenate(([0], np.cumsum(np.bincount(slots, minlength=grid.size))))
    weekend = is_weekend(period.days)
    kinds: dict[Days, Bools] = {"all": weekend | ~weekend, "weekdays": ~weekend, "weekends": weekend}
    for leeway in _LEEWAYS:
        reach, cells = leeway // _GRID, np.arange(grid.size).reshape(grid.shape)
        hit = running[np.minimum(cells + reach, grid.size)] > running[np.maximum(cells - reach, 0)]
        for days, counted in kinds.items():
            for slot, chance in _peaks(hit[counted] & watched[counted], watched[counted], reach):
                routine = _routine(step, period, local, slot * _GRID, leeway, days, counted, chance)
                if (
                    routine.evidence >= needed
                    and routine.share >= _MIN_SHARE
                    and _fits_its_days(routine, period)
                ):
                    yield routine


def _peaks(hit: Bools, watched: Bools, reach: int) -> Iterator[tuple[int, Tally]]:
    """The times of day that are kept on most days, each with its tally in the hours around."""
    held, occasions = hit.sum(axis=0), watched.sum(axis=0)
    shares = np.where(held >= MIN_OCCASIONS, held / np.maximum(occasions, 1), 0)
    away = np.arange(2 * reach, _HOURS_AROUND // _GRID + 1, 2 * reach)
    while shares[slot := int(shares.argmax())] >= _MIN_SHARE:
        around = (slot + np.concatenate((-away, away))) % _SLOTS
        chance = Tally(int(held[around].sum()), int(occasions[around].sum()))
        if shares[slot] >= _MIN_LIFT * chance.share:
            yield slot, chance
        shares[(slot + np.arange(-_SAME_ROUTINE // _GRID, _SAME_ROUTINE // _GRID)) % _SLOTS] = 0


def _routine(
    step: Step,
    period: Period,
    local: Floats,
    near: float,
    leeway: float,
    days: Days,
    counted: Bools,
    chance: Tally,
) -> Routine:
    """Centre a peak on its usual time, and count its days again."""
    offsets = _nearest(local - near)
    on_its_days = np.isin((local - offsets) // DAY, period.days[counted])
    offsets = offsets[on_its_days & (np.abs(offsets) <= leeway)]
    usual = float(np.median(offsets))
    at = (near + usual) % DAY
    due = period.days[counted].astype(np.float64) * DAY + at
    first_after = np.append(local, math.inf)[np.searchsorted(local, due - leeway)]
    outcomes, times = first_after <= due + leeway, period.moments(due)
    watched = (
        period.covers(times - leeway) & period.covers(times + leeway) & step.known[step.rows_before(times)]
    )
    outcomes, times = outcomes[outcomes | watched], times[outcomes | watched]
    punctual = np.mean(np.abs(offsets - usual) <= MACHINE_SECONDS) >= MACHINE_SHARE
    return Routine(
        steps=(step,),
        times=times,
        outcomes=outcomes,
        evidence=evidence(Tally.of(outcomes), chance),
        automated=bool(punctual and (step.times[1:] % MINUTE).any()),
        at=at,
        leeway=leeway,
        days=days,
    )


def _fits_its_days(routine: Routine, period: Period) -> bool:
    """One that weekends do not keep is a weekday routine, however many of all days that makes."""
    weekend = is_weekend(period.calendar.days(routine.times))
    kinds = (routine.outcomes[weekend], routine.outcomes[~weekend])
    return all(kept.mean() >= _SHARE_OF_EACH_KIND for kept in kinds if len(kept))
