"""Text with a basket on each line: how it is told from a table, and how it is read."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile
from operator import not_
from pathlib import Path

import numpy as np

from gateway.config import Config
from gateway.core import sheets
from gateway.core.arrays import Ids, Ints, rows_of_sizes
from gateway.core.sheets import Vocabulary, file_error
from gateway.recordings import column_names as named
from gateway.recordings.baskets import BasketChunk
from gateway.recordings.files import MAX_LINE, Files, Head, line_too_long, open_unpacked

_MEASUREMENT = re.compile(
    r"\d+[-/.:]\d+[-/.:]\d|\d+[- ][A-Za-z]{3}[- ]\d\d|-?\d+[.,]\d+$|[12]\d{9}(\d{3}){0,3}$"
    r"|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$|.{0,30}\d{4}.{0,4} \d\d?:\d\d"
)
_DECIMAL_AT_END = re.compile(r"[,;\t]-?\d+\.\d+$")
_ID = re.compile(r"(\D*)(\d+):?")
PRINTED_LIST = re.compile(r"""\s*"?[\[{].*[\]}]"?\s*""")
_PADDING = ("NA", "NaN")  # what R and pandas fill short baskets with
LIST_MARKS = "[]{}'\" "  # around the items of a list that Python or R printed
_TITLE_ROWS = 5
_TITLE_SHOWN = 60
_LINE_END = "\n"
_LABEL = re.compile(r"^[A-Za-z]* ?\d+: ", re.MULTILINE)  # as in "T1: tea, jam"
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_SPMF_REMARK = re.compile(r"^[@%#].*\n?|[:|].*", re.MULTILINE)
_FIMI_CHUNK = 2 << 20
_MOST_DIGITS = 7  # a table with a place for each number then takes 40 MB at worst


def _split_lines(lines: list[str], head: Head) -> list[list[str]]:
    if head.delimiter is None:
        return list(map(str.split, lines))
    rows = list(sheets.read_rows(lines, head.delimiter))
    if head.is_wrapped:
        rows = list(sheets.read_rows(map("".join, rows), head.delimiter))
    return [list(map(str.strip, row)) for row in rows]


def _are_printed_lists(lines: list[str]) -> bool:
    return all(map(PRINTED_LIST.fullmatch, lines))


def _has_spmf_numbers(head: Head) -> bool:
    """Whether each line is like "3 5|12", with its time, or "3 5:30:10 20", with its utilities."""
    if all(re.fullmatch(r"[\d ]+\|\d+\s*", line) for line in head.lines):
        return any(" " in line.strip() for line in head.lines)
    parts = [line.split(":") for line in head.lines]
    is_spmf = all(len(each) == 3 and len(each[0].split()) == len(each[2].split()) for each in parts)
    return is_spmf and re.fullmatch(r"[\d\s:]+", "".join(head.lines)) is not None and " " in head.lines[0]


def holds_baskets(head: Head) -> bool:
    """Whether the lines are baskets, and not the rows of a table. The first rule that applies decides."""
    if head.suffix in (".basket", ".fimi") or head.lines[0].startswith(("@CONVERTED_FROM", "@ITEM=")):
        return True
    if all(map(_DECIMAL_AT_END.search, head.lines[len(head.lines) // 2 :])):  # the usual table, told quickly
        return False
    if _has_spmf_numbers(head):
        return True
    if all(line.split()[-2:] == ["-1", "-2"] for line in head.lines):
        raise file_error(head.path, "these are SPMF's sequences. Write one basket on each line.")
    try:
        rows = [row for row in _split_lines(head.lines, head) if any(row)]
    except csv.Error:  # the reader will say so, if it is still broken in the whole file
        return _are_printed_lists(head.lines)
    if len(rows) < 2:
        return bool(rows) and (head.suffix != ".csv" or all(map(_is_plainly_an_item, rows[0])))
    if _starts_with_dates(rows):
        return True
    if 3 * sum(any(_MEASUREMENT.match(cell.strip('"')) for cell in row) for row in rows) >= len(rows):
        return False
    first = rows[0]
    if len(first) > 1 and (first[0] in named.BASKET or first[-1] in named.ITEM_NAME):
        # Under a header such as TID,Items, rows that are wider than it hold a whole basket each.
        return named.are_places(first[1:]) or (len(first) == 2 and max(map(len, rows)) > 2)
    if is_item_rows(rows):
        return False
    is_grid = sheets.fill_a_grid(rows)
    if is_grid and all(map(str.isdigit, chain(*rows))):
        return False
    if head.delimiter is None and head.suffix != ".csv" and not is_grid:
        return True
    return _has_no_header(rows, head)


def _is_plainly_an_item(cell: str) -> bool:
    return cell.isdigit() or "=" in cell


def is_item_rows(rows: Sequence[Sequence[str]]) -> bool:
    """Two columns and no header: an id that stays for some rows, and a word."""
    if any(len(row) != 2 or not _ID.fullmatch(row[0]) or row[1].isdigit() for row in rows):
        return False
    ids = {row[0] for row in rows}
    return 1 < len(ids) < len(rows) and ids.isdisjoint(row[1] for row in rows)


def _has_no_header(rows: list[list[str]], head: Head) -> bool:
    """A table has rows of one width under a header, whose names are no items and do not come back."""
    names = [cell for cell in rows[0] if cell]
    body = [row for row in rows[1:] if row != rows[0] and any(row)]
    if all(map(_is_plainly_an_item, names)) or named.are_places(names):
        return True
    if any(cell in names for row in body for cell in row):
        return True
    # A spreadsheet pads short baskets to the longest, and so the first one too.
    widths = Counter(len(row) if rows[0][-1] else sum(map(bool, row)) for row in body)
    if not rows[0][0] and len(set(map(len, rows))) == 1:  # the index of a data frame
        return False
    if len(widths) > 1 and 3 * max(widths.values()) <= 2 * widths.total():
        return True
    if _words_change_columns(body):
        cause = "its first line could be a table's header or a basket like the others"
        raise file_error(head.path, f"{cause}. Say which with --layout wide or --layout baskets.")
    return False


def _words_change_columns(body: list[list[str]], *, may_repeat: bool = False) -> bool:
    """In a table a word keeps to its column, or else fills several cells of a row, as yes and no do."""
    body = [["" if cell in _PADDING else cell for cell in row] for row in body]
    filled = [list(filter(None, row)) for row in body]
    repeats = any(len(set(row)) < len(row) for row in filled)
    if (repeats and not may_repeat) or any(map(sheets.decimal_marks, chain(*filled))):
        return False
    places = Counter(word for word, _ in {(word, at) for row in body for at, word in enumerate(row) if word})
    return len(places) > 2 and 2 * sum(count > 1 for count in places.values()) > len(places)


def _starts_with_dates(rows: list[list[str]]) -> bool:
    """Whether each line is a date and then any number of items. In a log, words keep to their places."""
    items = [list(filter(None, row[1:])) for row in rows]
    are_dated = len(set(map(len, items))) > 2 and all(_MEASUREMENT.match(row[0]) for row in rows)
    return are_dated and _words_change_columns(items, may_repeat=True)


def _starts_with_ids(rows: Sequence[Sequence[str]]) -> bool:
    """Whether each line starts with its own number, such as 7 or T7, above items that are not like it."""
    ids = [_ID.fullmatch(row[0]) for row in rows if row]
    if len(ids) < 3 or not all(ids) or len({match[1] for match in ids if match}) > 1:
        return False
    numbers = [int(match[2][:18]) for match in ids if match]
    prefix = ids[0][1] if ids[0] else ""
    alike = (match and match[1] == prefix for row in rows for match in map(_ID.fullmatch, row[1:]))
    return numbers == sorted(set(numbers)) and not any(alike) and any(len(row) > 1 for row in rows)


def read_baskets(files: Files, path: Path, config: Config) -> Iterator[BasketChunk]:
    head = Head(path)
    if head.lines[0].startswith("@") or _has_spmf_numbers(head):
        yield from _read_spmf(files, path)
        return
    marks = LIST_MARKS if _are_printed_lists(head.lines[1:] or head.lines) else None
    with sheets.explained(path):
        titles, has_ids = _titles_and_ids(files, head, config.recordings.header_line)
        has_labels = not has_ids and all(map(_LABEL.match, head.lines))
        for text in files.text_chunks(path):
            if has_labels:
                text = _LABEL.sub("", text)
            if titles or sheets.may_have_comments(text):
                text, titles = "".join(sheets.without_comments(list(io.StringIO(text)))[titles:]), 0
            if head.delimiter and '"' in text and not marks:
                rows = _split_lines(text.split("\n"), head)
                yield _chunk_of_cells(
                    list(chain.from_iterable([*row, _LINE_END] for row in rows)), has_ids, marks
                )
            else:
                yield _chunk_of_text(text, head.delimiter, has_ids, marks)


def _titles_and_ids(files: Files, head: Head, header_line: int | None) -> tuple[int, bool]:
    """How many lines stand above the baskets, and whether each basket starts with an id."""
    lines = [line.replace('"', "") for line in sheets.without_comments(head.all_lines)]
    rows = [list(map(str.strip, line.split(head.delimiter))) for line in lines]
    titles = _count_titles(rows) if header_line is None else header_line
    header = rows[:titles][-1] if titles else []
    if titles and not _is_header(header):
        title = " ".join(next(filter(any, rows), [])).strip()[:_TITLE_SHOWN]
        files.warn(head.path, f"what stands above the first basket was left out ({title!r}).")
    baskets = list(filter(any, rows[titles:]))
    has_ids = _names_an_id_column(header) or _starts_with_ids(baskets) or _starts_with_dates(baskets)
    if has_ids:
        files.say("baskets, one on each line after its id or date (text)")
    return titles, has_ids


def _read_spmf(files: Files, path: Path) -> Iterator[BasketChunk]:
    """SPMF's files are FIMI's, with lines that name the numbers, and perhaps more after a colon or a bar."""
    names: dict[str, str] = {}
    files.say("baskets, one on each line (SPMF)")
    for text in files.text_chunks(path):
        names.update(_SPMF_NAME.findall(text))
        chunk = _chunk_of_text(_SPMF_REMARK.sub("", text), None)
        yield chunk._replace(names=[names.get(number, "").strip() or number for number in chunk.names])


def _chunk_of_text(
    text: str, delimiter: str | None, has_ids: bool = False, marks: str | None = None
) -> BasketChunk:
    """The text is split all at once, with a cell that stands for each line's end."""
    if delimiter is None:
        cells = f"{text}\n".replace("\0", "").replace("\n", " \0 ").split()
        return _chunk_of_cells(cells, has_ids, marks, line_end="\0")
    return _chunk_of_cells(
        f"{text}\n".replace("\n", f"{delimiter}{_LINE_END}{delimiter}").split(delimiter), has_ids, marks
    )


