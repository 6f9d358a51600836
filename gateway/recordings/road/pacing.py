"""When a recording's snapshots are taken, and when its recorder was off."""

from collections.abc import Iterable, Sequence

import numpy as np

from gateway.config.ingest import Transactions
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR
from gateway.core.readings import SILENT, Trace
from gateway.history import History

Outage = tuple[float, float]

# With nothing for this long, not even from a sensor that keeps a beat, the recorder was off.
_PAUSE = 26 * HOUR
# With nothing at all for this long, it was off whatever the sensors are.
_LONG_PAUSE = 31 * DAY
# A long recording is sampled less often, so that it makes about a default window of snapshots at most.
_MOST_TICKS = 65_000
_MOST_ITEMS = 20_000_000
_MOST_CHOSEN_TICKS = 50_000_000
_ROUND_STEPS = (15, 30, 60, 120, 300, 600, 900, 1_800, 3_600)
# Sensors share their times if the usual one has a reading at this share of them.
_SHARED_TIMES = 0.7
# A table's series has a cadence if it has this many gaps, and nine in ten are within this of the median.
_LEAST_GAPS, _EVEN = 6, 1.5


def is_chosen(settings: Transactions) -> bool:
    return "every" in settings.model_fields_set


def most_ticks(sensors: int) -> int:
    return min(_MOST_TICKS, _MOST_ITEMS // max(sensors, 1))


def outages_in(times: Floats, traces: Iterable[Trace]) -> list[Outage]:
    """The gaps between a recording's times in which the recorder, and not a sensor, had stopped."""
    silences = [trace.times[trace.codes == SILENT] for trace in traces]
    fallen = np.bincount(np.searchsorted(times, np.concatenate([[], *silences])), minlength=len(times) + 1)
    fallen, gaps = fallen[1 : len(times)], np.diff(times)
    usual = float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 0.0
    off = (
        (2 * fallen > len(silences)) | ((gaps > _PAUSE) & (fallen > 0)) | (gaps > max(_LONG_PAUSE, 3 * usual))
    )
    return list(zip(times[:-1][off].tolist(), times[1:][off].tolist(), strict=True))


def share_their_times(series: Sequence[Floats], all_times: Floats) -> bool:
    distinct = {id(times): times for times in series}.values()
    usual = np.median([np.count_nonzero(np.diff(times)) + 1 for times in distinct])
    return len(series) > 1 and bool(usual >= _SHARED_TIMES * len(all_times))


def cadence_of(series: Sequence[Floats]) -> float:
    """How often the quickest series reports, or 0 if any reports unevenly."""
    cadences = []
    for times in {id(times): times for times in series}.values():
        if len(gaps := np.diff(np.unique(times))):
            even = len(gaps) >= _LEAST_GAPS and np.quantile(gaps, 0.9) <= _EVEN * np.median(gaps)
            cadences.append(float(np.median(gaps)) if even else 0.0)
    return min(cadences, default=0.0)


def even_ticks(history: History, settings: Transactions, cadence: float = 0.0) -> Floats:
    """None falls in a long outage. The last tick before one, or the end, is at or after the last reading."""
    pauses = [(start, stop) for start, stop in history.outages if stop - start > _PAUSE]
    edges = [history.start, *(edge for pause in pauses for edge in pause), history.end]
    runs = list(zip(edges[::2], edges[1::2], strict=True))
    covered = sum(max(stop - start, 0.0) for start, stop in runs)
    if is_chosen(settings):
        step = max(settings.every, covered / _MOST_CHOSEN_TICKS)
    else:
        least = covered / most_ticks(len(history.sensors))
        step = next((step for step in (settings.every, *_ROUND_STEPS) if step >= least), _ROUND_STEPS[-1])
        step = max(step, round(cadence))
    return np.concatenate(
        [start + step * np.arange(np.ceil((stop - start) / step) + 1) for start, stop in runs]
    )
