"""Puts habits in the order in which an owner would want to read them."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from gateway.findings.habits.model import Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.steps import StepKind

# Every weight of the ranking. A habit's interest is the product of those that apply to it.
_OF_STEP: dict[StepKind, float] = {
    "begins": 1.0,  # people think of doors opening and lights coming on
    "event": 1.0,
    "ends": 0.8,  # the end of a short pulse only repeats its start
    "rises": 0.8,  # an edge between bins is ours, not the owner's
    "falls": 0.7,
}
_ROUTINE = 0.65  # a routine says less than what leads to what
_DURATION = 0.3  # and a length less again
_SLOW_LINK = 0.7  # for each tenfold wait past a prompt one: in half an hour, anything may happen
_PROMPT = 300.0
_FURTHER_STEP = 1.1  # a chain stands for several facts
_SAME_REPORT = 0.3  # one device that tells of two things at once mostly restates itself
_REPEATED_OUTCOME = (
    0.85  # for each habit above with the same outcome: "then they sit down" follows everything
)
_SAME_SENSORS = 0.5  # for each habit above of the very same sensors, such as its other way round
_REPEATED_KIND = {"follows": 1.0, "routine": 0.7, "duration": 0.8}  # for each one above, to mix the kinds
_MIXED = 100  # nobody reads further, so the rest are simply sorted
# A habit is half convincing at this evidence, and a length at this many spells.
_HALF_EVIDENCE = 15.0
_HALF_SPELLS = 20


def interest(habit: LearntHabit) -> float:
    conviction = habit.evidence / (habit.evidence + _HALF_EVIDENCE)
    match habit:
        case Follows():
            # What would have happened around then anyway is not this cause's doing.
            own_share = max(habit.share - max(habit.chance, habit.nearby_chance), 0.0)
            weight = _OF_STEP[habit.cause.kind] * _OF_STEP[habit.outcome.kind]
            weight *= math.pow(_SLOW_LINK, math.log10(max(max(habit.windows) / _PROMPT, 1)))
            weight *= _FURTHER_STEP ** (len(habit.steps) - 2)
            return own_share * conviction * weight * (_SAME_REPORT if _restates(habit) else 1.0)
        case Routine():
            return habit.share * conviction * _ROUTINE * _OF_STEP[habit.steps[0].kind]
        case UsualLength():
            return _DURATION * habit.occasions / (habit.occasions + _HALF_SPELLS) / math.sqrt(habit.spread)
    raise TypeError(habit)


def _restates(habit: Follows) -> bool:
    """Such as a plug whose power passes 10 W as it turns on."""
    measured = any(step.edge is not None for step in habit.steps)
    return measured and not habit.delay and len({step.sensor.device for step in habit.steps}) == 1


def ranked(habits: Sequence[LearntHabit]) -> list[LearntHabit]:
    """What people do comes first, then what machines do, then how long things last."""
    outcomes: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    groups: Counter[frozenset[str]] = Counter()
    interests = [interest(habit) for habit in habits]

    def place(at: int) -> tuple[int, float, int]:
        habit = habits[at]
        repeats = (
            _REPEATED_OUTCOME ** outcomes[habit.sensors[-1]] * _REPEATED_KIND[habit.kind] ** kinds[habit.kind]
        )
        repeats *= _SAME_SENSORS ** groups[frozenset(habit.sensors)]
        return _tier(habit), -interests[at] * repeats, at

    # Places only get worse as habits are listed, so a place is worked out again when it comes to the top.
    waiting = sorted(map(place, range(len(habits))))
    listed: list[LearntHabit] = []
    while waiting and len(listed) < _MIXED:
        *_, at = known = heapq.heappop(waiting)
        if (current := place(at)) != known:
            heapq.heappush(waiting, current)
            continue
        listed.append(habits[at])
        outcomes[habits[at].sensors[-1]] += 1
        kinds[habits[at].kind] += 1
        groups[frozenset(habits[at].sensors)] += 1
    return listed + [habits[at] for *_, at in sorted(place(at) for *_, at in waiting)]


def _tier(habit: LearntHabit) -> int:
    people, machines, lengths = range(3)
    if isinstance(habit, UsualLength):
        return lengths
    return machines if habit.automated else people
