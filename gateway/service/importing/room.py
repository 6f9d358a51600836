"""How much of a recording the window and the history can hold."""

import math

import numpy as np

from gateway.config import Config
from gateway.core.arrays import Floats
from gateway.service.storage.retention import window_extent


def window_seconds(config: Config) -> float:
    """How long a recording must be to fill the window with snapshots."""
    return window_extent(config.window) * (1 if config.window.block_duration else config.transactions.every)


def longest_useful(config: Config) -> float:
    """In seconds of recording."""
    return max(config.history.keep, window_seconds(config))


def first_with_room(config: Config, held: Floats, added: Floats, now: float) -> float:
    """The time of the oldest transaction that a full window would still have, if these were added."""
    extent = window_extent(config.window)
    if config.window.block_duration:
        return now - extent
    times = np.concatenate((held, added))
    return float(np.sort(times)[-int(extent)]) if len(times) > extent else -math.inf
