"""Units of measure, and conversion between those that measure the same thing."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

_DIGITS_KEPT = 9  # so that 2.04 kW is 2040 W and not 2039.9999999999998


class Scaled(NamedTuple):
    """A number in some unit is `number * factor + shift` in the base unit."""

    base: str
    factor: float = 1
    shift: float = 0


_PREFIXES = {"": 1, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9}
_METRIC = (
    *("W", "Wh", "VA", "var", "V", "A", "Ah", "Ω", "Hz", "J"),
    *("Pa", "g", "m", "L", "lx", "B", "B/s"),
)
UNITS = {prefix + base: Scaled(base, size) for base in _METRIC for prefix, size in _PREFIXES.items()} | {
    **{prefix + "l": Scaled("L", size) for prefix, size in _PREFIXES.items()},
    **{prefix + "b/s": Scaled("B/s", size / 8) for prefix, size in _PREFIXES.items()},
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
    **{"L/min": Scaled("L/min"), "L/h": Scaled("L/min", 1 / 60), "m³/h": Scaled("L/min", 1_000 / 60)},
    **{"gal": Scaled("L", 3.785411784), "ft³": Scaled("L", 28.316846592), "m3": Scaled("L", 1e3)},
    **{"W/m²": Scaled("W/m²"), "W/m2": Scaled("W/m²")},
    **{unit: Scaled(unit) for unit in ("dB", "dBA", "dBm", "rpm", "mm/h", "°")},
}


def _folded(unit: str) -> str:
    return "".join(unit.casefold().replace("deg", "°").split())


@lru_cache(maxsize=1024)
def scale_of_unit(unit: str) -> Scaled:
    """Case matters only where it tells units apart, as mW from MW. An unknown unit is its own base."""
    alike = {scale for name, scale in UNITS.items() if _folded(name) == _folded(unit)}
    return UNITS.get(unit) or (alike.pop() if len(alike) == 1 else Scaled(_folded(unit)))


def conversion(unit: str, wanted: str) -> Callable[[Any], Any] | None:
    """A function of a number or an array, or None if the units measure different things."""
    given, target = scale_of_unit(unit), scale_of_unit(wanted)
    if given.base != target.base:
        return None
    return lambda number: np.round(
        (number * given.factor + given.shift - target.shift) / target.factor, _DIGITS_KEPT
    )
