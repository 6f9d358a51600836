"""`gateway replay`."""

import asyncio
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import aiomqtt
import click

from gateway.cli import traffic
from gateway.cli.options import reading_flags, say_how_read, with_reading
from gateway.cli.progress import reading_bar
from gateway.config import Config
from gateway.config.service import Mqtt
from gateway.core.errors import GatewayError
from gateway.ingest.router import REPLAY_PREFIX
from gateway.recordings import Message, open_recording
from gateway.service.mqtt.client import client_options, explain, random_id
from gateway.service.mqtt.connection import Callbacks, Connection, Publication, connect

# Sent before waiting for any answer. Every broker allows a client this many.
_IN_FLIGHT = 10
_NOT_IN_A_TOPIC = re.compile("[+#\x00-\x1f\x7f-\x9f]")


def speed(text: str) -> float:
    factor = math.inf if text == "max" else float(text.removesuffix("x"))
    if not factor >= 0:
        raise ValueError('write a factor such as 60, or "max"')
    return factor or math.inf


@click.command("replay")
@click.argument("recording", type=click.Path(path_type=Path), required=False)
@click.option("--file", type=click.Path(path_type=Path), help="The same as RECORDING.")
@click.option(
    "--speed", type=speed, default="1", metavar="N|max", help="How many times faster.  [default: 1]"
)
@click.option(
    "--prefix",
    default=REPLAY_PREFIX,
    show_default=True,
    help='Put before every topic. With "" the messages reach real devices and automations.',
)
@reading_flags
@traffic.with_config
def command(
    config: Config,
    recording: Path | None,
    file: Path | None,
    speed: float,
    prefix: str,
    reading: dict[str, Any],
) -> None:
    """Publish a recording to the broker. Nothing is retained.

    \b
    Example:
      gateway replay house.jsonl --speed 60
    """
    path = traffic.one_of(recording, file, "--file")
    if path is None:
        raise click.UsageError("Name the recording to replay.")
    if _NOT_IN_A_TOPIC.search(prefix):
        raise click.UsageError('--prefix is the start of a topic, with no "+" or "#".')
    prefix = prefix.rstrip("/") and f"{prefix.rstrip('/')}/"
    with reading_bar() as show:
        opened = open_recording(path, with_reading(config, reading), show)
    say_how_read(opened)
    traffic.say(f"Publishing to {config.mqtt.address} under {prefix}#. Press Ctrl-C to stop.")
    try:
        sent = asyncio.run(_publish(config.mqtt, opened.messages(), prefix, speed))
    except aiomqtt.MqttError as error:
        raise GatewayError("unavailable", explain(error, config.mqtt)) from None
    for line in (*opened.files.warnings, f"Published {sent:,} messages."):
        traffic.say(line)


async def _publish(settings: Mqtt, messages: Iterable[Message], prefix: str, speed: float) -> int:
    options = client_options(settings) | {"identifier": random_id("gatewaycmd")}
    connection = await connect(settings, options, Callbacks())
    connection.terms = connection.terms._replace(qos=min(settings.qos, connection.terms.qos))
    clock = asyncio.get_running_loop().time
    started, sent, origin = clock(), 0, None
    due: list[Publication] = []
    try:
        for message in messages:
            origin = message.time if origin is None else origin
            at = started + (message.time - origin) / speed if message.time and origin is not None else started
            if at > clock() or len(due) == _IN_FLIGHT:
                await _send(connection, due, prefix)
                due = []
                await asyncio.sleep(at - clock())
            topic = prefix + _NOT_IN_A_TOPIC.sub("_", message.topic)
            due.append(Publication(topic, message.payload, retain=False))
            sent += 1
        await _send(connection, due, prefix)
    finally:
        await connection.close()
    return sent


async def _send(connection: Connection, due: list[Publication], prefix: str) -> None:
    if refusal := next(filter(None, await asyncio.gather(*map(connection.publish, due))), None):
        raise aiomqtt.MqttError(f"it refused to publish under {prefix}# ({refusal})")
