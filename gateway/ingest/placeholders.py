"""The `{name}` placeholders of a profile, filled from a topic's levels and a payload's keys."""

import re
from typing import Any

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.]*)(\+?)\}")


def lookup(data: Any, path: str) -> Any:
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def fill(template: str, groups: dict[str, Any], data: Any = None) -> str:
    """Put topic levels and payload values in a template. A missing one takes its level out."""

    def value(match: re.Match[str]) -> str:
        found = groups[match[1]] if match[1] in groups else lookup(data, match[1])
        return str(found) if isinstance(found, str | int) else "\0"

    return "/".join(level for level in PLACEHOLDER.sub(value, template).split("/") if "\0" not in level)


def reads_payload(template: str, groups: dict[str, Any]) -> bool:
    return any(name not in groups for name, _ in PLACEHOLDER.findall(template))
