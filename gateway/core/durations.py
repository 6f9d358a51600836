"""Durations as people write them: "10s", "1h30m", "7d"."""

import re

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "min": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"\s*(\d{1,12}(?:\.\d{1,9})?)\s*(ms|min|[wdhms])\s*")


def is_bare_number(text: str) -> bool:
    """Flags and settings take one as seconds."""
    return text.replace(".", "", 1).isdecimal()


def parse_duration(text: str) -> float:
    """Return seconds, or raise ValueError."""
    lowered = text.lower()
    parts = _PART.findall(lowered)
    if not parts or _PART.sub("", lowered):
        raise ValueError(f'{text[:40]!r} is not a duration. Write it like "30s", "15m", "1h30m" or "7d"')
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    """Spell a duration in its two largest units."""
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms" if seconds > 0 else "0s"
    left = round(seconds)
    parts: list[str] = []
    for unit in "dhms":
        amount, left = divmod(left, int(_SECONDS[unit]))
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return "".join(parts[:2])
