from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import print_json
from gateway.cli.source import Source, with_source


@click.command("automation")
@click.argument("id")
@options.period
@options.timeout
@click.option(
    "--format", "form", type=click.Choice(["yaml", "json"]), default="yaml", help="How to print it."
)
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Print a Home Assistant automation for a habit or rule, with its evidence as a comment.

    ID is from `gateway habits` or `gateway rules`. Nothing is installed. Locks, alarms and garage doors are
    refused.

    \b
    Examples:
      gateway automation h-3fa2c81e
      gateway automation h-3fa2c81e --file history.csv >> automations.yaml
    """
    reply = source.call("automation", **params)
    if form == "json":
        print_json(reply)
    else:
        click.echo(reply["yaml"], nl=False)
