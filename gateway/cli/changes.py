from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import counted


def _kind(change: dict[str, Any]) -> str:
    """A number whose low bin faded has risen, and that is what its sentence says."""
    if change["kind"] == "level" or "current_value" not in change:
        return str(change["kind"])
    if change.get("stuck"):
        return "stuck"
    return "rose" if change["current_value"] > change["baseline_value"] else "fell"


COLUMNS = [Column("Kind", _kind), columns.text("Change", "sentence")]
FIELDS = ["kind", "items", "baseline_support", "current_support", "p_value", "sentence", "since"]


@click.command("changes")
@options.where
@options.max_size
@options.limit("Most changes to print.")
@options.timeout
@options.span
@click.option("--baseline-since", metavar="TIME", help="Compare with the period from this time.")
@click.option("--baseline-until", metavar="TIME", help="Compare with the period up to this time.")
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Find numbers that moved, rules that stopped holding, and sensors that came or went.

    It compares the window with the baseline before it, or a file's last part with the rest. With --last or
    --since, it compares that stretch with everything kept before it, or with the period that
    --baseline-since and --baseline-until give.

    \b
    Examples:
      gateway changes
      gateway changes --last 1d
      gateway changes --since today --baseline-since "8d ago" --baseline-until "7d ago"
      gateway changes --file history.csv --last 2d
    """
    reply = source.call("changes", **params)
    records = reply["changes"]
    summary = [reply["compared"]]
    if len(records) < reply["total"]:
        summary.append(
            f"{counted(reply['total'] - len(records), 'change')} not shown. For more, raise --limit."
        )
    advice = []
    if not reply["total"] and not (params["last"] or params["since"]) and not source.file:
        advice.append("A whole window can hide a recent change. Try --last 1d.")
    print_answer(form, reply, Listing(records, COLUMNS, FIELDS), summary, advice)
