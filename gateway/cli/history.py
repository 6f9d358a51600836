from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import click

from gateway.api.history import HistoryReply, SensorSeries, columns_of
from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer
from gateway.cli.output.files import ColumnType, chosen_format, output_option, print_parquet, printing_to
from gateway.cli.source import Source, with_source

PARQUET_COLUMNS: dict[str, ColumnType] = {
    "time": "time",
    "sensor": "text",
    "number": "number",
    "word": "text",
    "unit": "text",
}


@click.command("history")
@click.argument("sensors", nargs=-1)
@options.period
@click.option("--points", type=options.POSITIVE, metavar="N", help="Thin each sensor to N, keeping extremes.")
@options.timeout
@options.output_format("parquet")
@output_option
@with_source
def command(source: Source, sensors: tuple[str, ...], form: str, output: Path | None, **params: Any) -> None:
    """Show each change of the named sensors, or of all. A name may be a glob.

    \b
    Examples:
      gateway history "greenhouse*" --since "yesterday 03:00"
      gateway history hall.temperature --points 200 --format csv
      gateway history --output readings.parquet
    """
    first: HistoryReply = source.call("history", sensors=list(sensors) or None, **params)
    series = chain.from_iterable(page["series"] for page in _pages(source, first, params))
    whole = {**first, "series": series, "complete": True, "remaining": []}
    if first["remaining"]:
        del whole["note"]
    shown = [
        Column(
            "Time", lambda row: datetime.fromtimestamp(row["time"], source.zone).strftime("%Y-%m-%d %H:%M:%S")
        ),
        columns.text("Sensor", "sensor"),
        Column("Value", _value, right=True),
        Column("Unit", lambda row: row["unit"] or ""),
    ]
    with printing_to(output):
        if (form := chosen_format(form, output)) == "parquet":
            print_parquet(PARQUET_COLUMNS, map(columns_of, series))
        else:
            print_answer(form, whole, Listing(_rows(series), shown, ["time", "sensor", "value", "unit"]))


def _pages(source: Source, page: HistoryReply, params: dict[str, Any]) -> Iterator[HistoryReply]:
    yield page
    while page["remaining"]:
        page = source.call("history", sensors=page["remaining"], **params)
        yield page


def _rows(series: Iterable[SensorSeries]) -> Iterator[dict[str, Any]]:
    for each in series:
        for time, value in zip(each["times"], each["values"], strict=True):
            yield {"time": time, "sensor": each["name"], "value": value, "unit": each["unit"]}


def _value(row: dict[str, Any]) -> str:
    value = row["value"]
    return "unknown" if value is None else value if isinstance(value, str) else f"{value:.10g}"
