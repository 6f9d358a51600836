"""The sentences of alerts. Each leads with what is wrong, and gives one figure to compare with.

Times come in as text, since only the caller knows the zone.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from gateway.core.text import listed
from gateway.wording.names import as_words, capitalised, the
from gateway.wording.readings import amount, length, moment, number, time_of_day
from gateway.wording.sentences import counted

if TYPE_CHECKING:
    from gateway.core.readings import SensorInfo

Value = float | str | None

_MOST_NAMED = 3
_USUAL_DIGITS, _MOST_DIGITS = 3, 7
_SIDES = {"temperature": ("cold", "warm"), "humidity": ("dry", "damp")}

# A name that ends like this is a place, which can itself be said to be cold.
_PLACES = r"room(?: \d+)?|house|kitchen|hall|office|toilet|lounge|basement|cellar|garage|attic|fridge|freezer"

NOT_HEARD = "It is known only from an import, and has not been heard live."
AN_INPUT = "It only explains other sensors, as a setting, the weather or presence does, and is not judged."
NOT_IN_BASELINE = "The pinned baseline has too few of its readings."
TOO_FEW_CHANGES = "It has changed too seldom for anything to be learnt of it."


class Words(TypedDict):
    """What is said of a trouble while it lasts, and how that begins and ends once it is over."""

    sentence: str
    past: str
    figures: str


class Departure(NamedTuple):
    """A reading that is far from what was expected."""

    value: float
    expected: float
    since: str
    quantity: str


class Over(NamedTuple):
    """How a trouble went."""

    seconds: float
    since: str
    times: int
    accepted: bool  # the sensor did not come back, and its new level was taken as usual


def _words(sentence: str, past: str, figures: str = "") -> Words:
    return Words(sentence=capitalised(sentence), past=capitalised(past), figures=figures)


def _against_usual(sentence: str, past: str, usually: str) -> Words:
    return _words(f"{sentence} {usually}", past, usually)


def while_open(sentence: str, others: Sequence["SensorInfo"], repeats: int) -> str:
    text = sentence + _others(others, "is", "are")
    if repeats:
        text += f" This has happened {repeats + 1} times in a day, so further repeats join this alert."
    return text


def once_over(words: Words, over: Over, others: Sequence["SensorInfo"]) -> str:
    if not words["past"]:  # release 0.2.0 stored only the present tense
        return f"This is over, after {length(over.seconds)}: {words['sentence']}"
    lasted = f"for {length(over.seconds)}"
    if over.times > 1:
        lasted = f"on {over.times:,} occasions, {lasted} in all"
    text = f"{words['past']} {lasted}, from {over.since}. {words['figures']}".rstrip()
    text += _others(others, "was", "were")
    return f"{text} It has not come back, and its new level is now taken as usual." if over.accepted else text


def _others(sensors: Sequence["SensorInfo"], one: str, many: str) -> str:
    """The newest comes first, so that a sensor that joins an alert is always named."""
    names = listed([the(each) for each in reversed(sensors)], _MOST_NAMED)
    return f" {capitalised(names)} {one if len(sensors) == 1 else many} affected too." if sensors else ""


def alarm(sensor: "SensorInfo", value: Value, since: str) -> Words:
    name, word = (
        the(sensor),
        sensor.words.get("on", "on") if isinstance(value, float) else _state(sensor, value),
    )
    if sensor.field and sensor.device and not sensor.title:
        noun = "" if "alarm" in sensor.field else " alarm" if word == "on" else " sensor"
        name = f"the {as_words(sensor.field)}{noun} ({as_words(sensor.device)})"
    return _words(f"{name} has been {word} since {since}.", f"{name} was {word}")


def past_limit(sensor: "SensorInfo", value: float, limit: float, since: str) -> Words:
    side, reading = "above" if value > limit else "below", amount(value, sensor, _digits(value, limit))
    beyond = f"{side} your limit of {amount(limit, sensor, _MOST_DIGITS)}"
    return _words(
        f"{the(sensor)} is {reading}, and has been {beyond} since {since}.", f"{the(sensor)} was {beyond}"
    )


def running(sensor: "SensorInfo", value: float, since: str, usual: float) -> Words:
    name = the(sensor, appliance=True).removesuffix(" total")
    return _against_usual(
        f"{name} has been running without a break since {since}, now at {amount(value, sensor)}.",
        f"{name} ran without a break",
        f"It usually stops within {_at_most(usual)}.",
    )


def heavy_draw(sensor: "SensorInfo", value: float, since: str, usual: float) -> Words:
    return _against_usual(
        f"{the(sensor)} has stayed high since {since}, now at {amount(value, sensor)}.",
        f"{the(sensor)} stayed high",
        f"It usually falls again within {_at_most(usual)}.",
    )


def stopped(sensor: "SensorInfo", value: float, since: str, usual: float) -> Words:
    """With no `usual` rest, it is a supply that never stops."""
    if not usual:
        text = (
            f"{the(sensor)} has been down at {amount(value, sensor)} since {since}. It is usually never off."
        )
        return _words(text, f"{the(sensor)} was off")
    name = the(sensor, appliance=True).removesuffix(" total")
    usually = f"It usually starts again within {_at_most(usual)}."
    return _against_usual(f"{name} has not run since {since}.", f"{name} did not run", usually)


def twin_stopped(sensor: "SensorInfo", value: float, expected: float, since: str) -> Words:
    name = the(sensor, appliance=True)
    return _words(
        f"{name} has {'stopped' if value <= 0 else 'all but stopped'}: {amount(value, sensor)} "
        f"since {since}, while the others like it suggest {amount(expected, sensor, 2)}.",
        f"{name} gave far less than the others like it",
        reading_against(sensor, value, expected),
    )


def stuck(sensor: "SensorInfo", value: Value, since: str, usual: float) -> Words:
    name, state = the(sensor), f"stuck at {_state(sensor, value)}"
    usually = f"It usually changes within {_at_most(usual)}."
    return _against_usual(f"{name} has been {state} since {since}.", f"{name} was {state}", usually)


def too_long(sensor: "SensorInfo", value: Value, since: str, usual: float, other: Value) -> Words:
    """`other` is the sensor's other state, if it has just two."""
    usually = "That usually ends" if other is None else f"It is usually {_state(sensor, other)} again"
    return _against_usual(
        f"{the(sensor)} has been {_state(sensor, value)} since {since}.",
        f"{the(sensor)} was {_state(sensor, value)}",
        f"{usually} within {_at_most(usual)}.",
    )


