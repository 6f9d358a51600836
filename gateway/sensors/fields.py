"""What a field's name says about it. The names themselves are data, in fields.toml."""

import fnmatch
import math
import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gateway.sensors.bins import Scale

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_CHANNEL = re.compile(r"[._:]\d+(?=\.|$)|(?<=[a-z]{4})\d+(?=\.|$)")
_SEPARATORS = re.compile(r"[^\w.]+")


@lru_cache(maxsize=1024)
def _words(field: str) -> str:
    lowered = _WORD_START.sub("_", _UNIT.sub("", field)).lower()
    return _CHANNEL.sub("", _SEPARATORS.sub("_", lowered)).strip("_")


class Names:
    """Globs over the last words of a field's name."""

    def __init__(self, patterns: Iterable[str]) -> None:
        globs = "|".join(fnmatch.translate(pattern.lower()) for pattern in patterns) or "(?!)"
        self._pattern = re.compile(rf"(?:^|[._])(?:{globs})")

    def __contains__(self, field: str) -> bool:
        return self._pattern.search(_words(field)) is not None


class Quantity(NamedTuple):
    scale: Scale
    valid: tuple[float, float]
    missing: tuple[float, ...]


def _quantity(entry: dict[str, Any]) -> Quantity:
    edges = {edge for first, last, step in entry.get("steps", ()) for edge in range(first, last + 1, step)}
    lowest, highest = entry.get("valid", (-math.inf, math.inf))
    return Quantity(Scale.built_in(sorted(edges)), (lowest, highest), tuple(entry.get("missing", ())))


_KNOWN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_SECRETS = Names(
    [*_KNOWN["secret_endings"], *(name + rest for name in _KNOWN["secrets"] for rest in ("", "[._]*"))]
)
_DIAGNOSTICS = Names(_KNOWN["diagnostics"])
_QUANTITIES = [(Names(entry["names"]), _quantity(entry)) for entry in _KNOWN["quantities"]]
_ANY_NUMBER = _quantity({})
COUNTERS = Names(_KNOWN["counters"])
EVENTS = Names(_KNOWN["events"])


def is_secret(field: str) -> bool:
    return field in _SECRETS


def is_diagnostic(field: str) -> bool:
    return field in _DIAGNOSTICS


def is_quantity(field: str) -> bool:
    return quantity_of(field) is not _ANY_NUMBER


def quantity_of(field: str) -> Quantity:
    return next((quantity for names, quantity in _QUANTITIES if field in names), _ANY_NUMBER)
