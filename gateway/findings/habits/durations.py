"""How long a state usually lasts."""

from collections.abc import Iterator, Sequence

import numpy as np

from gateway.findings.habits.model import UsualLength
from gateway.findings.habits.steps import Step

_MIN_SPELLS = 10
# Lengths that vary more than this between the quartiles have no usual one.
_MOST_SPREAD = 6.0
# The longest spell is the limit, unless it lies this many times beyond nearly all the others.
_FREAK = 10.0
_NEARLY_ALL = 0.95
_SHORTEST = 1.0


def find_durations(steps: Sequence[Step]) -> Iterator[UsualLength]:
    for step in steps:
        if step.kind != "begins":
            continue
        starts, lengths = step.spells()
        if len(lengths) < _MIN_SPELLS:
            continue
        lower, usual, upper = np.quantile(lengths, (0.25, 0.5, 0.75)).tolist()
        spread = max(upper, _SHORTEST) / max(lower, _SHORTEST)
        if usual and spread <= _MOST_SPREAD:
            nearly_all, longest = (
                float(np.quantile(lengths, _NEARLY_ALL, method="lower")),
                float(lengths.max()),
            )
            limit = longest if longest <= _FREAK * nearly_all else nearly_all
            yield UsualLength(
                steps=(step,),
                times=starts,
                outcomes=lengths <= limit,
                usual=usual,
                longest=longest,
                limit=limit,
                spread=spread,
            )
