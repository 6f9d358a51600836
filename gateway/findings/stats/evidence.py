"""Significance tests.

Evidence is minus the logarithm of a p-value, so a correction for many tests is a subtraction.
"""

from math import erfc, lgamma, log, log1p
from typing import NamedTuple, Self

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints

# Statistical level: unrelated sensors yield a finding with at most this chance.
ALPHA = 0.05
ENOUGH = -log(ALPHA)


class Tally(NamedTuple):
    """How many occasions there were, and on how many something held."""

    held: float
    occasions: float

    @classmethod
    def of(cls, held: Bools, occasions: Bools | None = None) -> Self:
        return cls(int(held.sum()), held.size if occasions is None else int(occasions.sum()))

    @property
    def share(self) -> float:
        return self.held / self.occasions if self.occasions else 0.0

    def divided(self, factor: float) -> "Tally":
        return Tally(self.held / factor, self.occasions / factor)


def fisher(seen: Tally, control: Tally) -> float:
    """The evidence, by Fisher's exact test, that `seen` holds more often than `control`.

    The tail is bounded by a geometric series from its first term, so the result errs on the low side.
    """
    if not control.occasions or seen.share <= control.share:
        return 0.0
    failed, control_failed = seen.occasions - seen.held, control.occasions - control.held
    first = (
        _log_choose(seen.occasions, seen.held)
        + _log_choose(control.occasions, control.held)
        - _log_choose(seen.occasions + control.occasions, seen.held + control.held)
    )
    ratio = failed * control.held / ((seen.held + 1) * (control_failed + 1))
    return max(log1p(-ratio) - first, 0.0)


def _log_choose(whole: float, part: float) -> float:
    return lgamma(whole + 1) - lgamma(part + 1) - lgamma(whole - part + 1)


def of_statistic(squared_deviates: Floats) -> Floats:
    """From the upper tail of the normal distribution. It stops growing near 700, where floats give out."""
    deviates = np.sqrt(np.minimum(squared_deviates, 1_380) / 2)
    return -np.log(np.array([erfc(deviate) / 2 for deviate in deviates.tolist()], np.float64))


def p_value(evidence: float) -> float:
    return float(np.exp(-max(evidence, 0)))


def discoveries(corrected: Floats, subjects: Ints) -> int:
    """Benjamini and Hochberg's count, at least 1: with k discoveries, each may have k times the p-value.

    Tests with the same row of `subjects` count as one discovery.
    """
    order = np.argsort(-corrected)
    firsts = np.unique(np.sort(subjects[order], axis=1), axis=0, return_index=True)[1]
    ranks = np.arange(1, len(firsts) + 1)
    return int(ranks[corrected[order[np.sort(firsts)]] + np.log(ranks) >= ENOUGH].max(initial=1))
