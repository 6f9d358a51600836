from pathlib import Path
from typing import Any

import click

from gateway.api.history import ForgetReply
from gateway.cli import options
from gateway.cli.output import print_json, print_lines
from gateway.cli.source import Source, daemon_flags
from gateway.core.text import listed
from gateway.wording.sentences import counted

_NAMES_SHOWN = 8


@click.command("forget")
@click.argument("sensors", nargs=-1, required=True)
@options.period
@click.option("--yes", is_flag=True, help="Delete. Without this, it only says what it would delete.")
@click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", help="How to print the answer."
)
@daemon_flags
def command(
    sensors: tuple[str, ...], yes: bool, form: str, socket: Path | None, config: Path | None, **period: Any
) -> None:
    """Delete the named sensors' readings from the history, the window and the disk. A name may be a glob.

    This cannot be undone. A sensor that still reports goes on being stored: to stop that, give it
    `ignore = true` under [[sensors]].

    \b
    Examples:
      gateway forget "old_tracker.*" --yes
      gateway forget hall.door --since monday --until tuesday --yes
    """
    reply: ForgetReply = Source(socket, config).call(
        "forget", sensors=list(sensors), dry_run=not yes, **period
    )
    if form == "json":
        print_json(reply)
        return
    what = f"{counted(reply['readings'], 'reading')} of {listed(reply['sensors'], _NAMES_SHOWN)}"
    print_lines([f"Deleted {what}." if yes else f"This would delete {what}. To do so, add --yes."])
