"""Subscriptions that no topic matches twice, since some brokers then deliver its messages twice."""

from collections.abc import Iterable


def without_overlap(filters: Iterable[str]) -> list[str]:
    """Replace overlapping filters with the narrowest one that covers them. Ingest skips what that adds.

    >>> without_overlap(["lab/#", "lab/+/co2", "a/+/x", "a/b/+", "c"])
    ['a/+/+', 'c', 'lab/#']
    """
    pending, apart = [text.split("/") for text in filters], list[list[str]]()
    while pending:
        levels = pending.pop()
        if other := next((each for each in apart if _overlap(levels, each)), None):
            apart.remove(other)
            pending.append(_cover(levels, other))
        else:
            apart.append(levels)
    return sorted("/".join(levels) for levels in apart)


def _overlap(one: list[str], other: list[str]) -> bool:
    if one[0].startswith("$") != other[0].startswith("$"):  # a leading wildcard does not match "$SYS"
        return False
    for mine, theirs in zip(one, other, strict=False):
        if "#" in (mine, theirs):
            return True
        if mine != theirs and "+" not in (mine, theirs):
            return False
    # "a/#" also matches "a".
    return [*one[len(other) :], *other[len(one) :]] in ([], ["#"])


def _cover(one: list[str], other: list[str]) -> list[str]:
    levels: list[str] = []
    for mine, theirs in zip(one, other, strict=False):
        if "#" in (mine, theirs):
            return [*levels, "#"]
        levels.append(mine if mine == theirs else "+")
    return levels if len(one) == len(other) else [*levels, "#"]
