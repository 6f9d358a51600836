import asyncio
import platform
import signal
from pathlib import Path

import click

from gateway.cli.output import print_lines
from gateway.cli.source import Source, daemon_flags
from gateway.core.paths import default_state_directory

LOOPBACK = "127.0.0.1"
_EVERY_ADDRESS = ("0.0.0.0", "::")


@click.command("web")
@click.option("--host", default=LOOPBACK, show_default=True, help="Listen here. 0.0.0.0 lets a phone in.")
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=8765, show_default=True, help="0 picks a free one."
)
@click.option("--title", help="The heading.  [default: this machine's name]")
@daemon_flags
def command(host: str, port: int, title: str | None, socket: Path | None, config: Path | None) -> None:
    """Serve the live page, and print the address to open.

    The address holds a token, without which nothing is served. The page is plain HTTP, so use it only on a
    network that you trust.

    \b
    Examples:
      gateway web
      gateway web --host 0.0.0.0
    """
    if not host:
        raise click.BadParameter("give an address, or 0.0.0.0 for all of them", param_hint="--host")
    from gateway.web.access import kept_token

    token = kept_token(_state_directory(config))
    asyncio.run(_serve(Source(socket, config).socket_path, host, port, token, title or platform.node()))


def _state_directory(config: Path | None) -> Path:
    if not config:
        return default_state_directory()
    from gateway.config import load_config

    return load_config(config).storage.directory


async def _serve(socket: Path | None, host: str, port: int, token: str, title: str) -> None:
    from gateway.web.server import address, serving_page

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving_page(socket, host, port, token, title) as port:
        # Raspberry Pi OS announces its name on the local network.
        name = f"{platform.node().partition('.')[0]}.local" if host in _EVERY_ADDRESS else host
        print_lines([f"Open {address(name, port, token)}"])
        await stop.wait()
