"""Support thresholds, worked out exactly, and the textbook measures of a rule."""

import math
from fractions import Fraction

from gateway.api.findings import Rule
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


def rule_row(
    body: list[str],
    head: list[str],
    *,
    count: int,
    body_count: int,
    head_count: int,
    transactions: int,
    p_value: float | None = None,
) -> Rule:
    misses = body_count - count
    return {
        "if": body,
        "then": head,
        "count": count,
        "support": count / transactions,
        "confidence": count / body_count,
        "lift": count * transactions / (body_count * head_count) if count else 0.0,
        "leverage": (count * transactions - body_count * head_count) / transactions**2,
        "conviction": body_count * (transactions - head_count) / (transactions * misses) if misses else None,
        "p_value": p_value,
    }
