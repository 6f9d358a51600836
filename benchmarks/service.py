"""The daemon's start, memory, idle CPU, round trip and longest stall."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil

from benchmarks.kit import Bench, Figure, timed
from benchmarks.kit.daemon import longest_stall, peak_megabytes
from benchmarks.kit.data import as_lists, quest, sensors
from benchmarks.kit.stored import filled
from benchmarks.kit.traffic import FIELDS, readings, send
from gateway.client import Client
from tests.harness import ITEMS, Broker, Gateway

IDLE_SECONDS = 20
QUERIES = [
    ("mine", {"min_support": 0.0002, "limit": 300_000}),
    ("mine", {"min_support": 0.001, "kind": "closed"}),
    ("rules", {"min_support": 0.002, "raw": True}),
    ("items", {}),
    ("export", {}),
]


def run(bench: Bench) -> Iterator[Figure]:
    yield from _empty(bench.scratch)
    yield from _house(bench.scratch)
    yield from _busy(bench.scratch)


def _empty(scratch: Path) -> Iterator[Figure]:
    with Broker(scratch) as broker, Gateway(tempfile.mkdtemp(dir=scratch), broker.port, ITEMS) as gateway:
        gateway.start().stop()
        yield Figure(
            "Daemon ready, warm", timed(gateway.start)[0], "s", at_most=2, note="subscribed and answering"
        )
        trips = [timed(lambda: gateway.call("count", itemsets=[]))[0] for _ in range(500)]
        yield Figure("Round trip of an empty query", statistics.median(trips) * 1000, "ms", at_most=1)


def _house(scratch: Path) -> Iterator[Figure]:
    devices = 200 // FIELDS
    with filled(sensors(360 * 336), scratch) as (broker, gateway):
        yield Figure("Restart of a 200-sensor house with a full default window", timed(gateway.start)[0], "s")
        process = psutil.Process(gateway.process.pid)
        send(broker.port, readings(devices, devices))
        gateway.wait_for(sensors=200)
        process.cpu_percent()
        send(broker.port, readings(devices * IDLE_SECONDS // 10, devices), rate=devices / 10)
        note = "each sensor reports every 10 s"
        yield Figure("Idle CPU of that house", process.cpu_percent(), "%", at_most=1, note=note)
        yield Figure("Its peak RSS", peak_megabytes(gateway), "MB", at_most=250)
        gateway.call("rules")
        time.sleep(2)
        yield Figure("Its RSS 2 s after `rules`", process.memory_info().rss / 1e6, "MB", at_most=250)


def _busy(scratch: Path) -> Iterator[Figure]:
    window = {"window": {"block_size": 10_000, "blocks": 100, "baseline_blocks": 0}}
    messages = [("lab/rows", json.dumps(row).encode()) for row in as_lists(quest(50_000, seed=1))]
    with (
        filled(quest(1_000_000), scratch, ITEMS, window) as (broker, gateway),
        ProcessPoolExecutor(2, get_context("spawn")) as processes,
    ):
        gateway.start()
        sending = processes.submit(send, broker.port, messages, rate=5000)
        asking = processes.submit(_ask, gateway.socket, len(messages) / 5000)
        stall = longest_stall(gateway, lambda: not (sending.done() and asking.done()))
        sending.result()
        note = f"5,000 messages/s, slides and {asking.result()} queries"
        yield Figure("Longest loop stall, 1,000,000 transactions", stall * 1000, "ms", at_most=50, note=note)
        yield Figure("Peak RSS meanwhile", peak_megabytes(gateway), "MB", at_most=400)


def _ask(socket: Path, seconds: float) -> int:
    asked, end = 0, time.monotonic() + seconds
    with Client(socket) as client:
        while time.monotonic() < end or asked < len(QUERIES):
            method, params = QUERIES[asked % len(QUERIES)]
            client.call(method, **params)
            asked += 1
    return asked
