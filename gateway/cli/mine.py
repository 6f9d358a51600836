from collections.abc import Iterator
from typing import Any

import click

from gateway.cli import columns, options
from gateway.cli.output import Listing, Record, print_answer
from gateway.cli.searches import summary
from gateway.cli.source import Source, with_source
from gateway.client.packed import unpacked

FIRST_LOOK = 20


@click.command("mine")
@options.search
@options.limit("Most itemsets to print; 0 only counts them.  [default: 1000]")
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Find the items that occur together, most frequent first.

    With no support and no --top, it shows the 20 most frequent closed itemsets of two items or more.

    \b
    Examples:
      gateway mine
      gateway mine --min-support 5% --max-size 3
      gateway mine --top 10 --where 'has("*.contact=open") and distinct(device) >= 2'
      gateway mine --file baskets.dat --min-count 500 --kind closed --limit all --format csv
    """
    first_look = all(params[name] is None for name in ("min_support", "min_count", "top"))
    if first_look and params["kind"] != "maximal":
        params = _first_look(params)
    reply = unpacked(source.call("mine", packed=True, **params))
    itemsets, transactions = reply["itemsets"], reply["window"]["transactions"]
    records: Iterator[Record] = iter(itemsets)
    if form == "csv":
        records = ({**itemset, "support": itemset["count"] / transactions} for itemset in records)
    lines = list(summary(reply, len(itemsets), "itemset"))
    if first_look and itemsets:
        lines.append("Ask for more with --top or --min-support. `gateway rules` shows what is surprising.")
    listing = Listing(
        records, [*columns.frequency(reply["window"]), columns.ITEMS], ["items", "count", "support"]
    )
    print_answer(form, {**reply, "itemsets": records}, listing, lines)


def _first_look(params: dict[str, Any]) -> dict[str, Any]:
    """Single items would fill the top of the list, and `gateway items` already shows those."""
    chosen = {"top": FIRST_LOOK if params["limit"] in (None, 0) else params["limit"]}
    if not params["where"] and params["max_size"] != 1:
        return params | chosen | {"where": "size >= 2", "kind": params["kind"] or "closed"}
    return params | chosen
