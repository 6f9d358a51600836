"""What `init`, `record` and `replay` share: the broker's flags, listening, and the output file."""

import asyncio
import functools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import click
from pydantic import ValidationError

from gateway.cli import options
from gateway.cli.output.files import printing_to, private_file
from gateway.config import Config, load_config
from gateway.config.ingest import TopicSource
from gateway.config.service import Mqtt
from gateway.core.errors import GatewayError
from gateway.core.text import printable
from gateway.recordings import Message
from gateway.service.mqtt import listener
from gateway.service.tasks import first_of

topics = click.option(
    "--topic", "topics", multiple=True, help="A topic filter.  [default: the sources, or #]"
)
force = click.option("--force", is_flag=True, help="Overwrite the file if it exists.")


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that name a broker, and pass it the configuration first."""

    @functools.wraps(command)
    def run(config: Path | None, host: str | None, port: int | None, **flags: Any) -> None:
        loaded = load_config(config)
        given = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
        try:
            mqtt = Mqtt.model_validate(loaded.mqtt.model_dump(exclude_unset=True) | given)
            sources = [TopicSource(topic=topic) for topic in flags.pop("topics", ())]
        except ValidationError as error:
            raise click.UsageError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        command(loaded.model_copy(update={"mqtt": mqtt} | ({"sources": sources} if sources else {})), **flags)

    return options.together(
        click.option(
            "--config", type=options.EXISTING_FILE, help="A configuration, for the broker and sensors."
        ),
        click.option("--host", help="The broker's address.  [default: 127.0.0.1]"),
        click.option("--port", type=click.IntRange(1, 65535), help="The broker's port.  [default: 1883]"),
    )(run)


def one_of(argument: Path | None, flag: Path | None, name: str) -> Path | None:
    if argument and flag:
        raise click.UsageError(f"Give the file as an argument or with {name}, not both.")
    return argument or flag


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and str(path) != "-" and os.path.lexists(path):
        raise GatewayError("bad_input", f"{path} exists. Choose another name, or overwrite it with --force.")
    if not path.parent.is_dir():
        raise GatewayError("bad_input", f"Cannot write {path}: there is no folder {path.parent}.")


@contextmanager
def writing(path: Path, overwrite: bool, private: bool) -> Iterator[IO[str]]:
    """A new file, or standard output for "-"."""
    if str(path) == "-":
        with printing_to(None) if private else nullcontext():
            yield sys.stdout
        return
    mode = "w" if overwrite else "x"
    try:
        with private_file(path, mode) if private else path.open(mode, encoding="utf-8") as file:
            yield file
    except OSError as error:
        raise GatewayError("unavailable", f"Cannot write {path}: {error.strerror}.") from None


def listen(
    config: Config, seconds: float | None, take: Callable[[Message], bool], ready: Callable[[], None]
) -> None:
    """Pass messages to `take` until it returns False, the time is up, or Ctrl-C. `ready` is called once."""

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        lost = f"Lost the broker at {config.mqtt.address}. Trying again until it is back."
        hearing = listener.listen(config, seconds, take, on_ready=ready, on_lost=lambda cause: say(lost))
        await first_of(hearing, stopped.wait())

    asyncio.run(until_stopped())
