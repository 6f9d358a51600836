import random
from fnmatch import fnmatchcase
from fractions import Fraction

import pytest

from gateway.client.pages import pages, unpacked
from gateway.core.errors import GatewayError
from gateway.core.items import Batch, Item
from gateway.mining.search import search
from gateway.queries import Engine, mine
from gateway.queries.data import Memo
from gateway.window import Window
from tests import oracle
from tests.mining.streams import dense, slow, sparse
from tests.windows import ask, batch_of, window_of


def tree_of(window):
    return {"".join(node["path"]): node["counts"] for node in ask(window, "tree")["nodes"]}


def test_the_thesis_table_3_1():
    tree = tree_of(window_of(["edcba", "abcd", "abd", "acd", "abc", "acd"], block_size=2, blocks=3))
    assert (tree["ab"], tree["ac"]) == ([2, 1, 1], [0, 1, 1])


def test_the_thesis_table_3_2():
    window = Window(block_size=3, blocks=2, baseline_blocks=0)
    for block, counts in [("abcdef abdef a", [2]), ("abd abc abcd", [2, 3]), ("abc abc acd", [3, 2])]:
        window.add(batch_of(block.split()))
        assert tree_of(window)["ab"] == counts
    assert set(tree_of(window)) == {"a", "ab", "abc", "abcd", "abd", "ac", "acd"}
    assert window.describe()["items"] == 4


def test_the_thesis_example_4_3():
    window = Window(block_size=6, blocks=3)
    for arrivals, total in zip([2, 3, 4, 0, 6], [2, 5, 9, 7, 10], strict=True):
        window.add(batch_of(["a"] * arrivals + ["b"] * (6 - arrivals)))
        assert sum(tree_of(window)["a"]) == total


@pytest.mark.parametrize(
    ("params", "paths", "truncated"),
    [
        ({"depth": 1}, ["a", "b"], True),
        ({"limit": 2}, ["a", "ab"], True),
        ({"prefix": ["a", "c"]}, ["ac", "acd"], False),
    ],
)
def test_part_of_a_tree(params, paths, truncated):
    reply = ask(window_of(["abc", "acd", "b"]), "tree", **params)
    assert (["".join(node["path"]) for node in reply["nodes"]], reply["truncated"]) == (paths, truncated)


@pytest.mark.parametrize("block_size", [1, 37, 64, 70_000])
def test_counts_in_each_block(block_size):
    rng = random.Random(block_size)
    rows = [set(row) for row in slow(rng)] * (1 if block_size < 100 else 100)
    itemsets = [
        [],
        ["a", "a"],
        ["a", "nowhere"],
        *(rng.sample("abcdefg", rng.randint(1, 3)) for _ in range(5)),
    ]
    reply = ask(window_of(rows, block_size=block_size), "count", itemsets=itemsets, by_block=True)
    blocks = [rows[start : start + block_size] for start in range(0, len(rows), block_size)]
    expected = [[sum(row.issuperset(itemset) for row in block) for block in blocks] for itemset in itemsets]
    assert (reply["by_block"], reply["counts"]) == (expected, list(map(sum, expected)))
    assert [block["transactions"] for block in reply["blocks"]] == list(map(len, blocks))
    assert "'nowhere'" in reply["note"]


def test_counts_in_equal_parts():
    reply = ask(window_of("aabbbaaaab"), "count", itemsets=[["a"]], by_block=True, parts=3)
    assert (reply["by_block"], [part["first"] for part in reply["blocks"]]) == ([[2, 1, 3]], [1, 4, 7])


def test_export_pages_join_up():
    rows = sparse(random.Random(0))
    window, exported, start = window_of(rows, block_size=100, blocks=3), [], None
    while not exported or start:
        page = ask(window, "export", start=start, limit=70)
        exported, start = exported + page["transactions"], page["next"]
    assert exported == [sorted(set(row)) for row in rows[200:]]
    with pytest.raises(GatewayError, match="has left the window"):
        ask(window, "export", start=200)


def test_items_come_commonest_first_with_their_attributes():
    reply = ask(window_of(["cb", "ab"], {"b": {"price": 2}}), "items")
    assert [tuple(item.values()) for item in reply["items"]] == [
        ("b", 2, {"price": 2}),
        ("a", 1, {}),
        ("c", 1, {}),
    ]


def test_a_packed_reply_holds_the_same_itemsets():
    window = window_of(sparse(random.Random(1)))
    query = {"min_count": 2, "limit": 10**6}
    assert (
        list(unpacked(ask(window, "mine", packed=True, **query))["itemsets"])
        == ask(window, "mine", **query)["itemsets"]
    )


@pytest.mark.parametrize("seed", range(40))
def test_raw_rules_agree_with_brute_force(seed):
    rng = random.Random(seed)
    rows = [*dense(rng), "abc"]
    counts, attributes = oracle.count_all(rows), oracle.random_attributes(rng, "abcdefghi")
    where, passes = oracle.random_constraint(rng, attributes) if seed % 2 else (None, bool)
    query = {"min_count": rng.randint(1, 4), "kind": rng.choice(["all", "all", "closed"])}
    then, confidence = rng.choice([None, "b", "?"]), rng.choice(["0", "0.6", "0.7", "1"])
    expected = {}
    for found in oracle.mine(counts, passes=passes, **query):
        for head in found["items"]:
            body = tuple(name for name in found["items"] if name != head)
            if (
                body
                and fnmatchcase(head, then or "*")
                and found["count"] >= Fraction(confidence) * counts[body]
            ):
                both, left, right = (
                    count / len(rows) for count in (found["count"], counts[body], counts[head,])
                )
                conviction = None if both == left else (1 - right) / (1 - both / left)
                expected[body, head] = pytest.approx(
                    (both, both / left, both / left / right, both - left * right, conviction)
                )
    query |= {"raw": True, "where": where, "then": then, "min_confidence": float(confidence)}
    window = window_of(rows, attributes)
    reply = ask(window, "rules", limit=10**5, **query)
    measures = ["support", "confidence", "lift", "leverage", "conviction"]
    assert {(tuple(r["if"]), *r["then"]): tuple(map(r.get, measures)) for r in reply["rules"]} == expected
    strengths = [(rule["confidence"], round(rule["lift"], 9)) for rule in reply["rules"]]
    assert strengths == sorted(strengths, reverse=True)
    head = ask(window, "rules", limit=3, **query)
    assert (head["rules"], head["total"]) == (reply["rules"][:3], len(expected))


