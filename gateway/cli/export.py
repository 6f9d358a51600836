from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from itertools import chain
from pathlib import Path
from typing import Any

import click

from gateway.api.mining import ExportReply
from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer, print_json
from gateway.cli.output.files import Lot, chosen_format, output_option, print_parquet, printing_to
from gateway.cli.source import Source, with_source
from gateway.client.pages import pages, transactions_of


@click.command("export")
@options.span
@options.output_format("parquet")
@output_option
@with_source
def command(source: Source, form: str, output: Path | None, **params: Any) -> None:
    """Print the window's transactions, oldest first.

    \b
    Examples:
      gateway export --last 1h
      gateway export --format csv > window.csv
      gateway export --output window.parquet
    """
    later = pages(source.call, params)
    first = next(later)
    with printing_to(output):
        _print(source, chosen_format(form, output), first, chain([first], later))


def _print(source: Source, form: str, first: ExportReply, every_page: Iterable[ExportReply]) -> None:
    if form == "parquet":
        print_parquet({"number": "whole", "time": "time", "items": "texts"}, map(_as_lot, every_page))
        return
    if form == "json":
        _print_as_one_page(first, every_page)
        return
    width = len(str(first["window"]["last"]))
    shown = [Column("Number", lambda row: str(row["number"]).rjust(width), right=True), columns.ITEMS]
    if any(first["times"]):
        shown.insert(1, Column("Time", lambda row: _timestamp(row["time"], source.zone)))
    transactions = chain.from_iterable(map(transactions_of, every_page))
    print_answer(form, first, Listing(transactions, shown, ["number", "time", "items"]))


def _as_lot(page: ExportReply) -> Lot:
    numbers = range(page["start"], page["start"] + len(page["times"]))
    return {"number": numbers, "time": page["times"], "items": page["transactions"]}


def _print_as_one_page(first: ExportReply, every_page: Iterable[ExportReply]) -> None:
    times = array("d")  # filled while the transactions are printed, and printed after them

    def transactions() -> Iterator[list[str]]:
        for page in every_page:
            times.extend(page["times"])
            yield from page["transactions"]

    whole = {"transactions": transactions(), "times": iter(times), "next": None}
    print_json({"window": first["window"], "start": first["start"], **whole})


def _timestamp(moment: float | None, zone: tzinfo | None) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M:%S}" if moment else "-"
