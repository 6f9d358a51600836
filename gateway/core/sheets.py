"""Text files and CSV as people save them, and their cells as numbers or as places in a vocabulary."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import orjson

from gateway.core.arrays import Floats, Ids
from gateway.core.errors import GatewayError
from gateway.core.text import composed

_SAMPLE_CHARACTERS = 8_000  # detection slows with size, and a few lines settle it
_DELIMITERS = [",", ";", "\t", "|"]
# The last three head an InfluxDB export.
_COMMENTS = ("# ", "#\n", "##", "//", "```", "#group,", "#datatype", "#default,")
_DECLARED = re.compile(r"sep=(.)\s*")
_GROUPS = r"\d{1,3}(?:[%s]\d{3})+"
_SPELLINGS = {
    ".": re.compile(rf"[-+\u2212]?(?:{_GROUPS % ','}|{_GROUPS % chr(39)}|\d*)(?:\.\d+)?"),
    ",": re.compile(rf"[-+\u2212]?(?:{_GROUPS % '.'}|{_GROUPS % chr(39)}|\d*)(?:,\d+)?"),
}
_NUMERAL = re.compile(
    r"([-+\u2212]?[\d.,](?:[\d.,']|\s(?=\d{3}(?!\d)))*)((?:[eE][-+]?\d+)?\s*[^\d.,:/-]*\d?)"
)
_PLAIN_DECIMAL = re.compile(r"-?\d+\.(?:\d\d?|\d{4,})")
_NEVER_THOUSANDS = re.compile(r"\D{0,2}(?:0\d*([.,])|\d([.,])\d+[eE][-+]?\d)")  # as in 0,123 and 1.234e5
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\ufeff"))
_SPACED_SIGN = re.compile(r"^([-+\u2212]) +(?=\d)")  # as multimeters write it
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_AS_DECIMAL_POINTS = str.maketrans(",;.", ".,?")  # a point is then a thousands mark, which orjson must refuse
_IN_OTHER_JSON = 'ul"[{'  # true, false, null, text, arrays and objects each have one of these


def tidy(cell: str) -> str:
    """One spelling for what looks the same on screen."""
    if not (cell.isascii() and cell.isprintable()):
        cell = composed(_COLOUR.sub("", cell)).translate(_FULL_WIDTH | _INVISIBLE)
    return " ".join(cell.split())


def _numeral(text: str) -> re.Match[str] | None:
    text = _SPACED_SIGN.sub(r"\1", text)
    negative = _NEGATIVE.fullmatch(text)
    return _NUMERAL.fullmatch(f"-{negative[1] or negative[2]}" if negative else text)


def file_error(path: Path, cause: str) -> GatewayError:
    return GatewayError("bad_input", f"{path}: {cause}")


def setting_hint(key: str, value: str) -> str:
    """How to give a setting of `[recordings]`. It is for the command line and for Python alike."""
    return f'--{key.replace("_", "-")} {value} (or recordings.{key} = "{value}")'


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error(path, f"{error.strerror}.") from None
    except csv.Error as error:
        raise file_error(path, f"broken CSV ({error}). Look for a quote that is never closed.") from None


def text_of(data: bytes) -> str:
    """Bytes in UTF-8, UTF-16 or Windows-1252, as text with plain line ends."""
    import charset_normalizer  # files of numbered items and binary files do without it

    # With next to no text to judge by, it takes the first of these that can decode all the bytes.
    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=encodings, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    )
    text = str(matches.best())
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def may_have_comments(text: str) -> bool:
    """Looking for one character is many times faster than looking for two."""
    return "#" in text or "`" in text or text.startswith("sep=") or ("/" in text and "//" in text)


def without_comments(lines: list[str]) -> list[str]:
    # Testing the first character spares nearly every line a call.
    return [line for line in lines if line[0] not in "#/s`" or not is_comment(line)]


def uncommented_lines(text: str) -> Iterator[str]:
    """A comment leaves an empty line, so that lines keep their numbers."""
    lines = io.StringIO(text)
    return ("\n" if is_comment(line) else line for line in lines) if may_have_comments(text) else lines


def is_comment(line: str) -> bool:
    return line.startswith(_COMMENTS) or _DECLARED.fullmatch(line) is not None


def delimiter_of(lines: list[str]) -> str | None:
    """The delimiter of a file that starts with these lines, or None if they have none."""
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        return declared[1]
    lines = [line for line in lines if line.strip() and not is_comment(line)]
    # A delimiter that is missing from the header, as a decimal comma is, cannot be the one.
    spread = Counter(mark for line in lines for mark in _DELIMITERS if mark in line)
    marks = [mark for mark in spread if spread[mark] == max(spread.values())]
    if len(marks) < 2:
        return marks[0] if marks else None
    import clevercsv  # slow to import, and most files have one candidate

    sample = "".join(lines)[:_SAMPLE_CHARACTERS].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else marks[0]


def read_rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def fill_a_grid(rows: Sequence[Sequence[object]]) -> bool:
    """Rows of one width that repeat a value, as with switches, are a table's. A basket names an item once."""
    repeating = sum(len(set(row)) < len(row) for row in rows)
    return len(rows) > 1 and len(set(map(len, rows))) == 1 and 2 * repeating >= len(rows)


