"""When a sensor counts as stuck or flapping. Its listed health and the alerts both follow these rules."""

import math

from gateway.core.calendar import DAY, MINUTE

# A sensor is in trouble at this many times the most that it is known for.
TOLERANCE = 3
# Until a sensor has been watched for a day, what it is known for may only be true of the hour.
EARLY_TOLERANCE = 30
LEAST_STUCK = 30.0 * MINUTE

# Changes of state are counted over this many seconds.
FLAP_PERIOD = 10.0 * MINUTE
# Someone cooking can open a fridge ten times in that period.
LEAST_FLAPS = 30


def stuck_after(longest_still: float, watched: float, value: float) -> float:
    """The seconds for which a number may stay at `value`, after it has been watched for `watched` seconds."""
    if not value:  # a meter or a lamp may read zero for any length of time
        return math.inf
    return max((TOLERANCE if watched >= DAY else EARLY_TOLERANCE) * longest_still, LEAST_STUCK)


def flapping_from(busiest: int) -> int:
    """The changes in one period that are too many, given the most that are usual."""
    return max(TOLERANCE * busiest, LEAST_FLAPS)
