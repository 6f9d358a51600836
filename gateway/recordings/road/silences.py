"""Where a series fell silent, by the rule that a live sensor follows."""

from copy import copy
from itertools import pairwise

import numpy as np

from gateway.core.arrays import Bools
from gateway.core.readings import NUMBER, SILENT, Trace
from gateway.sensors.beat import SAMPLE_PERIOD, Beat
from gateway.sensors.held_value import RESTING_LABELS


def with_silences(
    readings: Trace, end: float, stale_after: float | None, least_patience: float
) -> tuple[Trace, float | None]:
    """The readings with SILENT rows among them, and the beat that they end with."""
    times, numbers, codes = readings.times, readings.numbers, readings.codes
    resting_codes = [code for code, word in enumerate(readings.words) if word in RESTING_LABELS]
    resting = (numbers == 0) | np.isin(codes, resting_codes)
    measured = np.logical_or.accumulate((codes == NUMBER) & (numbers != 0) & (numbers != 1))
    beats = _beats(readings, resting)
    patience = np.full(len(times), stale_after or np.inf)
    for (start, beat), (stop, _) in pairwise([] if stale_after else [*beats, (len(times), Beat())]):
        moving = beat.would_repeat(False, False) | (measured[start:stop] & beat.would_repeat(False, True))
        repeats = np.where(resting[start:stop], beat.would_repeat(True, False), moving)
        patience[start:stop][repeats] = max(beat.patience, least_patience)
    late = np.flatnonzero(np.diff(times, append=end) > patience)
    silent = Trace(
        np.insert(times, late + 1, np.nextafter(times[late] + patience[late], np.inf)),
        np.insert(numbers, late + 1, np.nan),
        np.insert(codes, late + 1, SILENT),
        readings.words,
    )
    return silent, beats[-1][1].seconds


def _beats(readings: Trace, resting: Bools) -> list[tuple[int, Beat]]:
    """Each row from which more is known of the beat, with what is known then."""
    times = readings.times
    rows = np.flatnonzero(np.diff(times // SAMPLE_PERIOD) > 0) + 1
    numbers, codes = readings.numbers, readings.codes
    repeats = np.where(
        codes[rows] == NUMBER, numbers[rows] == numbers[rows - 1], codes[rows] == codes[rows - 1]
    )
    samples = (rows, times[rows] - times[rows - 1], repeats, resting[rows])
    beat = Beat()
    beats = [(0, copy(beat))]
    for row, gap, repeated, at_rest in zip(*(column.tolist() for column in samples), strict=True):
        if beat.note(gap, repeated, at_rest):
            beats.append((row, copy(beat)))
    return beats
