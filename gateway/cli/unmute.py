from pathlib import Path

import click

from gateway.cli import options
from gateway.cli.mute import print_mutes
from gateway.cli.source import Source, daemon_flags


@click.command("unmute")
@click.argument("target", metavar="ID|GLOB")
@options.output_format()
@daemon_flags
def command(target: str, form: str, socket: Path | None, config: Path | None) -> None:
    """Show again what `gateway mute` hid. Give the same id or glob.

    \b
    Example:
      gateway unmute "garden/*"
    """
    print_mutes(form, Source(socket, config).call("unmute", id=target))
