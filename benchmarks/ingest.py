"""CPU a message from MQTT to the durable window, against a plain aiomqtt script."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.kit import Bench, Figure
from benchmarks.kit.traffic import ROOMY, Message, readings, send
from tests.harness import HOST, MESSAGES, Broker, Gateway

Settings = dict[str, dict[str, str]]

RUNS = 2
SYNC_EVERY = 1.0
MODES: dict[str, Settings] = {
    "default settings": {},
    "a transaction a message": MESSAGES,
    "MQTT 3.1.1, as the script speaks": {"mqtt": {"protocol": "3.1.1"}},
}
# Name, QoS, messages, and messages a second.
CASES = [("QoS 0 burst", 0, 50_000, None), ("QoS 1 burst", 1, 50_000, None), ("QoS 0 paced", 0, 10_000, 5000)]


def run(bench: Bench) -> Iterator[Figure]:
    for name, qos, count, rate in CASES:
        messages = readings(count)
        plain = min(_plain(bench.scratch, messages, qos, rate) for _ in range(RUNS))
        for mode, settings in MODES.items():
            ours = _ours(bench.scratch, messages, qos, rate, settings)
            note = f"{ours / count * 1e6:.1f} against {plain / count * 1e6:.1f} microseconds"
            yield Figure(f"Ingest CPU, {name}, {mode}", plain / ours, "x", at_least=1.5, note=note)


def _plain(scratch: Path, messages: list[Message], qos: int, rate: float | None) -> float:
    script = Path(__file__).with_name("kit") / "plain_subscriber.py"
    with Broker(scratch, ROOMY) as broker:
        command = [sys.executable, "-P", str(script), HOST, str(broker.port), str(len(messages))]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as subscriber:
            assert subscriber.stdout
            subscriber.stdout.readline()
            send(broker.port, messages, qos, rate)
            return float(subscriber.stdout.readline())


def _ours(scratch: Path, messages: list[Message], qos: int, rate: float | None, settings: Settings) -> float:
    """Each run ends with a commit. Only `sync_every` is not the default, so that it need not wait for one."""
    storage = {"storage": {"sync_every": SYNC_EVERY}}
    with (
        Broker(scratch, ROOMY) as broker,
        Gateway(tempfile.mkdtemp(dir=scratch), broker.port, settings, storage) as gateway,
    ):
        process = psutil.Process(gateway.start().process.pid)
        costs = []
        for turn in range(1, RUNS + 1):
            before = sum(process.cpu_times()[:2])
            send(broker.port, messages, qos, rate)
            while gateway.call("status")["messages"]["accepted"] < turn * len(messages):
                time.sleep(0.25)  # asking more often would count as the daemon's work
            time.sleep(1.5 * SYNC_EVERY)
            costs.append(sum(process.cpu_times()[:2]) - before)
        return min(costs)
