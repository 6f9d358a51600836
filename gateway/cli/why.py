import re
from pathlib import Path
from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Listing, columns, print_answer, print_lines
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import counted

COLUMNS = [columns.text("What marks these times", "sentence")]
FIELDS = ["sensors", "during", "otherwise", "lead", "p_value", "sentence"]
_ALERT_ID = re.compile(r"a-[0-9a-f]+")


def _spans_in(path: Path, source: Source) -> list[list[float]]:
    """Times with no zone are in that of whoever answers."""
    # These need NumPy and pydantic, which the command otherwise does without.
    from gateway.config import load_config
    from gateway.recordings.files import Files
    from gateway.recordings.spans import read_spans

    config = options.with_reading(load_config(source.config), source.reading)
    transactions = config.transactions.model_copy(update={"timezone": source.zone})
    files = Files(path)
    spans = read_spans(files, config.model_copy(update={"transactions": transactions}))
    print_lines([files.how_read, *files.warnings], err=True)
    return spans


@click.command("why")
@click.argument("subject", metavar="[ALERT | ITEM]", required=False)
@click.option("--id", metavar="ALERT", help="Explain the time of this alert.")
@click.option("--item", metavar="ITEM", help="Explain the times at which this holds, such as hall.light=on.")
@click.option(
    "--during", type=options.EXISTING_FILE, help="Explain the spans in this table of starts and ends."
)
@options.period
@click.option("--max-size", type=options.POSITIVE, metavar="N", help="Most sensors in one mark.")
@options.limit("Most marks to print.")
@options.timeout
@options.output_format()
@with_source
def command(source: Source, form: str, subject: str | None, during: Path | None, **params: Any) -> None:
    """Find what marks some times, and what came before them.

    The times are those of an alert, those at which an item holds, the spans in a file, or the period from
    --since to --until. They are compared with the same hours of other days.

    \b
    Examples:
      gateway why a-3f9c01d2
      gateway why hall/light.state=on
      gateway why --during failures.csv --file plant.csv
      gateway why --since "yesterday 14:00" --until "yesterday 15:30"
    """
    ways = [way for way in (subject, params["id"], params["item"], during) if way]
    if len(ways) > 1 or not (ways or params["since"] or params["until"]):
        raise click.UsageError(
            "Give the times in one way: an alert, an item, --during, or --since and --until."
        )
    if subject:
        params["id" if _ALERT_ID.fullmatch(subject) else "item"] = subject
    reply = source.call("why", spans=_spans_in(during, source) if during else None, **params)
    records = reply["marks"]
    summary = [reply["compared"]] if reply["compared"] else []
    if len(records) < reply["total"]:
        summary.append(
            f"{counted(reply['total'] - len(records), 'mark')} not shown. For more, raise --limit."
        )
    print_answer(form, reply, Listing(records, COLUMNS, FIELDS), summary)
