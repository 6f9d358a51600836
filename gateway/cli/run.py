"""`gateway run`."""

from pathlib import Path

import click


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
    # Imported here so that `--help` is quick.
    import uvloop

    from gateway.service.logs import start_logging
    from gateway.service.runner import Runner

    start_logging()
    uvloop.run(Runner(path).run())
