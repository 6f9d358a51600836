"""How findings are worded, for tables, the dashboard and the report alike.

The results are plain text that holds users' names. Whoever shows them escapes them for its own medium.
"""

import math
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from gateway.durations import format_duration
from gateway.protocol import Rule, Span
from gateway.status import Sensor

_ITEM = re.compile(r"(.+?)(=|->)(.+)", re.DOTALL)
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_BIN = re.compile(rf"({_NUMBER})?\.\.({_NUMBER})?")
_CLOCK = {"weekday": "a weekday", "weekend": "the weekend"}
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


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def span(window: Span) -> str:
    if not window["transactions"]:
        return "no transactions"
    return f"{counted(window['transactions'], 'transaction')} ({window['first']:,} to {window['last']:,})"


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def ago(moment: float | None, now: float | None) -> str:
    """How long before `now`. A recording has no now, so its moments are given as dates."""
    if not moment:
        return "-"
    if now is None:
        return local_time(moment)
    return "now" if now - moment < 1 else f"{format_duration(now - moment)} ago"


def reading(value: object) -> str:
    return "-" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)


def unwell_first(sensors: Sequence[Sensor]) -> list[Sensor]:
    return sorted(sensors, key=lambda sensor: (sensor["health"] == "ok", sensor["name"]))


def health_summary(sensors: Sequence[Sensor]) -> str:
    unwell = Counter(sensor["health"] for sensor in sensors if sensor["health"] != "ok")
    detail = listed([f"{number:,} {health}" for health, number in unwell.most_common()]) or "all ok"
    return f"{counted(len(sensors), 'sensor')}: {detail}" if sensors else "No sensors"


def level(label: str) -> str:
    """A label in words: "18..24" is "18 to 24"."""
    match = _BIN.fullmatch(label)
    low, high = match.groups() if match else (None, None)
    if low and high:
        return f"{low} to {high}"
    return f"{low} or more" if low else f"below {high}" if high else label


def clause(item: str) -> str:
    """An item as something that is the case."""
    match = _ITEM.fullmatch(item)
    if not match:
        return f"{item} is present"
    sensor, sign, label = match.groups()
    if sensor in ("clock.daypart", "clock.day"):
        return f"it is {_CLOCK.get(label, label)}"
    return f"{sensor} {'is' if sign == '=' else 'turns'} {level(label)}"


def clauses(items: Sequence[str]) -> str:
    if len(items) > 1 and not any(map(_ITEM.fullmatch, items)):
        return f"{listed(items)} are present"
    return listed([clause(item) for item in items])


def rule_claim(rule: Rule) -> str:
    return f"When {clauses(rule['if'])}, {clauses(rule['then'])}"


def usual_share(rule: Rule) -> float:
    """How often the rule's outcome is so, whatever else is."""
    return round(rule["confidence"] / rule["lift"], 12)


def rule_sentence(rule: Rule) -> str:
    holds, usually = percent(rule["confidence"]), percent(usual_share(rule))
    return f"{rule_claim(rule)} {holds} of the time ({usually} overall)."


def change_sentences(reply: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each finding of `changes` once, strongest first: a word for its kind, and a sentence."""
    broken = iter(reply["broken_rules"])
    return [
        (change["kind"], _broken(next(broken)) if change["kind"] == "broken" else _change(change))
        for change in reply["changes"]
    ]


def _broken(rule: Any) -> str:
    before, now = percent(rule["baseline_confidence"]), percent(rule["current_confidence"])
    return f"{rule_claim(rule)} only {now} of the time. Before, it was {before}."


def _change(change: Mapping[str, Any]) -> str:
    before, now = percent(change["baseline_support"]), percent(change["current_support"])
    if change["kind"] == "added":
        return f"{change['sensor']} is new: it has a reading {now} of the time, against {before} before."
    if change["kind"] == "silent":
        return f"{change['sensor']} fell silent: it has a reading {now} of the time, against {before} before."
    return f"Now {clauses(change['items'])} {now} of the time. Before, it was {before}."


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
