"""The files of a recording: which they are, what kind they are, and how far reading has got."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from gateway.core import sheets
from gateway.core.sheets import file_error

Kind = Literal["baskets", "messages", "tables"]
Progress = Callable[[int, int], None]  # bytes read, and to be read

# No row of a recording comes near this. A file that does has no line breaks, and is not one.
MAX_LINE = 4 << 20
_CHUNK = 1 << 20
_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".basket", ".fimi"})
_NOT_TEXT = frozenset({".xlsx", ".xls", ".ods", ".parquet", ".zip", ".gz", ".db", ".sqlite"})
_NOTES = re.compile(r"(?i)[._~]|read ?me|licen[cs]e")
_JSON_ARRAY = re.compile(r'\s*\[\s*[{\["]')
_MEASUREMENT = re.compile(r'"?(\d+[-/.:]\d+[-/.:]\d|-?\d+[.,]\d+"?$)')  # a time or a decimal
_PLACE = re.compile(r"(?i)(item|product)[ _]?\d+")
# What `mosquitto_sub -v` prints, after a time if it was asked for one.
LOG_LINE = re.compile(
    r"(?:(?P<time>\d{10}(?:\.\d+)?|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z|[-+][\d:]+)?)[ \t])?"
    r"(?P<topic>[^{\"]+?(?= \{)|[^\s/]*(?:/(?:[^/{\"]{0,60}/)*+\S*)?) (?P<payload>.*)"
)
_LOOKS_LOGGED = re.compile(
    r'(?:\d[-\d:.TZ+ ]{9,40}\s)?(?:[^\s,;"=]*[^\W\d][^\s,;"=]*/[^\s,;"=]*|\S+(?= \{)) .'
)


class Files:
    def __init__(self, path: Path, progress: Progress | None) -> None:
        self.path = path
        self.is_folder = path.is_dir()
        self.paths = _within(path) if self.is_folder else [path]
        self.warnings: list[str] = []
        self.how_read = f"Read {path.name}."
        self.passes = 1  # how often each file will be read
        self._progress, self._done = progress, 0
        kinds = {each: _kind_of(each) for each in self.paths}
        self.paths = [each for each, kind in kinds.items() if kind]
        if not self.paths:
            raise file_error(path, "there is no data in it.")
        self.kind: Kind = next(filter(None, kinds.values()))
        if odd := next((each for each in self.paths if kinds[each] != self.kind), None):
            cause = f"{self.paths[0].name} holds {self.kind} and {odd.name} holds {kinds[odd]}"
            raise file_error(path, f"{cause}. Keep one kind of recording in a folder.")
        self._size = sum(each.stat().st_size for each in self.paths)

    def device(self, path: Path) -> str:
        return str(path.relative_to(self.path).with_suffix("")) if self.is_folder else path.stem

    def chunks(self, path: Path, errors: str = "strict") -> Iterator[list[str]]:
        """A file's lines, about a megabyte at a time."""
        with sheets.open_text(path, errors) as file:
            while lines := file.readlines(_CHUNK):
                yield lines
                self._done += sum(map(len, lines))
                if self._progress:
                    self._progress(self._done, self._size * self.passes)

    def warn(self, path: Path, what: str) -> None:
        if (warning := f"{path.name}: {what}") not in self.warnings:
            self.warnings.append(warning)


def _within(folder: Path) -> list[Path]:
    def in_natural_order(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]

    found = (each for each in folder.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file())
    wanted = (each for each in found if not any(map(_NOTES.match, each.relative_to(folder).parts)))
    return sorted(wanted, key=in_natural_order)


def _head(path: Path) -> list[str]:
    """The first lines that are not blank."""
    with sheets.open_text(path, "replace") as file:
        lines = filter(str.strip, iter(partial(file.readline, MAX_LINE), ""))
        first = list(islice(lines, sheets.SAMPLE_LINES))
    if any(len(line) >= MAX_LINE for line in first):
        raise file_error(
            path, f"a line is longer than {MAX_LINE >> 20} MiB. A recording has a row on each line."
        )
    if any("\0" in line for line in first[:1]):
        raise file_error(path, 'this is not UTF-8 text. Save it as "CSV UTF-8" or convert it.')
    return first


def delimiter_in(path: Path) -> str | None:
    """None where cells are set apart by any white space, or a line is one cell."""
    first = _head(path)
    below_title = "".join(first[len(first) // 4 :])
    if re.fullmatch(r"[\d\s]*", "".join(first)) or re.fullmatch(r"[\d\n]* [\d \n]*", below_title):
        return None
    return sheets.delimiter_of(first)


def _kind_of(path: Path) -> Kind | None:
    suffix = path.suffix.lower()
    if suffix in _NOT_TEXT:
        raise file_error(path, "only plain text is read. Unpack it, or save it as CSV.")
    if path.exists() and not path.is_file():
        raise file_error(path, "a recording is read more than once, so it must be a file and not a pipe.")
    lines = sheets.without_comments(_head(path))
    if not lines:
        return None
    if _JSON_ARRAY.match("".join(lines)):
        raise file_error(path, "this is a JSON array. Put one message on each line: jq -c '.[]' does that.")
    logged = suffix != ".csv" and 2 * sum(bool(_LOOKS_LOGGED.match(line)) for line in lines) > len(lines)
    if logged or lines[0].lstrip().startswith("{"):
        return "messages"
    delimiter = delimiter_in(path)
    rows = [[cell.strip() for cell in line.split(delimiter)] for line in lines]
    if suffix in (".basket", ".fimi"):
        return "baskets"
    if 2 * sum(any(map(_MEASUREMENT.match, row)) for row in rows) >= len(rows):
        return "tables"
    # Between spaces, cells are a table's only if they fill a grid and rows repeat a value.
    grid = len(set(map(len, rows))) == 1 and 2 * sum(len(set(row)) < len(row) for row in rows) >= len(rows)
    spaced = delimiter is None and suffix != ".csv" and not grid
    return "baskets" if spaced or _are_baskets(rows) else "tables"


def _are_baskets(rows: list[list[str]]) -> bool:
    """A table has rows of one width under a header, whose names are no items and do not come back."""
    names = [cell for cell in rows[0] if cell]
    body = [row for row in rows[1:] if row != rows[0] and any(row)]
    if all(name.isdigit() or "=" in name for name in names) or are_places(names):
        return True
    if any(cell in names for row in body for cell in row):
        return True
    # A spreadsheet pads short baskets to the longest, and so the first one too.
    widths = Counter(len(row) if rows[0][-1] else sum(map(bool, row)) for row in body)
    return len(widths) > 1 and 3 * max(widths.values()) <= 2 * widths.total()


def are_places(names: list[str]) -> bool:
    """Whether a header only numbers the places in a basket: Item1, Item2 and so on."""
    return len(names) > 1 and all(map(_PLACE.fullmatch, names))
