"""What `gateway check` finds out. Nothing here changes the state or disturbs a running daemon."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

import aiomqtt

from gateway.config import Config
from gateway.core.durations import format_duration
from gateway.ingest import Pipeline
from gateway.service.daemon import Daemon
from gateway.service.mqtt.clients import explain, side_client, subscribe
from gateway.service.mqtt.topics import without_overlap
from gateway.service.rpc.listener import check_socket_path
from gateway.service.system import footprint

# A short listen hears only part of a site, so the estimate assumes at least a large house.
USUAL_SENSORS, USUAL_FIELDS, USUAL_MESSAGES_A_SECOND = 200, 10, 20


class Finding(NamedTuple):
    level: Literal["ok", "warning", "failed"]
    text: str


async def check(config: Config, listen: float, sensors: int | None) -> AsyncIterator[Finding]:
    pipeline = Daemon(config).pipeline
    check_socket_path(config.server.socket)
    yield Finding("ok", "The configuration is valid.")
    yield _check_directory(config.storage.directory)
    yield await _check_broker(config, pipeline, listen)
    for problem in pipeline.counters()["problems"]:
        if problem["kind"] == "rejected":
            yield Finding("warning", f"A message on {problem['topic']} was rejected: {problem['reason']}.")
    for finding in _check_memory(config, pipeline, listen, sensors):
        yield finding


def _check_directory(directory: Path) -> Finding:
    nearest = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return Finding("failed", f"The state cannot go in {directory}: {nearest} is not a directory.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        return Finding("warning", f"This user cannot write the state in {directory}.")
    return Finding("ok", f"The state can be written in {directory}.")


async def _check_broker(config: Config, pipeline: Pipeline, seconds: float) -> Finding:
    settings = config.mqtt
    if settings.embedded:
        import_module("gateway.service.mqtt.broker")  # fails without the extra
        return Finding("ok", f"The daemon will run its own broker on {settings.address}.")
    try:
        async with side_client(settings, timeout=5) as client:
            await subscribe(client, without_overlap(source.topic for source in config.sources), qos=0)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    async for message in client.messages:
                        pipeline.receive(str(message.topic), message.payload, message.retain, time.time())
    except aiomqtt.MqttError as error:
        return Finding("failed", explain(error, settings))
    messages, sensors = pipeline.counters()["messages"]["received"], len(pipeline.roster.sensors)
    heard = f"Messages in {format_duration(seconds)}: {messages:,}. Sensors among them: {sensors:,}."
    return Finding("ok", f"The broker at {settings.address} works. {heard}")


def _check_memory(config: Config, pipeline: Pipeline, seconds: float, sensors: int | None) -> list[Finding]:
    rate = max(USUAL_MESSAGES_A_SECOND, pipeline.counters()["messages"]["accepted"] / max(seconds, 1))
    snapshots = config.transactions.mode == "snapshot"
    items = sensors or (max(USUAL_SENSORS, len(pipeline.roster.sensors)) if snapshots else USUAL_FIELDS)
    transactions = footprint.kept_transactions(config, rate)
    size = footprint.window_bytes(transactions, items)
    estimate = (
        f"A full window and baseline hold {transactions:,} transactions. "
        f"At {items:,} items each, they take up to {footprint.size_text(size)} of memory, "
        f"and the daemon itself {footprint.size_text(footprint.BASE_BYTES)}."
    )
    warnings = [
        *footprint.shortage(config, size, footprint.machine_memory(), "all that this machine has"),
        *footprint.shortage(config, size, footprint.unit_cap(), "the systemd unit's MemoryMax"),
    ]
    return [Finding("ok", estimate), *(Finding("warning", text) for text in warnings)]
