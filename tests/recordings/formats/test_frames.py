import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import SHOP, baskets_in, config_with, readings_in
from tests.recordings.reading import stamp
from tests.recordings.samples import (
    ITEMS,
    LISTS,
)

ONE_HOT = {item: [item in basket for basket in SHOP] for item in ITEMS}

ITEM_ROWS = {
    "order": [n for n, items in enumerate(LISTS) for _ in items],
    "item": [item for items in LISTS for item in items],
}

FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    "columns",
    [ONE_HOT, {item: list(map(int, cells)) for item, cells in ONE_HOT.items()}, ITEM_ROWS, {"items": LISTS}],
)
def test_a_frame_may_hold_baskets(frame, columns):
    assert baskets_in(frame(columns)) == SHOP


def test_baskets_in_memory_come_in_many_shapes():
    dense = pd.DataFrame(ONE_HOT)
    for source in (
        SHOP,
        (iter(items) for items in LISTS),
        pd.Series(LISTS),
        pl.Series(LISTS),
        pd.DataFrame([[*items, None, None][:3] for items in LISTS]),
        pd.DataFrame({"basket": SHOP}),
        pd.DataFrame(dense.to_numpy().copy(order="C"), columns=ITEMS, copy=False),
        dense.astype(pd.SparseDtype(bool, False)),
        dense.astype("boolean"),
        dense.astype(float),
        pl.DataFrame(ONE_HOT).lazy(),
    ):
        assert baskets_in(source) == SHOP


@pytest.mark.parametrize("source", [7, ["tea jam"], [[["tea"]]], {"tea": 1}, pd.DataFrame()])
def test_what_is_neither_frame_nor_baskets_is_refused(source):
    with pytest.raises(GatewayError):
        baskets_in(source)


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_may_be_wide_or_long(frame):
    times = pd.to_datetime([stamp(0), stamp(0), stamp(9)]).to_pydatetime().tolist()
    wide = frame({"time": times[1:], "t (°C)": [1.5, None], "door": ["open", "shut"]})
    assert readings_in(wide) == {"t (°C)": [(0, 1.5), (9, None)], "door": [(0, "open"), (9, "shut")]}
    long = frame({"time": times, "sensor": ["t", "door", "t"], "value": ["1.5", "open", "2"]})
    assert readings_in(long) == {"t": [(0, 1.5), (9, 2)], "door": [(0, "open")]}


def test_a_pandas_index_of_times_and_mixed_values_are_read():
    index = pd.to_datetime([stamp(0), stamp(9)], utc=True).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({"x": [1.5, "off"], "on": [True, False], "t": pd.array([21.3, 0], "float32")}, index)
    assert readings_in(frame, zone="Europe/Oslo") == {
        "x": [(0, 1.5), (9, "off")],
        "on": [(0, "true"), (9, "false")],
        "t": [(0, 21.3), (9, 0)],
    }


@pytest.mark.parametrize("padding", [None, float("nan"), pd.NA])
def test_padding_is_no_item(padding):
    assert baskets_in([[*items, padding, padding][:3] for items in LISTS]) == SHOP


@pytest.mark.parametrize("kind", [bool, int, float])
def test_a_one_hot_array_has_an_item_for_each_column(kind):
    cells = pd.DataFrame(ONE_HOT).to_numpy(kind)
    assert baskets_in(cells) == [{str(ITEMS.index(item)) for item in basket} for basket in SHOP]
    assert baskets_in(np.array([[3, 1], [0, 1]])) == [{"3", "1"}, {"0", "1"}]


def test_a_sparse_matrix_has_an_item_for_each_column():
    matrix = pytest.importorskip("scipy.sparse").coo_array([[0, 2, 1], [0, 0, 0], [1, 0, 0]])
    assert baskets_in(matrix) == [{"1", "2"}, set(), {"0"}]


@pytest.mark.parametrize("frame", FRAMES)
def test_counts_in_a_frame_are_items_unless_they_are_named_as_readings(frame):
    counts = frame({item: [3 * cell for cell in cells] for item, cells in ONE_HOT.items()})
    assert baskets_in(counts) == SHOP
    assert "counts of items" in open_recording(counts, config_with()).files.warnings[0]
    assert set(readings_in(counts, layout="wide")) == set(ITEMS)
    assert set(readings_in(frame({"humidity": [40, 0], "fan": [2, 0]}))) == {"humidity", "fan"}


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(ITEMS)])
def test_items_may_be_categories(kind):
    assert baskets_in(pl.DataFrame(ITEM_ROWS).cast({"item": kind})) == SHOP


def test_ranges_that_pandas_cut_are_states():
    frame = pd.DataFrame({"weight": pd.cut([5, 700], [0, 250, 1_000]), "shelf": ["top", "low"]})
    assert baskets_in(frame) == [{"weight=(0, 250]", "shelf=top"}, {"weight=(250, 1000]", "shelf=low"}]


def test_the_index_of_a_cross_table_is_no_item():
    rows = pd.concat([pd.DataFrame(ITEM_ROWS)] * 2, ignore_index=True)
    assert baskets_in(pd.crosstab(rows["order"].map("no. {}".format), rows["item"])) == SHOP
