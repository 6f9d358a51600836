"""Units of measure: those that headers and cells name, and one unit for a series that mixes several."""

import re

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.units import UNITS, conversion, scale_of_unit
from gateway.recordings.columns import Labels

# Grafana writes a plain number as "1.5 K" or "2.1 Mil".
_MULTIPLES = {"K": 1e3, "Mil": 1e6, "Bil": 1e9}
_SPELT_OUT = {"celsius": "°C", "fahrenheit": "°F"}
_IN_NAME = re.compile(r"[(\[] *([^()\[\]]{1,8}?) *[)\]]|, *([^\s,()]{1,8})")
_AFTER_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*(.*)")


def unit_in_name(name: str) -> str | None:
    """The unit in "Power (kW)" or "Temp, °C". Other remarks stand there too, so it must be a known one."""
    found = (bracketed or after_comma for bracketed, after_comma in _IN_NAME.findall(name))
    spelt = (unit for word, unit in _SPELT_OUT.items() if word in name.lower())
    return next(filter(is_unit, found), None) or next(spelt, None)


def is_unit(text: str) -> bool:
    return text in UNITS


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
    scales = {unit: scale_of_unit(unit) for unit in [*named, wanted or named[0]]}
    alike = [unit for unit in scales if scales[unit].base == scales[named[0]].base]
    if wanted not in alike:
        # Between degrees the commoner one stays, since neither is a multiple of the other.
        wanted = alike[0] if any(scales[unit].shift for unit in alike) else min(alike, key=scales.__getitem__)
    numbers = numbers.copy()
    for unit in named:
        if scales[unit] != scales[wanted]:
            rows, convert = is_number & (units.codes == used[unit]), conversion(unit, wanted or unit)
            numbers[rows] = convert(numbers[rows]) if convert else np.nan
    return numbers, wanted
