"""Changes and marks in an owner's names, units and words. The results are plain text."""

from typing import NamedTuple

from gateway.api.findings import Condition, Mark
from gateway.core.calendar import Calendar
from gateway.core.readings import SensorInfo
from gateway.core.text import listed
from gateway.wording import readings
from gateway.wording.names import capitalised, the
from gateway.wording.sentences import counted, percent

SAME_SHARE = 0.05  # a share at like hours is worth naming if it differs by this much from that at all hours
MAY_BE_DRIFT = (
    "These times are longer than what they were compared with, so a slight difference may be usual."
)

_NEGLIGIBLE = 0.001
_MOST_NAMED = 3
_FEWEST_DIGITS, _MOST_DIGITS = 2, 8
# Two rounded values show their difference to within this share of it.
_ROUNDING = 0.25


class When(NamedTuple):
    """Local times in words, or None where there is no such time."""

    began: str | None
    ended: str | None = None
    took: float | None = 0  # the seconds that a move took: 0 for a jump, and None if it began earlier


def shares_sentence(what: str, before: float, now: float, when: When) -> str:
    if when.ended:
        how = "more" if now > before else "less"
        return f"For a while, {what} for {how} of the time than usual. {_dates(when)}"
    return (
        f"Lately, {what} {_how_often(now)}. Before, that was so {_how_often(before)}. {_dates(when)}".strip()
    )


def broken_sentence(claim: str, before: float, now: float, when: When) -> str:
    """`claim` is a rule, as "When the tank is low, the pump is on"."""
    rule = "A rule failed for a while" if when.ended else "A rule fails more often than it did"
    figures = f"It used to hold {_how_often(before)}, but held {_how_often(now)} in this period."
    return f"{rule}: {claim[:1].lower()}{claim[1:]}. {figures} {_dates(when)}".strip()


def _how_often(share: float) -> str:
    return f"{_share(share)} of the time"


def _dates(when: When) -> str:
    if when.ended:
        return f"That began at about {when.began}, and ended at {when.ended}."
    return f"The change began at about {when.began}." if when.began else ""


def values_sentence(sensor: SensorInfo, before: float, now: float, when: When, *, far: bool = False) -> str:
    digits = _enough_digits(before, now)
    start, end = readings.number(before, digits), readings.amount(now, sensor, digits)
    move = f"{the(sensor)} {'rose' if now > before else 'fell'} from about {start} to about {end}"
    if when.took:
        move += f" over {readings.length(when.took)}, starting"
    sentences = [f"{move}{', starting before' if when.took is None else ' at'} {when.began}."]
    if far:
        sentences.append(f"That {'was' if when.ended else 'is'} far outside its earlier range.")
    if when.ended:
        sentences.append(f"It came back at {when.ended}.")
    return " ".join(sentences)


def stuck_sentence(sensor: SensorInfo, value: float, when: When) -> str:
    amount = readings.amount(value, sensor, _MOST_DIGITS)
    began = f"before {when.began}" if when.took is None else when.began
    if when.ended:
        return f"{the(sensor)} was stuck at {amount} from {began} until {when.ended}."
    return f"{the(sensor)} is stuck at {amount}: it has not changed since {began}."


def silent_sentence(name: str, when: str | None) -> str:
    return f"{name} fell silent: it has had no reading {f'since {when}' if when else 'of late'}."


def added_sentence(name: str, when: str | None) -> str:
    return f"{name} is new: it was first heard at {when}." if when else f"{name} is new."


def period(transactions: int, seconds: float, start: str | None) -> str:
    """A stretch of the data, as "the 24 hours from 09:34 on 9 February". With no times, `start` is None."""
    if not seconds or not start:
        return counted(transactions, "transaction")
    return f"the {readings.length(seconds).removeprefix('a ')} from {start}"


def _enough_digits(before: float, now: float) -> int:
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
        start, end = (float(f"{value:.{digits}g}") for value in (before, now))
        if abs((end - start) - (now - before)) <= _ROUNDING * abs(now - before):
            return digits
    return _MOST_DIGITS


def condition_clause(sensor: SensorInfo, condition: Condition) -> str:
    """For a condition on a number. One with no number in it says that the sensor has no reading."""
    if condition.get("stuck"):
        return f"{the(sensor)} is stuck at one value"
    limits = [
        f"{word}{readings.amount(limit, sensor, _MOST_DIGITS)}"
        for word, limit in [
            ("", condition.get("equals")),
            ("below ", condition.get("below")),
            ("above ", condition.get("above")),
        ]
        if limit is not None
    ]
    return f"{the(sensor)} {'is ' + ' or '.join(limits) if limits else 'has no reading'}"


def outage_clause(sensors: list[SensorInfo]) -> str:
    return f"{listed([the(sensor) for sensor in sensors], _MOST_NAMED)} have no reading"


def mark_sentence(
    mark: Mark, clauses: list[str], spans: int, held: str | None, at_all_hours: float, *, is_new: bool
) -> str:
    """`held` is the item that gave the times, if one did. A new mark was compared with earlier times only."""
    what, during = listed(clauses), _share(mark["during"])
    these = f"all {spans:,}" if mark["spans"] == spans else f"{mark['spans']:,} of these {spans:,}"
    by_hour = abs(mark["same_hours"] - at_all_hours) > SAME_SHARE
    share = mark["same_hours"] if by_hour else at_all_hours
    others = "at the same hours on other days" if by_hour else "before" if is_new else "otherwise"
    seldom = "almost never" if share else "never"
    otherwise = f"{_how_often(share) if share > _NEGLIGIBLE else seldom} {others}"
    these = "both" if these == "all 2" else these
    if mark["within"]:
        before = "this period" if spans == 1 else f"{these} {f'times when {held}' if held else 'periods'}"
        rarity = f"so for only {percent(share)} of such stretches" if share > _NEGLIGIBLE else f"{seldom} so"
        sentence = f"Shortly before {before}, {what}. That is {rarity} {others}."
    elif held:
        sentence = f"While {held}, {what}: {during} of that time, and {otherwise}."
    elif spans == 1:
        sentence = f"{what} for {during} of this period, and {otherwise}."
    else:
        sentence = f"{what} in {these} periods: for {during} of their time, and {otherwise}."
    if mark["lead"]:
        verb = "usually begins" if spans > 1 else "began"
        sentence += f" It {verb} about {readings.length(mark['lead'])} earlier."
    return capitalised(sentence)


def times_compared(spans: int, rows: int, other_rows: int, step: float) -> str:
    """`step` is the seconds that a row stands for, or 0 if the data has no times."""
    if not step:
        return f"Compared {counted(rows, 'transaction')} with the other {other_rows:,}."
    length, rest = readings.length(rows * step), readings.length(other_rows * step)
    return f"Compared {counted(spans, 'period')}, {length} in all, with {rest} of other times."


def no_such_times(start: float, end: float, calendar: Calendar) -> str:
    first, last = (readings.moment_with_year(calendar.datetime(moment)) for moment in (start, end))
    return "There are no readings from those times." + (f" They run from {first} to {last}." if end else "")


def _share(share: float) -> str:
    if _NEGLIGIBLE < share < 1 - _NEGLIGIBLE:
        return percent(share)
    return {0.0: "none", 1.0: "all"}.get(share, "nearly all" if share > _NEGLIGIBLE else "almost none")
