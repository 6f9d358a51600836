"""The flags that say how to read a recording, for every command that takes one."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from gateway.cli import options
from gateway.core.text import printable

if TYPE_CHECKING:
    from gateway.config import Config
    from gateway.recordings.recording import Recording

LAYOUTS = ("wide", "long", "intervals", "baskets", "item-rows", "one-hot", "messages")


def _columns(description: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": "NAME", "help": description}


# Each is named after its key in the `[recordings]` section.
_FLAGS: dict[str, dict[str, Any]] = {
    "layout": {"type": click.Choice(LAYOUTS), "metavar": "NAME", "help": f"One of {', '.join(LAYOUTS)}."},
    "header_line": {"type": click.IntRange(min=0), "metavar": "N", "help": "The line of names; 0 for none."},
    "time_column": _columns("The file's column of times."),
    "sensor_column": _columns("A column that names the sensor. May be repeated."),
    "value_column": _columns("A column of readings or items. May be repeated."),
    "basket_column": _columns("The column that says which basket an item is in."),
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How the file writes dates."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The file's decimal mark."},
}


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, and pass it those that were given as one dict, `reading`."""

    @functools.wraps(command)
    def run(*arguments: Any, **flags: Any) -> None:
        reading = {name: value for name in _FLAGS if (value := flags.pop(name)) not in (None, ())}
        command(*arguments, reading=reading, **flags)

    declared = (click.option(f"--{name.replace('_', '-')}", **how) for name, how in _FLAGS.items())
    return options.together(*declared)(run)


def with_reading(config: "Config", reading: dict[str, Any]) -> "Config":
    """The configuration, with the flags in place of its own `[recordings]` settings."""
    return config.model_copy(update={"recordings": config.recordings.model_copy(update=reading)})


def say_how_read(recording: "Recording") -> None:
    click.echo(printable(recording.files.how_read), err=True)
