"""Puts the page's style and scripts into one document, under a content security policy."""

import base64
import hashlib
import html
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import NamedTuple

from gateway.core.text import printable

_ASSETS = Path(__file__).with_name("assets")
_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)


class Document(NamedTuple):
    """The page, and the policy that it carries."""

    html: str
    policy: str


def document(
    title: str, packed: str | None = None, summary: Mapping[str, Sequence[str]] | None = None
) -> Document:
    """With `packed`, the page holds its own data and may reach nothing. Without, it asks its own server.

    `summary` has sentences by heading, for a viewer that runs no scripts, such as a phone's mail preview.
    """
    script = "".join(_modules(_ASSETS / "main.js", {}).values())
    style = (_ASSETS / "page.css").read_text(encoding="utf-8")
    allowed = {
        "default-src": "'none'",
        "script-src": _digest(script),
        "style-src": _digest(style),
        "img-src": "data:",
        "connect-src": "'self'" if packed is None else "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    policy = "; ".join(f"{directive} {sources}" for directive, sources in allowed.items())
    skeleton = Template((_ASSETS / "page.html").read_text(encoding="utf-8"))
    parts = {"title": html.escape(title), "policy": policy, "style": style, "script": script}
    return Document(skeleton.substitute(parts, packed=packed or "", summary=_lists(summary or {})), policy)


def _lists(summary: Mapping[str, Sequence[str]]) -> str:
    def items(sentences: Sequence[str]) -> str:
        return "".join(f'<li class="row">{html.escape(printable(sentence))}</li>' for sentence in sentences)

    return "".join(
        f"<h2>{heading}</h2><ul>{items(lines)}</ul>" for heading, lines in summary.items() if lines
    )


def _modules(path: Path, done: dict[Path, str]) -> dict[Path, str]:
    """A module after those that it imports. They become one script, so their top-level names must differ."""
    source = path.read_text(encoding="utf-8")
    for name in _IMPORT.findall(source):
        if (imported := (path.parent / name).resolve()) not in done:
            _modules(imported, done)
    done[path] = _IMPORT.sub("", source)
    return done


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
