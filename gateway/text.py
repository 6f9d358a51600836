"""Users' text (topics, labels), made harmless for where it is going."""

import re

# Control characters, line separators, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
