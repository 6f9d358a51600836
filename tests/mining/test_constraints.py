import contextlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.errors import GatewayError
from tests.windows import ask, window_of

ATTRIBUTES = {"a": {"x": 0.1, "room": "hall", "t": -3}, "b": {"x": 0.2, "room": 'the "den"'}, "c[0]": {}}


@pytest.fixture(scope="module")
def window():
    return window_of([list(ATTRIBUTES)], ATTRIBUTES)


def passing(window, where, **query):
    return ["".join(i["items"]) for i in ask(window, "mine", min_count=1, where=where, **query)["itemsets"]]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("sum(x) == 0.3 and size <= 2", ["ab"]),
        ("sum(x) <= 0", ["c[0]"]),
        ("avg(x) = 1.5e-1 AND NOT size > 2", ["ab"]),
        (r'all(room == "the \"den\"")', ["b"]),
        ("all('room' = 'hall')", ["a"]),
        ('has("c[0]") and size = 1', ["c[0]"]),
        ('has("a") or has("b") and size > 5', ["a", "ab", "ac[0]", "abc[0]"]),
        ("size < 1", []),
        ("sum(x) > 1e99", []),
    ],
)
def test_meaning(window, where, expected):
    assert passing(window, where) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("sum(x) <= ", "column 10: expected a number"),
        ("size <= 3 and andd", "column 15: expected (, all, any"),
        ("all(room == hall)", "column 13: expected a number or text in quotes"),
        ("size ≤ 3", "column 6: expected a comparison"),
        ("(size < 3", "expected )"),
        ("__import__('os')", "column 1: expected"),
        ("max(rom) > 1", "column 5: no item has the attribute 'rom'. Did you mean room? Known: room, t, x."),
        ("sum(room) > 1", "room is text"),
        ("size < 3" + " " * 9000, "over the limit of 8,192"),
        ("not " * 1500 + "size < 3", "nested more than 32 deep"),
        (" or ".join(["size = 1"] * 300), "more than 256 conditions"),
    ],
)
def test_errors_name_the_place_and_cause(window, where, message):
    with pytest.raises(GatewayError) as error:
        passing(window, where)
    assert message in error.value.message


def test_sums_that_cannot_be_exact_are_refused():
    window = window_of(["ab"], {"a": {"x": 1e-12}, "b": {"x": 1e12}})
    assert passing(window, "min(x) > 1e-12") == ["b"]
    with pytest.raises(GatewayError, match="too many digits"):
        passing(window, "sum(x) > 1")


WORDS = [
    "(",
    ")",
    "and",
    "or",
    "not",
    "size",
    "has(",
    "sum(x)",
    "all(x",
    "<",
    "==",
    "-1.5",
    "2",
    '"a*"',
    "'",
    "\\",
]


@given(st.one_of(st.text(), st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)))
def test_any_text_is_answered_or_refused_without_terminal_escapes(window, where):
    with contextlib.suppress(GatewayError):
        assert len(passing(window, where)) <= 7
    with pytest.raises(GatewayError) as error:
        passing(window, where + "\x1b[2J")
    assert "\x1b" not in error.value.message


@pytest.mark.parametrize(
    ("where", "name"),
    [
        ("all(price < 5)", "succinct anti-monotone"),
        ("min(price) >= 20", "succinct anti-monotone"),
        ("max(price) > 22", "succinct"),
        ('not not has("7")', "succinct"),
        ("sum(price) <= 12", "anti-monotone"),
        ("range(price) <= 2", "anti-monotone"),
        ("sum(price) >= 200", "monotone"),
        ("avg(price) >= 22", "convertible"),
        ("sum(price) <= 9 or avg(price) >= 23", "mixed"),
    ],
)
def test_every_class_is_pushed_into_the_search(where, name):
    rng = random.Random(0)
    rows = [[str(item) for item in range(25) if rng.random() < 0.5] for _ in range(400)]
    window = window_of(rows, {str(item): {"price": item} for item in range(25)})
    free = ask(window, "mine", min_count=20, explain=True)["explain"]
    pushed = ask(window, "mine", min_count=20, explain=True, where=where)["explain"]
    assert [(part["text"], part["class"]) for part in pushed["parts"]] == [(where, name)]
    assert pushed["visited"] < free["visited"] / 2