def quiet(sensor: "SensorInfo", value: Value, since: str, usual: float) -> Words:
    name, most = the(sensor), _at_most(usual)
    if sensor.role == "event":
        text = f"{name} has not been heard since {since}. It is usually heard again within {most}."
        return _words(text, f"{name} was not heard")
    still = f"stayed {_state(sensor, value)}"
    return _words(f"{name} has {still} since {since}. It usually changes within {most}.", f"{name} {still}")


def still_place(sensors: Sequence["SensorInfo"], since: str, usual: float) -> Words:
    now, past = "No sensor has changed its state", "No sensor changed its state"
    if len(sensors) == 1:
        now, past = f"{the(sensors[0])} has not changed", f"{the(sensors[0])} did not change"
    return _words(f"{now} since {since}. There is usually a change within {_at_most(usual)}.", past)


def flapping(sensor: "SensorInfo", changes: int, since: str, usual: int, period: float) -> Words:
    times = {1: "once", 2: "twice"}.get(usual, f"{usual:,} times")
    return _words(
        f"{the(sensor)} keeps changing: {changes:,} times since {since}. "
        f"It usually changes no more than {times} in {length(period)}.",
        f"{the(sensor)} kept changing",
    )


def missed_habit(
    sensor: "SensorInfo", action: str, cause: str, within: float, misses: int, since: str
) -> Words:
    """The action and its cause are clauses, such as "the garden pump turns on"."""
    name, failed, most = the(sensor), _failed_to(sensor, action), _at_most(within)
    return _words(
        f"{name} has {failed} after {cause}, {misses:,} times in a row since {since}. "
        f"It usually does so within {most}.",
        f"{name} {failed}",
        f"It usually does so within {most} after {cause}.",
    )


