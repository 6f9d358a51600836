"""Changes in an owner's names, units and words. The results are plain text."""

from gateway.core.readings import SensorInfo
from gateway.wording import readings
from gateway.wording.sentences import counted, percent

_FEWEST_DIGITS, _MOST_DIGITS = 2, 8
# Two rounded values show their difference to within this share of it.
_ROUNDING = 0.25


def shares_sentence(what: str, before: float, now: float, when: str | None) -> str:
    """`when` is the local time at which it began, in words."""
    began = f" The change dates from about {when}." if when else ""
    return f"{what}: {percent(before)} of the time before, {percent(now)} now.{began}"


def values_sentence(
    sensor: SensorInfo, before: float, now: float, when: str | None, *, over: bool = False
) -> str:
    digits = _enough_digits(before, now)
    start, end = readings.number(before, digits), readings.amount(now, sensor, digits)
    began = f" at {when}" if over else _since(when, ",")
    return f"{readings.title(sensor)} went from about {start} to about {end}{began}."


def far_outside_sentence(back: str | None) -> str:
    """`back` is when it returned, if it has."""
    if back:
        return f"That was far outside its earlier range, and it lasted until {back}."
    return "That is far outside its earlier range."


def silent_sentence(name: str, when: str | None) -> str:
    return f"{name} fell silent: it has had no reading{_since(when)}."


def added_sentence(name: str, when: str | None) -> str:
    return f"{name} is new: it was first heard at {when}." if when else f"{name} is new."


def period(transactions: int, seconds: float, start: str | None) -> str:
    """A stretch of the data, as "24 hours from 09:34 on 9 February". `start` is None if it has no times."""
    if not seconds or not start:
        return counted(transactions, "transaction")
    return f"{readings.length(seconds)} from {start}"


def _since(when: str | None, joint: str = "") -> str:
    return f"{joint} since {when}" if when else " of late"


def _enough_digits(before: float, now: float) -> int:
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
        start, end = (float(f"{value:.{digits}g}") for value in (before, now))
        if abs((end - start) - (now - before)) <= _ROUNDING * abs(now - before):
            return digits
    return _MOST_DIGITS
