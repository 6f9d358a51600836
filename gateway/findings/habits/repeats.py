"""Leaves each fact once: links become chains, rooms that repeat a link one line, and so does a schedule."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import MINUTE
from gateway.findings.habits.follows import MIN_SHARE
from gateway.findings.habits.model import ACTIVITY_GAP, Follows, Occasions, Routine
from gateway.findings.habits.ranking import interest
from gateway.findings.habits.routines import coincide
from gateway.findings.habits.steps import Step
from gateway.findings.relations import Relations
from gateway.findings.stats.days import LocalPeriod
from gateway.findings.stats.meanings import label_of

# Tuned on the public homes.
_MOSTLY = 0.7  # two links are one chain if this share of each one's successes are the chain's too
_NEARLY_AS_INTERESTING = 0.8  # and if the chain keeps this share of the better one's interest
_MOST_STEPS = 8  # a longer sentence is not read to its end
_ON_TIME = 10 * MINUTE  # a routine with no more leeway than this runs on a timer


def by_room(links: Sequence[Follows], relations: Relations) -> list[Follows]:
    """Of the links that differ only in their room, the best stands for all."""
    families: dict[Hashable, list[Follows]] = defaultdict(list)
    for link in links:
        measured = tuple(map(relations.measures, link.sensors))
        repeatable = len(set(map(relations.room, link.sensors))) == 1 and any(measured) and not link.condition
        moves = tuple(label_of(step.item) if step.edge is None else step.kind for step in link.steps)
        families[(measured, moves) if repeatable else link].append(link)
    lines = []
    for family in families.values():
        rooms: dict[str, Follows] = {}
        for link in sorted(family, key=interest, reverse=True):
            if rooms.setdefault(relations.room(link.sensors[0]), link) is not link:
                lines.append(link)  # a room's second lamp is a fact of its own
        best, *others = rooms.values()
        lines.append(replace(best, repeats=tuple(others), rooms=tuple(rooms)) if others else best)
    return lines


def by_schedule(routines: Sequence[Routine], links: Sequence[Follows], relations: Relations) -> list[Routine]:
    """A schedule is one line. A routine that follows from a firmer one, as the flush does, is left out."""
    linked = {frozenset(link.sensors) for link in links}
    lines: list[list[Routine]] = []
    # An appliance comes before the house's meter that shows it too.
    for routine in sorted(routines, key=lambda each: (relations.is_level(each.sensors[0]), -each.evidence)):
        near = [other for line in lines for other in line if coincide(routine, other, ACTIVITY_GAP)]
        pairs = [(routine.sensors[0], other.sensors[0]) for other in near if other.sensors != routine.sensors]
        if any(frozenset(pair) in linked or relations.is_obvious(*pair) for pair in pairs):
            continue
        joined = [line for line in lines if any(_one_schedule(routine, other, relations) for other in line)]
        lines = [line for line in lines if line not in joined]
        lines.append([*(other for line in joined for other in line), routine])
    ordered = (sorted(line, key=interest, reverse=True) for line in lines)
    return [replace(best, repeats=tuple(others)) for best, *others in ordered]


def _one_schedule(one: Routine, other: Routine, relations: Relations) -> bool:
    first, second = one.sensors[0], other.sensors[0]
    if first == second:
        on_timer = max(one.leeway, other.leeway) <= _ON_TIME and one.steps != other.steps
        return on_timer or relations.is_level(first)
    if relations.is_set_point(first) and relations.is_set_point(second):
        return True
    return relations.are_alike(first, second) and coincide(one, other, ACTIVITY_GAP)


def chained(links: Sequence[Follows], period: LocalPeriod) -> list[Follows]:
    """The best link between each two sensors, joined into chains, less what those already say."""
    # Chains grow from their tightest links, so that a step is put next to its true neighbours.
    ordered = sorted(_one_for_each_pair(links), key=lambda link: (link.delay, -interest(link)))
    touching, used = _by_sensor(ordered), set()
    found: list[Follows] = []

    def unused(chain: Follows) -> list[Follows]:
        return [link for name in chain.sensors for link in touching[name] if link not in used]

    for chain in ordered:
        if chain in used:
            continue
        used.add(chain)
        while longer := _extended(chain, sorted(unused(chain), key=lambda link: link.delay)):
            chain = longer
        if len(chain.steps) > 2:
            chain = replace(chain, chance=_chance(chain, period))
            used.update(link for link in unused(chain) if set(link.sensors) <= set(chain.sensors))
        found.append(chain)
    found = _without_implied(found)
    listed = _by_sensor(found)
    return [
        each for each in found if not _is_indirect(each, listed[each.sensors[0]] + listed[each.sensors[-1]])
    ]


def _without_implied(habits: Sequence[Follows]) -> list[Follows]:
    """Among sensors that all change at the same time, A with B and B with C imply A with C."""
    groups: dict[str, set[str]] = {}
    kept = []
    for habit in sorted(habits, key=interest, reverse=True):
        if not habit.delay:
            if set(habit.sensors) <= groups.get(habit.sensors[0], set()):
                continue
            joined = set(habit.sensors).union(*(groups.get(name, ()) for name in habit.sensors))
            groups |= dict.fromkeys(joined, joined)
        kept.append(habit)
    return kept


def _by_sensor(habits: Sequence[Follows]) -> dict[str, list[Follows]]:
    touching = defaultdict(list)
    for habit in habits:
        for name in habit.sensors:
            touching[name].append(habit)
    return touching


def _one_for_each_pair(links: Sequence[Follows]) -> list[Follows]:
    """The other way round is a fact of its own only if each sensor starts something in the other."""
    best: dict[tuple[str, ...], Follows] = {}
    for link in sorted(links, key=interest, reverse=True):
        back = best.get(tuple(reversed(link.sensors)))
        if back is None or (_starts_something(link) and _starts_something(back)):
            best.setdefault(tuple(link.sensors), link)
    return list(best.values())


def _starts_something(link: Follows) -> bool:
    return link.delay > 0 and not link.outcome.is_end and (link.outcome.edge is None or link.outcome.is_load)


def _extended(chain: Follows, links: Sequence[Follows]) -> Follows | None:
    if len(chain.steps) >= _MOST_STEPS:
        return None
    for link in links:
        new = set(link.sensors) - set(chain.sensors)
        if new and link.sensors[0] == chain.sensors[-1] and (joined := _joined(chain, link)):
            return joined
        if new and link.sensors[-1] == chain.sensors[0] and (joined := _joined(link, chain)):
            return joined
    return None


def _joined(first: Follows, second: Follows) -> Follows | None:
    if second.condition not in (None, first.condition):
        return None
    steps, windows = first.steps + second.steps[1:], first.windows + second.windows
    times = first.record.times
    finished = _finished(steps, windows, times)
    held = np.isfinite(finished)
    if held.sum() < max(_MOSTLY * first.held, _MOSTLY * second.held, MIN_SHARE * first.occasions):
        return None
    chain = replace(
        first,
        steps=steps,
        windows=windows,
        record=Occasions(times, np.where(held, finished, times + sum(windows)), held, finished),
        evidence=min(first.evidence, second.evidence),
        automated=first.automated and second.automated,
    )
    # An interesting link is not buried in a duller chain.
    return (
        chain if interest(chain) >= _NEARLY_AS_INTERESTING * max(interest(first), interest(second)) else None
    )


def _finished(steps: Sequence[Step], windows: Sequence[float], times: Floats) -> Floats:
    """When all the steps had been taken in turn after each of these times, or infinity."""
    reached = times
    for step, window in zip(steps[1:], windows, strict=True):
        following = step.next_from(reached)
        reached = np.where(following <= reached + window, following, np.inf)
    return reached


def _chance(chain: Follows, period: LocalPeriod) -> float:
    controls = period.controls(chain.record.times)
    times = controls.times[controls.comparable]
    return (
        float(np.isfinite(_finished(chain.steps, chain.windows, times)).mean())
        if len(times)
        else chain.chance
    )


def _is_indirect(habit: Follows, others: Sequence[Follows]) -> bool:
    """Whether it only goes from A to C by way of B, where both halves are listed."""
    if len(habit.steps) > 2:
        return False
    cause, outcome = habit.sensors
    onward = {each.sensors[0] for each in others if each.sensors[-1] == outcome and each.delay < habit.delay}
    halves = (each for each in others if each.sensors[0] == cause and each.sensors[-1] in onward)
    return any(
        half.delay < habit.delay and _passes_through(habit, half.outcome).mean() >= _MOSTLY for half in halves
    )


def _passes_through(habit: Follows, step: Step) -> Bools:
    return step.waits(habit.record.times[habit.record.held]) <= habit.delays