def missed_routine(sensor: "SensorInfo", action: str, at: float, misses: int, since: str) -> Words:
    failed = f"{_failed_to(sensor, action)} at its usual time of about {time_of_day(at)}"
    return _words(
        f"{the(sensor)} has {failed}, {misses:,} days in a row since {since}.", f"{the(sensor)} {failed}"
    )


def _failed_to(sensor: "SensorInfo", action: str) -> str:
    verb, _, rest = action.removeprefix(f"{the(sensor)} ").partition(" ")
    return f"failed to {'be' if verb == 'is' else verb.removesuffix('s')} {rest}".rstrip()


def away(kind: str, sensors: Sequence["SensorInfo"], devices: Sequence[str], since: str) -> Words:
    """A device is named in place of its sensors when several of them are away."""
    by_device: dict[str, list[SensorInfo]] = {}
    for sensor, device in zip(sensors, devices, strict=True):
        by_device.setdefault(device or sensor.name, []).append(sensor)
    names = [as_words(device) if len(own) > 1 else the(own[0]) for device, own in by_device.items()]
    subject, (has, was) = listed(names, _MOST_NAMED), ("has", "was") if len(names) == 1 else ("have", "were")
    if kind == "offline":
        return _words(f"{subject} {has} been offline since {since}.", f"{subject} {was} offline")
    text = f"{subject} {has} stopped reporting. Reports have been overdue since {since}."
    return _words(text, f"{subject} did not report")


def invalid(sensor: "SensorInfo", since: str) -> Words:
    name = the(sensor)
    return _words(f"{name} has sent no valid reading since {since}.", f"{name} sent no valid reading")


def low_battery(sensor: "SensorInfo", value: Value, highest: float | None) -> Words:
    """`highest` is given for a voltage."""
    name = the(sensor)
    if sensor.field and sensor.device and not sensor.title:
        name = f"the battery of {as_words(sensor.device)}"
    elif "batt" not in name.lower():
        name = f"the battery of {name}"
    level = f"down to {number(value)}%" if isinstance(value, float) else "low"
    if highest is not None and isinstance(value, float):
        volts = sensor if sensor.unit in ("V", "mV") else replace(sensor, unit="V")
        level = f"down to {amount(value, volts)}, from {amount(highest, volts)}"
    return _words(f"{name} is {level}.", f"{name} was low")


def unusual(
    comparison: str,
    sensor: "SensorInfo",
    departure: Departure,
    setting: float | None,
    peers: float | None,
    partners: Sequence["SensorInfo"],
) -> Words:
    """`setting` is the set-point that it misses, and `peers` what the healthy ones read."""
    value, expected, since, quantity = departure
    digits, name, side = _digits(value, expected), the(sensor), "high" if value > expected else "low"
    reading, instead = amount(value, sensor, digits), amount(expected, sensor, digits)
    figures = reading_against(sensor, value, expected)
    if comparison == "roughness":
        text = (
            f"{name} has been jumping about since {since}, far more than it usually does. It reads {reading}."
        )
        return _words(text, f"{name} jumped about")
    if comparison == "step":
        jumped = "jumped" if value > expected else "dropped"
        text = f"{name} {jumped} from {instead} to {reading} at {since}."
        return _words(text, f"{name} was {side}", figures)
    if comparison == "relation":
        others = listed([the(each) for each in partners]) or "the other readings"
        text = f"{name} is {side} for {others}: {reading}, where {instead} would be expected."
        return _words(f"{text} It began at {since}.", f"{name} was out of step with {others}", figures)
    if quantity in _SIDES and (place := re.fullmatch(f"(.*(?:{_PLACES})) {quantity}", name, re.IGNORECASE)):
        name, side = place[1], _SIDES[quantity][value > expected]
    though = [] if setting is None else [f"it is set to {amount(setting, sensor)}"]
    if comparison == "peers" and peers is not None and (value - peers) / (value - expected) > 1 / 2:
        though.append(f"the others are about {amount(peers, sensor, digits)}")
    usual = {
        "peers": f"the others suggest {instead}",
        "baseline": f"it is usually about {instead} at this hour",
    }
    though = though or [usual.get(comparison, f"it is usually about {instead}")]
    text = f"{name} is {side}: {reading}, though {listed(though)}. It began at {since}."
    if partners:
        text += f" {counted(len(partners), 'other')} like it moved too."
    return _words(text, f"{name} was {side}", figures)


