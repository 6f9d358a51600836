"""`gateway record`."""

import asyncio
import json
import tempfile
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import click

from gateway.cli import options, traffic
from gateway.config import Config
from gateway.ingest import Pipeline
from gateway.recordings import Message
from gateway.recordings.redaction import Context, json_line
from gateway.sensors.presence import nested_in

# A device may say that a value is a password only after sending it. What goes down a pipe cannot be taken
# back, so it waits this many seconds first.
_HELD_BACK = 5.0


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

    Messages that the daemon would skip or reject are left out, secrets and positions are masked, and only
    you can read the file.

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
            saver.begin(stack.enter_context(traffic.writing(path, force, private=True)), path)
            stack.callback(saver.release_all)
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
    """Writes the messages that a pipeline takes in, without what it finds private, then or later."""

    def __init__(self, pipeline: Pipeline, wanted: int | None) -> None:
        self.pipeline, self._wanted = pipeline, wanted
        self.saved = 0
        self._context = Context()
        self._held_back: deque[Message] = deque()
        self._written_topics: set[str] = set()

    def begin(self, file: IO[str], path: Path) -> None:
        self._file, self._path = file, path if str(path) != "-" and path.is_file() else None

    def take(self, message: Message) -> bool:
        taken = self.pipeline.receive(message.topic, message.payload, message.retained, message.time or 0)
        self.pipeline.discard()
        self._learn_what_is_private(message.topic)
        if taken:
            self.saved += 1
            self._held_back.append(message)
            if self._path:
                self._release_one()
            else:
                asyncio.get_running_loop().call_later(_HELD_BACK, self._release_one)
        return self.saved != self._wanted

    def release_all(self) -> None:
        while self._held_back:
            self._release_one()

    def _release_one(self) -> None:
        message = self._held_back.popleft()
        self._written_topics.add(message.topic)
        print(json_line(message, self._context), file=self._file, flush=True)

    def _learn_what_is_private(self, latest_topic: str) -> None:
        found = self.pipeline.policy.private_paths
        topics = {topic for path in found if self._context.add_private(path) for topic in nested_in(path)}
        found.clear()
        # What a message gives away by its own names was masked in the earlier ones too.
        if not (affected := (topics & self._written_topics) - {latest_topic}):
            return
        if self._path:
            self._mask_again(self._path, affected)
        else:
            advice = "To have such values masked afterwards, give record a file's name."
            traffic.say(f"A value that was written for {min(affected)} has proved to be a secret. {advice}")

    def _mask_again(self, path: Path, topics: set[str]) -> None:
        with path.open(encoding="utf-8") as written, tempfile.TemporaryFile("w+", encoding="utf-8") as copy:
            for line in written:
                said = json.loads(line)
                if said["topic"] in topics:
                    payload = (
                        said["payload"].encode() if "payload" in said else bytes.fromhex(said["payload_hex"])
                    )
                    line = (
                        json_line(
                            Message(said["topic"], payload, said["retain"], said["time"]), self._context
                        )
                        + "\n"
                    )
                copy.write(line)
            copy.seek(0)
            self._file.seek(0)
            self._file.writelines(copy)
            self._file.truncate()
