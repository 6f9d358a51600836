"""An Excel workbook's first sheet that holds a table, through openpyxl."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.core.sheets import file_error
from gateway.recordings.files import Files
from gateway.recordings.readers.basket_rules import are_baskets_in_cells
from gateway.recordings.tabular.grid import tables_of
from gateway.recordings.tabular.table import Table

# A workbook is zipped XML, of which openpyxl reads about 4 MB a second.
MAX_UNPACKED_MB = 100
MAX_SHEET_CELLS = 5_000_000  # counting the empty ones, which take no room in the file
_ROWS_JUDGED = 100


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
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
        first = list(islice(filter(any, _rows(path, sheet)), _ROWS_JUDGED))
        if len(first) < 2:
            continue
        settings = config.recordings
        if not settings.layout and are_baskets_in_cells([list(filter(None, row)) for row in first]):
            settings = settings.model_copy(update={"layout": "baskets"})
        try:
            tables = list(tables_of(files, path, _rows(path, sheet), settings))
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


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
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
