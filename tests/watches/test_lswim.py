from random import Random

import numpy as np
import pytest

from gateway.core.arrays import rows_of
from gateway.core.errors import GatewayError
from gateway.lswim import incremental, standing
from gateway.lswim.patterns import PatternTree
from gateway.lswim.question import Question, SlideBudget
from gateway.lswim.standing import StandingQuery
from gateway.window import Window
from tests.watches.streams import apply, counted, drifting_block, frequent_in, random_block
from tests.windows import batch_of

PRICES = {f"i{item:02}": {"price": item % 7 - 2} for item in range(0, 23, 2)}


def price(items):
    return sum(PRICES.get(item, {}).get("price", 0) for item in items)


def follow(question, blocks, stream, *, joins_at=0, **options):
    """Yield each event with the rows of its window and the query. Blocks are of time, so of any size."""
    window = Window(block_duration=10, blocks=blocks, baseline_blocks=0)
    window.advance(10)
    query = StandingQuery(question, blocks, **options)
    previous = window.snapshot()
    for number, rows in enumerate(stream):
        window.add(batch_of(rows, PRICES, times=[10 * number + 11] * len(rows)))
        window.advance(10 * number + 20)
        snapshot = window.snapshot()
        if number >= joins_at:
            event = query.slide(snapshot.select(sealed=True), SlideBudget())
            yield event, [row for block in stream[: number + 1][-blocks:] for row in block], query
        previous.close()
        previous = snapshot


def stream_of(make, seed, length=40):
    random = Random(seed)
    sizes = [12] if seed % 2 else [0, 0, 1, 5, 12, 30]
    return [make(random, number, random.choice(sizes)) for number in range(length)]


def check(question, slides, passes=lambda items: True):
    """Assert that all is reported, once, within the delay, and nothing falsely. Return how many were late."""
    held, owed, late = set(), [], 0
    for event, rows, _ in slides:
        truth = frequent_in(rows, question.min_support, question.max_size, passes)
        held = apply(held, event)
        assert event["window"]["transactions"] == len(rows)
        assert counted(event["entered"]).items() <= truth.items()
        assert held <= truth.keys()
        assert event["total"] == len(held)
        for itemset in event["late"]:
            debt = (itemset["window"], tuple(itemset["items"]), itemset["count"])
            next(debts for debts in owed if debt in debts).remove(debt)
            late += 1
        owed.append([(event["window"], items, truth[items]) for items in truth.keys() - held])
        assert not any(owed[: max(0, len(owed) - question.delay)])
    return late


@pytest.mark.parametrize("make", [random_block, drifting_block])
@pytest.mark.parametrize("blocks", [1, 2, 5])
@pytest.mark.parametrize("seed", range(4))
def test_with_no_delay_every_window_is_exact_at_once(make, blocks, seed):
    question = Question([0.1, 0.2, 0.28, 0.5][seed], max_size=[3, 2, 6, 3][seed])
    assert check(question, follow(question, blocks, stream_of(make, seed), joins_at=seed * 2)) == 0


@pytest.mark.parametrize("make", [random_block, drifting_block])
@pytest.mark.parametrize("delay", [1, 2, 4])
def test_a_delay_is_never_exceeded_and_nothing_is_false(make, delay):
    question = Question(0.2, delay=delay)
    late = [check(question, follow(question, 5, stream_of(make, seed), joins_at=seed)) for seed in range(6)]
    assert any(late)


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize(
    ("where", "passes"),
    [
        ("sum(price) >= 2", lambda items: price(items) >= 2),
        ("sum(price) <= 0 and size >= 2", lambda items: price(items) <= 0 and len(items) >= 2),
        ('has("i03") or not any(weight > 0)', lambda items: True),
        ('has("*3")', lambda items: bool({"i03", "i13"} & set(items))),
    ],
)
def test_constraints(where, passes, delay):
    question = Question(0.15, where=where, delay=delay)
    check(question, follow(question, 4, stream_of(drifting_block, 2)), passes)


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("seed", range(6))
def test_past_its_bound_it_mines_the_window_and_later_returns(seed, delay):
    stream = stream_of(drifting_block, seed, 50)
    stream[12 + seed] = [list("abcdefghijkl")] * 2
    question = Question(0.2, delay=delay)
    slides, mining = [], []
    for slide in follow(question, 5, stream, max_patterns=200):
        slides.append(slide)
        mining.append(bool(slide[2].fallback))
    check(question, slides)
    assert (mining[11 + seed], mining[12 + seed], mining[-1]) == (False, True, False)


def test_full_auxiliary_arrays_make_it_count_at_once(monkeypatch):
    question = Question(0.2, delay=4)
    unbounded = check(question, follow(question, 5, stream_of(drifting_block, 1)))
    monkeypatch.setattr(incremental, "MAX_AUXILIARY", 8)
    assert 0 < check(question, follow(question, 5, stream_of(drifting_block, 1))) < unbounded


def test_a_window_of_too_many_blocks_to_go_through_is_mined(monkeypatch):
    monkeypatch.setattr(incremental, "MAX_START_ITEMSETS", 4 * incremental.BLOCK_OVERHEAD)
    question = Question(0.2)
    slides = list(follow(question, 5, stream_of(random_block, 1, 12), joins_at=6))
    check(question, slides)
    assert "would take too long" in slides[-1][2].fallback


def test_a_pattern_that_cannot_reach_the_threshold_is_not_counted_in_old_blocks(monkeypatch):
    read = []
    count_in = incremental.count_in
    monkeypatch.setattr(
        incremental, "count_in", lambda view, *rest: read.append(len(view)) or count_in(view, *rest)
    )
    stream = [[["a", f"new{number}"]] * 3 + [["a"]] * 7 for number in range(20)]
    list(follow(Question(0.3), 5, stream))
    assert max(read) == 10


def test_patterns_leave_the_tree_with_their_last_block():
    stream = [[[f"a{number}", f"b{number}"]] for number in range(12)]
    assert [query.patterns for _, _, query in follow(Question(0.9), 2, stream)] == [3] + [6] * 11


@pytest.mark.parametrize("max_patterns", [10, 1000])
def test_too_large_an_answer_says_what_to_narrow(monkeypatch, max_patterns):
    monkeypatch.setattr(standing, "MAX_ITEMSETS", 20)
    with pytest.raises(GatewayError, match=r"over 20 frequent itemsets.*max_size"):
        list(follow(Question(0.5), 2, [[list("abcdef")]], max_patterns=max_patterns))


def test_a_stopped_slide_gives_no_answer():
    window, budget = Window(block_size=2), SlideBudget()
    window.add(batch_of(["ab", "ab"]))
    budget.stop("deadline")
    with window.snapshot() as snapshot, pytest.raises(GatewayError, match="time budget"):
        StandingQuery(Question(0.5), 168).slide(snapshot.select(sealed=True), budget)


def test_the_pattern_tree_shares_prefixes_and_keeps_them_when_pruned():
    tree = PatternTree()
    first = tree.insert(rows_of([[9, 0, 4], [0, 4], [7], [0, 4, 5]]))
    assert len(tree) == 5
    new_numbers = tree.prune(np.isin(np.arange(6), first[[0, 2]]))
    assert len(tree) == 4
    again = tree.insert(rows_of([[0, 4, 9], [7], [3]]))
    assert again[:2].tolist() == new_numbers[first[[0, 2]]].tolist()
    assert tree.itemsets(again).items.tolist() == [0, 4, 9, 7, 3]
