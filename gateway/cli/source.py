"""Where a command gets its answers: the daemon, or a recording."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gateway.cli import options
from gateway.cli.options import reading_flags, say_how_read, with_reading
from gateway.cli.output import print_lines
from gateway.cli.progress import progress_bar, reading_bar
from gateway.client import Client
from gateway.wording.overview import zone_of

if TYPE_CHECKING:
    from gateway.local.offline import Offline

# The daemon answers these on its loop, so a long silence means that it hangs. Queries have deadlines instead.
QUICK_METHODS = ("status", "sensors")
QUICK_PATIENCE = 60.0

WINDOW_FLAGS = ("block_size", "block_duration", "blocks", "baseline_blocks")


@dataclass
class Source:
    """The daemon on a socket, or a recording with the flags that say how to read it."""

    socket: Path | None = None
    config: Path | None = None
    file: Path | None = None
    attributes: Path | None = None
    window_flags: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)

    def call(self, method: str, /, **params: Any) -> Any:
        if method in QUICK_METHODS:
            with self._answerer(QUICK_PATIENCE) as answerer:
                reply = answerer.call(method, **params)
            if self.file and not reply.keys() & {"note", "warnings"}:  # the reply has no place for them
                print_lines(self.recording.recording.warnings, err=True)
            return reply
        with self._answerer() as answerer, progress_bar("Searching") as show:
            return answerer.call(method, on_progress=show, **params)

    def _answerer(self, patience: float | None = None) -> AbstractContextManager["Client | Offline"]:
        return nullcontext(self.recording) if self.file else Client(self.socket_path, patience=patience)

    @functools.cached_property
    def socket_path(self) -> Path | None:
        if self.socket or not self.config:
            return self.socket
        from gateway.config import load_config

        return load_config(self.config).server.socket

    @functools.cached_property
    def zone(self) -> tzinfo | None:
        """The zone in which the daemon or the recording tells the time. None is the machine's."""
        return self.recording.zone if self.file else zone_of(self.call("status"))

    @functools.cached_property
    def recording(self) -> "Offline":
        from gateway.local.dataset import configured
        from gateway.local.offline import Offline

        assert self.file
        config = with_reading(configured(self.config, self.attributes), self.reading)
        with reading_bar() as show:
            offline = Offline(self.file, config, self.window_flags, show)
        say_how_read(offline.recording)
        return offline


daemon_flags = options.together(
    click.option("--socket", type=click.Path(path_type=Path), help="The daemon's socket."),
    click.option(
        "--config",
        type=options.EXISTING_FILE,
        help="A configuration: it names the socket, or says how to read a recording.",
    ),
)
_recording_flags = options.together(
    click.option(
        "--file",
        type=click.Path(path_type=Path),
        help="Ask a recording, or a folder of them, with no daemon.",
    ),
    click.option("--attributes", type=options.EXISTING_FILE, help="With --file: a CSV of item attributes."),
    click.option(
        "--block-size", type=options.POSITIVE, metavar="N", help="With --file: transactions a block."
    ),
    click.option(
        "--block-duration", type=options.duration, help="With --file: the time that a block covers."
    ),
    click.option("--blocks", type=options.POSITIVE, metavar="N", help="With --file: blocks in the window."),
    click.option(
        "--baseline-blocks", type=click.IntRange(min=0), metavar="N", help="With --file: blocks before it."
    ),
)


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that choose a source, and pass it that source first."""

    @functools.wraps(command)
    def run(
        socket: Path | None, config: Path | None, file: Path | None, reading: dict[str, Any], **flags: Any
    ) -> None:
        for_file = {name: flags.pop(name) for name in ("attributes", *WINDOW_FLAGS)}
        given = {name: value for name, value in for_file.items() if value is not None}
        if file and socket:
            raise click.UsageError("Give --file or --socket, not both.")
        # The table of `why --during` has dates too.
        of_recording = [name for name in reading if not (name == "date_order" and flags.get("during"))]
        if of_recording and not file:
            raise click.UsageError(f"--{of_recording[0].replace('_', '-')} needs --file.")
        if given and not file:
            name = next(iter(given)).replace("_", "-")
            raise click.UsageError(f"--{name} needs --file. The daemon takes it from its configuration.")
        if "block_size" in given and "block_duration" in given:
            raise click.UsageError("Give --block-size or --block-duration, not both.")
        command(Source(socket, config, file, given.pop("attributes", None), given, reading), **flags)

    return options.together(daemon_flags, _recording_flags, reading_flags)(run)
