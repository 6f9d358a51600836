"""Rows with a start and an end, as the changes of one sensor."""

import numpy as np

from gateway.core.arrays import Floats
from gateway.recordings.columns import WORD, Cells, Vocabulary

# A spell that starts and ends in the same second did happen, so it lasts for half of one.
_SHORTEST = 0.5
# Every sensor is off this long before the first spell, so that this too is a change.
_LEAD = 1.0


def on_and_off(starts: Floats, ends: Floats, since: float, vocabulary: Vocabulary) -> tuple[Floats, Cells]:
    """On during each spell, and off from `since` and between them. Spells that touch or overlap are one.

    `starts` rise. A spell with no end lasts.
    """
    ends = np.where(ends <= starts, starts + _SHORTEST, np.nan_to_num(ends, nan=np.inf))
    reach = np.maximum.accumulate(ends)
    begins = np.concatenate(([True], starts[1:] > reach[:-1]))
    finishes = np.append(begins[1:], True)
    times = np.column_stack((starts[begins], reach[finishes])).ravel()
    words = np.tile(np.array([vocabulary["on"], vocabulary["off"]], np.int32), len(times) // 2)
    times, words = np.insert(times, 0, since - _LEAD), np.insert(words, 0, vocabulary["off"])
    has_come = np.isfinite(times)
    return times[has_come], Cells(np.full(len(times), WORD), words).select(has_come)


def known_during(starts: Floats, ends: Floats, cells: Cells) -> tuple[Floats, Cells]:
    """Each row's value until its end, and unknown from there to the next start."""
    gaps = ends[(starts < ends) & (ends < np.append(starts[1:], np.inf))]
    times = np.concatenate((starts, gaps))
    order = np.argsort(times, kind="stable")
    return times[order], Cells.join([cells, Cells(np.full(len(gaps), np.nan), None)]).select(order)
