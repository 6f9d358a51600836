"""What `gateway.load` is given from memory: a data frame, a matrix, or an iterable of baskets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from gateway.config.ingest import Recordings
from gateway.core.arrays import Bools, rows_of_sizes
from gateway.core.errors import GatewayError
from gateway.recordings.baskets import ONE_HOT, BasketChunk, chunk_of_lists
from gateway.recordings.files import Files
from gateway.recordings.formats.one_hot import rows_of_ticks

if TYPE_CHECKING:
    from gateway.recordings.table import Table

_BASKETS_A_CHUNK = 100_000


def read_in_memory(source: Any, settings: Recordings) -> tuple[Files, "list[BasketChunk] | Table"]:
    """What stands for the source in messages, and its baskets or its table."""
    if type(source).__name__ == "LazyFrame":
        source = source.collect()
    is_pandas = type(source).__module__.startswith("pandas") and hasattr(source, "columns")
    is_frame = hasattr(source, "columns") or hasattr(source, "schema")
    if is_pandas or (is_frame and hasattr(source, "__arrow_c_stream__")):
        files = Files.in_memory("the frame")
        return files, _read_frame(files, source, settings, is_pandas)
    if chunk := _one_hot_matrix(source, settings):
        files = Files.in_memory("the matrix")
        files.say(ONE_HOT)
        return files, [chunk]
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        wanted = "a path, a pandas, Polars or Arrow frame, a one-hot matrix, or an iterable of baskets"
        raise GatewayError("bad_input", f"A {type(source).__name__} cannot be read. Give {wanted}.")
    files = Files.in_memory("the baskets")
    files.how_read = "Read the baskets as they were given."
    return files, list(_chunks_of_baskets(iter(source)))


def _read_frame(
    files: Files, frame: Any, settings: Recordings, is_pandas: bool
) -> "list[BasketChunk] | Table":
    may_be_one_hot = settings.layout in (None, "one-hot") and not (
        settings.value_column or settings.time_column
    )
    if may_be_one_hot and (chunk := (_one_hot_pandas if is_pandas else _one_hot_arrow)(frame)):
        files.say(ONE_HOT)
        return [chunk]

    import pyarrow as pa

    from gateway.recordings.basket_tables import holds_only_counts
    from gateway.recordings.formats.arrow import table_of

    try:
        arrow = pa.Table.from_pandas(_fit_for_arrow(frame)) if is_pandas else pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise GatewayError("bad_input", f"The frame cannot be read: {error}.") from None
    table = table_of(files.path, arrow, settings)
    # A pandas index, as `crosstab` makes one, only names the baskets.
    index = list(map(str, frame.index.names)) if is_pandas and frame.index.is_unique else []
    counts = replace(
        table, layout="one-hot", columns=[each for each in table.columns if each.name not in index]
    )
    is_stated = settings.layout or settings.sensor_column or settings.basket_column
    if is_stated or not may_be_one_hot or not holds_only_counts(counts):
        return counts if settings.layout == "one-hot" else table
    files.warn(
        files.path, 'its numbers were read as counts of items. If they are readings, give layout="wide".'
    )
    return counts


def _fit_for_arrow(frame: Any) -> Any:
    """Arrow wants text for a name, and one plain type in a column, which may mix numbers and words."""
    from pandas.api.types import infer_dtype

    frame = frame.rename(columns=str)
    changed = {}
    for name, column in frame.items():
        kind = infer_dtype(getattr(column.dtype, "categories", column))
        if kind.startswith(("mixed", "interval", "period")):
            changed[name] = column.astype(object).map(_as_text_or_list, na_action="ignore")
    return frame.assign(**changed)


def _as_text_or_list(value: Any) -> str | list[str]:
    is_list = isinstance(value, list | tuple | set | frozenset | np.ndarray)
    return list(map(str, value)) if is_list else str(value)


def _one_hot_pandas(frame: Any) -> BasketChunk | None:
    """For a frame that has only booleans, or only 0 and 1, and no times."""
    dtypes = set(frame.dtypes)
    kinds = {each.kind or "O" for each in dtypes}
    if frame.empty or not kinds <= set("biuf") or getattr(frame.index.dtype, "kind", "") == "M":
        return None
    if kinds != {"b"} and not np.isin(frame.head().to_numpy(float, na_value=0), (0, 1)).all():
        return None
    # Only floats and pandas's own types can be missing, and looking for that takes longer than all the rest.
    if "f" not in kinds and all(isinstance(each, np.dtype) for each in dtypes):
        return _one_hot(frame.columns, frame.to_numpy())
    return _one_hot(frame.columns, frame.to_numpy(bool if kinds == {"b"} else float, na_value=False))


def _one_hot_arrow(frame: Any) -> BasketChunk | None:
    import pyarrow as pa

    if isinstance(frame, pa.RecordBatchReader):  # it can be read only once
        return None
    table = pa.table(frame)
    if not table.num_rows or not all(map(pa.types.is_boolean, table.schema.types)):
        return None
    cells = np.empty((table.num_columns, table.num_rows), bool)
    for row, column in zip(cells, table.columns, strict=True):
        row[:] = (column.fill_null(False) if column.null_count else column).to_numpy()
    return _one_hot(table.column_names, cells.T)


def _one_hot_matrix(matrix: Any, settings: Recordings) -> BasketChunk | None:
    """SciPy's sparse matrix, or NumPy's array of only 0 and 1. Its items are the numbers of its columns."""
    if hasattr(matrix, "tocsr") and matrix.ndim == 2:
        present = matrix.tocsr() > 0
        return BasketChunk(
            list(map(str, range(matrix.shape[1]))), rows_of_sizes(np.diff(present.indptr), present.indices)
        )
    is_numeric = isinstance(matrix, np.ndarray) and matrix.dtype.kind in "biuf"
    if not is_numeric or matrix.ndim != 2 or settings.layout == "baskets":
        return None
    cells = np.asarray(matrix)
    return _one_hot(range(matrix.shape[1]), cells > 0 if settings.layout == "one-hot" else cells)


def _one_hot(names: Iterable[object], cells: Any) -> BasketChunk | None:
    """None unless every cell is 0 or 1."""
    present: Bools = cells if cells.dtype == bool else cells == 1
    if present is not cells and np.count_nonzero(cells) != np.count_nonzero(present):
        return None
    return BasketChunk(list(map(str, names)), rows_of_ticks(present))


def _chunks_of_baskets(baskets: Iterator[Any]) -> Iterator[BasketChunk]:
    while some := list(islice(baskets, _BASKETS_A_CHUNK)):
        for kind in set(map(type, some)):
            if issubclass(kind, str | bytes) or not issubclass(kind, Iterable):
                example = "a list or a set of items, such as ['tea', 'jam']"
                raise GatewayError("bad_input", f"A basket is {example}, and not a {kind.__name__}.")
        some = [each if hasattr(each, "__len__") else list(each) for each in some]
        try:
            chunk = chunk_of_lists(some)
        except TypeError:
            raise GatewayError("bad_input", "An item is a name or a number, and not a list.") from None
        yield chunk
