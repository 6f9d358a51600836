import platform
import time
from pathlib import Path
from typing import Any

import click

from gateway.cli import options
from gateway.cli.main import INCOMPLETE
from gateway.cli.output import print_lines
from gateway.cli.output.files import printing_to
from gateway.cli.source import Source, with_source


@click.command("report")
@click.option(
    "--output",
    "-o",
    type=options.OUTPUT_FILE,
    default="gateway-report.html",
    show_default=True,
    help="The file to write, or - for standard output.",
)
@click.option("--title", help="The heading.  [default: the recording's or this machine's name]")
@options.where
@options.last
@options.period
@options.timeout
@with_source
def command(source: Source, output: Path, title: str | None, **params: Any) -> None:
    """Write the page as one HTML file: alerts, changes, habits and rules, with the readings behind them.

    The file needs no network, so you can copy or mail it. It shows when people are at home.

    \b
    Examples:
      gateway report --output house.html
      gateway report --file history.csv --output history.html
    """
    from gateway.web.facts import Facts
    from gateway.web.report import report

    if not output.parent.is_dir():
        raise click.BadParameter(f"there is no folder {output.parent}", param_hint="--output")
    inputs = [path for path in (source.file, source.config, source.attributes) if path and path.exists()]
    if output.exists() and any(map(output.samefile, inputs)):
        raise click.BadParameter("the report would overwrite its own input", param_hint="--output")
    title = title or (source.file.resolve().name if source.file else platform.node())
    page = report(Facts(source.call, params), title, time.time())
    with printing_to(output):
        click.echo(page.html, nl=False)
    print_lines([f"Wrote {output} ({len(page.html) / 1e6:.1f} MB)."], err=str(output) == "-")
    if not page.complete:
        print_lines(["A search was cut short, and the report says which. Try a longer --timeout."], err=True)
        raise click.exceptions.Exit(INCOMPLETE)
