"""Spark's answers against one miner's on all the rows. `make test-spark` runs these; they need Java."""

import random
import subprocess
import sys
from collections import Counter
from itertools import combinations

import pytest
from pyspark.sql import SparkSession

import gateway
from gateway import GatewayError, spark
from gateway.spark import frequent_itemsets

pytestmark = pytest.mark.filterwarnings("ignore")  # PySpark leaves sockets to the garbage collector


@pytest.fixture(scope="module")
def session():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False)
        with builder.config("spark.default.parallelism", 5).getOrCreate() as started:
            yield started


@pytest.fixture(scope="module")
def sites():
    """Sites of very different sizes, each with favourite items of its own. Some have no rows."""
    dice = random.Random(0)
    names = [f"room{room}.{field}=on" for room in range(6) for field in ("light", "motion", "door")]

    def site(size):
        shares = [dice.random() ** 2 for _ in names]
        return [
            [name for name, share in zip(names, shares, strict=True) if dice.random() < share]
            for _ in range(size)
        ]

    return [site(3000), [], site(40), [names + [f"only.here={n}" for n in range(60)]], site(900), []]


def frame_of(session, sites):
    partitions = session.sparkContext.parallelize(sites, len(sites))
    return session.createDataFrame(partitions.flatMap(lambda rows: zip(rows)), "items array<string>")


def listed(frame):
    return [{"items": row["items"], "count": row["count"]} for row in frame.collect()]


@pytest.mark.parametrize(
    "params",
    [
        {"min_support": 0.07},
        {"min_count": 120, "max_size": 3},
        {"min_count": 1, "max_size": 2},
        {"min_support": 0.07, "where": 'has("*.light=on") and distinct(device) >= 2'},
        {"min_support": 0.07, "where": 'size != 2 or not has("room1*")', "top": 40, "limit": 30},
        {"min_support": 1.0},
    ],
)
def test_the_answer_is_that_of_one_miner(session, sites, params):
    alone = gateway.load([row for site in sites for row in site]).mine(**{"limit": gateway.ALL, **params})
    assert listed(frequent_itemsets(frame_of(session, sites), **params)) == alone["itemsets"]


def test_tiny_parts_are_exact_too(session, monkeypatch):
    monkeypatch.setattr(spark, "_ITEMS_A_PART", 10)
    rows = [["a", "b", "c"], ["a", "a", None], None, [], ["b", "c", "d"], ["a", "c"], ["d", "a", "c"]] * 3
    sets = [sorted(set(row or ()) - {None}) for row in rows]
    counts = Counter(part for row in sets for size in (1, 2, 3) for part in combinations(row, size))
    found = frequent_itemsets(frame_of(session, [rows[:2], rows[2:]]), min_count=4).collect()
    assert {tuple(row["items"]): (row["count"], row["support"]) for row in found} == {
        items: (count, count / len(rows)) for items, count in counts.items() if count >= 4
    }


def test_no_rows_give_no_itemsets(session):
    assert frequent_itemsets(frame_of(session, [[], []]), min_support=0.1).collect() == []


def test_attributes_are_read_on_the_driver(session, tmp_path):
    (prices := tmp_path / "prices.csv").write_text("item,price\ntea,2\njam,3\nham,9\n")
    frame = frame_of(session, [[["tea", "jam", "ham"]] * 3])
    found = frequent_itemsets(frame, attributes=prices, min_count=2, where="sum(price) == 5")
    assert listed(found) == [{"items": ["jam", "tea"], "count": 3}]


def test_exports_are_read_as_they_are_written(session, tmp_path):
    rows = [f"2026-03-{day:02} 12:00,{'on' if day % 3 else 'off'},shut" for day in range(1, 21)]
    (table := tmp_path / "site.csv").write_text("\n".join(["time,lamp,hatch", *rows]))
    export = tmp_path / "site.parquet"
    subprocess.run([sys.executable, "-m", "gateway", "export", "--file", table, "-o", export], check=True)
    params = {"min_count": 2, "since": "2026-03-05", "until": "2026-03-15"}
    alone = gateway.load(table).mine(**params)["itemsets"]
    assert alone
    assert listed(frequent_itemsets(session.read.parquet(str(export)), **params)) == alone


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"min_count": 2, "kind": "closed"}, "cannot be found exactly"),
        ({"min_count": 2, "kind": "maximal"}, "cannot be found exactly"),
        ({"top": 5}, "Give min_support or min_count"),
        ({"min_count": 2, "last": "1h"}, "no one window"),
        ({"min_count": 2, "column": "baskets"}, "no column 'baskets'"),
        ({"min_count": 2, "where": "sum(prize) > 1"}, "no item has the attribute"),
        ({"min_count": 1, "timeout": 2}, "no exact answer"),
    ],
)
def test_what_cannot_be_exact_is_refused(session, sites, params, cause):
    with pytest.raises(GatewayError, match=cause):
        frequent_itemsets(frame_of(session, sites), **params)
