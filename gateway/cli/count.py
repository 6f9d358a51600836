import re
from collections.abc import Iterator
from typing import Any

import click

from gateway.api.mining import CountReply
from gateway.cli import options
from gateway.cli.output import Column, Listing, Record, columns, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.overview import block_times
from gateway.wording.sentences import counted, local_time, span, sparkline

TREND_WIDTH = 28


@click.command("count")
@click.argument("itemsets", nargs=-1, required=True)
@options.flag("--by-block", "Show each itemset's trend over the blocks, oldest first.")
@options.span
@options.output_format()
@with_source
def command(source: Source, form: str, itemsets: tuple[str, ...], **params: Any) -> None:
    """Count itemsets, frequent or not. Each argument is one itemset, with commas between its items.

    An item is a sensor with a label, such as hall/light.state=on.
    Write a comma that is part of a name as \\, and quote names with "->" or spaces for the shell.

    \b
    Examples:
      gateway count hall/light.state=on
      gateway count garden/tank.level=low,garden/pump.state=on --by-block
    """
    asked = [split_items(itemset) for itemset in itemsets]
    reply: CountReply = source.call("count", itemsets=asked, **params)
    records: list[Record] = [
        {"items": items, "count": count} for items, count in zip(asked, reply["counts"], strict=True)
    ]
    listing = Listing(records, [*columns.frequency(reply["window"]), columns.ITEMS], ["items", "count"])
    summary = [f"In {span(reply['window'])}."]
    if params["by_block"]:
        listing = _trends(listing, records, reply, form)
        summary.append(_trend_key(reply, source))
    print_answer(form, reply, listing, summary)


def split_items(text: str) -> list[str]:
    names = (name.strip().replace("\\,", ",") for name in re.split(r"(?<!\\),", text))
    return [name for name in names if name]


def _trends(listing: Listing, records: list[Record], reply: CountReply, form: str) -> Listing:
    totals = [block["transactions"] for block in reply["blocks"]]
    trend = Column("Trend", lambda record: sparkline(record["by_block"], totals, TREND_WIDTH))
    trends = ({**record, "by_block": row} for record, row in zip(records, reply["by_block"], strict=True))
    return Listing(
        _row_a_block(trends, reply) if form == "csv" else trends,
        [*listing.columns[:-1], trend, columns.ITEMS],
        ["items", "first", "last", "start", "end", "transactions", "count"],
    )


def _row_a_block(trends: Iterator[dict[str, Any]], reply: CountReply) -> Iterator[Record]:
    for trend in trends:
        for block, count in zip(reply["blocks"], trend["by_block"], strict=True):
            yield {"items": trend["items"], "count": count, **block}


def _trend_key(reply: CountReply, source: Source) -> str:
    times = block_times(list(reply["blocks"]))
    period = (
        f", from {local_time(times[0], source.zone)} to {local_time(times[-1], source.zone)}" if times else ""
    )
    return f"Trends cover {counted(len(reply['blocks']), 'block')}{period}, each scaled to its own peak."
