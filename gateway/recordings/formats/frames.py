"""What `gateway.load` is given from memory: a pandas, Polars or Arrow frame, or an iterable of baskets."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from gateway.config.ingest import Recordings
from gateway.core.arrays import Bools
from gateway.core.errors import GatewayError
from gateway.recordings.baskets import Lot, lot_of_lists, rows_of_sizes
from gateway.recordings.files import Files

if TYPE_CHECKING:
    from gateway.recordings.table import Table

_BASKETS_A_LOT = 100_000


def read_in_memory(source: Any, settings: Recordings) -> tuple[Files, "list[Lot] | Table"]:
    """What stands for the source in messages, and its baskets or its table."""
    if type(source).__name__ == "LazyFrame":
        source = source.collect()
    is_pandas = type(source).__module__.startswith("pandas") and hasattr(source, "columns")
    is_frame = hasattr(source, "columns") or hasattr(source, "schema")
    if is_pandas or (is_frame and hasattr(source, "__arrow_c_stream__")):
        return _read_frame(source, settings, is_pandas)
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        wanted = "a path, a pandas, Polars or Arrow frame, or an iterable of baskets"
        raise GatewayError("bad_input", f"A {type(source).__name__} cannot be read. Give {wanted}.")
    files = Files.in_memory("the baskets")
    files.how_read = "Read the baskets as they were given."
    return files, list(_lots_of_baskets(iter(source)))


def _read_frame(frame: Any, settings: Recordings, is_pandas: bool) -> tuple[Files, "list[Lot] | Table"]:
    files = Files.in_memory("the frame")
    may_be_one_hot = settings.layout in (None, "one-hot") and not (
        settings.value_column or settings.time_column
    )
    ticks = (_ticks_of_pandas if is_pandas else _ticks_of_arrow)(frame) if may_be_one_hot else None
    if ticks is not None:
        files.say("one-hot baskets, an item in each column")
        return files, list(_lots_of_ticks(*ticks))

    import pyarrow as pa

    from gateway.recordings.formats.arrow import table_of

    try:
        arrow = pa.Table.from_pandas(_without_mixed_columns(frame)) if is_pandas else pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise GatewayError("bad_input", f"The frame cannot be read: {error}.") from None
    return files, table_of(files.path, arrow, settings)


def _without_mixed_columns(frame: Any) -> Any:
    """Arrow wants text for a name and one type in a column, which often has both numbers and words."""
    from pandas.api.types import infer_dtype

    frame = frame.rename(columns=str)
    objects = (name for name, kind in frame.dtypes.items() if kind == np.dtype(object))
    mixed = [name for name in objects if infer_dtype(frame[name]).startswith("mixed")]
    return frame.assign(**{name: frame[name].map(_as_text_or_list, na_action="ignore") for name in mixed})


def _as_text_or_list(value: object) -> str | list[str]:
    is_basket = isinstance(value, list | tuple | set | frozenset | np.ndarray)
    return list(map(str, value)) if is_basket and isinstance(value, Iterable) else str(value)


def _ticks_of_pandas(frame: Any) -> tuple[list[str], Bools] | None:
    """The names and the cells of a frame that has only booleans, or only 0 and 1, and no times."""
    kinds = {getattr(kind, "subtype", kind).kind for kind in set(frame.dtypes)}
    if frame.empty or not kinds <= set("biuf") or getattr(frame.index.dtype, "kind", "") == "M":
        return None
    # Only pandas's own types can be missing, and looking for that takes longer than all the rest.
    are_numpy = all(isinstance(kind, np.dtype) for kind in set(frame.dtypes))
    if kinds == {"b"}:
        cells = frame.to_numpy() if are_numpy else frame.to_numpy(bool, na_value=False)
        return list(map(str, frame.columns)), cells
    if not np.isin(frame.head().to_numpy(float, na_value=0), (0, 1)).all():
        return None
    plain = are_numpy and "f" not in kinds
    return _if_zeros_and_ones(frame.columns, frame.to_numpy() if plain else frame.to_numpy(float, na_value=0))


def _ticks_of_arrow(frame: Any) -> tuple[list[str], Bools] | None:
    import pyarrow as pa

    if isinstance(frame, pa.RecordBatchReader):  # it can be read only once
        return None
    table = pa.table(frame)
    if not table.num_rows or not all(map(pa.types.is_boolean, table.schema.types)):
        return None
    cells = np.empty((table.num_columns, table.num_rows), bool)
    for row, column in zip(cells, table.columns, strict=True):
        row[:] = (column.fill_null(False) if column.null_count else column).to_numpy()
    return table.column_names, cells.T


def _if_zeros_and_ones(names: Iterable[object], cells: Any) -> tuple[list[str], Bools] | None:
    ticks = cells == 1
    return (list(map(str, names)), ticks) if np.count_nonzero(cells) == np.count_nonzero(ticks) else None


def _lots_of_ticks(names: list[str], ticks: Bools) -> Iterator[Lot]:
    """The cells are scanned as they lie in memory, since turning a large frame costs more than the rest."""
    rows, columns = ticks.shape
    if ticks.flags.c_contiguous:
        baskets, items = np.divmod(np.flatnonzero(ticks), columns)
    else:
        items, baskets = np.divmod(np.flatnonzero(ticks.T), rows)
        items = np.sort(baskets * columns + items) % columns
    yield Lot(names, rows_of_sizes(np.bincount(baskets, minlength=rows), items.astype(np.int32)))


def _lots_of_baskets(baskets: Iterator[Any]) -> Iterator[Lot]:
    while some := list(islice(baskets, _BASKETS_A_LOT)):
        for kind in set(map(type, some)):
            if issubclass(kind, str | bytes) or not issubclass(kind, Iterable):
                example = "a list or a set of items, such as ['tea', 'jam']"
                raise GatewayError("bad_input", f"A basket is {example}, and not a {kind.__name__}.")
        some = [each if hasattr(each, "__len__") else list(each) for each in some]
        try:
            lot = lot_of_lists(some)
        except TypeError:
            raise GatewayError("bad_input", "An item is a name or a number, and not a list.") from None
        yield lot
