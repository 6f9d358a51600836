"""Whether lines of text are baskets or the rows of a table. The first rule that applies decides."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings.readers.head import Head, fill_a_grid
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.header import is_data

_MEASUREMENT = re.compile(
    r"\d+[-/.:]\d+[-/.:]\d|\d+[- ][A-Za-z]{3}[- ]\d\d|-?\d+[.,]\d+$|[12]\d{9}(\d{3}){0,3}$"
    r"|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$|.{0,30}\d{4}.{0,4} \d\d?:\d\d"
)
_ID = re.compile(r"(\D*)(\d+):?")
PRINTED_LIST = re.compile(r"""\s*"?[\[{].*[\]}]"?\s*""")
PADDING = ("NA", "NaN")  # what R and pandas fill short baskets with
LIST_MARKS = "[]{}'\" "  # around the items of a list that Python or R printed


def split_lines(lines: list[str], head: Head) -> list[list[str]]:
    if head.delimiter is None:
        return list(map(str.split, lines))
    rows = list(sheets.read_rows(lines, head.delimiter))
    if head.is_wrapped:
        rows = list(sheets.read_rows(map("".join, rows), head.delimiter))
    return [list(map(str.strip, row)) for row in rows]


def are_printed_lists(lines: list[str]) -> bool:
    return all(map(PRINTED_LIST.fullmatch, lines))


def has_spmf_numbers(head: Head) -> bool:
    """Whether each line is like "3 5|12", with its turn, or "3 5:30:10 20", with its items' worth."""
    if all(re.fullmatch(r"[\d ]+\|\d+\s*", line) for line in head.lines):
        return any(" " in line.strip() for line in head.lines)
    parts = [line.split(":") for line in head.lines]
    is_spmf = all(len(each) == 3 and len(each[0].split()) == len(each[2].split()) for each in parts)
    return is_spmf and re.fullmatch(r"[\d\s:]+", "".join(head.lines)) is not None and " " in head.lines[0]


def holds_baskets(head: Head) -> bool:
    if head.suffix in (".basket", ".fimi") or head.lines[0].startswith(("@CONVERTED_FROM", "@ITEM=")):
        return True
    if has_spmf_numbers(head):
        return True
    if all(line.split()[-2:] == ["-1", "-2"] for line in head.lines):
        raise file_error(head.path, "these are SPMF's sequences. Write one basket on each line.")
    try:
        rows = [row for row in split_lines(head.lines, head) if any(row)]
    except csv.Error:  # the reader will say so, if it is still broken in the whole file
        return are_printed_lists(head.lines)
    if len(rows) < 2:
        return bool(rows) and (head.suffix != ".csv" or all(map(_is_plainly_an_item, rows[0])))
    if starts_with_dates(rows):
        return True
    if 3 * sum(any(_MEASUREMENT.match(cell.strip('"')) for cell in row) for row in rows) >= len(rows):
        return False
    first = rows[0]
    if len(first) > 1 and (first[0] in named.BASKET or first[-1] in named.ITEM_NAME):
        # Under a header such as TID,Items, rows that are wider than it hold a whole basket each.
        return named.are_places(first[1:]) or (len(first) == 2 and max(map(len, rows)) > 2)
    if is_item_rows(rows):
        return False
    is_grid = fill_a_grid(rows)
    if is_grid and all(map(str.isdigit, chain(*rows))):
        return False
    if head.delimiter is None and head.suffix != ".csv" and not is_grid:
        return True
    return _has_no_header(rows, head)


def are_baskets_in_cells(rows: list[list[str]]) -> bool:
    """In a sheet: nothing is a number or a time, and the first row's words come back in other rows."""
    if any(map(is_data, chain(*rows))) or fill_a_grid(rows):
        return False
    names = set(filter(None, rows[0]))
    return any(not names.isdisjoint(row) and row != rows[0] for row in rows)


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
    if _words_wander(body):
        cause = "its first line could be a table's header or a basket like the others"
        raise file_error(head.path, f"{cause}. Say which with --layout wide or --layout baskets.")
    return False


def _words_wander(body: list[list[str]], *, may_repeat: bool = False) -> bool:
    """In a table a word keeps to its column, or else fills several cells of a row, as yes and no do."""
    body = [["" if cell in PADDING else cell for cell in row] for row in body]
    filled = [list(filter(None, row)) for row in body]
    if (not may_repeat and any(len(set(row)) < len(row) for row in filled)) or any(
        map(sheets.decimal_marks, chain(*filled))
    ):
        return False
    places = Counter(word for word, _ in {(word, at) for row in body for at, word in enumerate(row) if word})
    return len(places) > 2 and 2 * sum(count > 1 for count in places.values()) > len(places)


def starts_with_dates(rows: list[list[str]]) -> bool:
    """Whether each line is a date and then any number of items. In a log, words keep to their places."""
    items = [list(filter(None, row[1:])) for row in rows]
    are_dated = len(set(map(len, items))) > 2 and all(_MEASUREMENT.match(row[0]) for row in rows)
    return are_dated and _words_wander(items, may_repeat=True)


def starts_with_ids(rows: Sequence[Sequence[str]]) -> bool:
    """Whether each line starts with its own number, such as 7 or T7, above items that are not like it."""
    ids = [_ID.fullmatch(row[0]) for row in rows if row]
    if len(ids) < 3 or not all(ids) or len({match[1] for match in ids if match}) > 1:
        return False
    numbers = [int(match[2][:18]) for match in ids if match]
    prefix = ids[0][1] if ids[0] else ""
    alike = (match and match[1] == prefix for row in rows for match in map(_ID.fullmatch, row[1:]))
    return numbers == sorted(set(numbers)) and not any(alike) and any(len(row) > 1 for row in rows)
