"""Parquet files, through pyarrow."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from gateway.config import Config
from gateway.core.sheets import file_error
from gateway.recordings.files import Files
from gateway.recordings.readers.arrow import table_of
from gateway.recordings.tabular.table import Table, check_cells

MAX_UNPACKED_MB = 500


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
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
