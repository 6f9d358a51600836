import platform
import time
from pathlib import Path
from typing import Any

import click

from gateway.cli import options
from gateway.cli.main import INCOMPLETE
from gateway.cli.output import print_lines
from gateway.cli.source import Source, with_source
from gateway.core.errors import GatewayError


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
@options.timeout
@with_source
def command(source: Source, output: Path, title: str | None, **params: Any) -> None:
    """Write the findings, a timeline, a map of devices, rules, changes and health as one HTML file.

    The file needs no network, so you can copy or mail it. It shows when people are at home.

    \b
    Examples:
      gateway report --output house.html
      gateway report --file history.csv --output history.html
    """
    from gateway.report.facts import gather
    from gateway.report.page import render

    if not output.parent.is_dir():
        raise click.BadParameter(f"there is no folder {output.parent}", param_hint="--output")
    inputs = [path for path in (source.file, source.config, source.attributes) if path and path.exists()]
    if output.exists() and any(map(output.samefile, inputs)):
        raise click.BadParameter("the report would overwrite its own input", param_hint="--output")
    facts = gather(source.call, params)
    title = title or (source.file.resolve().name if source.file else platform.node())
    page = render(facts, title=title, now=time.time(), live=not source.file)
    try:
        with click.open_file(output, "w", encoding="utf-8") as file:
            file.write(page)
    except OSError as error:
        raise GatewayError("unavailable", f"Cannot write {output}: {error.strerror}.") from None
    print_lines([f"Wrote {output} ({len(page) / 1e6:.1f} MB)."], err=str(output) == "-")
    if not facts.complete:
        print_lines(["A search was cut short, and the report says which. Try a longer --timeout."], err=True)
        raise click.exceptions.Exit(INCOMPLETE)
