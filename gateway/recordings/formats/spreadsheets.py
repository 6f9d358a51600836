"""CSV in its dialects, columns that are lined up with spaces, and Excel workbooks."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gateway.config import Config
from gateway.core import sheets
from gateway.core.errors import GatewayError
from gateway.core.sheets import file_error
from gateway.recordings import timestamps
from gateway.recordings.columns import is_data
from gateway.recordings.files import Files, Head
from gateway.recordings.table import Chunk, PlainLines, Table, chunks_of, tables_of

# A workbook is zipped XML, of which openpyxl reads about 4 MB a second.
MAX_UNPACKED_MB = 100
MAX_SHEET_CELLS = 5_000_000  # counting the empty ones, which take no room in the file
_ROWS_JUDGED = 100
_CHARACTERS_A_CHUNK = 1 << 16  # once split into cells, these still fit in the processor's cache

_TWO_NUMBERS = re.compile(r"[-\d.]+\s+[-\d.]+$")
_ALIGNED_CELL = re.compile(r"\S+(?: \S+)*")
_LOGGED_JSON = re.compile(r"""[^"]* '?\{"\w+":.*,"\w+":""")
_SEVERAL_NUMBERS = re.compile(r"(?<!\S)-?[\d.]+ -?(?!\d{3}\b)[\d.]+(?!\S)")
_DATE_AND_CLOCK = re.compile(r"(?<=\d) +(?=\d\d?:\d\d)|(?<=:\d\d) (?=[AP]M\b)")


def read_csv(files: Files, path: Path, config: Config) -> Iterator[Table]:
    head = Head(path)
    if all(_LOGGED_JSON.match(line) for line in head.lines[-2:]):
        cause = "this is a program's log, with JSON among other words"
        raise file_error(path, f"{cause}. Keep only the JSON, or save the messages with `gateway record`.")
    delimiter, texts = _delimiter_of(head), files.text_chunks(path, _CHARACTERS_A_CHUNK)
    lines = chain.from_iterable(map(sheets.uncommented_lines, texts))
    if delimiter is None:
        chunks = chunks_of(_spaced_rows(lines, head))
    elif head.is_wrapped:
        chunks = chunks_of(sheets.read_rows(map("".join, sheets.read_rows(lines, delimiter)), delimiter))
    elif delimiter == "\t" and _is_lined_up_with_tabs(head):
        chunks = chunks_of(list(filter(None, row)) for row in sheets.read_rows(lines, delimiter))
    else:
        chunks = _delimited_chunks(texts, delimiter)
    if config.recordings.header_line is None and (names := _commented_header(head, delimiter)):
        chunks = chain([[names]], chunks)
    comments = [line.strip("#/ \n") for line in head.all_lines if sheets.is_comment(line)]
    with sheets.explained(path):
        yield from tables_of(files, path, chunks, config.recordings, delimiter or ",", comments)