def decimal_marks(text: str) -> set[str]:
    """The decimal marks under which a cell is a number: both for "1,234", none for a word."""
    if _PLAIN_DECIMAL.fullmatch(text):  # nearly every number, and ten times quicker to tell
        return {"."}
    numeral = _numeral(text)
    digits = re.sub(r"\s", "'", numeral[1]) if numeral else "x"
    marks = {mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(digits)}
    certain = _NEVER_THOUSANDS.match(text)
    return marks & {certain[1] or certain[2]} if certain else marks


def plain_number(text: str, decimal: str) -> str:
    """Respell "1.234,5" as "1234.5". Any other text stays as it is."""
    numeral, marks = _numeral(text), decimal_marks(text)
    if len(marks) == 1 and text.count(min(marks)) == 1:  # a cell may show another mark than its file
        [decimal] = marks
    if numeral is None or decimal not in marks:
        return text
    digits = re.sub(rf"[^-+\d{decimal}]", "", numeral[1].replace("\u2212", "-"))
    return digits.replace(decimal, ".") + numeral[2]


def decimal_of(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that these cells prove, else the usual one. None when "1,234" could be either."""
    votes: Counter[str] = Counter()
    doubtful: set[str] = set()
    for cell in cells:
        if "." in cell or "," in cell:
            marks = decimal_marks(tidy(cell))
            votes.update(marks if len(marks) == 1 else ())
            doubtful.update(cell if len(marks) == 2 else ())
    if votes:
        return votes.most_common(1)[0][0]
    return None if "," in doubtful or (doubtful and delimiter == ";") else "."


def all_numbers(texts: Sequence[str], decimal: str = ".") -> Floats | None:
    """The cells, if all are plain numbers. orjson reads them as one array four times faster than `float`."""
    text = ",".join(texts) if decimal == "." else ";".join(texts).translate(_AS_DECIMAL_POINTS)
    if any(mark in text for mark in _IN_OTHER_JSON):
        return None
    try:
        values = orjson.loads(f"[{text}]")
    except orjson.JSONDecodeError:
        return None
    return np.fromiter(values, np.float64, len(values)) if len(values) == len(texts) else None


class Vocabulary(dict[str, int]):
    """Texts, numbered as they are first met."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]

    def numbers(self, texts: Iterable[str]) -> Ids:
        return np.fromiter(map(self.__getitem__, texts), np.int32)


class Labels(NamedTuple):
    """A column as names: row r says `names[codes[r]]`."""

    codes: Ids
    names: list[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        different = Vocabulary()
        return cls(different.numbers(texts), list(different))
