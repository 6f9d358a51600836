"""Which values are secrets or positions, judged by the topic's levels and then the payload's keys."""

import re
from enum import Enum
from functools import lru_cache

from gateway.core.items import Item
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.core.states import is_active
from gateway.core.units import UNITS
from gateway.sensors.fields import LISTS, Names, is_quantity
from gateway.sensors.values import holds_secret, is_street, is_switch

MASK = "***"

_LEVELS = re.compile(r"[/.]")
_NUMBERS = re.compile(r"\d+")
_ACRONYM_END = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z])")


def _anywhere(words: list[str]) -> Names:
    return Names(word + rest for word in words for rest in ("", "_*"))


_SECRET_WORDS, _GUARDED = _anywhere(LISTS["secrets"]), _anywhere(LISTS["guarded"])
_SECRET_LAST_WORDS = Names(LISTS["secrets"])
_MEASURED = Names(LISTS["never_secret_endings"])
_UNDER_A_HOLDER = re.compile(rf"(?i)(?<![^/.])({'|'.join(LISTS['secret_holders'])})([/.]).+", re.DOTALL)
_SECRET_ENDINGS = Names(f"*{ending}" for ending in LISTS["secret_endings"])
_NOT_SECRETS = Names(LISTS["not_secrets"])
_POSITIONS, _NUMERIC_POSITIONS = Names(LISTS["positions"]), Names(LISTS["numeric_positions"])
_TEXT_POSITIONS = Names(LISTS["text_positions"])
_COORDINATE_PAIR = re.compile(r"(?i)(?:^|[/._])pos(?:ition)?[/.][01]$")
# A blind's position has fewer decimals than this, and a place on a map has more.
_COORDINATE_DECIMALS = 3


class Secrecy(Enum):
    """How much of what comes by a path may be read."""

    OPEN = 0
    SWITCH_ONLY = 1  # on and off give nothing away: `car_key`, or a `secret_door`
    SECRET = 2


@lru_cache(maxsize=4096)
def secrecy_of(path: str) -> Secrecy:
    levels = (_NUMBERS.sub("_", _ACRONYM_END.sub("_", each)).strip("_:- ") for each in _LEVELS.split(path))
    named = [level for level in levels if level]
    *above, name = [level for level in named if level.lower() not in LISTS["wrappers"]] or [""]
    if name in _SECRET_LAST_WORDS or _UNDER_A_HOLDER.search(path):
        return Secrecy.SECRET
    if name in _SECRET_WORDS and name not in _MEASURED:
        return Secrecy.SWITCH_ONLY
    if _ends_like_a_key(name) or _is_entry_code(above, name):
        return Secrecy.SWITCH_ONLY
    under_a_secret = any(each in _SECRET_WORDS or each.lower() in LISTS["secret_endings"] for each in above)
    measured = under_a_secret and is_quantity(_LEVELS.split(path.removesuffix("/state"))[-1])
    return Secrecy.SWITCH_ONLY if under_a_secret and not measured else Secrecy.OPEN


def _ends_like_a_key(name: str) -> bool:
    return name in _SECRET_ENDINGS and name not in _NOT_SECRETS


def _is_entry_code(above: list[str], name: str) -> bool:
    if name.lower() not in ("code", "codes") or not above or above[-1].lower() in LISTS["other_codes"]:
        return False
    return any(level in _GUARDED for level in above)


def is_secret_title(title: str, value: object) -> bool:
    """A title starts with its device's name, which may be anything, so only its last words count."""
    words = _NUMBERS.sub("", title)
    return (words in _SECRET_LAST_WORDS or _ends_like_a_key(words)) and not is_switch(value)


def masked_name(name: str) -> str:
    """A topic or a field's name that is fit to show: `lab/token/f3a9/temp` becomes `lab/token/***`."""
    return _UNDER_A_HOLDER.sub(rf"\1\2{MASK}", name)


def is_secret(path: str, value: object = None) -> bool:
    secrecy = secrecy_of(path)
    return secrecy is Secrecy.SECRET or (secrecy is Secrecy.SWITCH_ONLY and not is_switch(value))


def is_position(path: str, value: object = None, unit: str | None = None) -> bool:
    """Whether a value says where someone or something is: a coordinate, or part of an address."""
    levels = [level for level in _LEVELS.split(path) if level.lower() not in LISTS["wrappers"]]
    name = ".".join(levels)
    if unit in UNITS and unit != "°":  # as for an air handler's LAT, its leaving air temperature
        return False
    if name in _POSITIONS:
        return not is_quantity(levels[-1])
    if isinstance(value, str):
        return name in _TEXT_POSITIONS and is_active(value) is None
    if isinstance(value, bool):
        return False
    is_precise = isinstance(value, float) and value != round(value, _COORDINATE_DECIMALS)
    is_long_text = not isinstance(value, int | float) and name in _TEXT_POSITIONS
    return name in _NUMERIC_POSITIONS or is_long_text or (is_precise and bool(_COORDINATE_PAIR.search(path)))


def is_position_item(item: Item) -> bool:
    if item.kind in ("clock", "plain", "sender"):
        return False
    label, numeric = str(item.attributes.get("label", "")), item.attributes.keys() & {"low", "high"}
    return is_position(str(item.attributes.get("sensor", "")), 0 if numeric else label) or is_street(label)


def is_position_sensor(info: SensorInfo, trace: Trace | None = None) -> bool:
    return any(is_position(info.source or info.name, value, info.unit) for value in _values_in(trace))


def is_secret_item(item: Item) -> bool:
    """Whether a stored item must not be shown, since today's policy would not have read it."""
    if item.kind in ("clock", "plain"):
        return False
    label = str(item.attributes.get("label", ""))
    if item.kind == "sender":  # its label is a device's name, and not a value
        return masked_name(label) != label
    return is_secret(str(item.attributes.get("sensor", "")), label) or holds_secret(label)


def is_secret_sensor(info: SensorInfo, trace: Trace | None = None) -> bool:
    """The same for a stored sensor. One that may be a switch is judged by its trace, if that is given."""
    name = info.source or info.name
    return any(is_secret(name, value) or holds_secret(str(value)) for value in _values_in(trace))


def _values_in(trace: Trace | None) -> list[object]:
    """True stands for a value that gives nothing away, so that the name alone is judged too."""
    return [True, *trace.words, *set(trace.numbers[trace.codes == NUMBER].tolist())] if trace else [True]
