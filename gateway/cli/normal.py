from pathlib import Path

import click

from gateway.cli.output import print_json, print_lines
from gateway.cli.source import Source, daemon_flags
from gateway.client import Client


@click.command("normal")
@click.argument("alert_id", metavar="ID")
@click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", help="How to print the answer."
)
@daemon_flags
def command(alert_id: str, form: str, socket: Path | None, config: Path | None) -> None:
    """Tell the gateway that an alert was normal. It clears, and what happened is learnt as usual.

    `gateway alerts` lists the ids. To silence an alert without teaching the gateway, use `gateway mute`.

    \b
    Example:
      gateway normal a-1f0c93d2
    """
    with Client(Source(socket, config).socket_path) as client:
        alert = client.mark_normal(id=alert_id)
    if form == "json":
        print_json(alert)
    else:
        print_lines([f"Taken as normal: {alert['sentence']}"])
