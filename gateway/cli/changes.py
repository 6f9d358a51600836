from typing import Any

import click

from gateway.api.findings import ChangesReply
from gateway.cli import columns, options
from gateway.cli.output import Listing, Record, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import span, worded_changes

COLUMNS = [columns.text("Kind", "kind"), columns.text("Change", "sentence")]
FIELDS = ["kind", "items", "baseline_support", "current_support", "p_value", "sentence"]


@click.command("changes")
@options.where
@options.max_size
@options.limit("Most changes to print.")
@options.timeout
@options.span
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Find rules that stopped holding, itemsets that emerged or faded, and sensors that came or went.

    It compares the window with the baseline before it. With --last, it compares that stretch with
    everything kept before it.

    \b
    Examples:
      gateway changes
      gateway changes --last 1d
      gateway changes --file history.csv --last 2d
    """
    reply = source.call("changes", **params)
    records = records_of(reply)
    summary = [f"Compared {span(reply['window'])} with {span(reply['baseline'])}."] if records else []
    if len(records) < reply["total"]:
        summary.append(
            f"These are the first {len(records):,} of {reply['total']:,}. For more, raise --limit."
        )
    advice = []
    if not reply["total"] and not params["last"] and reply["baseline"]["transactions"]:
        advice.append("A whole window can hide a recent change. Try --last 1d.")
    print_answer(form, reply, Listing(records, COLUMNS, FIELDS), summary, advice)


def records_of(reply: ChangesReply) -> list[Record]:
    pairs = zip(reply["changes"], worded_changes(reply), strict=True)
    return [{**change, "sentence": worded.sentence} for change, worded in pairs]
