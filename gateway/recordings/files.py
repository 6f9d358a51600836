"""The files of a recording: which they are, their contents, and what to tell the user about them."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO, Self, cast

from gateway.core import sheets
from gateway.core.errors import GatewayError
from gateway.core.sheets import file_error

Progress = Callable[[int, int], None]  # bytes read, and to be read

# No row of a recording comes near this. A file that does has no line breaks, and is not one.
MAX_LINE = 4 << 20
# A few kilobytes can unpack to any size. Reading this much text takes about 1 GB.
MAX_UNPACKED_MB = 250
MAX_TEXT_MB = 500  # for a file that is held whole while it is read
CHUNK = 1 << 20
_GZIP = b"\x1f\x8b"
_SUFFIXES = frozenset(
    {".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".basket", ".fimi", ".arff"}
    | {".parquet", ".xlsx"}
)
_NOTES = re.compile(r"(?i)[._~]|read ?me|licen[cs]e")
_ROTATED = re.compile(r"(?i)(\.\d{1,3})?(\.gz)?$")  # events.log.2.gz
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
NAMED_DAY = re.compile(rf"(?<!\d)({_YEAR})[-_./]?({_MONTH})[-_./]?({_DAY})")
_DATE_IN_NAME = re.compile(
    rf"(?:year=|month=|date=|dt=)?(?:{NAMED_DAY.pattern}(?:[-_T ]?\d\d(?:[-_:.h]?\d\d){{0,2}}Z?)?"
    rf"|(?<!\d)(?:{_DAY}[-_.]{_DAY}[-_.]{_YEAR}|{_YEAR}[-_./]?{_MONTH}|{_YEAR}-?W\d\d))(?!\d)"
)
# What `mosquitto_sub -v` prints, after a time if it was asked for one.
LOG_LINE = re.compile(
    r"(?:(?P<time>\d{10}(?:\.\d+)?|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z|[-+][\d:]+)?)[ \t])?"
    r"(?P<topic>[^{\"]+?(?= \{)|[^\s/]*(?:/(?:[^/{\"]{0,60}/)*+\S*)?) (?P<payload>.*)"
)


class Files:
    """A file, or the recordings in a folder."""

    def __init__(self, path: Path, progress: Progress | None = None, *, on_disk: bool = True) -> None:
        self.path = path
        self.is_folder = on_disk and path.is_dir()
        self.paths = _within(path) if self.is_folder else [path]
        self.warnings: list[str] = []
        self.how_read = f"Read {path.name}."
        self.passes = 1  # how often each file will be read
        self._progress, self._done = progress, 0
        self._sizes = {each: _unpacked_size(each) for each in self.paths} if on_disk else {}
        self._size = sum(self._sizes.values())

    @classmethod
    def in_memory(cls, name: str) -> Self:
        """For a data frame or a list, which has a name in messages but no file."""
        return cls(Path(name), on_disk=False)

    def device(self, path: Path, first_time: float) -> str:
        """The device that a file is named after. Files that differ only by a date are one device's."""
        if not self.is_folder:
            return plain_name(path).stem
        name = str(plain_name(path.relative_to(self.path)).with_suffix(""))
        undated = re.sub(_spellings_of_day(first_time), "\0", _DATE_IN_NAME.sub("\0", name))
        parts = (re.sub(r"[-_. ]*\0[-_. \0]*", "_", part).strip("_") for part in undated.split("/"))
        return name if undated == name else "/".join(filter(None, parts)) or self.path.resolve().name

    def check_size(self, path: Path, most_mb: int, kind: str) -> None:
        if self._sizes[path] > most_mb * 10**6:
            cause = f"it is larger than {most_mb} MB, the limit for {kind}"
            raise file_error(path, f"{cause}. Export a shorter period.")

    def content(self, path: Path) -> bytes:
        with open_unpacked(path) as file:
            return file.read()

    def text_chunks(self, path: Path) -> Iterator[str]:
        """A file's text, in pieces of about a megabyte that end with a line."""
        self.check_size(path, MAX_TEXT_MB, "a text file")
        text, start = sheets.text_of(self.content(path)), 0
        while start < len(text):
            stop = text.find("\n", start + CHUNK) + 1 or len(text)
            if stop - start > CHUNK + MAX_LINE:
                raise line_too_long(path)
            yield text[start:stop]
            self.advance(self._sizes[path] * (stop - start) // len(text))
            start = stop

    def lines(self, path: Path) -> Iterator[str]:
        for text in self.text_chunks(path):
            yield from io.StringIO(text)

    def chunks(self, path: Path, errors: str) -> Iterator[list[str]]:
        """A message log's lines. MQTT's text is Unicode, so a log of any size can be streamed."""
        with open_unpacked(path) as file:
            encoding = json.detect_encoding(file.read(4))  # PowerShell's `>` writes UTF-16
            file.seek(0)
            with io.TextIOWrapper(file, encoding, errors) as text:
                while lines := text.readlines(CHUNK):
                    yield lines
                    self.advance(sum(map(len, lines)))

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(self._done, self._size * self.passes)

    def warn(self, path: Path, what: str) -> None:
        if (warning := f"{path.name}: {what}") not in self.warnings:
            self.warnings.append(warning)

    def say(self, how: str) -> None:
        """Complete the sentence "Read FILE as ..."."""
        count = f" ({len(self.paths):,} files)" if self.is_folder else ""
        self.how_read = f"Read {self.path.name or self.path}{count} as {how}."


def _spellings_of_day(time: float) -> str:
    """A pattern. 260316 may as well be a serial number, so it is a date only if the file starts on it."""
    days = [datetime.fromtimestamp(time, UTC) + timedelta(days=shift) for shift in (-1, 0, 1)]
    orders = ("%y %m %d", "%d %m %y", "%m %d %y", "%d %m %Y", "%m %d %Y")
    spellings = (day.strftime(order).replace(" ", "[-_.]?") for day in days for order in orders)
    return rf"(?<!\d)(?:{'|'.join(spellings)}|{time // 1e6:.0f}\d{{6}}(?:\d{{3}})?)(?!\d)"


def plain_name(path: Path) -> Path:
    """Without the endings that log rotation and gzip add."""
    plain = _ROTATED.sub("", path.name, count=1)
    return path.with_name(plain) if plain.strip(".") else path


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


def _within(folder: Path) -> list[Path]:
    def in_natural_order(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]

    found = [each for each in folder.rglob("*") if not any(map(_NOTES.match, each.relative_to(folder).parts))]
    suffixes = {each: plain_name(each).suffix.lower() for each in found if each.is_file()}
    # Beside other recordings, a .json file only describes them.
    wanted = _SUFFIXES.intersection(suffixes.values()) or {".json"}
    return sorted((each for each in suffixes if suffixes[each] in wanted), key=in_natural_order)
