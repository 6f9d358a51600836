from pathlib import Path

import click

from gateway.api.habits import MutesReply
from gateway.cli import options
from gateway.cli.output import Column, Listing, print_answer
from gateway.cli.source import Source, daemon_flags
from gateway.wording.sentences import local_time

COLUMNS = [
    Column("Muted", lambda mute: mute["target"]),
    Column("Until", lambda mute: local_time(mute["until"]) if mute["until"] else "it is unmuted"),
]


def print_mutes(form: str, reply: MutesReply) -> None:
    summary = [] if reply["muted"] else ["Nothing is muted."]
    print_answer(form, reply, Listing(reply["muted"], COLUMNS, ["target", "until"]), summary)


@click.command("mute")
@click.argument("target", metavar="[ID|GLOB]", required=False)
@click.option("--duration", "--for", type=options.duration, help="Only for this long, such as 2h or 7d.")
@options.output_format()
@daemon_flags
def command(
    target: str | None, duration: float | None, form: str, socket: Path | None, config: Path | None
) -> None:
    """Hide an alert, habit or rule by its id, or everything about the sensors that match a glob.

    With no argument, list what is muted. Mutes last across restarts.

    \b
    Examples:
      gateway mute h-3fa2c81e
      gateway mute "garden/*" --for 7d
    """
    print_mutes(form, Source(socket, config).call("mute", id=target, duration=duration))
