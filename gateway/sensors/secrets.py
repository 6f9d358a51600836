"""Which values are secrets, judged by the whole path to them: the topic's levels, then the payload's keys."""

import re
from enum import Enum
from functools import lru_cache

from gateway.core.items import Item
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.sensors.fields import LISTS, Names, is_quantity
from gateway.sensors.values import holds_secret, is_switch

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
    values: list[object] = [True]
    if trace is not None:
        values += [*trace.words, *set(trace.numbers[trace.codes == NUMBER].tolist())]
    return any(is_secret(info.source or info.name, value) for value in values)
