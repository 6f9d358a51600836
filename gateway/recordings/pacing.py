"""When a recording's snapshots are taken."""

import numpy as np

from gateway.config.ingest import Transactions
from gateway.core.arrays import Floats
from gateway.sensors.rhythm import LEARNING

# With nothing at all for this long, the recorder was off.
PAUSE = LEARNING
# A long recording is sampled less often, so that it makes about a default window of snapshots at most.
_MOST_TICKS = 65_000
_MOST_ITEMS = 20_000_000
_MOST_CHOSEN_TICKS = 50_000_000
_ROUND_STEPS = (15, 30, 60, 120, 300, 600, 900, 1_800, 3_600)


def is_chosen(settings: Transactions) -> bool:
    return "every" in settings.model_fields_set


def most_ticks(sensors: int) -> int:
    return min(_MOST_TICKS, _MOST_ITEMS // max(sensors, 1))


def step_for(settings: Transactions, sensors: int, covered: float, cadence: float = 0) -> float:
    """`covered` is the recording's seconds without its pauses, and `cadence` how often its sensors report."""
    if is_chosen(settings):
        return max(settings.every, covered / _MOST_CHOSEN_TICKS)
    least = covered / most_ticks(sensors)
    step = next((step for step in (settings.every, *_ROUND_STEPS) if step >= least), _ROUND_STEPS[-1])
    return max(step, round(cadence))


def ticks_over(times: Floats, settings: Transactions, sensors: int, cadence: float) -> Floats:
    """Even ticks over rising times, with none in a pause. A run's last tick is at or after its last time."""
    breaks = np.flatnonzero(np.diff(times) > max(PAUSE, 3 * cadence))
    starts, stops = times[np.concatenate(([0], breaks + 1))], times[np.concatenate((breaks, [-1]))]
    step = step_for(settings, sensors, float(np.sum(stops - starts)), cadence)
    runs = [
        start + step * np.arange(np.ceil((stop - start) / step) + 1)
        for start, stop in zip(starts, stops, strict=True)
    ]
    return np.concatenate(runs)
