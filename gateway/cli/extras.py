"""What to install when a command needs an optional package."""

from gateway.core.errors import GatewayError

EXTRA_OF_PACKAGE = {
    "amqtt": "broker",
    "textual": "top",
    "aiohttp": "web",
    "apprise": "notify",
    "pyarrow": "files",
    "openpyxl": "files",
}


def missing_extra(error: ModuleNotFoundError) -> GatewayError:
    """Explain a failed import. One that no extra would mend is raised again."""
    package = (error.name or "").partition(".")[0]
    if package not in EXTRA_OF_PACKAGE:
        raise error
    extra = EXTRA_OF_PACKAGE[package]
    return GatewayError(
        "unavailable",
        f"This command needs {package}, which comes with the `{extra}` extra. "
        f'In a checkout of dss-gateway, run: pip install ".[{extra}]"\n'
        f'Or, with the address of its repository: pip install "dss-gateway[{extra}] @ git+URL"',
    )
