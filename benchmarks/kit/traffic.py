"""Simulated MQTT traffic, sent with so little work that the subscriber has the machine nearly to itself."""

import json
import random
import socket
import struct
import threading
import time
from collections.abc import Sequence

from tests.harness import HOST

Message = tuple[str, bytes]

FIELDS = 4
# A broker that drops nothing, however far the subscriber falls behind.
ROOMY = "allow_anonymous true\nmax_queued_messages 0\nmax_inflight_messages 1000"
_CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
_DISCONNECT = b"\xe0\x00"


def readings(count: int, devices: int = 50) -> list[Message]:
    """Devices take turns to report four drifting quantities."""
    generator = random.Random(0)
    steps = {"temperature": 0.1, "humidity": 0.5, "co2": 10.0, "illuminance": 5.0}
    levels = [dict(zip(steps, (21.0, 50.0, 700.0, 300.0), strict=True)) for _ in range(devices)]
    messages = []
    for number in range(count):
        level = levels[number % devices]
        for name, step in steps.items():
            level[name] = round(abs(level[name] + generator.uniform(-step, step)), 2)
        messages.append((f"lab/room{number % devices}", json.dumps(level).encode()))
    return messages


def send(port: int, messages: Sequence[Message], qos: int = 0, rate: float | None = None) -> None:
    """At full speed, or `rate` messages a second."""
    packets = [_publish(message, qos, number % 65_535 + 1) for number, message in enumerate(messages)]
    with socket.create_connection((HOST, port)) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = threading.Thread(target=lambda: list(iter(lambda: link.recv(1 << 16), b"")))
        replies.start()
        link.sendall(_CONNECT)
        start = time.perf_counter()
        for number, packet in enumerate(packets if rate else [b"".join(packets)]):
            time.sleep(max(0, start + number / (rate or 1) - time.perf_counter()))
            link.sendall(packet)
        link.sendall(_DISCONNECT)
        replies.join()


def _publish(message: Message, qos: int, packet_id: int) -> bytes:
    topic, payload = message[0].encode(), message[1]
    body = struct.pack("!H", len(topic)) + topic + (struct.pack("!H", packet_id) if qos else b"") + payload
    size = [len(body)] if len(body) < 128 else [len(body) % 128 | 128, len(body) // 128]
    return bytes([0x30 | qos << 1, *size]) + body
