"""What the readers make of a source, before the sensor policy has its say."""

import math
from typing import NamedTuple
from unittest import mock

from gateway.config import Config
from gateway.recordings import open_recording
from gateway.sensors.columns import WORD
from gateway.sensors.fields import Origin
from tests.recordings.reading import START

UNIX = int(START.timestamp())
SHOP = [{"tea", "jam"}, {"tea", "jam", "oats"}, {"oats", "figs"}, {"tea"}, {"figs", "jam", "tea"}]


class Found(NamedTuple):
    info: Origin
    readings: list  # of (seconds after START, a number, a word or None)


def config_with(zone="UTC", **recordings):
    return Config(recordings=recordings, transactions={"timezone": zone})


def series_in(source, **settings):
    with mock.patch("gateway.recordings.readings.SeriesRecording", lambda files, config, decoded: decoded):
        decoded = open_recording(source, config_with(**settings))
    found = {}
    for info, times, (numbers, words), vocabulary in decoded.series:
        values = [
            vocabulary[words[row]] if number == WORD else number if math.isfinite(number) else None
            for row, number in enumerate(numbers.tolist())
        ]
        found[info.name] = Found(info, list(zip((times - UNIX).tolist(), values, strict=True)))
    return found


def readings_in(source, **settings):
    return {name: found.readings for name, found in series_in(source, **settings).items()}


def baskets_in(source, **settings):
    return [
        {batch.items[item].name for item in batch.rows.items[start:stop]}
        for batch in open_recording(source, config_with(**settings)).batches()
        for start, stop in zip(batch.rows.offsets, batch.rows.offsets[1:], strict=False)
    ]