def reading_against(sensor: "SensorInfo", value: float, expected: float) -> str:
    reading, instead = (amount(each, sensor, _digits(value, expected)) for each in (value, expected))
    return f"It read {reading}, where {instead} was expected."


def outlier(sensor: "SensorInfo", value: float, median: float, others: int) -> Words:
    return _words(
        f"{the(sensor)} looks faulty: it has read {amount(value, sensor)}, "
        f"while {others:,} like it read about {amount(median, sensor)}.",
        f"{the(sensor)} read nothing like the others",
        reading_against(sensor, value, median),
    )


def drift(figure: str, sensor: "SensorInfo", now: float, before: float) -> Words:
    name, way, digits = the(sensor), "up" if now > before else "down", _digits(now, before)
    change = f"{amount(now, sensor, digits)}, from about {amount(before, sensor, digits)} a few weeks ago"
    figures = reading_against(sensor, now, before)
    if figure == "floor":
        return _words(
            f"{name} no longer falls as low as it did: {change}.", f"{name} had a raised standby", figures
        )
    if figure == "twins":
        name = the(sensor, appliance=True)
        text = f"{name} is fading: beside the others like it, it gives {1 - now / before:.0%} less"
        return _words(f"{text} than a few weeks ago.", f"{name} gave less than it used to")
    if figure == "peers":
        text = (
            f"{name} has drifted {way} by {amount(abs(now - before), sensor, 2)} against the others like it"
        )
        return _words(f"{text}, over the last few weeks.", f"{name} drifted {way}")
    return _words(f"{name} has drifted {way} to {change}.", f"{name} drifted {way}", figures)


def watched_for(subjects: Sequence[str]) -> str:
    return f"It is watched for {listed(subjects)}."


def learning_for(seconds: float) -> str:
    return f"What is usual for it is still being learnt. That takes at least {length(seconds)} more."


def learning(subject: str, sensors: int, seconds_left: float | None) -> str:
    """With no time left to give, the baseline is pinned and no more will be learnt."""
    whose = counted(sensors, "sensor")
    if seconds_left is None:
        return f"The baseline has too few readings to learn {subject} for {whose}."
    return f"Still learning {subject} for {whose}. That takes about {length(seconds_left)} more."


def newcomers(sensors: int, pinned: bool) -> str:
    if pinned:
        return f"The baseline has no readings of {counted(sensors, 'sensor')}, so nothing is learnt of them."
    return (
        f"Still learning {counted(sensors, 'new sensor')}. "
        "Usual ranges take a day, loads 3 days, habits 4 days, and how long states last a week."
    )


def awaiting_baseline(until: datetime) -> str:
    return (
        f"Still gathering the baseline, until {moment(until)}. "
        "Only alarms, your own limits, batteries and lost sensors are judged."
    )


def _state(sensor: "SensorInfo", value: Value) -> str:
    return (
        sensor.words.get(value, value)
        if isinstance(value, str)
        else amount(value or 0.0, sensor, _MOST_DIGITS)
    )


def _at_most(seconds: float) -> str:
    return length(seconds, at_most=True)


def _digits(value: float, other: float) -> int:
    """Enough for the two to look different."""
    if not value or value == other or not math.isfinite(value - other):
        return _USUAL_DIGITS
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(value - other))) + 2
    return min(max(needed, _USUAL_DIGITS), _MOST_DIGITS)
