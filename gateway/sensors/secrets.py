"""Which values are secrets or positions. A value's path is its topic's levels and then its payload's keys."""

import re
from enum import Enum
from functools import lru_cache

from gateway.core.states import is_active
from gateway.core.units import UNITS
from gateway.sensors.fields import LISTS, Names, is_quantity
from gateway.sensors.values import holds_position, holds_secret, is_switch

MASK = "***"
# The reasons that `status` gives.
SECRET = "a secret"
POSITION = "a position or an address"

_LEVELS = re.compile(r"[/.]")
_NUMBERS = re.compile(r"\d+")
_ACRONYM_END = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z])")

# fields.toml explains each list.
_SECRET_WORDS, _GUARDED = Names.anywhere(LISTS["secrets"]), Names.anywhere(LISTS["guarded"])
_SECRET_LAST_WORDS = Names(LISTS["secrets"])
_MEASURED = Names(LISTS["never_secret_endings"])
_UNDER_A_HOLDER = re.compile(rf"(?i)(?<![^/.])({'|'.join(LISTS['secret_holders'])})([/.]).+", re.DOTALL)
_SECRET_ENDINGS = Names(f"*{ending}" for ending in LISTS["secret_endings"])
_NOT_SECRETS = Names(LISTS["not_secrets"])
_POSITIONS, _TEXT_POSITIONS = Names(LISTS["positions"]), Names(LISTS["text_positions"])
_NUMERIC_POSITIONS, _PRECISE_POSITIONS = Names(LISTS["numeric_positions"]), Names(LISTS["precise_positions"])
_COORDINATE_PAIR = re.compile(r"(?i)(?:^|[/._])pos(?:ition)?[/.][01]$")
_HARDWARE_ADDRESS = re.compile(r"(?i)(?:0x)?[\da-f]+(?:[-.:][\da-f]+)*")  # on a bus or a network
# A blind's position has at most this many decimals, and a place on a map has more.
_COORDINATE_DECIMALS = 3


class Secrecy(Enum):
    """Which values of a path may be read."""

    OPEN = 0
    SWITCH_ONLY = 1  # on and off give nothing away: `car_key`, or a `secret_door`
    SECRET = 2


@lru_cache(maxsize=4096)
def secrecy_of(path: str) -> Secrecy:
    levels = (_NUMBERS.sub("_", each).strip("_:- ") for each in _LEVELS.split(path))
    *above, name = [level for level in levels if level and level.lower() not in LISTS["wrappers"]] or [""]
    is_one_word = name.lower() in _SECRET_LAST_WORDS  # capitals need not start words, as in PassWd or PINcode
    *above, name = (_ACRONYM_END.sub("_", level) for level in (*above, name))
    if is_one_word or name in _SECRET_LAST_WORDS or _UNDER_A_HOLDER.search(path):
        return Secrecy.SECRET
    if name in _SECRET_WORDS and name not in _MEASURED:
        return Secrecy.SWITCH_ONLY
    if _ends_like_a_key(name) or _is_entry_code(above, name):
        return Secrecy.SWITCH_ONLY
    under_a_secret = any(each in _SECRET_WORDS or each.lower() in LISTS["secret_endings"] for each in above)
    measured = under_a_secret and is_quantity(_LEVELS.split(path.removesuffix("/state"))[-1])
    return Secrecy.SWITCH_ONLY if under_a_secret and not measured else Secrecy.OPEN


def is_secret(path: str, value: object = None) -> bool:
    secrecy = secrecy_of(path)
    return secrecy is Secrecy.SECRET or (secrecy is Secrecy.SWITCH_ONLY and not is_switch(value))


def is_secret_title(title: str, value: object) -> bool:
    """A title starts with its device's name, which may be anything, so only its last words count."""
    words = _NUMBERS.sub("", title)
    return (words in _SECRET_LAST_WORDS or _ends_like_a_key(words)) and not is_switch(value)


def is_position(path: str, value: object, unit: str | None = None) -> bool:
    """Whether a value says where someone or something is: a coordinate, or part of an address."""
    levels = [level for level in _LEVELS.split(path) if level.lower() not in LISTS["wrappers"]]
    name = ".".join(levels)
    if unit in UNITS and unit != "°":  # an air handler's LAT, in °F, is its leaving air temperature
        return False
    if name in _POSITIONS:
        return not is_quantity(levels[-1])
    if isinstance(value, str):
        return name in _TEXT_POSITIONS and is_active(value) is None and not _HARDWARE_ADDRESS.fullmatch(value)
    if isinstance(value, bool):
        return False
    if name in _NUMERIC_POSITIONS:
        return True
    if not isinstance(value, int | float):  # unknown, or text that is too long to be a label
        return name in _TEXT_POSITIONS
    is_precise = value != round(value, _COORDINATE_DECIMALS)
    return is_precise and (name in _PRECISE_POSITIONS or _COORDINATE_PAIR.search(path) is not None)


def why_private(path: str, value: object) -> str | None:
    """SECRET or POSITION, if the path or the text of the value shows it to be one."""
    text = value if isinstance(value, str) else ""
    if is_secret(path, value) or holds_secret(text):
        return SECRET
    return POSITION if is_position(path, value) or holds_position(text) else None


def is_private_tag(key: str, text: str) -> bool:
    """Whether a tag must stay out of a sensor's name, where nothing could hide it later."""
    return is_secret(key, text) or is_position(key, text)


def masked_name(name: str) -> str:
    """A topic or a field's name that is fit to show: `lab/token/f3a9/temp` becomes `lab/token/***`."""
    return _UNDER_A_HOLDER.sub(rf"\1\2{MASK}", name)


def _ends_like_a_key(name: str) -> bool:
    return name in _SECRET_ENDINGS and name not in _NOT_SECRETS


def _is_entry_code(above: list[str], name: str) -> bool:
    if name.lower() not in ("code", "codes") or not above or above[-1].lower() in LISTS["other_codes"]:
        return False
    return any(level in _GUARDED for level in above)
