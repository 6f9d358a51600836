"""`gateway watch`."""

import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click

from gateway.api.watches import WatchEvent
from gateway.cli import options
from gateway.cli.output import Record, print_csv, print_json, print_lines
from gateway.cli.source import Source, daemon_flags
from gateway.client import Client
from gateway.wording.sentences import counted, percent, span

FIELDS = ["event", "items", "count", "first", "last", "transactions"]
DEFAULT_SUPPORT = 0.1


@click.command("watch")
@options.min_support
@options.where
@options.max_size
@click.option(
    "--delay", type=click.IntRange(min=0), metavar="N", help="Blocks by which a report may be late."
)
@click.option("--name", help="Take the settings from this [[watches]] entry.")
@click.option("--events", type=options.POSITIVE, metavar="N", help="Stop after N events.")
@options.output_format()
@daemon_flags
def command(socket: Path | None, config: Path | None, form: str, events: int | None, **params: Any) -> None:
    """Follow itemsets as they become frequent (+) and stop being so (-), until Ctrl-C.

    The first event lists what is frequent now, and one more comes with each sealed block. The defaults are
    a support of 10% and at most 3 items. JSON is one event a line.

    \b
    Examples:
      gateway watch --min-support 20% --max-size 2
      gateway watch --where 'has("*.contact=open")' --format json
    """
    if params["min_support"] is None and not params["name"]:
        params["min_support"] = DEFAULT_SUPPORT
    with Client(Source(socket, config).socket_path) as client:
        for number, event in enumerate(islice(client.watch(now=True, **params), events)):
            if form == "json":
                print_json(event)
            elif form == "csv":
                print_csv(_records(event), FIELDS, header=number == 0)
            else:
                print_lines(_lines(event))


def _records(event: WatchEvent) -> Iterator[Record]:
    yield from ({"event": "entered", **itemset, **event["window"]} for itemset in event["entered"])
    yield from ({"event": "left", "items": items, **event["window"]} for items in event["left"])
    yield from ({"event": "late", **itemset, **itemset["window"]} for itemset in event["late"])


def _lines(event: WatchEvent) -> Iterator[str]:
    frequent = counted(event["total"], "frequent itemset")
    yield f"{time.strftime('%H:%M:%S')}  {frequent} in {span(event['window'])}"
    for record in _records(event):
        sign = "-" if record["event"] == "left" else "+"
        support = percent(record["count"] / record["transactions"]) if "count" in record else ""
        late = f"  (late: up to transaction {record['last']:,})" if record["event"] == "late" else ""
        yield f"  {sign} {support:>6}  {', '.join(record['items'])}{late}"
