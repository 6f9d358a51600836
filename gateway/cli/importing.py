from pathlib import Path
from typing import Any

import click

from gateway.cli.options import reading_flags, say_how_read, with_reading
from gateway.cli.output import print_json, print_lines
from gateway.cli.progress import progress_bar
from gateway.cli.source import Source, daemon_flags
from gateway.client import Client
from gateway.config import Config, load_config
from gateway.local.importing import import_recording
from gateway.recordings import Recording


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--format", "form", type=click.Choice(["table", "json"]), default="table", help="How to print the answer."
)
@daemon_flags
@reading_flags
def command(path: Path, form: str, socket: Path | None, config: Path | None, reading: dict[str, Any]) -> None:
    """Add a recording, or a folder of them, to the running daemon, on the recording's own times.

    The window and the history are then as if the daemon had been listening. What it did hear stays as it is,
    and importing a file twice changes nothing. Sensors are named by the daemon's settings, or by --config.

    \b
    Examples:
      gateway import history.csv
      gateway import home-assistant_v2.db
    """

    def configure(daemons: Config) -> Config:
        own = (
            load_config(config).model_copy(update={"transactions": daemons.transactions})
            if config
            else daemons
        )
        return with_reading(own, reading)

    read: list[Recording] = []
    with Client(Source(socket, config).socket_path) as client, progress_bar("Importing") as show:
        reply = import_recording(client, path, configure=configure, on_read=read.append, on_progress=show)
    say_how_read(read[0])
    print_lines(read[0].files.warnings, err=True)  # a rule that fits nothing here may fit a live sensor
    if form == "json":
        print_json(reply)
    else:
        print_lines([*reply["sentences"], *([reply["note"]] if "note" in reply else [])])
