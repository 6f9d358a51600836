"""Shares, counts, lists and times in words, for tables and the dashboard alike.

The results are plain text that holds users' names. Whoever shows them escapes them for its own medium.
"""

import math
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import pairwise

from gateway.api.declaration import Span
from gateway.api.findings import Rule
from gateway.core.durations import format_duration
from gateway.core.text import listed

_BARS = "▁▂▃▄▅▆▇█"


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100% unless it is exactly that."""
    nearest_end = min(share, 1 - share) * 100
    if not 0 < nearest_end < 1:
        return f"{share:.0%}"
    decimals = -math.floor(math.log10(nearest_end)) + (share < 0.5)
    return f"{share * 100:.{decimals}f}".rstrip("0").rstrip(".") + "%"


def counted(number: int | str, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def counted_are(number: int, noun: str) -> str:
    return f"{counted(number, noun)} {'is' if number == 1 else 'are'}"


def span(window: Span) -> str:
    if not window["transactions"]:
        return "no transactions"
    return f"{counted(window['transactions'], 'transaction')} ({window['first']:,} to {window['last']:,})"


def local_time(moment: float, zone: tzinfo | None = None) -> str:
    """With no zone, in the machine's."""
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M}"


def ago(moment: float | None, now: float | None, zone: tzinfo | None = None) -> str:
    """How long before `now`. A recording has no now, so its moments are given as dates."""
    if not moment:
        return "-"
    if now is None:
        return local_time(moment, zone)
    return "now" if now - moment < 1 else f"{format_duration(now - moment)} ago"


def reading(value: object) -> str:
    return "-" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)


def usual_share(rule: Rule) -> float:
    """How often the rule's outcome is so, whatever else is."""
    return round(rule["confidence"] / rule["lift"], 12)


def rule_sentence(rule: Rule) -> str:
    """A default rule comes with its sentence. A raw one is told in its items' own names."""
    if "sentence" in rule:
        return rule["sentence"]
    holds, usually = percent(rule["confidence"]), percent(usual_share(rule))
    claim = f"When {listed(rule['if'])}, then {listed(rule['then'])}"
    return f"{claim}: {holds} of the time, against {usually} overall."


def sparkline(counts: Sequence[float], totals: Sequence[int], width: int) -> str:
    """Shares over time, from zero to the highest. Neighbours are pooled to fit; no data is a gap."""
    cells = min(width, len(counts))
    bounds = [cell * len(counts) // cells for cell in range(cells + 1)] if cells else []
    shares = [
        sum(counts[start:stop]) / total if (total := sum(totals[start:stop])) else None
        for start, stop in pairwise(bounds)
    ]
    highest = max(filter(None, shares), default=1)
    steps = len(_BARS) - 1
    return "".join(" " if share is None else _BARS[math.ceil(share / highest * steps)] for share in shares)
