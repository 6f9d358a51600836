"""The entry point: finds the command, and turns failures into a message and an exit status."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import click

from gateway.cli.errors import missing_extra
from gateway.core.errors import GatewayError
from gateway.core.text import printable

FAILED, BAD_USAGE, INCOMPLETE, INTERRUPTED = 1, 2, 3, 130
# Importing makes many objects and no garbage. The daemon sets its own threshold once it is up.
_OBJECTS_A_COLLECTION = 100_000

# Each name is a module of this package that has a `command`. The summaries stand here so that
# `--help` and completion need not import the daemon.
SECTIONS = {
    "Start": {
        "demo": "Try everything on a simulated house.",
        "init": "Write a configuration from live traffic or a recording.",
        "check": "Validate a configuration and try the broker.",
        "run": "Run the daemon.",
        "import": "Give the running daemon a recording of the past.",
    },
    "Look": {
        "alerts": "Show what is wrong, and say whether all is well.",
        "digest": "Sum up the last week in about ten lines.",
        "web": "Serve the live page, for a phone or a browser.",
        "top": "Open the live dashboard.",
        "report": "Write the findings as one HTML file.",
        "status": "Show what the daemon has taken in, and what it skipped.",
        "sensors": "List the sensors, and say which are monitored.",
        "history": "Show what sensors read, and when.",
    },
    "Ask": {
        "habits": "Find what follows what, when, and for how long.",
        "rules": "Find what predicts what.",
        "changes": "Find what is different from before.",
        "why": "Find what marks some times, and what came before them.",
        "mine": "Find the states that often occur together.",
        "count": "Count how often given states occur together.",
        "watch": "Report when combinations of states become common, or stop.",
        "items": "List every state that has occurred, with its count.",
    },
    "Act": {
        "automation": "Print a Home Assistant automation for a habit or rule.",
        "mute": "Hide a finding, or all findings about a sensor.",
        "unmute": "Undo a mute.",
        "normal": "Tell the gateway that an alert was normal.",
        "confirm": "Tell the gateway that an alert was a real fault.",
        "unmark": "Undo `normal` or `confirm`.",
    },
    "Data": {
        "forget": "Delete the stored readings of some sensors.",
        "export": "Print the window's transactions.",
        "tree": "Print the tree that stores the window.",
        "record": "Save MQTT traffic to a file.",
        "replay": "Publish a recording to the broker.",
    },
}
SUMMARIES = {name: summary for section in SECTIONS.values() for name, summary in section.items()}
# The commands that are not `command` in the module of their name.
_ELSEWHERE = {
    "import": ("importing", "command"),
    "digest": ("alerts", "digest"),
    **{name: ("feedback", name) for name in ("mute", "unmute", "normal", "confirm", "unmark")},
}


class LazyGroup(click.Group):
    def __init__(self, **settings: Any) -> None:
        listed = [click.Command(name, short_help=summary) for name, summary in SUMMARIES.items()]
        super().__init__(**{**settings, "commands": listed})

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        module, function = _ELSEWHERE.get(name or "", (name, "command"))
        return name, listed and getattr(import_module(f"gateway.cli.{module}"), function), rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), summary) for name, summary in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            _fail(ctx, missing_extra(error))
        except GatewayError as error:
            _fail(ctx, error)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except OSError as error:
            _fail(
                ctx, GatewayError("unavailable", f"{error.filename or 'gateway'}: {error.strerror or error}.")
            )
        except MemoryError:
            advice = "Close other programs, or ask about less data."
            _fail(ctx, GatewayError("limit", f"This machine ran out of memory. {advice}"))
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


def _fail(ctx: click.Context, error: GatewayError) -> None:
    from gateway.cli.errors import with_flags

    click.echo("\n".join(map(printable, with_flags(error.message).split("\n"))), err=True)
    ctx.exit(BAD_USAGE if error.code == "bad_request" else FAILED)


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="dss-gateway")
def gateway() -> None:
    """Learn what is usual in MQTT sensor data, and say what is wrong.

    \b
    Examples:
      gateway demo
      gateway alerts --open
      gateway habits --file history.csv
      gateway rules --then "hall/light*"
    """


def main() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)  # nothing is worth collecting on the way out
    # A sensor's name must not end a command on a terminal that cannot show it.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gateway(prog_name="gateway")
