import csv
import math
import random
import threading
from functools import cache
from itertools import compress

import numpy as np
import pytest

from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.queries import Engine
from gateway.window import Window
from tests import oracle
from tests.mining.streams import SHAPES, dense
from tests.windows import ask, batch_of, window_of

KINDS = ["all", "closed", "maximal"]


def random_query(rng, kind):
    query = {
        "kind": kind,
        "min_count": rng.choice([1, 2, 2, 3, 5, 12]),
        "max_size": rng.choice([None] * 5 + [1, 2, 3, 4]),
    }
    return query, rng.choice([{"limit": 10**6}, {"limit": rng.randint(0, 30)}, {"top": rng.randint(1, 40)}])


def assert_answers(reply, expected, cut):
    head = expected[: cut.get("top") or cut["limit"]]
    assert reply["itemsets"] == head
    assert (reply["total"], reply["complete"]) == (len(head if "top" in cut else expected), True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_brute_force(shape, kind):
    for seed in range(30 if shape is dense else 2):
        rng = random.Random(f"{seed} {kind}")
        rows = shape(rng)
        counts = oracle.count_all(rows)
        attributes = oracle.random_attributes(
            rng, [itemset[0] for itemset in counts if len(itemset) == 1] or ["a"]
        )
        window = window_of(rows, attributes)
        for attempt in range(30 if shape is dense else 20):
            where, passes = oracle.random_constraint(rng, attributes) if attempt % 5 else (None, bool)
            query, cut = random_query(rng, kind)
            reply = ask(window, "mine", budget=Budget(threads=1 + attempt % 3), where=where, **query, **cut)
            assert_answers(reply, oracle.mine(counts, passes=passes, **query), cut)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_brute_force_after_every_slide(seed):
    rng = random.Random(seed)
    rows = [[f"i{(t // 10 + rng.randrange(6)) % 14}" for _ in range(rng.randint(0, 6))] for t in range(400)]
    window, engine = Window(block_size=8, blocks=3, baseline_blocks=seed % 2), Engine()
    for stop in range(8, len(rows), 8):
        window.add(batch_of(rows[stop - 8 : stop]))
        expected = oracle.mine(oracle.count_all(rows[max(stop - 24, 0) : stop]), 2)
        assert ask(window, "mine", engine=engine, min_count=2)["itemsets"] == expected


def test_the_thesis_example_2_1():
    prices = {name: {"price": price} for name, price in zip("abcde", [11, 5, 12, 13, 7], strict=True)}
    reply = ask(
        window_of(["abce", "ade", "abcd", "abde"], prices), "mine", min_count=3, where="max(price) > 10"
    )
    found = [("".join(itemset["items"]), itemset["count"]) for itemset in reply["itemsets"]]
    assert found == [("a", 4), ("d", 3), ("ab", 3), ("ad", 3), ("ae", 3)]


def test_support_is_worked_out_in_decimal():
    reply = ask(window_of(["a"] * 7 + [""] * 18), "mine", min_support=0.28)
    assert (reply["min_count"], reply["total"]) == (7, 1)


def test_the_known_counts_of_public_data(shared):
    @cache
    def window(name):
        return window_of([line.split() for line in (shared / "data/fimi" / name).read_text().splitlines()])

    for row in csv.DictReader((shared / "data/known-counts.csv").read_text().splitlines()):
        query = {
            "min_count": int(row["min_count"]),
            "max_size": int(row["max_size"] or 0) or None,
            "limit": 0,
        }
        totals = {
            kind: ask(window(row["file"]), "mine", kind=kind, **query)["total"] for kind in KINDS if row[kind]
        }
        assert totals == {kind: int(row[kind]) for kind in totals}, row


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("where", [None, "size != 9 and size != 10"])
def test_a_long_dense_window_whose_rows_are_merged_on_the_way_down(kind, where):
    rng = np.random.default_rng(0)
    names = "abcdefghijklmnopq"
    has = rng.random((6000, len(names))) < np.linspace(0.7, 0.97, len(names))
    has[:, 3] |= has[:, 0] & has[:, 9]
    has[:, 1] |= has[:, 12] & has[:, 5]
    rows = [[*compress(names, row), f"once{t}"] for t, row in enumerate(has)]
    expected = oracle.mine_few_items(has, names, 500, kind, lambda size: not where or size not in (9, 10))
    reply = ask(window_of(rows), "mine", min_count=500, kind=kind, where=where, limit=10**6)
    assert_answers(reply, expected, {"limit": 10**6})


@pytest.mark.parametrize("repeats", [1, 5], ids=["different rows", "weighted rows"])
@pytest.mark.parametrize("seed", range(3))
def test_dense_itemsets_that_are_only_counted(seed, repeats):
    rng = np.random.default_rng(seed)
    names = "abcdefghijklmnopq"
    has = rng.random((400, len(names))) < rng.uniform(0.75, 0.98, len(names))
    has[:, 1] |= has[:, 12]
    has = has.repeat(rng.integers(1, repeats + 1, len(has)), axis=0)
    rows = [[*compress(names, row), *[f"once{t}"] * (repeats == 1)] for t, row in enumerate(has)]
    least, window, engine = len(has) // 3, window_of(rows), Engine()
    expected = oracle.mine_few_items(has, names, least, "all", lambda size: True)
    for min_count in (least, least + 20):  # the second is answered from the first's tally by count
        reply = ask(window, "mine", engine=engine, min_count=min_count, limit=10)
        assert_answers(reply, [row for row in expected if row["count"] >= min_count], {"limit": 10})


def test_a_long_answer_is_whole_and_in_order():
    rng = random.Random(3)
    rows = [rng.sample([f"i{number}" for number in range(17)], 13) for _ in range(25)]
    expected = oracle.mine(oracle.count_all(rows), 1)
    assert len(expected) > 50_000
    for limit in (10**7, 20_000):
        reply = ask(window_of(rows), "mine", budget=Budget(threads=2), min_count=1, limit=limit)
        assert_answers(reply, expected, {"limit": limit})


@pytest.mark.parametrize(
    ("max_size", "total"), [(None, str(2**200 - 1)), (3, 200 + 19_900 + math.comb(200, 3))]
)
def test_one_wide_row_is_counted_by_arithmetic(max_size, total):
    names = [f"{number:03}" for number in range(200)]
    reply = ask(window_of([names]), "mine", min_count=1, max_size=max_size, limit=202)
    assert (reply["total"], reply["complete"]) == (total, True)
    assert [i["items"] for i in reply["itemsets"]] == [[n] for n in names] + [["000", "001"], ["000", "002"]]


def test_an_answer_beyond_the_memory_budget_says_so():
    reply = ask(
        window_of([list(map(str, range(200)))]), "mine", budget=Budget(4 << 20), min_count=1, limit=10**9
    )
    assert not reply["complete"]
    assert reply["itemsets"]
    assert "memory" in reply["note"]


@pytest.fixture(scope="module")
def endless():
    rng = random.Random(0)
    rows = [{str(item) for item in range(120) if rng.random() < 0.9} for _ in range(500)]
    return rows, window_of(rows)


def stopped_once_under_way(reason):
    budget = Budget(threads=2)

    def stop():
        while not budget.progress[0]:
            threading.Event().wait(0.001)
        budget.stop(reason)

    threading.Thread(target=stop, daemon=True).start()
    return budget


def test_a_deadline_leaves_exact_counts_and_advice(endless):
    rows, window = endless
    reply = ask(window, "mine", budget=stopped_once_under_way("deadline"), min_count=5, limit=50)
    assert not reply["complete"]
    assert "`max_size" in reply["note"]
    assert reply["total"] >= len(reply["itemsets"]) > 0
    assert all(i["count"] == sum(row.issuperset(i["items"]) for row in rows) for i in reply["itemsets"])


def test_a_cancelled_query_is_an_error(endless):
    with pytest.raises(GatewayError, match="cancelled"):
        ask(endless[1], "mine", budget=stopped_once_under_way("cancelled"), min_count=5)


@pytest.mark.parametrize(
    "query", [{"top": 500}, {"top": 500, "kind": "closed"}, {"top": 20, "where": "size >= 3"}]
)
def test_top_needs_no_support_where_listing_all_would_never_end(endless, query):
    reply = ask(endless[1], "mine", **query)
    assert (
        reply["itemsets"]
        == ask(
            endless[1], "mine", **{**query, "top": None}, min_count=reply["min_count"], limit=query["top"]
        )["itemsets"]
    )
    assert reply["total"] == query["top"]
