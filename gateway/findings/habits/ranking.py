"""Puts habits in the order in which an owner would want to read them."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from gateway.findings.habits.model import Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.steps import Step

# Tuned on the public homes. A habit's interest is the product of the weights that apply to it. None of them
# decides whether a habit is true.
_END = 0.8  # people think of doors opening, and the end of a short pulse only repeats its start
_RISE, _FALL = 0.8, 0.7  # the edge between two bins is ours, and not the owner's
_ROUTINE = 0.65  # a routine says less than what leads to what
_RUN, _LENGTH = 0.6, 0.3  # how long an appliance runs, and how long any other state lasts
_SLOW_LINK, _PROMPT = 0.7, 300.0  # for each tenfold wait past these seconds: in time, anything may happen
_HALF_EVIDENCE, _HALF_SPELLS = 15.0, 20  # with this much, a habit is half convincing
# For each habit that is listed above it:
_SAME_OUTCOME = 0.85  # "then they sit down" follows everything
_SAME_SENSORS = 0.3  # such as the same link the other way round
_SAME_KIND = {"follows": 1.0, "routine": 0.8, "duration": 0.9}  # to mix the kinds

# Resource limit.
_MIXED = 100  # nobody reads further, so the rest are simply sorted


def interest(habit: LearntHabit) -> float:
    conviction = habit.evidence / (habit.evidence + _HALF_EVIDENCE)
    match habit:
        case Follows():
            weight = _weight(habit.cause) * _weight(habit.outcome)
            weight *= math.pow(_SLOW_LINK, math.log10(max(max(habit.windows) / _PROMPT, 1)))
            return max(habit.share - habit.chance, 0.0) * conviction * weight
        case Routine():
            return habit.share * conviction * _ROUTINE * _weight(habit.steps[0])
        case UsualLength():
            weight = _RUN if habit.steps[0].is_load else _LENGTH
            return weight * habit.occasions / (habit.occasions + _HALF_SPELLS) / math.sqrt(habit.spread)
    raise TypeError(habit)


def _weight(step: Step) -> float:
    if step.edge is not None and not step.is_load:
        return _RISE if step.kind == "rises" else _FALL
    return _END if step.is_end else 1.0


def ranked(habits: Sequence[LearntHabit]) -> list[LearntHabit]:
    """The best first, with each marked down for those above it that are like it."""
    outcomes: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    groups: Counter[tuple[str, frozenset[str]]] = Counter()
    interests = [interest(habit) for habit in habits]

    def place(at: int) -> tuple[int, float, int]:
        habit = habits[at]
        repeats = _SAME_OUTCOME ** outcomes[habit.sensors[-1]] * _SAME_KIND[habit.kind] ** kinds[habit.kind]
        repeats *= _SAME_SENSORS ** groups[habit.kind, frozenset(habit.sensors)]
        return _tier(habit), -interests[at] * repeats, at

    # Places only get worse as habits are listed, so a place is worked out again when it comes to the top.
    waiting = sorted(map(place, range(len(habits))))
    listed: list[LearntHabit] = []
    while waiting and len(listed) < _MIXED:
        *_, at = known = heapq.heappop(waiting)
        if (current := place(at)) != known:
            heapq.heappush(waiting, current)
            continue
        listed.append(habit := habits[at])
        outcomes[habit.sensors[-1]] += 1
        kinds[habit.kind] += 1
        groups[habit.kind, frozenset(habit.sensors)] += 1
    return listed + [habits[at] for *_, at in sorted(place(at) for *_, at in waiting)]


def _tier(habit: LearntHabit) -> int:
    """What people and appliances do comes first, then automations, then how long other states last."""
    people, automations, lengths = range(3)
    if isinstance(habit, UsualLength) and not habit.steps[0].is_load:
        return lengths
    return automations if habit.automated else people
