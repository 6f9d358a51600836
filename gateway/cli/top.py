import asyncio
import sys
from typing import Any

import click

from gateway.cli import options
from gateway.cli.source import Source, with_source
from gateway.client import AsyncClient


@click.command("top")
@click.option("--min-support", metavar="SHARE", default="", help="The support to start with: 5% or 0.05.")
@options.where
@with_source
def command(source: Source, min_support: str, where: str | None) -> None:
    """Open the live dashboard: open alerts, rules, habits, recent changes and sensor health.

    Press s or w to edit the support or the constraint, and the answer follows as you type.
    m switches between rules and itemsets, h shows the habits, and q quits.

    \b
    Examples:
      gateway top
      gateway top --min-support 5% --where 'has("garden/*")'
    """
    from gateway.dashboard.app import Dashboard

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.UsageError("The dashboard needs a terminal. For a pipe, use `gateway status` or `rules`.")
    recording = source.recording if source.file else None

    async def ask_recording(method: str, **params: Any) -> Any:
        assert recording
        return await asyncio.to_thread(recording.call, method, **params)

    async def show() -> int | None:
        async with AsyncClient(source.socket_path) as client:
            call = ask_recording if recording else client.call
            app = Dashboard(call, support=min_support, where=where or "")
            await app.run_async()
        return app.return_code

    sys.exit(asyncio.run(show()))
