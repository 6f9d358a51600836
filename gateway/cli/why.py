import re
from pathlib import Path
from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Listing, columns, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import counted

COLUMNS = [columns.text("What marks these times", "sentence")]
FIELDS = ["sensors", "during", "otherwise", "lead", "p_value", "sentence"]

# An ISO 8601 date with whatever follows it, or Unix seconds. Whoever answers reads it in its own time zone.
_TIME = re.compile(r"\d{4}-\d\d-\d\d.*|\d{9,10}(\.\d*)?")


def spans_in(path: Path) -> list[list[str]]:
    """The first two columns that have times are the starts and the ends. With only one, they are moments."""
    from gateway.core import sheets  # it needs NumPy, which the command otherwise does without

    with sheets.open_text(path) as text:
        lines = list(sheets.uncommented_lines(text.read()))
        delimiter = sheets.delimiter_of(lines[: sheets.SAMPLE_LINES]) or ","
        rows = [[cell.strip() for cell in row] for row in sheets.read_rows(lines, delimiter)]
    numbered = [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    if numbered and not any(map(_TIME.fullmatch, numbered[0][1])):
        del numbered[0]  # the header
    timed = sorted({at for _, row in numbered for at, cell in enumerate(row) if _TIME.fullmatch(cell)})[:2]
    advice = 'Give each span a line with its start and end, such as "2026-03-17 14:05,2026-03-17 14:30".'
    if not timed:
        raise sheets.file_error(path, f"there are no times in it. {advice}")
    for number, row in numbered:
        if not all(at < len(row) and _TIME.fullmatch(row[at]) for at in timed):
            raise sheets.file_error(path, f"line {number} lacks a time. {advice}")
    return [[row[timed[0]], row[timed[-1]]] for _, row in numbered]


@click.command("why")
@click.argument("subject", metavar="[ALERT | ITEM]", required=False)
@click.option("--id", metavar="ALERT", help="Explain the time of this alert.")
@click.option("--item", metavar="ITEM", help="Explain the times at which this holds, such as hall.light=on.")
@click.option(
    "--during", type=options.EXISTING_FILE, help="Explain the spans in this CSV of starts and ends."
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
        params["id" if re.fullmatch(r"a-[0-9a-f]+", subject) else "item"] = subject
    reply = source.call("why", spans=spans_in(during) if during else None, **params)
    records = reply["marks"]
    summary = [reply["compared"]] if reply["compared"] else []
    if len(records) < reply["total"]:
        summary.append(
            f"{counted(reply['total'] - len(records), 'mark')} not shown. For more, raise --limit."
        )
    print_answer(form, reply, Listing(records, COLUMNS, FIELDS), summary)
