"""A simulated house of 200 sensors with 35 days of history, as the state directory that a daemon would have.

Each of 40 rooms reports four numbers every 30 s, and nearly every report is a change. Its occupancy changes
about 40 times a day, and the light level and the CO2 follow it.
"""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.kit.traffic import Message
from gateway.config import Config
from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, HOUR
from gateway.core.readings import NUMBER, Trace
from gateway.history.traces import without_repeats
from gateway.ingest import Pipeline
from gateway.sensors.snapshots import ticks_within
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.keeper import HISTORY, INGEST
from gateway.service.state.retention import window_extent
from gateway.store import Store
from gateway.store.runs import encode_runs
from tests.harness import Broker, Gateway

ROOMS, DAYS, REPORT_EVERY = 40, 35, 30
# As many rows as a running daemon's runs have, once it has merged them.
_ROWS_A_RUN = 3000


def room_traces(room: int, end: float, days: float = DAYS) -> dict[str, Trace]:
    """By field."""
    generator, start = np.random.default_rng(room), end - days * DAY
    beats = np.arange(start + REPORT_EVERY * room / ROOMS, end - 1, REPORT_EVERY)
    times = np.round(beats + generator.uniform(0, 0.2, len(beats)), 3)
    changes = np.round(np.sort(generator.uniform(start, end - 1, int(40 * days))), 3)
    present = changes.searchsorted(times, "right") % 2
    daylight = np.sin(2 * np.pi * times / DAY)

    def drift(size: float, noise: float) -> Floats:
        knots = np.arange(start, end + 2 * HOUR, 2 * HOUR)
        slow = np.interp(times, knots, generator.normal(0, size, len(knots)))
        return slow + generator.normal(0, noise, len(times))

    levels = {
        "temperature": 21 + 2 * daylight + drift(1, 0.05),
        "humidity": 50 - 5 * daylight + drift(5, 0.3),
        "co2": 600 + 300 * present + drift(60, 5),
        "illuminance": np.abs(150 * (1 + daylight) + 200 * present + drift(20, 3)),
    }
    numbers = np.full(len(times), NUMBER, np.int32)
    traces = {
        field: without_repeats(Trace(times, level.round(2), numbers, [])) for field, level in levels.items()
    }
    switched = (np.arange(1, len(changes) + 1) % 2).astype(np.int32)
    return traces | {"occupancy": Trace(changes, np.full(len(changes), np.nan), switched, ["off", "on"])}


def topic_of(room: int) -> str:
    return f"house/room{room}"


def report_of(room: int, traces: dict[str, Trace]) -> Message:
    """The message that gives a room's last values."""
    return topic_of(room), json.dumps({field: trace.value(-1) for field, trace in traces.items()}).encode()


def build_house(directory: Path, end: float, days: float = DAYS) -> list[Message]:
    """Write the state, with a full default window, and return each room's last message."""
    config, reports = Config(), []
    pipeline, start = Pipeline(config), end - days * DAY
    with closing(Store(directory)) as store:
        keeper = HistoryKeeper(config, pipeline, store, {})
        keeper.coverage.start_listening(start)
        for room in range(ROOMS):
            traces = room_traces(room, end, days)
            reports.append(report_of(room, traces))
            pipeline.receive(*reports[-1], False, end - 1)
            keeper.collect(end)
            for field, trace in traces.items():
                name = f"{topic_of(room)}.{field}"
                _, place = store.archive.read_to_replace(name, end, end)
                store.archive.replace(name, place, list(encode_runs(name, trace, _ROWS_A_RUN)))
                keeper.live_since[name] = float(trace.times[0])
        since = max(start, end - window_extent(config.window) * config.transactions.every)
        ticks = ticks_within(since, end, config.transactions.every, ())
        batches = list(pipeline.with_bins({}).replay_at(keeper.open(end), ticks))
        keeper.coverage.stop_listening(end)
        state = {INGEST + key: value for key, value in pipeline.changed_state().items()}
        state |= {HISTORY + key: value for key, value in keeper.changed_state(end).items()}
        store.commit(batches, state, first_kept=1)
    return reports


@contextmanager
def house(scratch: Path, *layers: dict[str, Any]) -> Iterator[tuple[Broker, Gateway, list[Message]]]:
    """A daemon that is not started yet, whose history ends now. Sending the messages keeps it going."""
    with Broker(scratch) as broker, Gateway(tempfile.mkdtemp(dir=scratch), broker.port, *layers) as gateway:
        yield broker, gateway, build_house(gateway.state, time.time())