def _chunk_of_cells(
    cells: list[str], has_ids: bool, marks: str | None, line_end: str = _LINE_END
) -> BasketChunk:
    different = Vocabulary({line_end: 0})
    codes = different.numbers(cells)
    ends_line = codes == 0
    names = [name.strip(marks) for name in different]
    is_item = np.array([False, *(name != "" and name not in _PADDING for name in names[1:])])[codes]
    if has_ids:
        is_item &= ~np.concatenate(([True], ends_line[:-1]))
    sizes = np.diff(np.cumsum(is_item)[ends_line], prepend=0)
    items: Ids = codes[is_item]
    return BasketChunk(names, rows_of_sizes(sizes[sizes > 0], items))


def _names_an_id_column(header: list[str]) -> bool:
    """A data frame's index has no name."""
    return len(header) > 1 and (header[0] in named.BASKET or (not header[0] and _is_header(header)))


def _is_header(row: list[str]) -> bool:
    names = list(filter(None, row))
    lists_items = len(names) in (1, 2) and names[-1] in named.ITEM_NAME
    lists_items = lists_items and (len(row) == 1 or names[0] in named.BASKET)
    return lists_items or named.are_positions(names) or (len(names) > 2 and names[0] in named.BASKET)


def _count_titles(rows: list[list[str]]) -> int:
    """How many rows are not baskets: a header, words above numbers, or what the only gap sets apart."""
    filled = [list(filter(None, row)) for row in rows]
    for count in range(1, min(_TITLE_ROWS, len(rows) - 1) + 1):
        above, below = filled[:count], filled[count:]
        words, items = set(chain.from_iterable(above)), set(chain.from_iterable(below))
        are_numbers = all(map(str.isdigit, items))
        if named.are_positions(above[-1]):
            return 0 if are_numbers else count
        if named.are_places(above[-1]) or _is_header(above[-1]):
            return count
        if all(map(str.isdigit, words)) or not below[0]:
            continue
        set_apart = not above[-1] and len(below) > count and all(dropwhile(not_, reversed(below)))
        if (set_apart or are_numbers) and 2 * len(words & items) < len(words):
            return count
    return 0


