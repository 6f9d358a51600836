"""A basket of named items on each line, with the titles, headers and ids that tools put around them."""

import io
import re
from collections.abc import Iterator
from itertools import chain, dropwhile
from operator import not_
from pathlib import Path

import numpy as np

from gateway.config import Config
from gateway.core import sheets
from gateway.core.arrays import Ids
from gateway.recordings.baskets import Lot, rows_of_sizes
from gateway.recordings.columns import Vocabulary
from gateway.recordings.files import Files
from gateway.recordings.readers.basket_rules import (
    LIST_MARKS,
    PADDING,
    are_printed_lists,
    has_spmf_numbers,
    split_lines,
    starts_with_dates,
    starts_with_ids,
)
from gateway.recordings.readers.head import Head
from gateway.recordings.tabular import column_names as named

_TITLE_ROWS = 5
_TITLE_SHOWN = 60
_LINE_END = "\n"
_LABEL = re.compile(r"^[A-Za-z]* ?\d+: ", re.MULTILINE)  # as in "T1: tea, jam"
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_SPMF_REMARK = re.compile(r"^[@%#].*\n?|[:|].*", re.MULTILINE)


def read(files: Files, path: Path, config: Config) -> Iterator[Lot]:
    head = Head(path)
    if head.lines[0].startswith("@") or has_spmf_numbers(head):
        yield from _read_spmf(files, path)
        return
    marks = LIST_MARKS if are_printed_lists(head.lines[1:] or head.lines) else None
    with sheets.explained(path):
        titles, has_ids = _surroundings(files, head, config.recordings.header_line)
        has_labels = not has_ids and all(map(_LABEL.match, head.lines))
        for text in files.text_chunks(path):
            if has_labels:
                text = _LABEL.sub("", text)
            if titles or sheets.may_have_comments(text):
                text, titles = "".join(sheets.without_comments(list(io.StringIO(text)))[titles:]), 0
            if head.delimiter and '"' in text and not marks:
                rows = split_lines(text.split("\n"), head)
                yield _lot(list(chain.from_iterable([*row, _LINE_END] for row in rows)), has_ids, marks)
            else:
                yield lot_of_text(text, head.delimiter, has_ids, marks)


def _surroundings(files: Files, head: Head, header_line: int | None) -> tuple[int, bool]:
    """How many lines stand above the baskets, and whether each basket starts with an id."""
    lines = [line.replace('"', "") for line in sheets.without_comments(head.all_lines)]
    rows = [list(map(str.strip, line.split(head.delimiter))) for line in lines]
    titles = _count_titles(rows) if header_line is None else header_line
    header = rows[:titles][-1] if titles else []
    if titles and not _is_header(header):
        title = " ".join(next(filter(any, rows), [])).strip()[:_TITLE_SHOWN]
        files.warn(head.path, f"what stands above the first basket was left out ({title!r}).")
    baskets = list(filter(any, rows[titles:]))
    has_ids = _heads_ids(header) or starts_with_ids(baskets) or starts_with_dates(baskets)
    if has_ids:
        files.say("baskets, one on each line after its id or date (text)")
    return titles, has_ids


def _read_spmf(files: Files, path: Path) -> Iterator[Lot]:
    """SPMF's files are FIMI's, with lines that name the numbers, and perhaps more after a colon or a bar."""
    names: dict[str, str] = {}
    files.say("baskets, one on each line (SPMF)")
    for text in files.text_chunks(path):
        names.update(_SPMF_NAME.findall(text))
        lot = lot_of_text(_SPMF_REMARK.sub("", text), None)
        yield lot._replace(names=[names.get(number, "").strip() or number for number in lot.names])


def lot_of_text(text: str, delimiter: str | None, has_ids: bool = False, marks: str | None = None) -> Lot:
    """The text is split all at once, with a cell that stands for each line's end."""
    if delimiter is None:
        cells = f"{text}\n".replace("\0", "").replace("\n", " \0 ").split()
        return _lot(cells, has_ids, marks, line_end="\0")
    return _lot(
        f"{text}\n".replace("\n", f"{delimiter}{_LINE_END}{delimiter}").split(delimiter), has_ids, marks
    )


def _lot(cells: list[str], has_ids: bool, marks: str | None, line_end: str = _LINE_END) -> Lot:
    different = Vocabulary({line_end: 0})
    codes = different.numbers(cells)
    ends_line = codes == 0
    names = [name.strip(marks) for name in different]
    is_item = np.array([False, *(name != "" and name not in PADDING for name in names[1:])])[codes]
    if has_ids:
        is_item &= ~np.concatenate(([True], ends_line[:-1]))
    sizes = np.diff(np.cumsum(is_item)[ends_line], prepend=0)
    items: Ids = codes[is_item]
    return Lot(names, rows_of_sizes(sizes[sizes > 0], items))


def _heads_ids(header: list[str]) -> bool:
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
