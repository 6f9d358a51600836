"""`gateway run`."""

import gc
import sys
from pathlib import Path

import click

from gateway.core.errors import GatewayError
from gateway.core.text import printable
from gateway.service.system import systemd


@click.command()
@click.option("--config", "path", type=click.Path(dir_okay=False, path_type=Path), help="A TOML file.")
def command(path: Path | None) -> None:
    """Run the daemon: read MQTT, keep the window, and answer on the socket.

    With no configuration it reads every topic of the broker on this machine. SIGHUP reloads the
    configuration. SIGTERM or Ctrl-C stores everything and stops.

    \b
    Example:
      gateway run --config config.toml
    """
    # A quicker start: importing makes many objects and little garbage. The process turns this on again.
    gc.disable()
    # Numba would load SciPy where it is installed, for linear algebra that no kernel uses.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    # Imported here so that `--help` is quick.
    import uvloop

    from gateway.service.system.process import ServiceProcess, start_logging

    start_logging()
    try:
        uvloop.run(ServiceProcess(path).run())
    except GatewayError as error:
        if error.code != "bad_input" or not systemd.is_supervising():
            raise
        for line in error.message.splitlines():
            click.echo(printable(line), err=True)
        click.get_current_context().exit(systemd.BAD_CONFIGURATION)
