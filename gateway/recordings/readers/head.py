"""The start of a file, by which its format is known."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings.file_names import plain_name
from gateway.recordings.files import MAX_LINE, line_too_long, open_unpacked

_BYTES = 1 << 16
_LINES = 300  # enough to get past the longest description above a table
_GRID_LINES = 20
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook. Save it as .xlsx or CSV",
    b"\xfd7zXZ": "packed with xz. Unpack it, or pack it with gzip",
    b"BZh91AY": "packed with bzip2. Unpack it, or pack it with gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or pack it with gzip",
    b"\x1f\x8b": "packed twice. Unpack it",
}
_JSON_ARRAY = re.compile(r"""\s*\[\s*(?:\{\s*["']|\[\s*[-\d"'{\]])""")
_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_JSON_TABLE = re.compile(r'\[\s*[\[{]|\{\s*"\d|:\s*\[\s*"?\d{4}')
_JSON_MESSAGE = re.compile(r'"payload(_hex)?"\s*:')
_LOGGED = re.compile(r'(?:\d[-\d:.TZ+ ]{9,40}\s)?(?:[^\s,;"=]*[^\W\d][^\s,;"=]*/[^\s,;"=]*|\S+(?= \{)) .')
_UNIX_ROWS = re.compile(rb"(?:\s*1\d{9}(?:\d{3})*[ \t][^\n]*\n){2}")


def fill_a_grid(rows: Sequence[Sequence[object]]) -> bool:
    """Rows of one width that repeat a value, as with switches, are a table's. A basket names an item once."""
    repeating = sum(len(set(row)) < len(row) for row in rows)
    return len(rows) > 1 and len(set(map(len, rows))) == 1 and 2 * repeating >= len(rows)


class Head:
    """A file's first bytes and lines."""

    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, plain_name(path).suffix.lower()
        with open_unpacked(path) as file:
            self.data = file.read(_BYTES)
            if self.data.count(b"\n") < 2:
                self.data += file.read(MAX_LINE - len(self.data))
            self._is_whole = not file.read(1)

    @cached_property
    def all_lines(self) -> list[str]:
        """Whole lines, with the blank ones and the comments."""
        for magic, advice in _OTHER_FORMATS.items():
            if self.data.startswith(magic):
                raise file_error(self.path, f"this is {advice}.")
        *lines, last = sheets.text_of(self.data).split("\n")
        if not lines and not self._is_whole:
            raise line_too_long(self.path)
        lines = [f"{line}\n" for line in [*lines, last if self._is_whole else ""][:_LINES]]
        if "\0" in lines[0]:
            raise file_error(self.path, 'this is not text. Save it as "CSV UTF-8", .xlsx or Parquet.')
        return lines

    @cached_property
    def lines(self) -> list[str]:
        return [line for line in sheets.without_comments(self.all_lines) if line.strip()]

    @cached_property
    def delimiter(self) -> str | None:
        """None where cells are set apart by any white space, or a line is one cell."""
        lines = [line for line in self.all_lines if line.strip()]
        below_title = "".join(lines[len(lines) // 4 :])
        if re.fullmatch(r"[\d\s]*", "".join(lines)) or re.fullmatch(r"[\d\n]* [\d \n]*", below_title):
            return None
        return sheets.delimiter_of(lines)

    @cached_property
    def is_wrapped(self) -> bool:
        """Whether each line is one quoted cell, as when a spreadsheet saves a CSV that it never split."""
        mark = self.delimiter
        one_cell = re.compile(rf'"(?:[^"]|"")*"[\s,;]*|[^"{re.escape(mark or "")}]*')
        return mark is not None and all(map(one_cell.fullmatch, self.lines))

    def holds_numbered_items(self) -> bool:
        only_numbers = not self.data.translate(None, b"0123456789 \t\r\n")
        if not only_numbers or not self.data.strip() or _UNIX_ROWS.match(self.data):
            return False
        return not fill_a_grid([line.split() for line in self.data.split(b"\n", _GRID_LINES)[:-1]])

    def holds_json(self) -> bool:
        return any(map(_JSON_OBJECT.match, self.lines[:3]))

    def holds_json_document(self) -> bool:
        """An array, an object over several lines, or one line with a table within it."""
        text = "".join(sheets.uncommented_lines(sheets.text_of(self.data[:_BYTES]))).strip()
        if not _JSON_OBJECT.match(text):
            return _JSON_ARRAY.match(text) is not None
        first, _, others = text.partition("\n")
        if others:
            return first.rstrip().endswith(("{", "[", ",")) and '\n{"' not in text
        return _JSON_TABLE.search(text) is not None and not _JSON_MESSAGE.search(text)

    def holds_messages(self) -> bool:
        """JSON with a topic and a payload, or mostly lines that start with a topic."""
        logged = sum(bool(_LOGGED.match(line)) for line in self.lines)
        if self.suffix != ".csv" and 2 * logged > len(self.lines):
            return True
        return self.holds_json() and any(
            '"topic"' in line and _JSON_MESSAGE.search(line) for line in self.lines
        )
