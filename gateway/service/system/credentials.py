"""Secrets that are kept out of the configuration: in a file, or as a systemd credential."""

import os
from pathlib import Path

from gateway.core.errors import GatewayError


def read_secret(file: Path | None, credential: str, description: str) -> str:
    """The text of the file if one is named, else of the credential. With neither, it is empty."""
    path = file or _credential_path(credential)
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n") if path else ""
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        advice = " Run this as the file's owner, or with sudo." if isinstance(error, PermissionError) else ""
        raise GatewayError("bad_input", f"Cannot read {description} {path}: {cause}.{advice}") from None


def _credential_path(name: str) -> Path | None:
    directory = os.environ.get("CREDENTIALS_DIRECTORY")
    return path if directory and (path := Path(directory) / name).exists() else None
