"""What a decoded value means: a number and its bin, a word and its spelling, or unknown."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Final, Literal, NamedTuple, Self

from gateway.core.states import ACTIVE, RESTING
from gateway.core.units import UNITS

Number = int | float
Reading = Number | bool | str | None  # None is unknown

# Home Assistant's state for an entity whose device cannot be reached.
UNAVAILABLE = "unavailable"
# Promises in the manual. A state's name is a few short words. Anything longer is a log line or a key.
MAX_LABEL = 48
MAX_WORDS = 4
MAX_TEXT = 120  # of a title or a unit
# Beyond this are only the fill values that stand for no data.
LARGEST = 1e30
# A float holds every whole number up to this, and every format can store it.
LARGEST_WHOLE = 2**53
EXACT_DIGITS = 15  # and so every one with this many digits

# An exponent needs a one-digit or decimal mantissa, or the id 12E4 would be a number.
_NUMBER = re.compile(
    r"([-+]?(?:(?:\d|\d{0,30}\.\d{1,30})[eE][-+]?\d{1,3}|\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))"
    r"(\s*[%°º℃℉µμΩ]\S{0,6}|\s+[^\W\d_][^\s\d]{0,6}\d?"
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
_RANGE = re.compile(r"[(\[]-?(?:[\d.]+|inf), -?(?:[\d.]+|inf)[)\]]")  # as pandas.cut writes it: (40, 100]
_EVENT_NAME = re.compile(rf"[\w-]{{1,{MAX_LABEL}}}")
_POSITION = re.compile(
    r"[A-Z]\w{1,30} (?:Street|Road|Lane|Avenue|Boulevard|Crescent|St|Rd|Ave|Blvd)\b"
    r"|(?i:\w(?:straße|strasse|straat|gatan|vej)\b)|\b(?:Rue|Calle|Avenida) \w"
    # A pair of coordinates, a labelled one, or a GPS receiver's NMEA sentence.
    r"|\d\.\d{4,20}[,; ] ?-?\d{1,3}\.\d{4}|(?i:\blat(?:itude)?\W{1,5}\d\d?\.\d)|\$G[A-Z](?:GGA|RMC|GLL),"
)
_NO_OUTCOME = (
    r"(?!(?:ok|error|fail(?:ed|ure)?|success(?:ful)?|required|expired|changed|accepted|denied|invalid|incorrect"
    r"|wrong|missing|needed|pending|protected|reset|timeout|attempt|in|not)\b)"
)
_SECRET = re.compile(
    r"(?i:(?:pass(?:word|wd)?|pwd|token|secret|api_?key|[?&\"]key)\\?\"?\s{0,3}[=:]|\bbearer\s)"
    r"|(?i:(?<![a-z_])(?:pin|code)\\?[\"']?\s{0,3}[=:]\s{0,3}\\?[\"']?\d{4})"
    # A command with its arguments, as in "login admin hunter2". "password required" is only a state.
    rf"|(?i:(?:passw\w{{0,6}}|passphrase|passcode|\b(?:pwd|psk)|\buser \S{{1,40}} pass) {_NO_OUTCOME}\S)"
    rf"|(?i:\b(?:log[io]n|signin|auth|authenticate) {_NO_OUTCOME}\S{{1,40}} {_NO_OUTCOME}\S)"
    r"|(?i:\b(?:log[io]n|auth|token|secret|pass|api[-_ ]?key) [^\s\d]{1,40}\d|\b(?:pin|unlock|disarm) \d{4})"
    r"|(?i:\bAT\+CW[JS]AP\w{0,4}=| -u ?\S{1,40}(?::| -p ?)\S)"
    r"|://[^/\s]{1,200}@|eyJ[\w-]{8}|(?<![^\W_])(?=[A-Za-z]{0,23}\d)[A-Za-z0-9]{24}"
)

TOO_MANY = "more labels than items.max_labels"
TEXT_AMONG_NUMBERS = "text from a numeric sensor"
# There is always room for these, so that a player's song titles cannot crowd out its states.
_EVERYDAY = ACTIVE | RESTING

# The dead band, as a share of the bin below. The owner's own edges also get at most a hundredth of the edge.
BAND_OF_WIDTH = 0.1
BAND_OF_EDGE = 0.01


class _Unreadable(Enum):
    UNREADABLE = 0


UNREADABLE: Final = _Unreadable.UNREADABLE


def read_number(text: str) -> Number | None:
    """The number in "41.7" or "19.4 ℃"."""
    match = _NUMBER.fullmatch(text)
    if match is None:
        return None
    digits = match[1]
    return int(digits) if digits.isdigit() and len(digits) <= EXACT_DIGITS else float(digits)


def unit_after_number(raw: object) -> str | None:
    """The unit in "0.81 kW", if it is a known one."""
    match = _NUMBER.fullmatch(raw) if isinstance(raw, str) else None
    unit = (match[2] or "").strip() if match else ""
    return unit if unit in UNITS else None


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
    if _RANGE.fullmatch(text):
        return text
    return UNREADABLE if _NAMELIKE.search(text) or holds_secret(text) or holds_position(text) else text


def as_written(value: Reading) -> Reading:
    """Arrays hold every number as a float, but a whole one is shown as 821 and not as 821.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_WHOLE:
        return int(value)
    return value


