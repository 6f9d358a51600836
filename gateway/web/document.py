"""Puts the page's style and scripts into one document, under a content security policy."""

import base64
import hashlib
import html
import re
from pathlib import Path
from string import Template
from typing import NamedTuple

_ASSETS = Path(__file__).with_name("assets")
_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)


class Document(NamedTuple):
    """The page, and the policy that it carries."""

    html: str
    policy: str


def document(title: str, packed: str | None = None) -> Document:
    """With `packed`, the page holds its own data and may reach nothing. Without, it asks its own server."""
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
    return Document(skeleton.substitute(parts, packed=packed or ""), policy)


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
