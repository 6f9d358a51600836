"""Files that tell when a home is empty. Only their owner may read them."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import click

from gateway.cli import options
from gateway.core.errors import GatewayError

OWNER_ONLY = 0o600

output_option = click.option(
    "--output", "-o", type=options.OUTPUT_FILE, help="Write to this file, which only you can read."
)


def _restrict(descriptor: int) -> None:
    """A pipe or a terminal is left alone, and a FAT memory stick has no permissions to set."""
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        with suppress(PermissionError):
            os.fchmod(descriptor, OWNER_ONLY)


@contextmanager
def private_file(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file for writing. One that exists already becomes private too."""
    encoding = None if "b" in mode else "utf-8"
    try:
        file = open(path, mode, encoding=encoding, opener=partial(os.open, mode=OWNER_ONLY))  # noqa: SIM115
    except OSError as error:
        raise GatewayError("bad_input", f"Cannot write {path}: {error.strerror}.") from None
    with file:
        _restrict(file.fileno())
        yield file


@contextmanager
def printing_to(path: Path | None) -> Iterator[None]:
    """Send what is printed to a private file. Without a path, a new file made by `> FILE` becomes private."""
    if path and str(path) != "-":
        with private_file(path) as file, redirect_stdout(file):
            yield
        return
    with suppress(OSError):  # standard output may have no descriptor
        if os.fstat(sys.stdout.fileno()).st_size == 0:
            _restrict(sys.stdout.fileno())
    yield
