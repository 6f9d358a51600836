"""Which of the day and the month comes first. The header says, or the whole column shows it."""

import re
from collections.abc import Sequence
from datetime import date

_ORDER = re.compile(r"(?i)(?<![a-z])(d{1,2}|m{1,2}|y{2,4})[-/.](d{1,2}|m{1,2})[-/.](d{1,2}|y{2,4})")


class AmbiguousDateError(ValueError):
    """Its argument is a date that could be read in two ways."""


def order_named_in(text: str) -> str | None:
    """The order in "Time (dd/mm/yyyy)"."""
    order = "".join(part[0] for part in match.groups()).lower() if (match := _ORDER.search(text)) else ""
    return order if order in ("dmy", "mdy", "ymd") else None


def calendar_day(text: str, order: str) -> date | None:
    try:
        if re.search("[a-z]", text, re.IGNORECASE):
            from dateutil import parser

            day = parser.parse(text).date()
            return day if 1970 <= day.year < 2096 else None
        parts = re.findall(r"\d+", text)
        named = dict(zip("ymd" if len(parts[0]) > 2 else order, map(int, parts), strict=True))
        year = named["y"] + (0 if named["y"] > 99 else 2000 if named["y"] < 70 else 1900)
        return date(year, named["m"], named["d"]) if 1970 <= year < 2096 else None
    except (ValueError, OverflowError):
        return None


def date_order(dates: Sequence[str], within_days: bool) -> str:
    """The one order under which the dates make sense. `within_days` says that rows are under a day apart."""
    readings = {order: [calendar_day(text, order) for text in dates] for order in ("dmy", "mdy", "ymd")}
    failures = {order: days.count(None) for order, days in readings.items()}
    fitting = [order for order in readings if failures[order] == min(failures.values())]
    spans = {order: _span(readings[order]) for order in fitting}
    if "ymd" in fitting and spans["ymd"] >= min(spans[order] for order in fitting[:-1] or fitting):
        fitting = fitting[:-1] or fitting  # a two-digit year comes last unless the dates show otherwise
    if all(readings[order] == readings[fitting[0]] for order in fitting):
        return fitting[0]
    if "dmy" in fitting and all("." in text for text in dates):
        return "dmy"
    # Read the other way, a run of days would be one day in each month.
    unbroken = [order for order in fitting if spans[order] < 2 * len(dates)]
    if len(unbroken) == 1 and within_days:
        return unbroken[0]
    first, second = readings[fitting[0]], readings[fitting[1]]
    raise AmbiguousDateError(
        next(text for text, *days in zip(dates, first, second, strict=True) if days[0] != days[1])
    )


def _span(days: list[date | None]) -> int:
    known = [day for day in days if day]
    return (max(known) - min(known)).days if known else 0
