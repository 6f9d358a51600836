"""Thresholds, worked out exactly."""

import math
from fractions import Fraction

from gateway.api.mining import SearchParams

# An item that is true more often than this goes with everything, so it says nothing.
NEARLY_ALWAYS = 0.9


def exact(number: float) -> Fraction:
    """The decimal that a number is written as, rather than its binary neighbour."""
    return Fraction(str(number))


def threshold(min_support: float, transactions: int) -> int:
    """The least count that is frequent: 7 of 25 at 0.28."""
    return max(1, math.ceil(exact(min_support) * transactions))


def asked_count(params: SearchParams, transactions: int) -> int | None:
    """The least count that a query asks for, if any."""
    return params.min_count if params.min_support is None else threshold(params.min_support, transactions)
