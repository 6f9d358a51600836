from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any

import click

from gateway.api.mining import ExportReply
from gateway.cli import columns, options
from gateway.cli.output import Column, Listing, print_answer, print_json
from gateway.cli.source import Source, with_source
from gateway.client.paging import pages, transactions_of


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
    later = pages(source.call, params)
    first = next(later)
    every_page = chain([first], later)
    if form == "json":
        _print_as_one_page(first, every_page)
        return
    width = len(str(first["window"]["last"]))
    shown = [Column("Number", lambda row: str(row["number"]).rjust(width), right=True), columns.ITEMS]
    if any(first["times"]):
        shown.insert(1, Column("Time", lambda row: _timestamp(row["time"])))
    transactions = chain.from_iterable(map(transactions_of, every_page))
    print_answer(form, first, Listing(transactions, shown, ["number", "time", "items"]))


def _print_as_one_page(first: ExportReply, every_page: Iterable[ExportReply]) -> None:
    times = array("d")  # filled while the transactions are printed, and printed after them

    def transactions() -> Iterator[list[str]]:
        for page in every_page:
            times.extend(page["times"])
            yield from page["transactions"]

    whole = {"transactions": transactions(), "times": iter(times), "next": None}
    print_json({"window": first["window"], "start": first["start"], **whole})


def _timestamp(moment: float | None) -> str:
    return datetime.fromtimestamp(moment).isoformat(" ", "seconds") if moment else "-"
