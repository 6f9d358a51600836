"""`gateway check`."""

from pathlib import Path

import click

from gateway.cli import options
from gateway.cli.main import FAILED
from gateway.core.text import printable


@click.command()
@click.option("--config", "path", type=click.Path(dir_okay=False, path_type=Path), help="A TOML file.")
@click.option("--listen", type=options.duration, default="2s", show_default=True, help="How long to listen.")
@click.option("--sensors", type=options.POSITIVE, metavar="N", help="Estimate memory for this many sensors.")
@click.option("--notify", is_flag=True, help="Send a test to each notification service.")
def command(path: Path | None, listen: float, sensors: int | None, notify: bool) -> None:
    """Validate a configuration, try the broker and Home Assistant, and estimate the memory of a full window.

    It is safe beside a running daemon. A warning leaves the exit status at 0.

    \b
    Examples:
      gateway check --config config.toml --sensors 500
      sudo gateway check --config /etc/gateway/config.toml --notify
    """
    # Imported here so that `--help` is quick.
    import asyncio

    from gateway.config import load_config

    config = load_config(path)

    from gateway.service.system.checks import check

    async def report() -> bool:
        failed = False
        async for level, text in check(config, listen, sensors, notify=notify):
            failed |= level == "failed"
            click.echo(f"{level:8}{printable(text)}", err=level == "failed")
        return failed

    if asyncio.run(report()):
        click.get_current_context().exit(FAILED)
