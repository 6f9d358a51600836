"""`gateway digest`."""

from typing import Any

import click

from gateway.cli import options
from gateway.cli.alerts import recording_flags
from gateway.cli.output import Listing, print_answer
from gateway.cli.source import Source, with_source


@click.command("digest")
@options.period
@recording_flags
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Sum up the last week in about ten lines.

    They say what is open, what came and went, what has changed slowly, which batteries to replace, and what
    is not monitored. With --file, the week is the recording's last.

    \b
    Examples:
      gateway digest
      gateway digest --since "30d ago"
      gateway digest --file history.csv
    """
    reply = source.call("digest", **params)
    rows = [{"sentence": sentence} for sentence in reply["sentences"]] if form == "csv" else []
    print_answer(form, reply, Listing(rows, [], ["sentence"]), reply["sentences"])