@pytest.fixture
def searches(monkeypatch):
    goals = []
    monkeypatch.setattr(
        mine, "search", lambda view, goal, budget: goals.append(goal) or search(view, goal, budget)
    )
    return goals


@pytest.mark.parametrize("seed", range(10))
def test_reused_answers_equal_fresh_ones(seed):
    rng = random.Random(seed)
    window, engine = window_of(dense(rng)), Engine()
    for _ in range(150):
        query = {
            "min_count": rng.randint(1, 12),
            "limit": rng.choice([0, 5, 20, 1000]),
            "kind": rng.choice(["all", "closed", "maximal"]),
            rng.choice(["max_size", "top"]): rng.choice([None, None, None, 3]),
        }
        assert ask(window, "mine", engine=engine, **query) == ask(window, "mine", **query)


def test_only_a_lower_support_or_a_changed_window_is_mined_again(searches):
    window, engine = window_of(slow(random.Random(0))), Engine()
    for min_count in (20, 20, 25, 60, 10):
        ask(window, "mine", engine=engine, min_count=min_count, limit=5)
    window.add(batch_of(["a"]))
    ask(window, "mine", engine=engine, min_count=10, limit=5)
    assert [goal.min_count for goal in searches] == [20, 10, 10]


def test_the_memo_drops_the_least_recently_used():
    memo = Memo(250_000)
    for key in "abac":
        memo.put(key, key, 100_000)
    assert [memo.get(key) for key in "abc"] == ["a", None, "c"]


@pytest.mark.parametrize(
    ("rows", "query", "note"),
    [
        ([], {"min_count": 1}, "The window is empty"),
        (
            ["a"] * 301 + [""] * 8339,
            {"min_support": 0.05},
            "432 of 8,640 transactions (5%). The most frequent item has 301; try `min_support=0.03`.",
        ),
        (["a", "a", "b"], {"min_count": 2, "where": 'has("b")'}, "lets in none of the items"),
        (["a", "b"], {"top": 5, "where": "size > 1"}, "No itemset in the window passes"),
    ],
)
def test_an_empty_answer_says_why(rows, query, note):
    assert note in ask(window_of(rows), "mine", **query)["note"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "give min_support, min_count or top"),
        ({"min_suport": 0.1}, "Did you mean min_support?"),
        ({"min_support": 5}, "min_support: should be less than or equal to 1"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_count": True}, "min_count: should be a valid integer"),
        ({"min_count": 1, "min_support": 0.1}, "not both"),
        ({"top": 5, "kind": "maximal"}, "maximal itemsets need"),
        ({"top": 5, "last": "soon"}, "'soon' is not a duration"),
        ({"top": 5, "last": 0}, "a number of blocks from 1"),
    ],
)
def test_bad_parameters_name_the_cause(params, message):
    with pytest.raises(GatewayError) as error:
        ask(window_of(["a"]), "mine", **params)
    assert message in error.value.message


def test_every_query_keeps_to_a_period_even_in_the_baseline():
    rows = [[f"i{number}", "both"] for number in range(40)]
    window = window_of(rows, times=[1000 + number for number in range(40)], block_size=10, blocks=1)
    period = {"since": 1005, "until": 1017}
    exported = pages(lambda method, **params: ask(window, method, **{**params, "limit": 5}), period)
    assert [row for page in exported for row in page["transactions"]] == list(map(sorted, rows[5:17]))
    assert ask(window, "count", itemsets=[["both"], ["i17"]], **period)["counts"] == [12, 0]
    assert ask(window, "mine", min_count=2, **period)["itemsets"] == [{"items": ["both"], "count": 12}]
    assert len(ask(window, "items", **period)["items"]) == 13
    assert ask(window, "tree", depth=1, **period)["nodes"][0]["counts"] == [5, 7]
    assert ask(window, "rules", raw=True, min_count=1, **period)["total"] == 12


def test_a_first_look_judges_a_state_over_the_time_that_its_sensor_was_known():
    still, door, shut, light = (
        Item(f"{sensor}={label}", {"sensor": sensor}, "state")
        for sensor, label in [("pir", 0), ("door", "open"), ("door", "shut"), ("light", "on")]
    )
    dark = Item("light=off", {"sensor": "light"}, "state")
    window = Window()
    window.add(Batch.of([[still, door, light]] * 6 + [[shut, dark]] * 4, [0] * 10))
    assert [i["items"] for i in ask(window, "mine", top=5, first_look=True)["itemsets"]] == [
        ["door=open", "light=on"],
        ["door=shut", "light=off"],
    ]


def test_a_first_look_shows_what_is_always_true_if_there_is_nothing_else():
    reply = ask(window_of(["ab", "ab"]), "mine", top=5, first_look=True)
    assert reply["itemsets"] == [{"items": ["a", "b"], "count": 2}]
