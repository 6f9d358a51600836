"""Significance tests. Evidence is minus the log of a p-value, so correcting for many tests subtracts."""

from math import erfc, log

import numpy as np

from gateway.core.arrays import Floats, Ints

# Unrelated sensors yield a finding with at most this chance. The kinds of finding share it between them.
ALPHA = 0.05
ENOUGH = -log(ALPHA)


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
