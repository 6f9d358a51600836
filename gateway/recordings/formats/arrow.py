"""Parquet files and Arrow tables. Numbers and times stay arrays, and each different text is made once."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet, types

from gateway.config import Config
from gateway.config.ingest import Recordings
from gateway.core import sheets
from gateway.core.arrays import Floats, rows_of_sizes
from gateway.core.sheets import Labels, Vocabulary, file_error
from gateway.recordings.baskets import BasketChunk
from gateway.recordings.column_names import ITEM_NAME
from gateway.recordings.columns import TableColumn, unit_in_name
from gateway.recordings.files import Files
from gateway.recordings.header import distinct_names
from gateway.recordings.table import Table, check_cells
from gateway.recordings.time_columns import TimeColumns
from gateway.recordings.timestamps import Times, zone_named_in
from gateway.sensors.columns import BLANK, WORD, Cells
from gateway.sensors.values import LARGEST, LARGEST_WHOLE

MAX_UNPACKED_MB = 500
_FIRST_ROWS = 100
_ROWS_A_CHUNK = 50_000
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def table_of(path: Path, frame: pa.Table, settings: Recordings) -> Table:
    while any(map(types.is_struct, frame.schema.types)):
        frame = frame.flatten()
    if not frame.num_rows or not frame.num_columns:
        raise file_error(path, "there is no data in it.")
    # pandas gives this name to an index that has none.
    names = ["" if name.startswith("__index_level_") else sheets.tidy(name) for name in frame.column_names]
    table = Table(path, distinct_names(names), rows=frame.num_rows, decimal=settings.decimal or ".")
    try:
        kept = table.find_times([_texts(each[:_FIRST_ROWS]) for each in frame.columns], settings)
        for chosen, times in table.times.items():
            _add_times(times, frame, chosen)
        table.zone = zone_named_in(" ".join(table.time_names)) or table.zone
        lists = [at for at in kept if _holds_lists(frame.column(at))]
        if lists and (len(kept) <= 2 or names[lists[0]] in ITEM_NAME or settings.layout == "baskets"):
            table.baskets = _baskets(frame.column(lists[0]))
            kept.remove(lists[0])
        for at in kept:
            if _is_plain(frame.column(at)):
                table.columns.append(_column(table.names[at], frame.column(at)))
            else:
                table.unread[table.names[at]] = "a column of lists or bytes"
    except pa.ArrowException as error:
        raise file_error(path, f"a column cannot be read ({error}).") from None
    return table


def _to_numpy(column: pa.Array | pa.ChunkedArray, missing: float) -> Any:
    """pyarrow's own `to_numpy` imports pandas, which takes longer than reading most files."""
    column = column.fill_null(missing) if column.null_count else column
    return np.from_dlpack(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)


def _baskets(column: pa.ChunkedArray) -> BasketChunk:
    codes, names = _labels(compute.list_flatten(column))
    sizes = _to_numpy(compute.list_value_length(column), 0)
    return BasketChunk(names, rows_of_sizes(sizes, codes)).without_blanks()


def _holds_lists(column: pa.ChunkedArray) -> bool:
    is_list = types.is_list(column.type) or types.is_large_list(column.type)
    return bool(is_list and not types.is_floating(column.type.value_type))


def _is_plain(column: pa.ChunkedArray) -> bool:
    kind = column.type.value_type if types.is_dictionary(column.type) else column.type
    return not (types.is_nested(kind) or types.is_binary(kind) or types.is_large_binary(kind))


def _labels(column: pa.ChunkedArray) -> Labels:
    """A missing value has the label ""."""
    if not types.is_dictionary(column.type):
        column = column.cast(pa.large_string()).dictionary_encode()
    encoded, names = column.combine_chunks(), Vocabulary({"": 0})
    texts = encoded.dictionary.cast(pa.large_string()).to_pylist()
    numbered = names.numbers(sheets.tidy(text or "") for text in [*texts, ""])
    return Labels(numbered[_to_numpy(encoded.indices.cast(pa.int32()), -1)], list(names))


