"""The textbook measures of a rule."""

from gateway.api.findings import Rule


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