def short_text(value: object) -> str | None:
    """Text from a payload, cut and tidied to serve as a title or a unit."""
    return " ".join(value[:MAX_TEXT].split()) or None if isinstance(value, str) else None


def holds_secret(text: str) -> bool:
    """Whether text looks like a key, or has a login in it, whatever its field is called."""
    return _SECRET.search(text) is not None


def holds_position(text: str) -> bool:
    """Whether text names a street or has coordinates in it, whatever its field is called."""
    return _POSITION.search(text) is not None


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


class Spelling:
    """One sensor's labels. A word keeps the spelling in which it first came, whatever its case later."""

    def __init__(self, renamed: Mapping[str, str], most: int) -> None:
        self.renamed, self._most = renamed, most
        self.labels: dict[str, str] = {}  # by their folded form

    def label(self, word: bool | str, numeric: bool) -> str | None:
        """None if the word is refused. `numeric` says that the sensor has given numbers besides 0 and 1."""
        label = word_label(word)
        label = self.renamed.get(label, label)
        folded = label.casefold().rstrip(".")
        if folded not in self.labels:
            expected = is_switch(word) or label in self.renamed.values()
            if self.refusal(numeric) and not (expected or (folded in _EVERYDAY and not numeric)):
                return None
            self.labels[folded] = label
        return self.labels[folded]

    def refusal(self, numeric: bool) -> str | None:
        """Why a new word would be refused now."""
        # One word may be a stray. With more, it is the numbers that are.
        if numeric and sum(not is_switch(label) for label in self.labels) <= 1:
            return TEXT_AMONG_NUMBERS
        return TOO_MANY if len(self.labels) >= self._most else None


class Bin(NamedTuple):
    """A range of numbers, and its label."""

    label: str
    low: float  # -inf and inf at the open ends; equal to `high` when the bin is one exact value
    high: float


def spell(number: float) -> str:
    """The shortest decimal, with no exponent."""
    return format(Decimal(repr(float(number) + 0.0)).normalize(), "f")


def range_label(low: float, high: float) -> str:
    if low == high:
        return spell(low)
    if low == -math.inf:
        return f"<{spell(high)}"
    return f"{spell(low)}+" if high == math.inf else f"{spell(low)}..{spell(high)}"


def _just_above(number: float) -> float:
    return math.nextafter(number, math.inf)


class Scale:
    """Bin i holds `cuts[i - 1] <= value < cuts[i]`, so a value on an edge goes up."""

    def __init__(
        self, edges: Sequence[float], labels: Sequence[str] | None = None, exact: Sequence[float] = ()
    ) -> None:
        shown = sorted([*{*edges, *exact}, *exact])
        self.cuts = sorted([*{*edges, *exact}, *map(_just_above, exact)])
        bounds = list(zip([-math.inf, *shown], [*shown, math.inf], strict=True))
        labels = labels or [range_label(*pair) for pair in bounds]
        self.bins = [Bin(label, *pair) for label, pair in zip(labels, bounds, strict=True)]
        self._band_of_edge = BAND_OF_EDGE

    @classmethod
    def built_in(cls, edges: Sequence[float] = ()) -> Self:
        """These edges, and a 1-2-5 scale beyond them. Zero and one stand alone there: switches send them."""
        steps = [float(f"{digit}e{power}") for power in range(-6, 13) for digit in (1, 2, 5)]
        first, last = (edges[0], edges[-1]) if edges else (math.inf, -math.inf)
        beyond = [edge for step in steps for edge in (step, -step) if not first <= edge <= last]
        scale = cls([*edges, *beyond], exact=[value for value in (0.0, 1.0) if not first <= value <= last])
        scale._band_of_edge = math.inf
        return scale

    def holding_range(self, index: int, dead_band: float | None) -> tuple[float, float]:
        """The values that keep a sensor in this bin once it is there."""
        ceiling = self.cuts[index] if index < len(self.cuts) else math.inf
        if index == 0:
            return -math.inf, ceiling
        floor = self.cuts[index - 1]
        if dead_band is None:
            width = min(near.high - near.low for near in self.bins[index - 1 : index + 1])
            dead_band = min(BAND_OF_WIDTH * width, self._band_of_edge * abs(floor) if floor else math.inf)
        return floor - (dead_band if math.isfinite(dead_band) else 0), ceiling


scale_of = lru_cache(maxsize=4096)(Scale)
