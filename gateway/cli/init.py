"""`gateway init`, and the commented configuration that it writes."""

import glob
import shlex
from pathlib import Path
from typing import Any

import click
import numpy as np
import tomli_w

from gateway.cli import options, traffic
from gateway.cli.options import reading_flags, say_how_read, with_reading
from gateway.cli.progress import reading_bar
from gateway.config import Config
from gateway.config.ingest import SensorRule
from gateway.core.calendar import HOUR
from gateway.core.durations import format_duration
from gateway.core.text import printable
from gateway.ingest.listener import TrafficListener
from gateway.recordings import Message, open_recording
from gateway.sensors.bins import Sample, learn
from gateway.sensors.items import with_learnt

# A sensor has shown its range once it was watched this long, or moved by this share of its level.
_LONG_ENOUGH = 6 * HOUR
_WIDE_ENOUGH = 0.1

_SECRET_SETTINGS = {"mqtt": {"password"}, "home_assistant": {"token"}, "alerts": {"notify"}}

_PREAMBLE = """\
# Written by `gateway init`. Every key is optional; `gateway check --config FILE` validates the file.
"""
_NOTES = {
    "mqtt": "The broker. For a login, add username and password_file.",
    "home_assistant": "Its token goes in the file home-assistant-token beside this one, or in token_file.",
    "sources": 'What to read. "auto" recognises each kind of device by its topics and payloads.',
    "alerts": "Notification URLs are secrets, and were not carried over. Keep them in notify_file.",
    "transactions": '"snapshot" takes all sensors on a clock; "message" takes each message alone.',
}
_ABOUT_SENSORS = """
# The first rule that matches a sensor gives its bins, and a value on an edge goes up.
# A rule can also have labels, alias, ignore, valid, missing, stale_after, event and attributes.
"""


def proposal(config: Config, samples: list[Sample]) -> tuple[str, int]:
    """The file's text, and how many sensors it has new bins for."""
    given = config.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude=_SECRET_SETTINGS)
    given["mqtt"] = {"host": config.mqtt.host, "port": config.mqtt.port, **given.get("mqtt", {})}
    given.setdefault("sources", [source.model_dump(exclude_none=True) for source in config.sources])
    given["transactions"] = {"mode": config.transactions.mode, **given.get("transactions", {})}
    given.pop("sensors", None)
    ordered = {name: given[name] for name in Config.model_fields if name in given}
    sections = [_section(name, section, _NOTES.get(name)) for name, section in ordered.items()]

    learnt = learn(filter(_has_shown_range, samples), config.transactions.mode == "message")
    rules, count = [], 0
    for sample in sorted(samples, key=lambda each: each.meaning.name):
        meaning = sample.meaning
        rule = with_learnt(meaning.rule, learnt.get(meaning.name))
        if (rule.edges, rule.missing) == (meaning.rule.edges, meaning.rule.missing):
            rules.append(f"\n# {_summary(sample, rule)}. It keeps its bins.\n")
        else:
            rules.append(
                _section(
                    "sensors", [_keys(rule) | {"match": glob.escape(meaning.source)}], _summary(sample, rule)
                )
            )
            count += 1
    own = [_section("sensors", [_keys(rule)], None) for rule in config.sensors]
    return "".join([_PREAMBLE, *sections, _ABOUT_SENSORS, *rules, *own]), count


def _has_shown_range(sample: Sample) -> bool:
    values = sample.values
    return len(values) > 0 and bool(
        sample.seconds >= _LONG_ENOUGH or np.ptp(values) >= _WIDE_ENOUGH * abs(np.median(values))
    )


def _summary(sample: Sample, rule: SensorRule) -> str:
    values = sample.values[sample.meaning.allowed(sample.values) & ~np.isin(sample.values, rule.missing)]
    seen = f"from {values.min():g} to {values.max():g}" if len(values) else "no valid value"
    return printable(f"{sample.meaning.name}: {seen} in {format_duration(sample.seconds)}")


def _keys(rule: SensorRule) -> dict[str, Any]:
    return rule.model_dump(exclude_defaults=True)


def _section(name: str, section: Any, note: str | None) -> str:
    heading = f"[[{name}]]" if isinstance(section, list) else f"[{name}]"
    tables = [
        "".join([f"{heading}\n", *(f"{key} = {_value(value)}\n" for key, value in table.items())])
        for table in (section if isinstance(section, list) else [section])
    ]
    return "\n" + (f"# {note}\n" if note else "") + "\n".join(tables)


def _value(value: Any) -> str:
    """On one line, which the library does not do for arrays and tables."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_value(key)} = {_value(each)}' for key, each in value.items())} }}"
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return tomli_w.dumps({"v": int(value) if whole else value}).removeprefix("v = ").rstrip("\n")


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

    A day of data gives the best bins. The settings of --config are carried over, but not a password,
    a token or notification URLs.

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
    for warning in recording.warnings:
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
