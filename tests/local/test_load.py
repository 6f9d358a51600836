import json
import random
import subprocess
import sys

import numpy as np
import pytest

import gateway
from gateway.window import Window
from tests import oracle
from tests.mining.streams import dense

BASKETS = [["milk", "bread"], ["milk", "eggs", "bread"], ["eggs"], ["milk"]]
TOGETHER = [
    {"items": ["milk"], "count": 3},
    {"items": ["bread"], "count": 2},
    {"items": ["eggs"], "count": 2},
    {"items": ["bread", "milk"], "count": 2},
]
ONE_HOT = {name: [name in basket for basket in BASKETS] for name in ("milk", "bread", "eggs")}


def test_importing_the_package_or_its_client_does_not_load_numpy():
    program = "import sys, gateway; gateway.Client; gateway.GatewayError; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
    assert all(getattr(gateway, name) for name in gateway.__all__)


def test_baskets_from_a_generator_or_a_file(tmp_path):
    (tmp_path / "shop.txt").write_text("".join(" ".join(basket) + "\n" for basket in BASKETS))
    for source in (iter(BASKETS), str(tmp_path / "shop.txt")):
        shop = gateway.load(source)
        assert json.loads(json.dumps(shop.mine(min_count=2)))["itemsets"] == TOGETHER
        assert shop.count([["milk", "eggs"]])["counts"] == [1]
        assert [row["items"] for row in shop.export()] == list(map(sorted, BASKETS))


@pytest.mark.parametrize(
    ("library", "make"), [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")]
)
def test_a_one_hot_frame_in_and_a_frame_out(library, make):
    pyarrow = pytest.importorskip("pyarrow")
    given = getattr(pytest.importorskip(library), make)(ONE_HOT)
    frame = gateway.load(given).frequent_itemsets(min_support=0.5, library=library.removeprefix("py"))
    assert type(frame) is type(given)
    assert [list(items) for items in pyarrow.table(frame)["items"].to_pylist()] == [
        r["items"] for r in TOGETHER
    ]
    assert pyarrow.table(frame)["support"].to_pylist() == [0.75, 0.5, 0.5, 0.5]


@pytest.mark.filterwarnings("ignore::RuntimeWarning:mlxtend")
def test_mlxtend_finds_our_rules_in_our_itemsets():
    mlxtend = pytest.importorskip("mlxtend.frequent_patterns")
    data = gateway.load([row for row in dense(random.Random(5)) if row])
    theirs = mlxtend.association_rules(
        data.frequent_itemsets(min_count=2, library="mlxtend"), min_threshold=0.613
    )
    ours = data.rules(raw=True, min_count=2, min_confidence=0.613, limit=gateway.ALL)["rules"]
    assert len(ours) > 10
    assert {(frozenset(rule["if"]), frozenset(rule["then"])): rule["lift"] for rule in ours} == pytest.approx(
        {
            (row.antecedents, row.consequents): row.lift
            for row in theirs.itertuples()
            if len(row.consequents) == 1
        }
    )


def test_parameters_may_be_numpy_numbers_sets_and_datetimes():
    pandas = pytest.importorskip("pandas")
    times = pandas.date_range("2026-03-01", periods=60, freq="min", tz="UTC")
    home = gateway.load(pandas.DataFrame({"time": times, "door": ["open", "closed", "closed"] * 20}))
    since = times[30].to_pydatetime()
    assert home.count([{"door=open"}], since=since)["counts"] == [10]
    assert home.mine(min_count=np.int64(40))["min_count"] == 40
    assert "the recording, which runs from 2026-0" in home.mine(top=1, until="2020-01-01")["note"]


def test_other_replies_as_frames():
    pytest.importorskip("pyarrow")
    shop = gateway.load(BASKETS, block_size=2)

    def rows(answer):
        return gateway.to_frame(answer, "arrow").to_pylist()

    assert rows(shop.mine(min_count=3)) == [{"items": ["milk"], "count": 3, "support": 0.75}]
    assert rows(shop.mine(min_count=9, packed=True)) == []
    assert rows(shop.count([["milk"]], by_block=True)) == [{"count": 3, "by_block": [2, 1]}]
    assert rows(shop.rules(raw=True, min_count=2)) == shop.rules(raw=True, min_count=2)["rules"]
    assert rows(shop.export()) == list(shop.export())
    with pytest.warns(UserWarning, match="incomplete"):
        rows({**shop.mine(min_count=3), "complete": False})


def test_a_streamed_answer_arrives_whole(monkeypatch):
    monkeypatch.setattr("gateway.queries.mine._MOST_REMEMBERED", 0)
    monkeypatch.setattr("gateway.mining.search.pages.PAGE", 10)
    rows = [row for row in dense(random.Random(5)) if row]
    data, expected = gateway.load(rows), oracle.mine(oracle.count_all(rows), 1)
    assert len(expected) > 20
    for packed in (True, False):
        assert data.mine(min_count=1, limit=gateway.ALL, packed=packed)["itemsets"] == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layuot": "wide"}, "no parameter 'layuot'"),
        ({"layout": "tall"}, "layout: should be"),
        ({"block_size": 0}, "block_size: should be"),
        ({"block_duration": "1h"}, "has no times"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(gateway.GatewayError, match=message):
        gateway.load(BASKETS, **settings)


def test_running_out_of_memory_is_explained(monkeypatch):
    def add(window, batch):
        raise MemoryError

    monkeypatch.setattr(Window, "add", add)
    with pytest.raises(gateway.GatewayError, match="needs more memory than is free"):
        gateway.load(BASKETS)
