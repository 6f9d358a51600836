from datetime import datetime
from itertools import chain
from typing import Any

import click

from gateway.cli import columns, options
from gateway.cli.output import Column, Listing, print_answer
from gateway.cli.source import Source, with_source
from gateway.client.paging import Pages, exported
from gateway.protocol import ExportReply


@click.command("export")
@options.span
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Print the window's transactions, oldest first.

    \b
    Examples:
      gateway export --last 1h
      gateway export --format csv > window.csv
    """
    first: ExportReply = source.call("export", **params)
    pages = Pages(params)
    transactions = pages.read(first)
    if pages.request:
        transactions = chain(transactions, exported(source.call, pages.request))
    width = len(str(first["window"]["last"]))
    shown = [Column("Number", lambda row: str(row["number"]).rjust(width), right=True), columns.ITEMS]
    if any(first["times"]):
        shown.insert(1, Column("Time", lambda row: _timestamp(row["time"])))
    listing = Listing(transactions, shown, ["number", "time", "items"])
    print_answer(form, {"window": first["window"], "transactions": transactions}, listing)


def _timestamp(moment: float | None) -> str:
    return datetime.fromtimestamp(moment).isoformat(" ", "seconds") if moment else "-"
