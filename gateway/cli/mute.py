"""`gateway mute` and `gateway unmute`."""

from pathlib import Path

import click

from gateway.api.mutes import MutesReply
from gateway.cli import options
from gateway.cli.alerts import time_zone
from gateway.cli.output import Column, Listing, columns, print_answer
from gateway.cli.source import Source, daemon_flags
from gateway.wording.sentences import local_time


@click.command("mute")
@click.argument("target", metavar="[ID|GLOB]", required=False)
@click.option("--duration", "--for", type=options.duration, help="Only for this long, such as 2h or 7d.")
@options.output_format()
@daemon_flags
def mute(
    target: str | None, duration: float | None, form: str, socket: Path | None, config: Path | None
) -> None:
    """Hide an alert, habit or rule by its id, or everything about the sensors that match a glob.

    A muted alert stays hidden when the same trouble returns. With no argument, list what is muted. Mutes
    last across restarts.

    \b
    Examples:
      gateway mute h-3fa2c81e
      gateway mute "garden/*" --for 7d
    """
    if duration is not None and not target:
        raise click.UsageError("--for needs an id or a glob to mute.")
    source = Source(socket, config)
    _print_mutes(source, form, source.call("mute", id=target, duration=duration))


@click.command("unmute")
@click.argument("target", metavar="ID|GLOB")
@options.output_format()
@daemon_flags
def unmute(target: str, form: str, socket: Path | None, config: Path | None) -> None:
    """Show again what `gateway mute` hid. Give the same id or glob.

    \b
    Example:
      gateway unmute "garden/*"
    """
    source = Source(socket, config)
    _print_mutes(source, form, source.call("unmute", id=target))


def _print_mutes(source: Source, form: str, reply: MutesReply) -> None:
    zone = time_zone(source)
    table = [
        columns.text("Muted", "target"),
        Column("Until", lambda mute: local_time(mute["until"], zone) if mute["until"] else "it is unmuted"),
        columns.text("What it hides", "sentence"),
    ]
    summary = [] if reply["muted"] else ["Nothing is muted."]
    print_answer(form, reply, Listing(reply["muted"], table, ["target", "until", "sentence"]), summary)
