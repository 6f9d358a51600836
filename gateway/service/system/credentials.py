"""Reads passwords, tokens and certificates, from their files or from systemd's credentials."""

import os
import ssl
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


def tls_context(
    ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    to_blame = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            to_blame = key_file if cert_file.exists() and key_file else cert_file
            # With no password given, OpenSSL would wait at a prompt for an encrypted key's.
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        cause = "it must be unencrypted PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise GatewayError("bad_input", f"Cannot use {to_blame} for TLS: {cause}.") from None
    return context
