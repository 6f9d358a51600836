from collections.abc import Iterator, Mapping
from typing import Any

import click

from gateway.api.status import Status
from gateway.cli import options
from gateway.cli.output import Column, columns, print_csv, print_json, print_lines, print_table
from gateway.cli.source import Source, with_source
from gateway.core.errors import GatewayError
from gateway.wording.overview import overview, watch_line

MOST_LISTED = 20
PROBLEM_COLUMNS = [
    Column("Messages", lambda problem: f"{problem['count']:,}", right=True),
    columns.text("Outcome", "kind"),
    columns.text("Topic", "topic"),
    columns.text("Reason", "reason"),
]


@click.command("status")
@click.option("--all", "everything", is_flag=True, help="List all skipped topics and learnt bins.")
@options.output_format("prometheus")
@with_source
def command(source: Source, form: str, everything: bool) -> None:
    """Show what the daemon has taken in, and which topics it skipped or rejected and why.

    \b
    Examples:
      gateway status
      gateway status --format prometheus > gateway.prom
    """
    if form == "prometheus":
        _print_metrics(source)
        return
    status = source.call("status")
    if form == "json":
        print_json(status)
    elif form == "csv":
        print_csv(({"name": name, "value": value} for name, value in _flat(status)), ["name", "value"])
    else:
        most = None if everything else MOST_LISTED
        _print_overview(status, most)
        _print_problems(status, most)


def _print_overview(status: Status, most: int | None) -> None:
    learning = status["alerts"]["learning"] if "alerts" in status else []
    lines = [
        *overview(status).items(),
        *(("Learning", sentence) for sentence in learning),
        *(("Learnt", learnt["sentence"]) for learnt in status.get("learnt", [])[:most]),
        *(("Watch", watch_line(watch)) for watch in status.get("watches", [])),
        *(("Warning", warning) for warning in status["warnings"]),
    ]
    print_lines(f"{heading:<10}{line}" for heading, line in lines)


def _print_problems(status: Status, most: int | None) -> None:
    problems = sorted(
        status["problems"], key=lambda problem: (problem["kind"] != "rejected", -problem["count"])
    )
    if problems:
        print_lines([""])
        print_table(problems[:most], PROBLEM_COLUMNS, wrap=False)  # wrapping would import Rich, which is slow
    if most and len(problems) > most:
        print_lines([f"And {len(problems) - most:,} more: add --all to list them."])


def _print_metrics(source: Source) -> None:
    from gateway.cli import metrics

    try:
        status, sensors = source.call("status"), source.call("sensors")["sensors"]
    except GatewayError:
        click.echo(metrics.exposition_when_down(), nl=False)
        raise
    click.echo(metrics.exposition(status, dict(_flat(status)), sensors), nl=False)


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping | list):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flat(inner, f"{path}.{key}" if path else str(key))
    else:
        yield path, value
