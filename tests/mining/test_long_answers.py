"""Answers that would not fit in the query's memory as Python objects, or at all."""

import random
import tracemalloc
from itertools import islice

import pytest

from gateway.client.pages import Streamed
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.queries import Engine, QueryData
from tests import oracle
from tests.windows import ask, window_of


def ask_lazily(window, method, budget, **params):
    with window.snapshot() as snapshot:
        return Engine().prepare(method, params).run_lazily(QueryData(snapshot), budget)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def varied():
    """Tens of thousands of itemsets, with many different counts."""
    chance = random.Random(0)
    rows = [[name for name in "abcdefghijklmno" if chance.random() < 0.8] for _ in range(300)]
    return window_of(rows)


@pytest.fixture(autouse=True)
def _nothing_is_short(monkeypatch):
    monkeypatch.setattr("gateway.queries.mine._MOST_REMEMBERED", 0)


@pytest.mark.parametrize("kind", ["all", "closed"])
@pytest.mark.parametrize("limit", [17_000, 10**9])
def test_a_stream_searches_again_for_what_did_not_fit(varied, kind, limit):
    query = {"min_count": 1, "kind": kind}
    assert not ask(varied, "mine", budget=Budget(1 << 20), limit=limit, **query)["complete"]
    reply = ask_lazily(varied, "mine", Budget(1 << 20, 2, streams=True), limit=limit, **query)
    expected = ask(varied, "mine", top=limit, limit=limit, **query)["itemsets"]
    assert isinstance(reply["itemsets"], Streamed)
    assert (reply["complete"], len(reply["itemsets"])) == (True, len(expected))
    assert list(reply["itemsets"]) == expected


def test_ties_that_fill_many_pages_stay_in_order():
    chance = random.Random(1)
    rows = [chance.sample([f"i{number}" for number in range(30)], 11) for _ in range(8)]
    reply = ask_lazily(window_of(rows), "mine", Budget(1 << 20, streams=True), min_count=1, limit=10**9)
    assert list(reply["itemsets"]) == oracle.mine(oracle.count_all(rows), 1)


def test_a_limit_far_below_the_total_needs_little_memory(monkeypatch, varied):
    monkeypatch.setattr("gateway.queries.mine.PAGE", 10)
    monkeypatch.setattr("gateway.mining.search.run._MOST_FAMILIES", 100)
    reply = ask(varied, "mine", budget=Budget(200_000), min_count=1, limit=300)
    assert reply["complete"]
    assert reply["itemsets"] == ask(varied, "mine", top=300)["itemsets"]


def test_an_endless_answer_is_not_streamed():
    window = window_of([list(map(str, range(60)))])
    reply = ask_lazily(window, "mine", Budget(1 << 20, streams=True), min_count=1, limit=1 << 62)
    assert (reply["total"], reply["complete"]) == (2**60 - 1, False)
    assert [itemset["items"] for itemset in islice(reply["itemsets"], 2)] == [["0"], ["1"]]


def test_raw_rules_are_streamed_in_order(varied):
    query = {"raw": True, "min_count": 1, "max_size": 4, "limit": 10**9}
    whole = ask(varied, "rules", **query)
    cut = ask(varied, "rules", budget=Budget(400_000), **query)
    streamed = ask_lazily(varied, "rules", Budget(400_000, streams=True), **query)
    assert (whole["complete"], cut["complete"], streamed["complete"]) == (True, False, True)
    assert cut["rules"] == whole["rules"][: len(cut["rules"])]
    assert len(streamed["rules"]) == whole["total"] > 2 * len(cut["rules"])
    assert list(streamed["rules"]) == whole["rules"]


def test_counts_by_block_keep_to_the_budget():
    window, budget = window_of(["ab", "a"] * 1000, block_size=2), 4 << 20
    ask(window, "count", itemsets=[["a"]])

    def count(itemsets):
        reply = ask_lazily(window, "count", Budget(budget), itemsets=[["b"]] * itemsets, by_block=True)
        assert reply["by_block"][-1] == [1] * 1000

    assert peak_bytes(lambda: count(1500)) < budget
    with pytest.raises(GatewayError, match="too many counts"):
        count(5000)


def test_a_deep_tree_keeps_to_the_budget():
    window, budget = window_of([[f"{number:03}" for number in range(100)]] * 5000, block_size=5000), 4 << 20
    ask(window, "tree", limit=1)

    def draw():
        reply = ask_lazily(window, "tree", Budget(budget), limit=10**9)
        assert (len(reply["nodes"]), reply["nodes"][-1]["count"], reply["truncated"]) == (100, 5000, False)

    assert peak_bytes(draw) < budget


def test_a_tree_beyond_the_budget_says_so(varied):
    reply = ask(varied, "tree", budget=Budget(100_000), limit=10**9)
    assert reply["truncated"]
    assert "memory" in reply["note"]
    assert reply["nodes"] == ask(varied, "tree", limit=len(reply["nodes"]))["nodes"]
