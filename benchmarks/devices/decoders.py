"""The CPU time of each kind of message at its usual size and at ten times that. The payloads are made up."""

import json
import time
from collections.abc import Callable, Iterator

from benchmarks.kit import Figure
from gateway.config import Config
from gateway.ingest import Pipeline
from gateway.ingest.sparkplug import payload_class

RUNS = 5
DOUBLE = 10  # Sparkplug's number for that data type


def sparkplug(size: int) -> bytes:
    message = payload_class()()
    for at in range(size):
        message.metrics.add(name=f"line/flow{at}", alias=at, datatype=DOUBLE, double_value=at)
    return bytes(message.SerializeToString())


def device_list(size: int) -> bytes:
    exposes = [
        {
            "type": "numeric",
            "name": f"f{at}",
            "property": f"f{at}",
            "access": at % 8,
            "description": "x" * 250,
        }
        for at in range(15)
    ]
    return packed([{"friendly_name": f"d{at}", "definition": {"exposes": exposes}} for at in range(size)])


def whole_device(size: int) -> bytes:
    entities = {
        f"e{at}": {"p": "sensor", "name": f"Flow {at}", "val_tpl": f"{{{{ value_json.f{at} | float }}}}"}
        for at in range(size)
    }
    return packed({"dev": {"name": "Rig"}, "stat_t": "rig", "avty_t": "rig/status", "cmps": entities})


def packed(data: object) -> bytes:
    return json.dumps(data).encode()


def lines(size: int) -> bytes:
    return "\n".join(f"air,room=r{at} temp=21.5,humidity=40i" for at in range(size)).encode()


# The topic, the usual size and what it counts, and the payload of a size.
KINDS: dict[str, tuple[str, int, str, Callable[[int], bytes]]] = {
    "Sparkplug B birth": ("spBv1.0/g/NBIRTH/n", 100, "metrics", sparkplug),
    "Line protocol": ("influx", 50, "lines", lines),
    "SenML": ("senml", 100, "records", lambda size: packed([{"n": f"f{at}", "v": at} for at in range(size)])),
    "Named records": (
        "a",
        100,
        "records",
        lambda size: packed([{"name": f"f{at}", "value": at} for at in range(size)]),
    ),
    "Whole-device discovery": ("homeassistant/device/rig/config", 50, "entities", whole_device),
}


def first_message_time(topic: str, payload: bytes) -> float:
    """A topic's first message is its slowest, since every field in it is new."""
    pipeline = Pipeline(Config())
    start = time.process_time()
    taken = pipeline.receive(topic, payload, False, 0.0)
    seconds = time.process_time() - start
    if not taken:
        raise RuntimeError(pipeline.counters()["problems"])
    return seconds


def device_list_times(size: int) -> tuple[float, float]:
    """The time of the list alone, and with each device's first message, which is when its part is read."""
    pipeline, listed = Pipeline(Config()), device_list(size)
    start = time.process_time()
    pipeline.receive("zigbee2mqtt/bridge/devices", listed, False, 0.0)
    alone = time.process_time() - start
    for at in range(size):
        pipeline.receive(f"zigbee2mqtt/d{at}", b'{"f1": 3}', False, 0.0)
    return alone, time.process_time() - start


def growth() -> Iterator[Figure]:
    (_, few), (alone, many) = (min(device_list_times(size) for _ in range(RUNS)) for size in (100, 1_000))
    note = f"{few * 1e3:.0f} ms for 100 devices, {many * 1e3:.0f} ms for 1,000, with a message from each"
    yield Figure(
        "Zigbee2MQTT's device list: time at ten times the size", many / few, "x", at_most=15, note=note
    )
    yield Figure("Zigbee2MQTT's device list of 1,000 devices: the loop waits", alone * 1e3, "ms", at_most=50)
    for name, (topic, usual, counted, make) in KINDS.items():
        small, large = (
            min(first_message_time(topic, make(size)) for _ in range(RUNS)) for size in (usual, 10 * usual)
        )
        note = f"{small * 1e3:.1f} ms for {usual} {counted}, {large * 1e3:.0f} ms for {10 * usual:,}"
        yield Figure(f"{name}: time at ten times the size", large / small, "x", at_most=15, note=note)
