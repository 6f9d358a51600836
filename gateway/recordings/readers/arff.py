"""Weka's ARFF, dense or sparse. If its attributes only say present or absent, it holds baskets."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, takewhile
from pathlib import Path

from gateway.config import Config
from gateway.core import sheets
from gateway.core.sheets import file_error
from gateway.recordings.files import Files
from gateway.recordings.tabular.grid import tables_of, with_known_header
from gateway.recordings.tabular.table import Table, check_cells

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)\s*(?:\{(.*)\})?""")
_SPARSE_ENTRY = re.compile(r"""(\d{1,9})\s+('[^']*'|"[^"]*"|[^,}\s]+)""")


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    lines = (line for line in map(str.strip, files.lines(path)) if line and not line.startswith("%"))
    declarations = takewhile(lambda line: not line.lower().startswith("@data"), lines)
    with sheets.explained(path):
        attributes = [match.groups("") for match in map(_ATTRIBUTE.match, declarations) if match]
        if not attributes:
            raise file_error(path, "this ARFF file declares no @attribute.")
        names = [name.strip("'\"").replace("\\", "") for name, _ in attributes]
        choices = [_cells(listed) for _, listed in attributes]
        # What a sparse row leaves out is zero, or the first choice. A lone choice is never meant by that.
        left_out = [each[0] if len(each) > 1 else "?" if each else "0" for each in choices]
        rows = (_row(path, number, line, left_out) for number, line in enumerate(lines, 1))
        for table in tables_of(files, path, chain([names], rows), with_known_header(config.recordings)):
            is_tick = [len(each) == 1 for each in choices]
            table.layout = "one-hot" if 2 * sum(is_tick) > len(is_tick) else None
            yield table


def _cells(text: str) -> list[str]:
    cells = next(csv.reader([text], quotechar="'", escapechar="\\", skipinitialspace=True), [])
    return [cell.strip().strip('"') for cell in cells]


def _row(path: Path, number: int, line: str, left_out: list[str]) -> list[str]:
    if not line.startswith("{"):
        return _cells(line)
    check_cells(path, number * len(left_out))
    row = left_out.copy()
    for position, value in _SPARSE_ENTRY.findall(line):
        if int(position) >= len(row):
            raise file_error(path, f"row {number} of its data has attribute {position}, of only {len(row)}.")
        row[int(position)] = value.strip("'\"")
    return row
