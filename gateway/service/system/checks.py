"""What `gateway check` finds out. Nothing here changes the state or disturbs a running daemon."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from gateway.config import Config
from gateway.core.durations import format_duration
from gateway.core.errors import GatewayError
from gateway.ingest import Pipeline
from gateway.ingest.entities import Entities
from gateway.recordings import Message
from gateway.service.daemon import Daemon
from gateway.service.home_assistant.client import Client, CommandError, UnusableError, explain, with_client
from gateway.service.mqtt.listener import listen
from gateway.service.notify.destinations import Notification, destinations
from gateway.service.rpc.socket_file import check_socket_path
from gateway.service.system import footprint

# A short listen hears only part of a site, so the estimate assumes at least a large house.
USUAL_SENSORS, USUAL_FIELDS, USUAL_MESSAGES_A_SECOND = 200, 10, 20
_TEST = Notification("Gateway: test", "This is a test from `gateway check`. Alerts will arrive here.")


class CheckResult(NamedTuple):
    """One line of the command's output."""

    level: Literal["ok", "warning", "failed"]
    text: str


async def check(
    config: Config, seconds: float, sensors: int | None, *, notify: bool
) -> AsyncIterator[CheckResult]:
    pipeline = Daemon(config).pipeline
    check_socket_path(config.server.socket)
    yield CheckResult("ok", "The configuration is valid.")
    yield _check_directory(config.storage.directory)
    broker = await _check_broker(config, pipeline, seconds)
    if config.needs_a_broker or broker.level == "ok":
        yield broker
    if config.home_assistant.url:
        for result in await _check_home_assistant(config, pipeline):
            yield result
    for problem in pipeline.counters()["problems"]:
        if problem["kind"] == "rejected":
            yield CheckResult(
                "warning", f"A message on {problem['topic']} was rejected: {problem['reason']}."
            )
    for result in _check_memory(config, pipeline, seconds, sensors):
        yield result
    async for result in _check_notifications(config, send=notify):
        yield result


def _check_directory(directory: Path) -> CheckResult:
    nearest = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return CheckResult("failed", f"The state cannot go in {directory}: {nearest} is not a directory.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        return CheckResult("warning", f"This user cannot write the state in {directory}.")
    return CheckResult("ok", f"The state can be written in {directory}.")


async def _check_broker(config: Config, pipeline: Pipeline, seconds: float) -> CheckResult:
    settings = config.mqtt
    if settings.embedded:
        import_module("gateway.service.mqtt.broker")  # fails without the extra
        return CheckResult("ok", f"The daemon will run its own broker on {settings.address}.")

    def take(message: Message) -> bool:
        pipeline.receive(message.topic, message.payload, message.retained, message.time or 0)
        return True

    losses: list[str] = []
    try:
        await listen(config, seconds, take, on_lost=losses.append)
    except GatewayError as error:
        return CheckResult("failed", error.message)
    if losses:
        return CheckResult("failed", losses[0])
    messages, sensors = pipeline.counters()["messages"]["received"], pipeline.sensor_count
    heard = f"Messages in {format_duration(seconds)}: {messages:,}. Sensors among them: {sensors:,}."
    return CheckResult("ok", f"The broker at {settings.address} works. {heard}")


async def _check_home_assistant(config: Config, pipeline: Pipeline) -> list[CheckResult]:
    settings, results = config.home_assistant, []

    async def look(client: Client) -> None:
        version = str((await client.call("get_config")).get("version"))[:40]
        registrations, before = await client.registrations(), pipeline.sensor_count
        states, _ = await client.subscribe_to_states()
        entities, now = Entities(pipeline), time.time()
        entities.begin(registrations, states, now, now)
        found = f"Entities: {len(entities.states):,}. Sensors among them: {pipeline.sensor_count - before:,}."
        results.append(CheckResult("ok", f"Home Assistant {version} at {settings.url} works. {found}"))
        try:
            await client.history(["sun.sun"], now - 1, now)
        except CommandError:
            advice = "Turn on its recorder and history integrations."
            results.append(CheckResult("warning", f"Home Assistant gives no history. {advice}"))

    try:
        await with_client(settings, look)
    except UnusableError as error:
        return [CheckResult("failed", explain(error, settings))]
    return results


async def _check_notifications(config: Config, *, send: bool) -> AsyncIterator[CheckResult]:
    services = destinations(config.alerts)
    if send and not services:
        yield CheckResult("failed", "There is nobody to notify. Put an Apprise URL in alerts.notify.")
    for service in services:
        if not send:
            yield CheckResult("ok", f"Alerts will go to {service.name}. To send a test, add --notify.")
        elif (outcome := await asyncio.to_thread(service.send, _TEST)) == "taken":
            yield CheckResult("ok", f"{service.name} took a test notification.")
        else:
            yield CheckResult("failed", service.complaint(outcome))


def _check_memory(
    config: Config, pipeline: Pipeline, seconds: float, sensors: int | None
) -> list[CheckResult]:
    rate = max(USUAL_MESSAGES_A_SECOND, pipeline.counters()["messages"]["accepted"] / max(seconds, 1))
    snapshots = config.transactions.mode == "snapshot"
    items = sensors or (max(USUAL_SENSORS, pipeline.sensor_count) if snapshots else USUAL_FIELDS)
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
    return [CheckResult("ok", estimate), *(CheckResult("warning", text) for text in warnings)]
