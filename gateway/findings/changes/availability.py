"""Sensors, and senders of messages, that were added or fell silent."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from gateway.core.arrays import Words
from gateway.findings.stats import bits, meanings
from gateway.findings.stats.series import STATE_RUN, Series

# An absence must be this many times the longest that the sensor has come back from...
LONGER = 3
# ...and this many of its usual steps from one appearance to the next.
MIN_STEPS = 20


class Absence(NamedTuple):
    """Something that is missing from the start of the series, or from its end."""

    kind: Literal["added", "silent", "gone"]  # what is gone stopped before the current period
    name: str  # of a sensor, or of a device when it holds for all of that device's sensors
    sensors: list[list[int]]  # the items of each
    presence: Words


def absences(series: Series, first_current: int) -> list[Absence]:
    by_device: dict[str, list[Absence | None]] = defaultdict(list)
    for name, items, presence in _reporters(series, first_current):
        kind = _kind(series, presence, first_current)
        device = name if series.senders else meanings.device_of(series.items[items[0]])
        by_device[device].append(kind and Absence(kind, name, [items], presence))
    found = []
    for device, sensors in by_device.items():
        absent = [absence for absence in sensors if absence]
        if len(absent) == len(sensors) > 1 and len({absence.kind for absence in absent}) == 1:
            presence = np.bitwise_or.reduce([absence.presence for absence in absent])
            absent = [Absence(absent[0].kind, device, [absence.sensors[0] for absence in absent], presence)]
        found += absent
    return found


def _kind(series: Series, presence: Words, first_current: int) -> Literal["added", "silent", "gone"] | None:
    if bits.count(presence) in (0, len(series)):
        return None
    seen = np.flatnonzero(bits.unpack(presence, len(series.times)))
    steps = np.diff(seen) if len(seen) > 1 else np.array([len(series)])
    unusual = max(LONGER * steps.max(), MIN_STEPS * steps.mean())
    if seen[0] < first_current and len(series) - seen[-1] > unusual:
        # A snapshot has every sensor, but a sender is only missed when its next message is overdue.
        missed_from = seen[-1] + (steps.max() if series.senders else 1)
        return "silent" if missed_from >= first_current else "gone"
    return "added" if seen[0] >= max(first_current, unusual) else None


def _reporters(series: Series, first_current: int) -> Iterator[tuple[str, list[int], Words]]:
    """Whatever is expected to keep appearing. An event, or a label with no opposite, may simply not occur."""
    for sender in series.senders:
        yield meanings.label_of(series.items[sender]), [sender], series.bitmaps[sender]
    if series.senders:
        return
    shorter_period = min(first_current, len(series) - first_current)
    for sensor, labels in series.labels.items():
        item, presence = series.items[labels[0]], series.presence(sensor)
        lasts_long = bits.count(presence) >= max(STATE_RUN, shorter_period // 2) * bits.runs(presence)
        if series.holds_state(sensor) or (item.kind == "plain" and lasts_long):
            yield meanings.sensor_of(item), labels, presence
