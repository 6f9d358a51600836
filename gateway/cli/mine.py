import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Column, Listing, Prepared, Record, columns, print_answer
from gateway.cli.output.columns import summary
from gateway.cli.source import Source, with_source
from gateway.client.pages import Streamed, unpacked

FIRST_LOOK = 20
# Longer lists are printed by compiled code. Starting Numba for that takes as long as 100,000 rows do.
MOST_ROW_BY_ROW = 2_000
MOST_BEFORE_STARTING_NUMBA = 100_000


@click.command("mine")
@options.search
@options.limit("Most itemsets to print; 0 only counts them.  [default: 1000]")
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Find the items that occur together, most frequent first.

    An item is a sensor with a label, such as hall/light.state=on.
    With no support, --top or --where, it shows the 20 most frequent closed itemsets of two items or more,
    and leaves out the items that are nearly always true.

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
    itemsets = reply["itemsets"]
    lines = list(summary(reply, len(itemsets), "itemset"))
    if first_look and itemsets:
        lines.append("Ask for more with --top or --min-support. `gateway rules` shows what is surprising.")
    shown = [*columns.frequency(reply["window"]), columns.ITEMS]
    records = _records(form, itemsets, shown, reply["window"]["transactions"])
    listing = Listing(records, shown, ["items", "count", "support"])
    print_answer(form, {**reply, "itemsets": records}, listing, lines)


def _first_look(params: dict[str, Any]) -> dict[str, Any]:
    params = params | {"top": FIRST_LOOK if params["limit"] in (None, 0) else params["limit"]}
    return params if params["where"] else params | {"first_look": True, "kind": params["kind"] or "closed"}


def _records(
    form: str, itemsets: Sequence[Record], shown: Sequence[Column], transactions: int
) -> Iterable[Record] | Prepared:
    if len(itemsets) > (MOST_ROW_BY_ROW if "numba" in sys.modules else MOST_BEFORE_STARTING_NUMBA):
        from gateway.cli.output.itemsets import as_text

        pages: Any = itemsets.pages if isinstance(itemsets, Streamed) else iter([itemsets])
        return as_text(form, pages, shown, transactions)
    if form == "csv":
        return ({**itemset, "support": itemset["count"] / transactions} for itemset in itemsets)
    return iter(itemsets)
