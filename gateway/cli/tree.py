from collections.abc import Mapping
from typing import Any

import click

from gateway.api.mining import TreeReply
from gateway.cli import options
from gateway.cli.count import split_items
from gateway.cli.output import Column, Listing, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import counted, span, sparkline

# With more blocks than this, a node's counts are drawn instead of spelt out.
MOST_SPELT_BLOCKS = 12
TREND_WIDTH = 24


@click.command("tree")
@click.option("--prefix", type=split_items, metavar="ITEMS", help="Only this path's node and those below.")
@click.option("--depth", type=options.POSITIVE, metavar="N", help="Most items in a path.")
@options.limit("Most nodes to print.  [default: 1000]")
@options.span
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Print the tree that stores the window. Each node has a count for each block, oldest first, as in 2:1:1.

    \b
    Examples:
      gateway tree --depth 2
      gateway tree --file baskets.dat --block-size 2 --blocks 3
    """
    reply: TreeReply = source.call("tree", **params)
    totals = [block["transactions"] for block in reply["blocks"]]

    def by_block(node: Mapping[str, Any]) -> str:
        if form == "table" and len(totals) > MOST_SPELT_BLOCKS:
            return sparkline(node["counts"], totals, TREND_WIDTH)
        return ":".join(map(str, node["counts"]))

    records = ({**node, "by_block": by_block(node)} for node in reply["nodes"])
    shown = [
        Column("Count", lambda node: f"{node['count']:,}", right=True),
        Column("By block", lambda node: node["by_block"]),
        Column("Node", lambda node: "  " * (len(node["path"]) - 1) + node["path"][-1]),
    ]
    summary = [f"{counted(len(reply['nodes']), 'node')} over {span(reply['window'])}."]
    if reply["truncated"]:
        summary.append("There are more: change --limit, --depth or --prefix to see them.")
    print_answer(form, reply, Listing(records, shown, ["path", "count", "by_block"]), summary)
