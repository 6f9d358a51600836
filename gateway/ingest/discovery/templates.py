"""Reads a Home Assistant template as the path of the value that it shows. Nothing is ever run."""

import re
from functools import lru_cache
from typing import NamedTuple

# Real templates are a line or two.
_LONGEST = 2_000
_KEY = r"""\.get\(\s*(?:'([^']*)'|"([^"]*)")[^()]*\)|\.(\w++)(?!\()|\[\s*(?:'([^']*)'|"([^"]*)"|(\d+))\s*\]"""
_STEP = re.compile(_KEY)
_PATH = re.compile(rf"\bvalue_json(?:{_KEY})+")
_OUTPUT = re.compile(r"\{\{(.*?)(?:\}\}|$)", re.DOTALL)
_KEEPS_THE_VALUE = r"float|int|round|default|d|string|trim|truncate|is_defined|lower|upper"
_UNCHANGED = re.compile(
    rf"\s*\{{\{{-?[\s(]*value[\s)]*(?:\|\s*(?:{_KEEPS_THE_VALUE})\b(?:\([^()]*\))?[\s)]*)*-?\}}\}}\s*"
)
_GUARD = re.compile(r"\{%-?\s*(?:if value is (?:defined|not none)|endif)\s*-?%\}|\bif value is defined[^}]*")


class TemplatePath(NamedTuple):
    """Where a template finds its value."""

    keys: tuple[str, ...]  # none for the whole payload
    unchanged: bool  # the entity shows that value as it is, so its unit and words hold for the value too


def path_of(template: str | None) -> TemplatePath | None:
    """None if the template shows no single value of the payload."""
    if template is None:
        return TemplatePath((), unchanged=True)
    return _read(template) if len(template) <= _LONGEST else None


@lru_cache(maxsize=1024)  # a site's devices share most of their templates
def _read(template: str) -> TemplatePath | None:
    # Of several paths, those that are only tested are not the value.
    paths = _paths(" ".join(_OUTPUT.findall(template))) or _paths(template)
    if len(paths) > 1 or (not paths and "value_json." in template):
        return None
    plain = _GUARD.sub("", _PATH.sub("value", template).replace("value_json", "value"))
    return TemplatePath(paths.pop() if paths else (), unchanged=_UNCHANGED.fullmatch(plain) is not None)


def _paths(text: str) -> set[tuple[str, ...]]:
    return {tuple("".join(step) for step in _STEP.findall(path[0])) for path in _PATH.finditer(text)}
