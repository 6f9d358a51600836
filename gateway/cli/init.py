"""`gateway init`."""

import shlex
from pathlib import Path
from typing import Any

import click

from gateway.cli import options, traffic
from gateway.cli.progress import reading_bar
from gateway.cli.reading import reading_flags, say_how_read, with_reading
from gateway.config import Config
from gateway.core.durations import format_duration
from gateway.recordings import Message, open_recording
from gateway.recordings.proposal import proposal
from gateway.recordings.road.listener import TrafficListener
from gateway.sensors.learning import Sample


@click.command("init")
@click.argument("recording", type=click.Path(path_type=Path), required=False)
@click.option("--file", type=click.Path(path_type=Path), help="The same as RECORDING.")
@click.option(
    "--duration", "--listen", type=options.duration, default="60s", help="How long to listen.  [default: 60s]"
)
@click.option(
    "--output",
    "-o",
    type=options.OUTPUT_FILE,
    default="config.toml",
    show_default=True,
    help='Where to write it, or "-" to print it.',
)
@reading_flags
@traffic.topics
@traffic.force
@traffic.with_config
def command(
    config: Config,
    recording: Path | None,
    file: Path | None,
    duration: float,
    output: Path,
    force: bool,
    reading: dict[str, Any],
) -> None:
    """Write a configuration with bins learnt from live traffic, or from a recording.

    A day of data gives the best bins. The settings of --config are carried over, but not a password
    or notification URLs.

    \b
    Examples:
      gateway init --host broker.local --duration 1d
      gateway init history.csv --output lab.toml
    """
    path = traffic.one_of(recording, file, "--file")
    traffic.refuse_existing(output, force)
    samples = _read(with_reading(config, reading), path) if path else _listen(config, duration)
    text, learnt = proposal(config, samples)
    with traffic.writing(output, force, private=False) as written:
        written.write(text)
    traffic.say(f"Learnt bins for {learnt:,} of {len(samples):,} numeric sensors. The rest keep theirs.")
    if str(output) != "-":
        use = f"rules --file {shlex.quote(str(path))}" if path else "run"
        traffic.say(f"Wrote {output}. Next: gateway {use} --config {shlex.quote(str(output))}")


def _read(config: Config, path: Path) -> list[Sample]:
    with reading_bar() as show:
        recording = open_recording(path, config, show)
        samples = recording.samples()
    say_how_read(recording)
    for warning in recording.files.warnings:
        traffic.say(warning)
    return samples


def _listen(config: Config, seconds: float) -> list[Sample]:
    listener = TrafficListener(config)

    def take(message: Message) -> bool:
        listener.receive(message)
        return True

    notice = f"Listening to {config.mqtt.address} for {format_duration(seconds)}. Ctrl-C finishes early."
    traffic.listen(config, seconds, take, lambda: traffic.say(notice))
    received, sensors = listener.pipeline.counters()["messages"]["received"], listener.pipeline.sensor_count
    advice = "" if sensors else " Is this the right broker? Some devices report only every few minutes."
    traffic.say(f"Heard {received:,} messages from {sensors:,} sensors.{advice}")
    return listener.recorded().samples
