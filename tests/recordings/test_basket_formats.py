import random
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gateway.core.errors import GatewayError
from tests.recordings.decoding import SHOP, baskets_in, readings_in
from tests.recordings.reading import stamp, write

ITEMS = ["tea", "jam", "oats", "figs"]
LISTS = [sorted(basket, key=ITEMS.index) for basket in SHOP]


def each_basket(line):
    return "".join(line(n, items) + "\n" for n, items in enumerate(LISTS, 1))


def each_item(template):
    return each_basket(lambda n, items: "\n".join(template.format(n=n, item=item) for item in items))


def ticks(yes, no, before=""):
    return each_basket(lambda n, items: before.format(n) + ",".join(yes if i in items else no for i in ITEMS))


def padded(items):
    return ",".join([*items, "", ""][:3])


def arff(choices):
    return "% shop\n@RELATION shop\n" + "".join(f"@attribute '{i}' {choices}\n" for i in ITEMS) + "@data\n"


def sparse(value):
    return each_basket(lambda n, items: "{" + ", ".join(f"{ITEMS.index(i)} {value}" for i in items) + "}")


FORMATS = {
    "a row an item": "order_id,item\n" + each_item("{n},{item}"),
    "with no header": each_item("{n},{item}"),
    "a till's": "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
    + each_item("C{n},X{item},{item},2,2026-03-13 09:0{n},2.55,17"),
    "a bakery's": "Date,Time,Transaction,Item\n" + each_item("2026-03-13,09:00:0{n},{n},{item}"),
    "by member and day": "Member_number,Date,itemDescription\n" + each_item("7,2026-03-1{n},{item}"),
    "quoted": each_basket(lambda n, items: f'"{",".join(items)}"'),
    "each quoted": each_basket(lambda n, items: ",".join(f'"{item}"' for item in items)),
    "id and quoted": "TID,Items\n" + each_basket(lambda n, items: f'{n},"{", ".join(items)}"'),
    "id and list": "id,items\n" + each_basket(lambda n, items: f'{n},"{items}"'),
    "id and spaces": "TID,Items\n" + each_basket(lambda n, items: f"{n},{' '.join(items)}"),
    "arules": '"","items"\n' + each_basket(lambda n, items: f'"{n}","{{{",".join(items)}}}"'),
    "id first": each_basket(lambda n, items: f"T{n}00,{','.join(items)}"),
    "id first, header": "TID,Items\n" + each_basket(lambda n, items: f"{n},{','.join(items)}"),
    "id and places": "Transaction,Item1,Item2,Item3\n" + each_basket(lambda n, items: f"{n},{padded(items)}"),
    "printed lists": each_basket(lambda n, items: str(items)),
    "json lists": each_basket(lambda n, items: str(items).replace("'", '"')),
    "json records": each_basket(lambda n, items: str({"id": n, "items": items}).replace("'", '"')),
    "pandas": "0,1,2\n" + each_basket(lambda n, items: padded(items)),
    "pandas, index": ",0,1,2\n" + each_basket(lambda n, items: f"{n - 1},{padded(items)}"),
    "one-hot": ",tea,jam,oats,figs\n" + ticks("True", "False", "{},"),
    "one-hot, numbers": "tea,jam,oats,figs\n" + ticks("1", "0"),
    "one-hot, floats": "TransactionID,tea,jam,oats,figs\n" + ticks("1.0", "0.0", "{},"),
    "counts": "InvoiceNo,tea,jam,oats,figs\n" + ticks("3", "0", "50{},"),
    "sizes and places": "Item(s),Item 1,Item 2,Item 3\n" + each_basket(lambda n, i: f"{len(i)},{padded(i)}"),
    "one-hot, blanks": "tea,jam,oats,figs\n" + ticks("x", ""),
    "arff": arff("{ t}") + ticks("t", "?"),
    "arff, binary": arff("{0,1}") + ticks("1", "0"),
    "arff, yes and no": arff("{yes,no}") + ticks("yes", "no"),
    "arff, sparse": arff("{f,t}") + sparse("t"),
    "spmf": "@CONVERTED_FROM_TEXT\n"
    + "".join(f"@ITEM={n}={item}\n" for n, item in enumerate(ITEMS))
    + each_basket(lambda n, items: " ".join(str(ITEMS.index(item)) for item in items)),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_way_to_write_baskets_gives_the_same_ones(tmp_path, kind):
    assert baskets_in(write(tmp_path, FORMATS[kind])) == SHOP


@pytest.mark.parametrize(
    ("text", "layouts"),
    [
        ("ham,rye\ntea,jam\njam,tea\nfigs,tea\njam,figs\n", ("wide", "baskets")),
        ("who,what\n1,tea\n1,jam\n2,tea\n", ("item-rows", "wide")),
    ],
)
def test_two_plausible_readings_are_both_named_and_can_be_chosen(tmp_path, text, layouts):
    path = write(tmp_path, text)
    with pytest.raises(GatewayError, match="--layout {} or --layout {}".format(*layouts)):
        baskets_in(path)
    first, second = (baskets_in(path, layout=layout) for layout in layouts)
    assert first != second


def test_numbered_items_read_as_arrays_agree_with_splitting_the_lines(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.recordings.formats.fimi._CHUNK", 40)
    generator = random.Random(5)
    pieces = ["0", "7", "10", "345", "9999", " ", " ", " ", "\t", "\n", "\n", "\r\n"]
    for _ in range(60):
        text = "1 " + "".join(generator.choices(pieces, k=60))
        expected = [set(line.split()) for line in text.splitlines() if line.split()]
        assert baskets_in(write(tmp_path, text, "a.dat")) == expected


def test_spmf_utilities_are_no_items_and_its_sequences_are_refused(tmp_path):
    assert baskets_in(write(tmp_path, "3 5:30:10 20\n5:4:4\n", "a.txt")) == [{"3", "5"}, {"5"}]
    with pytest.raises(GatewayError, match="sequences"):
        baskets_in(write(tmp_path, "1 2 -1 3 -1 -2\n4 -1 -2\n", "a.txt"))


def test_a_basket_file_imports_no_other_reader(tmp_path):
    program = (
        "import sys; from gateway.config import Config; from gateway.recordings import open_recording;"
        "list(open_recording(sys.argv[1], Config()).batches()); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, write(tmp_path, "1 2\n2 3\n", "a.dat")]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "gateway.recordings.formats.fimi" in loaded
    assert not loaded & {
        "charset_normalizer",
        "clevercsv",
        "pyarrow",
        "openpyxl",
        "sqlite3",
        "gateway.recordings.table",
    }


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
