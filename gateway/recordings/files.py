"""The files of a recording: which they are, their contents, and what to tell the user about them."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self, cast

from gateway.core import sheets
from gateway.core.errors import GatewayError
from gateway.core.sheets import file_error
from gateway.sensors.problems import Problems

Progress = Callable[[int, int], None]  # bytes read, and to be read

# No row of a recording comes near this. A file that does has no line breaks, and is not one.
MAX_LINE = 4 << 20
# A few kilobytes can unpack to any size. Reading this much text takes about 1 GB.
MAX_UNPACKED_MB = 250
MAX_TEXT_MB = 500  # for a file that is held whole while it is read
_CHUNK = 1 << 20
_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 300  # enough to get past the longest description above a table
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook. Save it as .xlsx or CSV",
    b"\xfd7zXZ": "packed with xz. Unpack it, or pack it with gzip",
    b"BZh91AY": "packed with bzip2. Unpack it, or pack it with gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or pack it with gzip",
    _GZIP: "packed twice. Unpack it",
}

_TEXT_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".basket", ".fimi", ".arff"}
_SUFFIXES = {*_TEXT_SUFFIXES, ".parquet", ".xlsx"}
_NOTES = re.compile(r"(?i)[._~]|read ?me|licen[cs]e")
_ROTATED = re.compile(r"(?i)(\.\d{1,3})?(\.gz)?$")  # events.log.2.gz
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
NAMED_DAY = re.compile(rf"(?<!\d)({_YEAR})[-_./]?({_MONTH})[-_./]?({_DAY})")
_DATE_IN_NAME = re.compile(
    rf"(?:year=|month=|date=|dt=)?(?:{NAMED_DAY.pattern}(?:[-_T ]?\d\d(?:[-_:.h]?\d\d){{0,2}}Z?)?"
    rf"|(?<!\d)(?:{_DAY}[-_.]{_DAY}[-_.]{_YEAR}|{_YEAR}[-_./]?{_MONTH}|{_YEAR}-?W\d\d))(?!\d)"
)


class Files:
    """A file, or the recordings in a folder."""

    def __init__(self, path: Path, progress: Progress | None = None, *, on_disk: bool = True) -> None:
        self.path = path
        self.is_folder = on_disk and path.is_dir()
        self.warnings: list[str] = []
        self.problems = Problems()  # what was left out, for `status`
        self.paths = self._recordings_in_folder() if self.is_folder else [path]
        self.how_read = f"Read {path.name}."
        self.passes = 1  # how often each file will be read
        self._progress, self._done = progress, 0
        self._sizes = {each: _unpacked_size(each) for each in self.paths} if on_disk else {}
        self._size = sum(self._sizes.values())

    @classmethod
    def in_memory(cls, name: str) -> Self:
        """For a data frame or a list, which has a name in messages but no file."""
        return cls(Path(name), on_disk=False)

    def _recordings_in_folder(self) -> list[Path]:
        found = {each: each.relative_to(self.path) for each in self.path.rglob("*") if each.is_file()}
        suffixes = {
            each: _plain_name(each).suffix.lower()
            for each in found
            if not any(map(_NOTES.match, found[each].parts))
        }
        # Beside other recordings, a .json file only describes them.
        wanted = _SUFFIXES.intersection(suffixes.values()) or {".json"}
        for each in sorted(each for each in suffixes if suffixes[each] not in wanted):
            self.leave_out(str(found[each]), "a file of another kind", 1)
        return sorted((each for each in suffixes if suffixes[each] in wanted), key=_in_natural_order)

    def device(self, path: Path, first_time: float) -> str:
        """The device that a file is named after."""
        return _device_in(self.path, path, first_time) if self.is_folder else _plain_name(path).stem

    def check_size(self, path: Path, most_mb: int, kind: str) -> None:
        if self._sizes[path] > most_mb * 10**6:
            cause = f"it is larger than {most_mb} MB, the limit for {kind}"
            raise file_error(path, f"{cause}. Export a shorter period.")

    def content(self, path: Path) -> bytes:
        with open_unpacked(path) as file:
            return file.read()

    def text_chunks(self, path: Path, size: int = _CHUNK) -> Iterator[str]:
        """A file's text, in pieces of about that size that each end with a line."""
        self.check_size(path, MAX_TEXT_MB, "a text file")
        text, start = sheets.text_of(self.content(path)), 0
        while start < len(text):
            stop = text.find("\n", start + size) + 1 or len(text)
            if stop - start > size + MAX_LINE:
                raise line_too_long(path)
            yield text[start:stop]
            self.advance(self._sizes[path] * (stop - start) // len(text))
            start = stop

    def lines(self, path: Path) -> Iterator[str]:
        for text in self.text_chunks(path):
            yield from io.StringIO(text)

    def streamed_lines(self, path: Path, errors: str) -> Iterator[str]:
        """A message log's lines. MQTT's text is Unicode, so a log of any size can be streamed."""
        with open_unpacked(path) as file:
            encoding = json.detect_encoding(file.read(4))  # PowerShell's `>` writes UTF-16
            file.seek(0)
            with io.TextIOWrapper(file, encoding, errors) as text:
                while lines := text.readlines(_CHUNK):
                    yield from lines
                    self.advance(sum(map(len, lines)))

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(self._done, self._size * self.passes)

    def leave_out(self, name: str, reason: str, count: int) -> None:
        self.problems.note(name, "skipped", reason, count)

    def warn(self, path: Path, what: str) -> None:
        if (warning := f"{path.name}: {what}") not in self.warnings:
            self.warnings.append(warning)

    def warn_of_lines(self, path: Path, numbers: list[int], wanted: str) -> None:
        """Report the lines that were left out for not being what the format wants."""
        if numbers:
            self.warn(
                path, f"lines that are not {wanted} were left out ({len(numbers):,}, from line {numbers[0]})."
            )

    def say(self, how: str) -> None:
        """Complete the sentence "Read FILE as ..."."""
        count = f" ({len(self.paths):,} files)" if self.is_folder else ""
        self.how_read = f"Read {self.path.name or self.path}{count} as {how}."


class Head:
    """The start of a file, by which its format is known."""

    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, _plain_name(path).suffix.lower()
        with open_unpacked(path) as file:
            self.data = file.read(_HEAD_BYTES)
            if self.data.count(b"\n") < 2:
                self.data += file.read(MAX_LINE - len(self.data))
            self._is_whole = not file.read(1)

    @cached_property
    def text(self) -> str:
        for magic, advice in _OTHER_FORMATS.items():
            if self.data.startswith(magic):
                raise file_error(self.path, f"this is {advice}.")
        return sheets.text_of(self.data)

    @cached_property
    def all_lines(self) -> list[str]:
        """Whole lines, with the blank ones and the comments."""
        *lines, last = self.text.split("\n", _HEAD_LINES)
        if not lines and not self._is_whole:
            raise line_too_long(self.path)
        lines = [f"{line}\n" for line in [*lines, last if self._is_whole else ""][:_HEAD_LINES]]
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


def line_too_long(path: Path) -> GatewayError:
    return file_error(
        path, f"a line is longer than {MAX_LINE >> 20} MiB. A recording has a row on each line."
    )


@contextmanager
def open_unpacked(path: Path) -> Iterator[BinaryIO]:
    with sheets.explained(path), path.open("rb") as file:
        if not file.peek(len(_GZIP)).startswith(_GZIP):
            yield file
            return
        try:
            with gzip.open(file) as unpacked:
                yield cast(BinaryIO, unpacked)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise file_error(path, "this gzip file is damaged or cut short. Copy it again.") from None


def _unpacked_size(path: Path) -> int:
    """A gzip file is unpacked once into nothing, since the size that it states may be wrong."""
    if path.exists() and not path.is_file():
        raise file_error(path, "a recording is read more than once, so it must be a file and not a pipe.")
    with open_unpacked(path) as file:
        if not isinstance(file, gzip.GzipFile):
            return path.stat().st_size
        if file.seek(MAX_UNPACKED_MB * 10**6 + 1) > MAX_UNPACKED_MB * 10**6:
            cause = f"it unpacks to more than {MAX_UNPACKED_MB} MB, the limit for a compressed file"
            raise file_error(path, f"{cause}. Unpack it with gunzip, or export a shorter period.")
        return file.tell()


def _in_natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _device_in(folder: Path, path: Path, first_time: float) -> str:
    """Files that differ only by a date are one device's."""
    name = str(_plain_name(path.relative_to(folder)).with_suffix(""))
    undated = re.sub(_spellings_of_day(first_time), "\0", _DATE_IN_NAME.sub("\0", name))
    parts = (re.sub(r"[-_. ]*\0[-_. \0]*", "_", part).strip("_") for part in undated.split("/"))
    return name if undated == name else "/".join(filter(None, parts)) or folder.resolve().name


def _spellings_of_day(time: float) -> str:
    """A pattern. 260316 may as well be a serial number, so it is a date only if the file starts on it."""
    days = [datetime.fromtimestamp(time, UTC) + timedelta(days=shift) for shift in (-1, 0, 1)]
    orders = ("%y %m %d", "%d %m %y", "%m %d %y", "%d %m %Y", "%m %d %Y")
    spellings = (day.strftime(order).replace(" ", "[-_.]?") for day in days for order in orders)
    return rf"(?<!\d)(?:{'|'.join(spellings)}|{time // 1e6:.0f}\d{{6}}(?:\d{{3}})?)(?!\d)"


def _plain_name(path: Path) -> Path:
    """Without the endings that log rotation and gzip add."""
    plain = _ROTATED.sub("", path.name, count=1)
    return path.with_name(plain) if plain.strip(".") else path
