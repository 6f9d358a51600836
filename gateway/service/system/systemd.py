"""The service's side of systemd: notifications and the passed socket."""

import os
import socket
from contextlib import suppress

# The unit does not restart a daemon that ends with this, which is EX_CONFIG in sysexits.h.
BAD_CONFIGURATION = 78
_FIRST_PASSED = 3


def is_supervising() -> bool:
    return "NOTIFY_SOCKET" in os.environ or "LISTEN_FDS" in os.environ


def notify(**fields: object) -> bool:
    """Never waits. Returns whether the message was taken."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        lines = (f"{name}={' '.join(str(value).splitlines())}" for name, value in fields.items())
        message = "\n".join(lines).encode(errors="replace")
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(message, "\0" + address[1:] if address.startswith("@") else address)
            return True
    return False


def watchdog_period() -> float | None:
    """Seconds of silence after which systemd restarts the service."""
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    microseconds = int(os.environ.get("WATCHDOG_USEC", 0))
    return microseconds / 1e6 if ours and microseconds else None


def passed_socket() -> socket.socket | None:
    """A copy of the socket that systemd listens on for us, if it does."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS", "0") == "0":
        return None
    return socket.socket(fileno=os.dup(_FIRST_PASSED))
