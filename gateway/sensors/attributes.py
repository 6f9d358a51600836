"""The attributes file: a CSV that gives items attributes of the owner's own, such as a price."""

import io
import re
from itertools import islice
from pathlib import Path

from gateway.config.ingest import OWN_ATTRIBUTES
from gateway.core import sheets
from gateway.core.items import Value
from gateway.core.sheets import file_error
from gateway.sensors.values import interpret

_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?")
_CURRENCY = re.compile(r"^([-+]?)[$€£¥]\s*(?=[-\d.])|(?<=\d)\s*[$€£¥]$")
_SAMPLE_LINES = 40
_LONGEST_WHOLE = 18  # digits that 64 bits hold

Row = tuple[int, list[str]]  # with its line number


def read_attributes(path: Path) -> dict[str, dict[str, Value]]:
    """The attributes file, by item name. A sensor's name stands for all of its items."""
    with sheets.explained(path):
        text = sheets.text_of(path.read_bytes())
        delimiter = sheets.delimiter_of(list(islice(io.StringIO(text), _SAMPLE_LINES))) or ","
        reader = sheets.read_rows(sheets.uncommented_lines(text), delimiter)
        rows = [(line, list(map(sheets.tidy, row))) for line, row in enumerate(reader, 1) if any(row)]
    header, key, body = _split(path, rows)
    cells = [_CURRENCY.sub(r"\1", cell) for _, row in body for at, cell in enumerate(row) if at != key]
    decimal = sheets.decimal_of(cells, delimiter)
    if decimal is None:
        raise file_error(path, "a number like 1,234 or 1.234 could be read two ways. Write 1234 or 1.2340.")
    listed: dict[str, dict[str, Value]] = {}
    for line, row in body:
        if any(cell for at, cell in enumerate(row) if at >= len(header) or (at > key and not header[at])):
            raise file_error(path, f"line {line} has a value under no column name. Quote text with a comma.")
        values = {
            name: _value(cell, decimal)
            for at, (name, cell) in enumerate(zip(header, row, strict=False))
            if name and at != key and interpret(cell) is not None
        }
        if listed.setdefault(row[key], values) != values:
            raise file_error(path, f"line {line} lists {row[key]!r} again, with other values.")
    if not listed:
        raise file_error(path, "it lists no item.")
    _check_kinds(path, listed)
    return listed


def _split(path: Path, rows: list[Row]) -> tuple[list[str], int, list[Row]]:
    """The header, the place of `item` in it, and the rows below."""
    for position, (_, header) in enumerate(rows):
        lowered = [name.lower() for name in header]
        if "item" in lowered:
            names = [name for name in header if name]
            if len(set(names)) < len(names):
                raise file_error(path, f"two columns are named {max(names, key=names.count)!r}.")
            if taken := OWN_ATTRIBUTES.intersection(names):
                raise file_error(
                    path, f"the gateway sets the attribute {min(taken)} itself. Rename that column."
                )
            key = lowered.index("item")
            body = [
                (line, row) for line, row in rows[position + 1 :] if row != header and row[key:][:1] > [""]
            ]
            return header, key, body
    raise file_error(path, 'no column is named "item". Start the file with a line like: item,price')


def _value(cell: str, decimal: str) -> Value:
    plain = sheets.plain_number(_CURRENCY.sub(r"\1", cell), decimal)
    if not _PLAIN_NUMBER.fullmatch(plain):
        return cell
    return int(plain) if plain.lstrip("+-").isdigit() and len(plain) <= _LONGEST_WHOLE else float(plain)


def _check_kinds(path: Path, listed: dict[str, dict[str, Value]]) -> None:
    """One misspelt number would otherwise drop out of every sum without a word."""
    columns: dict[str, list[tuple[str, Value]]] = {}
    for item, values in listed.items():
        for name, value in values.items():
            columns.setdefault(name, []).append((item, value))
    for name, column in columns.items():
        texts = [(item, value) for item, value in column if isinstance(value, str)]
        garbled = [(item, value) for item, value in texts if re.search(r"\d", value)]
        if garbled and 3 * len(texts) <= len(column):
            item, value = garbled[0]
            raise file_error(path, f"the {name} of {item!r} is {value!r}, but the others are numbers.")