def _texts(column: pa.ChunkedArray) -> list[str]:
    if not _is_plain(column):
        return [""] * len(column)
    if types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("s"), safe=False)
    codes, names = _labels(column)
    return [names[code] for code in codes.tolist()]


def _is_number(kind: pa.DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _floats(column: pa.ChunkedArray) -> Floats:
    if types.is_float32(column.type):  # 21.3 would become 21.299999237
        column = column.cast(pa.string())
    numbers: Floats = _to_numpy(column.cast(pa.float64(), safe=False), math.nan)
    return numbers


def _column(name: str, column: pa.ChunkedArray) -> TableColumn:
    if _is_number(column.type):
        numbers = _floats(column)
        # A long id would lose digits as a float.
        if not (types.is_integer(column.type) and np.nan_to_num(np.abs(numbers)).max() > LARGEST_WHOLE):
            numbers = np.where(np.abs(numbers) < LARGEST, numbers, np.where(np.isnan(numbers), BLANK, np.nan))
            return TableColumn(name, Cells(numbers, None), [], unit_in_name(name))
    codes, texts = _labels(column)
    cells = Cells(np.where(codes > 0, WORD, BLANK), np.maximum(codes - 1, 0))
    return TableColumn(name, cells, texts[1:], unit_in_name(name))


def _add_times(times: Times, frame: pa.Table, chosen: TimeColumns) -> None:
    column = frame.column(chosen.columns[0])
    if chosen.template == "{}" and types.is_timestamp(column.type):
        clock = _floats(column.cast(pa.int64())) / _TICKS_A_SECOND[column.type.unit]
        times.add_clock(clock, 0 if column.type.tz else math.nan)
    elif not (chosen.template == "{}" and _is_number(column.type) and times.add_unix(_floats(column))):
        for start in range(0, frame.num_rows, _ROWS_A_CHUNK):
            part = frame.slice(start, _ROWS_A_CHUNK)
            columns = [_texts(each) if at in chosen.columns else [] for at, each in enumerate(part.columns)]
            times.add(chosen.cells(columns))


def read_parquet(files: Files, path: Path, config: Config) -> Iterator[Table]:
    try:
        # Python opens the file, or pyarrow might take its name for an address.
        with path.open("rb") as file:
            metadata = parquet.read_metadata(file)
            _check_size(path, parquet.ParquetFile(file, metadata=metadata))
            # Kept as a dictionary, one long text that fills a column is held once.
            texts = [each.path for each in metadata.schema if each.physical_type == "BYTE_ARRAY"]
            opened = parquet.ParquetFile(file, metadata=metadata, read_dictionary=texts)
            frame = opened.read(use_threads=False)
        frame.validate(full=True)
    except (pa.ArrowException, OSError, ValueError, KeyError):
        raise file_error(path, "this Parquet file is damaged, cut short or packed. Write it again.") from None
    files.advance(path.stat().st_size)
    yield table_of(path, frame, config.recordings)


def _check_size(path: Path, opened: parquet.ParquetFile) -> None:
    metadata = opened.metadata
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    cells = sum(group.num_rows for group in groups) * metadata.num_columns
    check_cells(path, cells)
    if sum(group.total_byte_size for group in groups) > MAX_UNPACKED_MB * 10**6:
        cause = f"it unpacks to more than {MAX_UNPACKED_MB} MB, the limit for Parquet"
        raise file_error(path, f"{cause}. Export a shorter period.")
    for at, column in enumerate(metadata.schema):
        if column.max_repetition_level:  # lists, whose items count too
            # A scan keeps nothing, and raises an error for damage at which `group.column` ends the process.
            opened.reader.scan_contents([at])
            cells += sum(group.column(at).num_values for group in groups)
            check_cells(path, cells)
