"""CPU a message from MQTT to the durable window, against a plain aiomqtt script."""

import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import paho.mqtt.client as paho
import psutil

from benchmarks.kit import Bench, Figure
from benchmarks.kit.traffic import ROOMY, Message, readings, send
from tests.harness import HOST, MESSAGES, Broker, Gateway

RUNS = 2
# Name, QoS, messages, and messages a second.
CASES = [("QoS 0 burst", 0, 50_000, None), ("QoS 1 burst", 1, 50_000, None), ("QoS 0 paced", 0, 10_000, 5000)]


def run(bench: Bench) -> Iterator[Figure]:
    for name, qos, count, rate in CASES:
        messages = readings(count)
        plain = min(_plain(bench.scratch, messages, qos, rate) for _ in range(RUNS))
        for protocol in ("auto", "3.1.1"):
            ours = _ours(bench.scratch, messages, qos, rate, protocol)
            note = f"{ours / count * 1e6:.1f} against {plain / count * 1e6:.1f} microseconds"
            yield Figure(
                f"Ingest CPU, {name}, protocol {protocol}", plain / ours, "x", at_least=1.5, note=note
            )
            if protocol == "auto" and not rate:
                share = 100 * min(_paho_alone(bench.scratch, messages, qos) for _ in range(RUNS)) / ours
                yield Figure(f"The MQTT library's share of that {name}", share, "%", note="paho run alone")


def _paho_alone(scratch: Path, messages: list[Message], qos: int) -> float:
    """Reads and acknowledges on MQTT 5, as the daemon does, and drops each message."""
    client, heard = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5), []
    client.on_subscribe = client.on_message = lambda *_: heard.append(None)
    with Broker(scratch, ROOMY) as broker:
        client.connect(HOST, broker.port)
        client.subscribe("#", qos=1)
        while not heard:
            client.loop()
        client.on_socket_register_write = lambda *_: None  # acknowledgements then leave together
        send(broker.port, messages, qos)
        start = time.thread_time()
        while len(heard) <= len(messages):
            before = len(heard)
            client.loop_read()
            if len(heard) == before:
                client.loop_write()
                select.select([client.socket()], [], [], 1)
        seconds = time.thread_time() - start
        client.disconnect()
    return seconds


def _plain(scratch: Path, messages: list[Message], qos: int, rate: float | None) -> float:
    script = Path(__file__).with_name("kit") / "plain_subscriber.py"
    with Broker(scratch, ROOMY) as broker:
        command = [sys.executable, "-P", str(script), HOST, str(broker.port), str(len(messages))]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as subscriber:
            assert subscriber.stdout
            subscriber.stdout.readline()
            send(broker.port, messages, qos, rate)
            return float(subscriber.stdout.readline())


def _ours(scratch: Path, messages: list[Message], qos: int, rate: float | None, protocol: str) -> float:
    settings = {"mqtt": {"protocol": protocol}, "storage": {"sync_every": "1s"}}
    with (
        Broker(scratch, ROOMY) as broker,
        Gateway(tempfile.mkdtemp(dir=scratch), broker.port, MESSAGES, settings) as gateway,
    ):
        process = psutil.Process(gateway.start().process.pid)
        costs = []
        for turn in range(1, RUNS + 1):
            before = sum(process.cpu_times()[:2])
            send(broker.port, messages, qos, rate)
            while gateway.call("status")["durable"] < turn * len(messages):
                time.sleep(0.25)  # asking more often would count as the daemon's work
            costs.append(sum(process.cpu_times()[:2]) - before)
        return min(costs)