def _delimiter_of(head: Head) -> str | None:
    """None where white space sets the cells apart."""
    # A comma in a title or a remark does not make the rows comma-separated.
    last = head.lines[len(head.lines) // 2 :]
    if head.delimiter and any(head.delimiter in line for line in last) and not _mixes_tabs_and_spaces(head):
        return head.delimiter
    has_one_column = all(len(line.split()) < 3 for line in head.lines)
    has_one_column &= not all(map(_TWO_NUMBERS.match, last))
    return "," if head.suffix == ".csv" and has_one_column else None


def _delimited_chunks(texts: Iterator[str], delimiter: str) -> Iterator[Chunk]:
    for text in texts:
        if '"' in text or sheets.may_have_comments(text):
            # A quoted cell may go on past the end of this text.
            rest = texts if text.count('"') % 2 else ()
            lines = chain.from_iterable(map(sheets.uncommented_lines, chain([text], rest)))
            yield from chunks_of(sheets.read_rows(lines, delimiter))
        else:
            yield PlainLines(text, delimiter)


def _mixes_tabs_and_spaces(head: Head) -> bool:
    """With no header, more rows agree on their width if any white space parts cells than if only tabs do."""
    if head.delimiter != "\t" or not timestamps.is_date(head.lines[0].split()[0]):
        return False
    by_tabs, by_any = (
        Counter(len(line.strip("\n").split(mark)) for line in head.lines) for mark in ("\t", None)
    )
    return max(by_any.values()) > max(by_tabs.values())


def _is_lined_up_with_tabs(head: Head) -> bool:
    """The rows have more tabs than the header, but nine in ten have as many filled cells as it."""
    rows = [list(map(str.strip, line.strip().split("\t"))) for line in head.lines]
    header = sum(map(bool, rows[0]))
    lined_up = [row for row in rows if sum(map(bool, row)) == header]
    return len(lined_up[-1]) > len(rows[0]) and 10 * len(lined_up) >= 9 * len(rows)


def _commented_header(head: Head, delimiter: str | None) -> list[str] | None:
    """NumPy and gnuplot write the names as a comment, just above rows of data."""
    first_row = head.all_lines.index(head.lines[0])
    above = [line for line in head.all_lines[:first_row] if line.strip("# \n")]
    names = above[-1].lstrip("#/ ").strip().split(delimiter) if above else []
    cells = [cell.strip() for cell in head.lines[0].split(delimiter)]
    return names if len(names) == len(cells) > 1 and is_data(cells[0]) else None


def _spaced_rows(lines: Iterator[str], head: Head) -> Iterator[list[str]]:
    """Where two spaces or more part the names, a single space belongs to its cell."""
    last = head.lines[-1]
    first_row = next((at for at, line in enumerate(head.lines) if is_data(line.split()[0])), len(head.lines))
    named = [line for line in head.lines[:first_row] if any(map(str.isalpha, line))]
    header = max(named[-3:], key=lambda line: len(_ALIGNED_CELL.findall(line)), default="")
    spans = [cell.span() for cell in _ALIGNED_CELL.finditer(header)]
    widths = [len(_ALIGNED_CELL.findall(line)) for line in head.lines[first_row:]]
    is_crowded = any(
        _SEVERAL_NUMBERS.search(cell) and not timestamps.is_date(cell) for cell in _ALIGNED_CELL.findall(last)
    )
    if len(spans) > 1 and max(widths, default=0) == len(spans) and not is_crowded:
        return (_aligned_cells(line, spans) for line in lines)
    # One name may stand above both a date and its time of day.
    has_clock = any(map(timestamps.is_time_of_day, last.split()))
    if has_clock and named and len(named[-1].split()) < len(last.split()):
        return (
            [cell.replace("\0", " ").strip('"') for cell in _DATE_AND_CLOCK.sub("\0", line).split()]
            for line in lines
        )
    return sheets.read_rows((line.strip().replace("\t", " ") for line in lines), " ")


def _aligned_cells(line: str, spans: list[tuple[int, int]]) -> list[str]:
    """In a row with gaps, each cell belongs to the name that it stands nearest to."""
    cells = list(_ALIGNED_CELL.finditer(line))
    if len(cells) >= len(spans):
        return [cell[0] for cell in cells]
    row = [""] * len(spans)
    for cell in cells:
        distances = [max(start - cell.end(), cell.start() - stop) for start, stop in spans]
        row[distances.index(min(distances))] = cell[0]
    return row


def read_workbook(files: Files, path: Path, config: Config) -> Iterator[Table]:
    import openpyxl

    content = BytesIO(files.content(path))
    try:
        _check_archive(path, content)
        # It warns of styles and extensions that it leaves out, and none of them is data.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(content, True, data_only=True)) as book,
        ):
            tables = _first_tables(files, path, book.worksheets, config)
    except GatewayError:
        raise
    except Exception:  # openpyxl has no error class of its own, and lets those of zip and XML through
        raise file_error(path, "this workbook is damaged. Save it again, or as CSV.") from None
    files.advance(path.stat().st_size)
    yield from tables


def _check_archive(path: Path, content: BytesIO) -> None:
    """zipfile never unpacks more than a member's stated size, so the sum of those is a true bound."""
    with zipfile.ZipFile(content) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise file_error(
                path, "this is a zip file, and not an .xlsx workbook. Unpack it, or save it as CSV."
            )
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 10**6:
            cause = f"it unpacks to more than {MAX_UNPACKED_MB} MB, the limit for a workbook"
            raise file_error(path, f"{cause}. Save it as CSV.")


def _first_tables(files: Files, path: Path, sheets: list[Any], config: Config) -> list[Table]:
    """The first sheet with times, since a cover or a summary often comes before it. Else the first table."""
    found: dict[str, list[Table]] = {}
    refusal = None
    for sheet in sheets:
        first = list(islice(filter(any, _sheet_rows(path, sheet)), _ROWS_JUDGED))
        if len(first) < 2:
            continue
        settings = config.recordings
        if not settings.layout and _are_baskets([list(filter(None, row)) for row in first]):
            settings = settings.model_copy(update={"layout": "baskets"})
        try:
            tables = list(tables_of(files, path, chunks_of(_sheet_rows(path, sheet)), settings))
        except GatewayError as error:
            refusal = refusal or error
            continue
        if tables[0].times:
            found, refusal = {sheet.title: tables}, None
            break
        found[sheet.title] = tables
    if refusal or not found:
        raise refusal or file_error(path, "there is no data in it.")
    title, tables = next(iter(found.items()))
    if len(sheets) > 1:
        files.warn(path, f"only the sheet {title!r} was read, of {len(sheets)}.")
    return tables


def _are_baskets(rows: list[list[str]]) -> bool:
    """In a sheet: nothing is a number or a time, and the first row's words come back in other rows."""
    if any(map(is_data, chain(*rows))) or sheets.fill_a_grid(rows):
        return False
    names = set(filter(None, rows[0]))
    return any(not names.isdisjoint(row) and row != rows[0] for row in rows)


def _sheet_rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state them wrongly
    cells = 0
    for row in sheet.iter_rows(values_only=True):
        cells += len(row) or 1
        if cells > MAX_SHEET_CELLS:
            raise file_error(
                path, f"a sheet has more than {MAX_SHEET_CELLS:,} cells, the limit. Save it as CSV."
            )
        yield list(map(_as_text, row))


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        value += timedelta(milliseconds=500)  # a fraction of a day is seldom a whole second
        has_clock = bool(value.hour or value.minute or value.second)
        return value.isoformat(" ", "seconds") if has_clock else value.date().isoformat()
    return "" if value is None else str(value)
