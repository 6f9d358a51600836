"""The socket file: who may open it, and whose it is."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gateway.core.errors import GatewayError
from gateway.service.system import systemd

SOCKET_MODE = 0o660
# `sockaddr_un` holds 108 bytes, the last a NUL.
LONGEST_PATH = 107


def check_socket_path(path: Path) -> None:
    if len(os.fsencode(path)) > LONGEST_PATH:
        cause = f"is longer than the {LONGEST_PATH} bytes that a socket's path may have"
    elif os.path.lexists(path) and not path.is_socket():
        cause = "exists and is not a socket"
    else:
        return
    raise GatewayError("bad_input", f"{path} {cause}. Set server.socket to another path.")


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """systemd's socket if it passed one, else our own at `path`."""
    with ExitStack() as stack:
        if passed := systemd.passed_socket():
            yield stack.enter_context(passed)
            return
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        try:
            _clear(path)
            listener.bind(os.fspath(path))
            stack.callback(_remove, path)
            path.chmod(SOCKET_MODE)  # nobody can connect before `listen`
            listener.listen()
        except OSError as error:
            raise GatewayError("unavailable", f"Cannot listen on {path}: {error.strerror}.") from None
        yield listener


def _clear(path: Path) -> None:
    """Remove a socket that a killed daemon left, but not one that is in use."""
    check_socket_path(path)
    path.parent.mkdir(0o750, parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            with suppress(BlockingIOError):
                probe.connect(os.fspath(path))
        except (FileNotFoundError, ConnectionRefusedError):
            path.unlink(missing_ok=True)
            return
    message = f"Another gateway is listening on {path}. Stop it, or set server.socket to another path."
    raise GatewayError("unavailable", message)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
