"""Errors in the command line's terms: the flag that sets a parameter, and the extra that has a package."""

import re
from decimal import Decimal

from gateway.core.errors import GatewayError

EXTRA_OF_PACKAGE = {
    "amqtt": "broker",
    "textual": "top",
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


_PARAMETER = re.compile(r"`([a-z][a-z_]*)(?:=([^`]+))?`")
_SHARES = ("min_support", "min_confidence")
_RECORDING_SETTINGS = ("block_size", "block_duration", "blocks", "baseline_blocks", "time_column")


def with_flags(text: str) -> str:
    """Respell `max_size=3` as --max-size 3, `raw=true` as --raw and `min_support=0.05` as a percentage."""
    return _PARAMETER.sub(_as_flag, text)


def _as_flag(match: re.Match[str]) -> str:
    name, value = match.groups()
    if not _is_parameter(name):
        return match[0]
    flag = "--" + name.replace("_", "-")
    if value is None or value.lower() == "true":
        return flag
    if name in _SHARES and re.fullmatch(r"\d(\.\d+)?", value):
        value = f"{(100 * Decimal(value)).normalize():f}%"
    return f"{flag} {value}"


def _is_parameter(name: str) -> bool:
    from gateway.api.methods import QUERIES  # only now, since most commands never need it

    declared = (vars(method.params)["__dataclass_fields__"] for method in QUERIES.values())
    return name in _RECORDING_SETTINGS or any(name in fields for fields in declared)
