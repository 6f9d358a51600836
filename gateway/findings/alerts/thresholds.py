"""The one rule that gives a measure its threshold.

Take the measure's highest value on each day of the training period. The usual peak is the upper quartile of
those, so a quarter of the days can be faulty without moving it. The threshold is a multiple of the usual
peak, and at least an amount that a person would notice.
"""

from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import DAY
from gateway.core.readings import SensorInfo
from gateway.findings.roles import Profile, column_quantiles

# Statistical levels.
_USUAL, _RARE = 0.75, 0.93  # quantiles of the daily peaks. The rare peak of four weeks is the third highest
_ENOUGH_DAYS = 8  # fewer days have not shown all that a week holds, so their thresholds are widened

# Promises in the manual.
GRAVE = 1.5  # a trouble that goes this many times past its threshold is never learnt as usual
MARKED_ROOM = 1.5  # what the owner has called normal may come back this many times as large
_NOTICEABLE = {"temperature": 3.0, "humidity": 12.0, "carbon_dioxide": 500.0}
_NOTICEABLE_PERCENT, _NOTICEABLE_WATTS = 12.0, 20.0
_NOTICEABLE_SHARE = {"voltage": 0.05, "": 0.005}  # of the usual reading
# Where a sensor has itself ranged widely, so must a change. These are shares of that range, for a quantity of
# the table above and for any other. They are tuned on the public recordings.
_RANGE_IF_KNOWN, _RANGE_IF_UNKNOWN = 0.4, 1.25
_USUAL_SENSORS, _MOST_CROWDED, _CROWDING = 10, 3.0, 0.35
_FAHRENHEIT = 1.8
# A room that reads more than this, with no unit, is taken to be in Fahrenheit.
_WARMEST_CELSIUS = 55.0


class Rule(NamedTuple):
    """A measure's multiples of the usual peak and of the rare one. The threshold is the larger."""

    usual: float
    rare: float = 1.2
    rarity: float = _RARE  # the quantile that is the rare peak

    def thresholds(self, peaks: Floats, least: Floats | float) -> Floats:
        """`peaks` has a row for each day and a column for each sensor. NaN where no day is known."""
        usual, rare = column_quantiles(peaks, _USUAL, self.rarity)
        days = np.maximum(np.count_nonzero(~np.isnan(peaks), axis=0), 1)
        youth = np.sqrt(np.maximum(_ENOUGH_DAYS / days, 1))
        thresholds: Floats = np.maximum(np.maximum(self.usual * usual, self.rare * rare) * youth, least)
        return thresholds

    def threshold(self, peaks: Floats, least: float) -> float:
        return float(self.thresholds(peaks[:, None], least)[0])


def daily_peaks(times: Floats, values: Floats) -> Floats:
    """The highest of each day's values, for the days that have any. `times` rise."""
    if not len(times):
        return values
    peaks: Floats = np.fmax.reduceat(values, np.flatnonzero(np.diff(times // DAY, prepend=-np.inf)), axis=0)
    return peaks


def usual_peak(peaks: Floats) -> float:
    """The figure that a sentence gives to compare with: few days go beyond it."""
    return float(column_quantiles(peaks[:, None], _RARE)[0, 0])


def noticeable(sensor: SensorInfo, profile: Profile, typical: float, spread: float = 0.0) -> float:
    """The least change worth telling, for a sensor that reads about `typical` over a range of `spread`."""
    if profile.quantity in _NOTICEABLE:
        in_fahrenheit = sensor.unit == "°F" or (not sensor.unit and typical > _WARMEST_CELSIUS)
        scale = _FAHRENHEIT if profile.quantity == "temperature" and in_fahrenheit else 1.0
        return max(scale * _NOTICEABLE[profile.quantity], _RANGE_IF_KNOWN * spread)
    least = abs(typical) * _NOTICEABLE_SHARE.get(profile.quantity, _NOTICEABLE_SHARE[""])
    if sensor.unit == "%":
        least = _NOTICEABLE_PERCENT
    elif profile.quantity == "power":
        in_kilowatts = sensor.unit in ("kW", "kWh") or (not sensor.unit and profile.peak < _NOTICEABLE_WATTS)
        least = _NOTICEABLE_WATTS / (1000 if in_kilowatts else 1)
    return max(least, _RANGE_IF_UNKNOWN * spread)


def usual_range(table: Floats, days: Floats | float, sensors: int) -> Floats:
    """How widely each column ranges, but for its rarest readings. It is widened for few days, which show
    only a part of it, and for many sensors, since each may cry wolf."""
    low, high = column_quantiles(table, 0.1, 0.9)
    spread: Floats = np.nan_to_num(high - low) * np.sqrt(
        np.maximum(_ENOUGH_DAYS * 2 / np.maximum(days, 1), 1)
    )
    spread *= min(sensors / _USUAL_SENSORS, _MOST_CROWDED) ** _CROWDING
    return spread
