"""Answers as data frames. Packed itemsets go from their arrays to Arrow's, with no object for each row."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, Literal

import numpy as np

from gateway.api.history import SensorSeries, columns_of
from gateway.api.mining import Itemset
from gateway.client.pages import PackedItemsets, collector_paused
from gateway.core.errors import GatewayError

Library = Literal["pandas", "polars", "arrow", "mlxtend"]

# The key under which each method's reply has its rows.
_ROWS = (
    "itemsets",
    "rules",
    "changes",
    "marks",
    "habits",
    "alerts",
    "series",
    "sensors",
    "items",
    "nodes",
    "counts",
)


def to_frame(answer: Mapping[str, Any] | Iterable[Mapping[str, Any]], library: Library = "pandas") -> Any:
    """A reply, or any rows such as those of `export`, as a table of that library.

    For "mlxtend", itemsets become a pandas frame of `support` and `itemsets`, for `association_rules`.
    """
    if library not in ("pandas", "polars", "arrow", "mlxtend"):
        raise GatewayError("bad_request", f"{library!r} is not pandas, polars, arrow or mlxtend.")
    reply = answer if isinstance(answer, Mapping) else {"items": answer}
    if not reply.get("complete", True):
        warnings.warn(f"The answer is incomplete. {reply.get('note', '')}", stacklevel=2)
    if library == "mlxtend":
        return _for_mlxtend(reply)
    table = _arrow_table(reply)
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    if library == "pandas":
        import pandas

        lists = {kind: pandas.ArrowDtype(kind) for kind in table.schema.types if kind.num_fields}
        return table.to_pandas(types_mapper=lists.get, use_threads=False)
    return table


def _arrow_table(reply: Mapping[str, Any]) -> Any:
    try:
        import pyarrow
    except ModuleNotFoundError:
        raise GatewayError(
            "unavailable", "A frame needs pyarrow, which comes with the `files` extra."
        ) from None

    key = next((key for key in _ROWS if key in reply and not isinstance(reply[key], int)), None)
    if key is None:
        raise GatewayError("bad_request", "This reply has no rows to put in a frame.")
    if key == "itemsets":
        return _itemsets(reply[key], reply["window"]["transactions"])
    if key == "counts":
        by_block = {"by_block": list(reply["by_block"])} if "by_block" in reply else {}
        return pyarrow.table({"count": reply[key], **by_block})
    if key == "series":
        return _readings(reply[key])
    rows = list(reply[key])
    names = dict.fromkeys(chain.from_iterable(rows))
    return pyarrow.table({name: _column([row.get(name) for row in rows]) for name in names})


def _column(values: list[Any]) -> Any:
    import pyarrow

    try:
        return pyarrow.array(values)
    except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError):  # as when some sensors have numbers and some words
        return pyarrow.array([None if value is None else str(value) for value in values])


def _readings(series: Iterable[SensorSeries]) -> Any:
    import pyarrow

    columns: dict[str, list[Any]] = defaultdict(list)
    for each in series:
        for name, values in columns_of(each).items():
            columns["state" if name == "word" else name] += values
    return pyarrow.table(columns)


def _itemsets(itemsets: PackedItemsets | list[Itemset], transactions: int) -> Any:
    import pyarrow

    if isinstance(itemsets, PackedItemsets):
        offsets = np.zeros(len(itemsets) + 1, np.int64)
        np.cumsum(itemsets.sizes, out=offsets[1:])
        names = pyarrow.array(itemsets.names, pyarrow.string())
        coded = pyarrow.DictionaryArray.from_arrays(np.asarray(itemsets.items), names, safe=False)
        items = pyarrow.LargeListArray.from_arrays(offsets, coded)
        counts = np.asarray(itemsets.counts).astype(np.int64)
    else:
        items = pyarrow.array([row["items"] for row in itemsets], pyarrow.large_list(pyarrow.string()))
        counts = np.array([row["count"] for row in itemsets], np.int64)
    return pyarrow.table({"items": items, "count": counts, "support": counts / max(transactions, 1)})


def _for_mlxtend(reply: Mapping[str, Any]) -> Any:
    import pandas

    if "itemsets" not in reply:
        raise GatewayError("bad_request", "mlxtend's columns are for the itemsets that `mine` returns.")
    counts, sets = [], []
    with collector_paused():
        for itemset in reply["itemsets"]:
            counts.append(itemset["count"])
            sets.append(frozenset(itemset["items"]))
    support = np.array(counts) / max(reply["window"]["transactions"], 1)
    return pandas.DataFrame({"support": support, "itemsets": pandas.Series(sets, dtype=object)})
