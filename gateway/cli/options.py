"""The flags that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gateway.core.durations import is_bare_number, parse_duration
from gateway.core.text import parse_share, printable

if TYPE_CHECKING:
    from gateway.config import Config
    from gateway.recordings.recording import Recording

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FORMATS = ("table", "json", "csv")
# The largest limit that the daemon takes, which no answer reaches.
EVERYTHING = 1 << 62

POSITIVE = click.IntRange(min=1)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


# Click turns a ValueError from these functions into a usage error, and shows their names in the help.
def share(text: str) -> float:
    return parse_share(text)


def duration(text: str) -> float:
    return float(text) if is_bare_number(text) else parse_duration(text)


def blocks_or_duration(text: str) -> int | str:
    if text.isdecimal():
        return int(text)
    parse_duration(text)
    return text


def number_or_all(text: str) -> int:
    if text != "all" and not text.isdecimal():
        raise ValueError(f'{text!r} is not a whole number or "all"')
    return EVERYTHING if text == "all" else int(text)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def flag(name: str, description: str) -> Decorator:
    """A switch that is left out of the request unless it is given."""
    return click.option(name, is_flag=True, default=None, help=description)


def output_format(*more: str) -> Decorator:
    choice = click.Choice([*FORMATS, *more])
    return click.option("--format", "form", type=choice, default="table", help="How to print the answer.")


def limit(description: str) -> Decorator:
    return click.option("--limit", type=number_or_all, metavar="N|all", help=description)


last = click.option(
    "--last", type=blocks_or_duration, metavar="N|6h", help="Only the last N blocks, or that much time."
)
sealed = flag("--sealed", "Leave out the block that is still filling.")
period = together(
    click.option("--since", metavar="TIME", help='From this time: "yesterday 03:00", "2h ago" or ISO 8601.'),
    click.option("--until", metavar="TIME", help="Up to this time."),
)
span = together(last, period, sealed)
timeout = click.option(
    "--timeout", type=duration, help="Answer with what is found after this long.  [default: 30s]"
)
min_support = click.option("--min-support", type=share, help="Least share of transactions: 5% or 0.05.")
max_size = click.option("--max-size", type=POSITIVE, metavar="N", help="Most items in an itemset.")
where = click.option("--where", metavar="EXPR", help="A constraint, such as 'has(\"door*\") and size <= 3'.")
search = together(
    min_support,
    click.option("--min-count", type=POSITIVE, metavar="N", help="Least number of transactions."),
    click.option("--top", type=POSITIVE, metavar="N", help="Only the N best, whatever their support."),
    click.option(
        "--kind",
        type=click.Choice(["all", "closed", "maximal"]),
        help="Closed drops an itemset if adding an item keeps its count; maximal, if it stays frequent.",
    ),
    where,
    max_size,
    flag("--explain", "Show how the constraint was used, and how much was searched."),
    timeout,
    span,
)


LAYOUTS = ("wide", "long", "intervals", "baskets", "item-rows", "one-hot", "messages")


def _columns(description: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": "NAME", "help": description}


# Each is named after its key in the `[recordings]` section.
_FLAGS: dict[str, dict[str, Any]] = {
    "layout": {"type": click.Choice(LAYOUTS), "metavar": "NAME", "help": f"One of {', '.join(LAYOUTS)}."},
    "header_line": {"type": click.IntRange(min=0), "metavar": "N", "help": "The line of names; 0 for none."},
    "time_column": _columns("The file's column of times; 0 for none."),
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
    return together(*declared)(run)


def with_reading(config: "Config", reading: dict[str, Any]) -> "Config":
    """The configuration, with the flags in place of its own `[recordings]` settings."""
    return config.model_copy(update={"recordings": config.recordings.model_copy(update=reading)})


def say_how_read(recording: "Recording") -> None:
    click.echo(printable(recording.files.how_read), err=True)
