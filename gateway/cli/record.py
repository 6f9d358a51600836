"""`gateway record`."""

from contextlib import ExitStack
from pathlib import Path
from typing import IO

import click

from gateway.cli import options, traffic
from gateway.config import Config
from gateway.ingest import Pipeline
from gateway.recordings import Message
from gateway.recordings.redaction import json_line


@click.command("record")
@click.argument("file", type=options.OUTPUT_FILE, required=False)
@click.option(
    "--output", "-o", type=options.OUTPUT_FILE, help="The same as FILE.  [default: standard output]"
)
@click.option("--duration", type=options.duration, help="Stop after this long.  [default: at Ctrl-C]")
@click.option("--count", type=options.POSITIVE, metavar="N", help="Stop after this many messages.")
@traffic.topics
@traffic.force
@traffic.with_config
def command(
    config: Config,
    file: Path | None,
    output: Path | None,
    duration: float | None,
    count: int | None,
    force: bool,
) -> None:
    """Save MQTT traffic as JSON Lines, for --file and for replay.

    Messages that the daemon would skip or reject are left out, secret fields are masked, and only you can
    read the file.

    \b
    Example:
      gateway record house.jsonl --duration 1d
    """
    path = traffic.one_of(file, output, "--output") or Path("-")
    traffic.refuse_existing(path, force)
    with ExitStack() as stack:
        saver = _TrafficSaver(Pipeline(config), count)

        def start() -> None:
            # Opened only now, so that a broker that is down costs no file.
            saver.file = stack.enter_context(traffic.writing(path, force, private=True))
            traffic.say(f"Recording from {config.mqtt.address}. Press Ctrl-C to stop.")

        traffic.listen(config, duration, saver.take, start)
    left_out = saver.pipeline.counters()["messages"]["received"] - saver.saved
    traffic.say(f"Saved {saver.saved:,} messages, and left out {left_out:,} that held no reading.")
    if not (saver.saved or left_out):
        # Mosquitto's access rules grant any subscription, and then withhold its messages.
        traffic.say(
            "Nothing arrived. Check the topics, and that the broker's access rules let this user read them."
        )


class _TrafficSaver:
    file: IO[str]

    def __init__(self, pipeline: Pipeline, wanted: int | None) -> None:
        self.pipeline, self._wanted = pipeline, wanted
        self.saved = 0

    def take(self, message: Message) -> bool:
        if self.pipeline.receive(message.topic, message.payload, message.retained, message.time or 0):
            self.pipeline.discard()
            print(json_line(message), file=self.file, flush=True)
            self.saved += 1
        return self.saved != self._wanted
