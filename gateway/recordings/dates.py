"""Which of the day and the month comes first. The header says, or the whole column shows it."""

import re
from collections.abc import Sequence
from datetime import date

# Also in the letters of other languages: TT.MM.JJJJ, JJ/MM/AAAA.
_ORDERS = {
    "dmy": re.compile(r"(?i)(?<![a-z])(?:dd?|tt|jj|gg)[-/.]mm?[-/.](?:yy|jjjj|aa)"),
    "mdy": re.compile(r"(?i)(?<![a-z])mm?[-/.]dd?[-/.]yy"),
    "ymd": re.compile(r"(?i)(?<![a-z])y{2,4}[-/.]mm?[-/.]d"),
}
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?")
_DAY_MONTH_YEAR = re.compile(r"(\d\d?)[-./ ]+(?:de )?([^\W\d]{3,10})[-./ ]+(?:de )?(?=\d\d)")
# How the months start in German, French, Spanish, Italian, Dutch, Portuguese and the Nordic languages.
_MONTHS = {
    "jan": ("jan", "jän", "ene", "gen"),
    "feb": ("feb", "fév", "fev"),
    "mar": ("mar", "mär", "mrz", "maa", "mrt"),
    "apr": ("apr", "avr", "abr"),
    "may": ("may", "mai", "mag", "mei", "maj"),
    "jun": ("jun", "juin", "giu"),
    "jul": ("jul", "juil", "lug"),
    "aug": ("aug", "aoû", "aou", "ago"),
    "sep": ("sep", "set"),
    "oct": ("oct", "okt", "ott", "out"),
    "nov": ("nov",),
    "dec": ("dec", "dez", "déc", "dic", "des"),
}


class AmbiguousDateError(ValueError):
    """Its argument is a date that could be read in two ways."""


def order_named_in(text: str) -> str | None:
    """The order in "Time (dd/mm/yyyy)"."""
    return next((order for order, pattern in _ORDERS.items() if pattern.search(text)), None)


def in_english(text: str) -> str:
    """A date that starts the text, such as "16. Mär 2026", as "16 mar 2026"."""
    if match := _DAY_MONTH_YEAR.match(text):
        months = (month for month, starts in _MONTHS.items() if match[2].lower().startswith(starts))
        return next((f"{match[1]} {month} {text[match.end() :]}" for month in months), text)
    return text if text.isascii() else _EAST_ASIAN.sub(r"\1-\2-\3 ", text, count=1)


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
