"""Taking in 2,000 entities and ten days of simulated history from a real Home Assistant."""

import json
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.kit import Bench, Figure, timed
from benchmarks.kit.daemon import peak_megabytes
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.service.system.footprint import SHIPPED_CAP
from tests.harness import HOST, Gateway
from tests.home_assistant import INSTALLED, HomeAssistant
from tests.service.relay import Relay

RECORDED = 10 * DAY
ASK_EVERY = 0.25  # asking more often would be a large part of the daemon's work


class Kind(NamedTuple):
    name: str
    entities: int
    seconds_apart: float  # on average
    attributes: dict[str, str]


KINDS = [
    Kind("binary_sensor.motion", 750, HOUR, {"device_class": "motion"}),
    Kind(
        "sensor.temperature", 1200, 10 * MINUTE, {"device_class": "temperature", "unit_of_measurement": "°C"}
    ),
    Kind("sensor.power", 50, 30, {"device_class": "power", "unit_of_measurement": "W"}),
]


def run(bench: Bench) -> Iterator[Figure]:
    if not (INSTALLED / "installed").exists():
        print("  skipped: the tests have not installed Home Assistant", flush=True)
        return
    with HomeAssistant(INSTALLED / "venv/bin/python", tempfile.mkdtemp(dir=bench.scratch), api=True) as home:
        home.stop()
        rows, latest = _record(home.database)
        home.kill()
        home.start()
        home.execute(f"for each in {latest!r}: hass.states.async_set(*each)")
        with Relay(home.api_socket) as relay:
            settings = {"home_assistant": {"url": f"http://{HOST}:{relay.port}", "token": home.token}}
            with Gateway(tempfile.mkdtemp(dir=bench.scratch), home.broker.port, settings) as gateway:
                yield from _measure(gateway, f"{len(latest):,} entities, {rows:,} states")


def _measure(gateway: Gateway, note: str) -> Iterator[Figure]:
    seconds, longest_wait = _catch_up(gateway)
    assert gateway.call("status")["history"]["sensors"] == sum(kind.entities for kind in KINDS), gateway.log
    assert "history is not taken in" not in gateway.log, gateway.log
    yield Figure("First import", seconds, "s", at_most=120, note=note)
    yield Figure(
        "The daemon's CPU time until then", sum(psutil.Process(gateway.process.pid).cpu_times()[:2]), "s"
    )
    yield Figure("Longest wait for `status` meanwhile", longest_wait, "s")
    yield Figure("Peak memory", peak_megabytes(gateway), "MB", at_most=SHIPPED_CAP / 1e6)
    gateway.stop()
    yield Figure("Filling the gap of a restart", _catch_up(gateway)[0], "s")
    yield Figure("Peak memory after the restart", peak_megabytes(gateway), "MB", at_most=SHIPPED_CAP / 1e6)


def _catch_up(gateway: Gateway) -> tuple[float, float]:
    """Start the daemon. Return how long it then takes over its gaps, and its slowest answer meanwhile."""
    gateway.start()
    began, longest_wait = time.monotonic(), 0.0
    while True:
        wait, home = timed(lambda: gateway.call("status")["home_assistant"])
        longest_wait = max(longest_wait, wait)
        if home["connected"] and not home["importing"]:
            return time.monotonic() - began, longest_wait
        time.sleep(ASK_EVERY)


def _record(database: Path) -> tuple[int, list[tuple[str, str, dict[str, str]]]]:
    """Write the past into the stopped recorder. Return how many states, and each entity's last."""
    generator, now, latest, total = np.random.default_rng(0), time.time(), [], 0
    insert = "INSERT INTO states (state, last_updated_ts, metadata_id, attributes_id) VALUES (?, ?, ?, ?)"
    with closing(sqlite3.connect(database)) as recorder, recorder:
        for kind in KINDS:
            attributes = recorder.execute(
                "INSERT INTO state_attributes (shared_attrs) VALUES (?)", [json.dumps(kind.attributes)]
            ).lastrowid
            for number in range(kind.entities):
                entity_id, count = f"{kind.name}_{number}", round(RECORDED / kind.seconds_apart)
                key = recorder.execute(
                    "INSERT INTO states_meta (entity_id) VALUES (?)", [entity_id]
                ).lastrowid
                times = np.sort(now - generator.uniform(0, RECORDED, count)).tolist()
                levels = 21 + 3 * np.sin(np.array(times) * 2 * np.pi / DAY) + generator.normal(0, 0.2, count)
                is_number = "unit_of_measurement" in kind.attributes
                states = [f"{level:.1f}" for level in levels] if is_number else ["on", "off"] * (count // 2)
                recorder.executemany(
                    insert, ((*row, key, attributes) for row in zip(states, times, strict=True))
                )
                latest.append((entity_id, states[-1], kind.attributes))
                total += count
    return total, latest
