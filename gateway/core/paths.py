"""Where the socket and the state live when the configuration does not say."""

import os
from pathlib import Path

SOCKET_NAME = "gateway.sock"
SERVICE_SOCKET = Path("/run/gateway") / SOCKET_NAME


def default_state_directory() -> Path:
    """The systemd service's state directory, else the user's."""
    if directory := os.environ.get("STATE_DIRECTORY"):
        return Path(directory)
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "gateway"


def listening_socket() -> Path:
    """Where a daemon started in this environment listens."""
    if directory := os.environ.get("RUNTIME_DIRECTORY"):
        return Path(directory) / SOCKET_NAME
    if directory := os.environ.get("XDG_RUNTIME_DIR"):
        return Path(directory) / "gateway" / SOCKET_NAME
    return default_state_directory() / SOCKET_NAME


def default_socket() -> Path:
    """Where a client looks: the user's own daemon if there is one, else the system service."""
    if configured := os.environ.get("GATEWAY_SERVER__SOCKET"):
        return Path(configured).expanduser()
    own = listening_socket()
    return SERVICE_SOCKET if not own.exists() and SERVICE_SOCKET.parent.exists() else own
