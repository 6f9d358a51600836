"""Units of measure: those that headers and cells name, and one unit for a series that mixes several."""

import re
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats
from gateway.recordings.columns import Labels


class Scaled(NamedTuple):
    """A number in some unit is `number * factor + shift` in the base unit."""

    base: str
    factor: float = 1
    shift: float = 0


_PREFIXES = {"": 1, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9}
_METRIC = (
    "W",
    "Wh",
    "VA",
    "var",
    "V",
    "A",
    "Ah",
    "Ω",
    "Hz",
    "J",
    "Pa",
    "g",
    "m",
    "L",
    "l",
    "lx",
    "B",
    "b/s",
    "B/s",
)
_UNITS = {prefix + base: Scaled(base, size) for base in _METRIC for prefix, size in _PREFIXES.items()} | {
    **{"hPa": Scaled("Pa", 100), "mbar": Scaled("Pa", 100), "bar": Scaled("Pa", 1e5)},
    **{"psi": Scaled("Pa", 6894.757), "inHg": Scaled("Pa", 3386.389), "mmHg": Scaled("Pa", 133.3224)},
    **{"cm": Scaled("m", 0.01), "in": Scaled("m", 0.0254), "ft": Scaled("m", 0.3048), "m³": Scaled("L", 1e3)},
    **{"°C": Scaled("°C"), "C": Scaled("°C"), "℃": Scaled("°C"), "degC": Scaled("°C")},
    **dict.fromkeys(("°F", "F", "℉", "degF"), Scaled("°C", 5 / 9, -160 / 9)),
    **{"m/s": Scaled("m/s"), "km/h": Scaled("m/s", 1 / 3.6), "mph": Scaled("m/s", 0.44704)},
    **{"ppm": Scaled("ppm"), "ppb": Scaled("ppm", 1e-3), "%": Scaled("%"), "%RH": Scaled("%")},
    **{"µg/m³": Scaled("g/m³", 1e-6), "μg/m³": Scaled("g/m³", 1e-6), "mg/m³": Scaled("g/m³", 1e-3)},
    **{"KiB": Scaled("B", 2**10), "MiB": Scaled("B", 2**20), "GiB": Scaled("B", 2**30), "lux": Scaled("lx")},
    **{"ns": Scaled("s", 1e-9), "µs": Scaled("s", 1e-6), "ms": Scaled("s", 1e-3), "s": Scaled("s")},
    **dict.fromkeys(("min", "mins"), Scaled("s", 60)),
    **dict.fromkeys(("h", "hour", "hours"), Scaled("s", 3_600)),
    **dict.fromkeys(("d", "day", "days"), Scaled("s", 86_400)),
    **{
        unit: Scaled(unit)
        for unit in ("dB", "dBA", "dBm", "rpm", "W/m²", "W/m2", "mm/h", "L/min", "m³/h", "°")
    },
}
# Grafana writes a plain number as "1.5 K" or "2.1 Mil".
_MULTIPLES = {"K": 1e3, "Mil": 1e6, "Bil": 1e9}
_SPELT_OUT = {"celsius": "°C", "fahrenheit": "°F"}
_IN_NAME = re.compile(r"[(\[] *([^()\[\]]{1,8}?) *[)\]]|, *([^\s,()]{1,8})")
_AFTER_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*(.*)")
_DIGITS_KEPT = 9  # so that 2.04 kW is 2040 W and not 2039.9999999999998


def unit_in_name(name: str) -> str | None:
    """The unit in "Power (kW)" or "Temp, °C". Other remarks stand there too, so it must be a known one."""
    found = (bracketed or after_comma for bracketed, after_comma in _IN_NAME.findall(name))
    spelt = (unit for word, unit in _SPELT_OUT.items() if word in name.lower())
    return next(filter(is_unit, found), None) or next(spelt, None)


def is_unit(text: str) -> bool:
    return text in _UNITS


def unit_in_cell(text: str) -> str:
    match = _AFTER_NUMBER.fullmatch(text)
    return match[1] if match else ""


def in_one_unit(numbers: Floats, units: Labels, wanted: str | None) -> tuple[Floats, str | None]:
    """Convert to `wanted`, or else to the smallest unit that is used.

    Returns the numbers and their unit. Those in a unit that measures something else are now unknown.
    """
    is_number = np.isfinite(numbers)
    counts = np.bincount(units.codes[is_number], minlength=len(units.names))
    used = {units.names[code]: code for code in np.argsort(-counts, kind="stable") if counts[code]}
    named = [unit for unit in used if unit]
    if "" in used and named and all(unit in _MULTIPLES for unit in named):
        factors = np.array([_MULTIPLES.get(unit, 1) for unit in units.names])
        return numbers * factors[units.codes], wanted
    if not named:
        return numbers, wanted
    scales = {unit: _UNITS.get(unit) or Scaled(unit.casefold()) for unit in [*named, wanted or named[0]]}
    alike = [unit for unit in scales if scales[unit].base == scales[named[0]].base]
    if wanted not in alike:
        # Between degrees the commoner one stays, since neither is a multiple of the other.
        wanted = alike[0] if any(scales[unit].shift for unit in alike) else min(alike, key=scales.__getitem__)
    target, numbers = scales[wanted], numbers.copy()
    for unit in named:
        if (scale := scales[unit]) != target:
            rows = is_number & (units.codes == used[unit])
            converted = (numbers[rows] * scale.factor + scale.shift - target.shift) / target.factor
            numbers[rows] = converted.round(_DIGITS_KEPT) if unit in alike else np.nan
    return numbers, wanted
