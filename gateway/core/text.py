"""Users' text: names made harmless for where they are going, lists in words, and shares as typed."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

# Control characters, line separators, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def object_id(name: str) -> str:
    """A name as the second half of a Home Assistant entity id: "Shed door" gives shed_door."""
    return "_".join(re.findall("[a-z0-9]+", name.lower()))


def lowered_words(name: str) -> str:
    """ "SensorID" gives sensor_id."""
    return _WORD_START.sub("_", name).lower()


def listed(parts: Sequence[str], most: int | None = None) -> str:
    """As "a, b and c", or with `most` as "a, b and 3 more"."""
    if most and len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def parse_share(text: str) -> float:
    """Read "5%" or "0.05", or raise ValueError. Dividing in decimal keeps 0.07% exact."""
    number = text.strip().removesuffix("%")
    try:
        share = Decimal(number) / (100 if "%" in text else 1)
        if 0 <= share <= 1:
            return float(share)
    except ArithmeticError:
        raise ValueError(f"{text!r} is not a share. Write it like 5% or 0.05") from None
    hint = f". Did you mean {number}%?" if "%" not in text and 1 < share <= 100 else ""
    raise ValueError(f"{text} is not between 0 and 100%{hint}")


def composed(text: str) -> str:
    """An accented letter is one character or two, depending on where it was typed."""
    return unicodedata.normalize("NFC", text)
