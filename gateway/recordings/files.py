"""The files of a recording: which they are, their contents, and what to tell the user about them."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self, cast

from gateway.core import sheets
from gateway.core.errors import GatewayError
from gateway.core.sheets import file_error
from gateway.recordings.file_names import device_in, plain_name, recordings_in

Progress = Callable[[int, int], None]  # bytes read, and to be read

# No row of a recording comes near this. A file that does has no line breaks, and is not one.
MAX_LINE = 4 << 20
# A few kilobytes can unpack to any size. Reading this much text takes about 1 GB.
MAX_UNPACKED_MB = 250
MAX_TEXT_MB = 500  # for a file that is held whole while it is read
CHUNK = 1 << 20
_GZIP = b"\x1f\x8b"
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
        self.paths = recordings_in(path) if self.is_folder else [path]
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
        """The device that a file is named after."""
        return device_in(self.path, path, first_time) if self.is_folder else plain_name(path).stem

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
