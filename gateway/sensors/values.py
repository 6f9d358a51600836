"""What one decoded value means: a number, a word, unknown, or nothing that a sensor would say."""

import re
from enum import Enum
from functools import lru_cache
from typing import Final, Literal

Number = int | float
Reading = Number | bool | str | None  # None is unknown


class _Unreadable(Enum):
    UNREADABLE = 0


UNREADABLE: Final = _Unreadable.UNREADABLE

# Home Assistant's state for an entity whose device cannot be reached.
UNAVAILABLE = "unavailable"
# A state's name is a few short words. Anything longer is a log line, a message or a key.
MAX_LABEL = 48
MAX_WORDS = 4
# Beyond this are only the fill values that stand for no data.
LARGEST = 1e30
# A float holds every whole number up to this, and every format can store it.
LARGEST_WHOLE = 2**53

# An exponent needs a one-digit or decimal mantissa, or the id 12E4 would be a number.
_NUMBER = re.compile(
    r"([-+]?(?:(?:\d|\d{0,30}\.\d{1,30})[eE][-+]?\d{1,3}|\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))"
    r"(?:\s*[%°º℃℉µμΩ]\S{0,6}|\s+[^\W\d_][^\s\d]{0,6}\d?"
    r"|[CFKVAWms]|[km](?:W|Wh|V|A|m|g|Pa|s|l|bar)|Wh|Hz|hPa|Pa|bar|ppm|ppb|lx|lux|dB|dBm|cm|rpm)?",
    re.ASCII,
)
# Before three digits a comma may group thousands, so that stays unreadable.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d\d?(?!\d))")
_UNKNOWN = frozenset(
    {"nan", "-nan", "inf", "-inf", "infinity", "-infinity", "none", "null", "nil", "undefined"}
    | {"unavailable", "unknown", "n/a", "na", "#n/a", "#value!", "#div/0!", "#num!", "#ref!"}
)
_SAME_STATE = {"true": "on", "on": "on", "false": "off", "off": "off", "close": "closed"}
# Addresses, data, times and serial numbers: each is new, so none can be a state.
_NAMELIKE = re.compile(r"(?i)://|\{|(?:\d\D{0,2}){4}|\d:\d\d|\b[0-9a-f]{8,}\b|(?:[0-9a-f]{2}:){3}")
_EVENT_NAME = re.compile(rf"[\w-]{{1,{MAX_LABEL}}}")
_SECRET = re.compile(
    r"(?i:(?:pass(?:word|wd)?|pwd|token|secret|api_?key|[?&\"]key)\\?\"?\s{0,3}[=:]|\bbearer\s)"
    r"|(?i:(?<![a-z_])(?:pin|code)\\?[\"']?\s{0,3}[=:]\s{0,3}\\?[\"']?\d{4})"
    r"|://[^/\s]{1,200}@|eyJ[\w-]{8}|(?<![^\W_])(?=[A-Za-z]{0,23}\d)[A-Za-z0-9]{24}"
)


def read_number(text: str) -> Number | None:
    """The number in "41.7" or "19.4 ℃"."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    digits = match[1]
    return int(digits) if digits.isdigit() and len(digits) < 16 else float(digits)


def interpret(raw: object) -> Reading | Literal[_Unreadable.UNREADABLE]:
    if isinstance(raw, str):
        text = raw.strip(" \t\r\n\0\xa0")
        plain = text.replace("\u2212", "-").replace("\xa0", " ")
        raw = read_number(_DECIMAL_COMMA.sub(".", plain) if "," in plain else plain)
        if raw is None:
            return _word(text) if len(text) <= MAX_LABEL else UNREADABLE
    if isinstance(raw, int | float):
        return raw if abs(raw) < LARGEST_WHOLE else float(raw) if abs(raw) < LARGEST else None
    return None if raw is None else UNREADABLE


def interpret_event(raw: object) -> Reading | Literal[_Unreadable.UNREADABLE]:
    """An event's name may look like a number or a serial, as `recall_1000` and a radio code do."""
    value = interpret(raw)
    named = isinstance(raw, str) and _EVENT_NAME.fullmatch(raw) and not holds_secret(raw)
    return str(raw) if named and value is not None else value


@lru_cache(maxsize=1024)
def _word(text: str) -> str | Literal[_Unreadable.UNREADABLE] | None:
    if not text.isprintable() or len(text.split()) > MAX_WORDS:
        return UNREADABLE
    if text.lower().rstrip(".") in _UNKNOWN or not text.strip("?-_.*# "):
        return None
    return UNREADABLE if _NAMELIKE.search(text) or holds_secret(text) else text


def as_written(value: Reading) -> Reading:
    """Arrays hold every number as a float, but a whole one is shown as 821 and not as 821.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_WHOLE:
        return int(value)
    return value


def holds_secret(text: str) -> bool:
    """Whether text looks like a key, or has a login in it, whatever its field is called."""
    return _SECRET.search(text) is not None


def is_switch(value: object) -> bool:
    """Whether a value is one of two opposites, as from a switch or a contact."""
    if isinstance(value, str):
        return word_label(value).lower() in ("on", "off", "open", "closed", "0", "1")
    return value in (0, 1)


def word_label(value: bool | str) -> str:
    """One spelling for `true`, `ON` and `on`. Other words stay as they are."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return _SAME_STATE.get(value.lower(), value)
