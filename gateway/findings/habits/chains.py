"""From every pair of steps that goes together to a list that says each fact once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.findings.habits.chance import Period
from gateway.findings.habits.follows import MIN_SHARE
from gateway.findings.habits.model import Follows
from gateway.findings.habits.ranking import interest
from gateway.findings.habits.steps import Step

# Two links are one chain if this share of each one's successes are the chain's too.
_MOSTLY = 0.7
_NEARLY_AS_TELLING = 0.8
# A longer sentence is not read to its end.
_MOST_STEPS = 8


def condensed(links: Sequence[Follows], period: Period) -> list[Follows]:
    """The best link between each two sensors, joined into chains, less what those already say."""
    # Chains grow from their tightest links, so that a step is put next to its true neighbours.
    ordered = sorted(_one_for_each_pair(links), key=lambda link: (link.delay, -interest(link)))
    touching, said = _by_sensor(ordered), set()
    found: list[Follows] = []

    def unsaid(chain: Follows) -> list[Follows]:
        return [link for name in chain.sensors for link in touching[name] if link not in said]

    for chain in ordered:
        if chain in said:
            continue
        said.add(chain)
        while longer := _extended(chain, sorted(unsaid(chain), key=lambda link: link.delay)):
            chain = longer
        if len(chain.steps) > 2:
            chain = replace(chain, chance=_chance(chain, period))
            said.update(link for link in unsaid(chain) if set(link.sensors) <= set(chain.sensors))
        found.append(chain)
    found = _without_echoes(found)
    listed = _by_sensor(found)
    return [
        each for each in found if not _is_indirect(each, listed[each.sensors[0]] + listed[each.sensors[-1]])
    ]


def _without_echoes(habits: Sequence[Follows]) -> list[Follows]:
    """Among sensors that all change at the same time, two links to a third already say the one between."""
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
    return link.outcome.kind in ("begins", "event") and link.delay > 0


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
    # The second may start from the end of the spell that the first led to, so that spell is allowed for.
    pause = 0.0 if second.cause is first.outcome else _usual_wait(second.cause, first)
    steps = first.steps + second.steps[1:]
    windows = (*first.windows, second.windows[0] + pause, *second.windows[1:])
    delays = _delays(steps, windows, first.times)
    outcomes = np.isfinite(delays)
    held = np.count_nonzero(outcomes)
    if held < max(_MOSTLY * first.held, _MOSTLY * second.held, MIN_SHARE * first.occasions):
        return None
    chain = replace(
        first,
        steps=steps,
        windows=windows,
        delays=delays,
        outcomes=outcomes,
        evidence=min(first.evidence, second.evidence),
        automated=first.automated and second.automated,
    )
    # A telling link is not buried in a chain that says less.
    return chain if interest(chain) >= _NEARLY_AS_TELLING * max(interest(first), interest(second)) else None


def _usual_wait(step: Step, after: Follows) -> float:
    reached = (after.times + after.delays)[after.outcomes]
    following = step.next_from(reached)
    return min(float(np.quantile(following - reached, _MOSTLY, method="higher")), after.within)


def _delays(steps: Sequence[Step], windows: Sequence[float], times: Floats) -> Floats:
    """How long it took to go through all the steps in turn, or infinity."""
    reached = times
    for step, window in zip(steps[1:], windows, strict=True):
        following = step.next_from(reached)
        reached = np.where(following <= reached + window, following, np.inf)
    return reached - times


def _chance(chain: Follows, period: Period) -> float:
    controls = period.controls(chain.times)
    times = controls.times[controls.comparable]
    return (
        float(np.isfinite(_delays(chain.steps, chain.windows, times)).mean()) if len(times) else chain.chance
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
    return step.waits(habit.times[habit.outcomes]) <= habit.delays[habit.outcomes]