def read_fimi(files: Files, path: Path, config: Config) -> Iterator[BasketChunk]:
    """Items that are numbers, read as arrays of bytes."""
    with open_unpacked(path) as file:
        while data := file.read(_FIMI_CHUNK):
            rest = file.readline(MAX_LINE)
            if len(rest) == MAX_LINE:
                raise line_too_long(path)
            data += rest
            yield _numbered_chunk(data) or _chunk_of_text(sheets.text_of(data), None)
            files.advance(len(data))


def _numbered_chunk(data: bytes) -> BasketChunk | None:
    """None unless every item is a short number with no leading zero."""
    if data.translate(None, b"0123456789 \t\r\n"):
        return None
    codes = np.frombuffer(b"\n" + (data if b"\n" in data else data.replace(b"\r", b"\n")) + b"\n", np.uint8)
    is_digit = codes >= ord("0")
    edges = np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1
    starts, stops = edges[::2], edges[1::2]
    lengths = (stops - starts).astype(np.int32)
    longest = int(lengths.max(initial=0))
    if not 0 < longest <= _MOST_DIGITS or np.any((codes[starts] == ord("0")) & (lengths > 1)):
        return None
    digits, numbers = codes - np.uint8(ord("0")), np.zeros(len(starts), np.int32)
    for place in range(longest):  # units, tens and so on
        numbers += digits.take(stops - (1 + place), mode="clip") * (lengths > place) * np.int32(10**place)
    sizes = np.diff(np.searchsorted(starts, np.flatnonzero(codes == ord("\n"))))
    names, items = _numbered_as_met(numbers)
    return BasketChunk(list(map(str, names.tolist())), rows_of_sizes(sizes[sizes > 0], items))


def _numbered_as_met(numbers: Ids) -> tuple[Ints, Ids]:
    """The different numbers in the order that they first occur, and each one's position among them."""
    table = np.full(numbers.max() + 1, len(numbers), np.int32)
    np.minimum.at(table, numbers, np.arange(len(numbers), dtype=np.int32))
    different = np.flatnonzero(table < len(numbers))
    different = different[np.argsort(table[different])]
    table[different] = np.arange(len(different))
    return different, table.take(numbers)
