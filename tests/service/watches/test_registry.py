import asyncio
from contextlib import asynccontextmanager, suppress
from random import Random

import pytest

from gateway.api.validation import validated
from gateway.api.watches import WATCH
from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.lswim import standing
from gateway.service.daemon import validate
from gateway.service.publish.publisher import Publisher
from gateway.service.watches import follower, registry
from gateway.service.watches import follower as backlog
from gateway.service.watches.registry import Watches
from gateway.window import Window
from tests.service.stand_ins import FakeHost
from tests.watches.streams import apply, counted, drifting_block, frequent_in
from tests.windows import ask, batch_of

PATIENCE = 240  # the first slide may compile the kernels
WINDOW = {"block_size": 10, "blocks": 3, "baseline_blocks": 0}


@pytest.fixture(autouse=True)
def _time_to_compile(monkeypatch):
    monkeypatch.setattr(follower, "SLIDE_SECONDS", PATIENCE)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def running(window=None, **settings):
    window = window or Window(**WINDOW)
    host = FakeHost(Config(window=WINDOW, **settings), window)
    watches = Watches(host, Publisher(host))
    task = asyncio.create_task(watches.run())
    await asyncio.sleep(0)
    try:
        yield window, watches
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def subscribe(watches, **params):
    events = asyncio.Queue()
    reply = watches.subscribe(validated(WATCH, params), events.put)
    return reply["id"], lambda: asyncio.wait_for(events.get(), PATIENCE)


def items_kept(window):
    window.advance(0)
    return window.describe()["items"]


def fresh_items(blocks):
    return batch_of([[f"item{row // 10}"] for row in range(10 * blocks)])


async def test_each_event_matches_mine_on_the_sealed_window():
    async with running() as (window, watches):
        number, next_event = subscribe(watches, min_support=0.2, where="size != 2")
        random, held = Random(0), set()
        for block in range(20):
            window.add(batch_of(drifting_block(random, block, 10 if block else 13)))
            event = await next_event()
            held = apply(held, event)
            mined = ask(window, "mine", min_support=0.2, max_size=3, where="size != 2", sealed=True)
            assert (event["id"], event["window"], held) == (
                number,
                mined["window"],
                set(counted(mined["itemsets"])),
            )
            assert event["entered"] == [found for found in mined["itemsets"] if found in event["entered"]]


async def test_a_burst_of_blocks_is_followed_in_order_with_none_missed():
    random = Random(1)
    rows = [row for block in range(60) for row in drifting_block(random, block, 10)]
    async with running() as (window, watches):
        followers = [(support, subscribe(watches, min_support=support)[1]) for support in (0.2, 0.5)]
        for start in range(0, len(rows), 25):
            window.add(batch_of(rows[start : start + 25]))
        for support, next_event in followers:
            held = set()
            for last in range(10, len(rows) + 1, 10):
                event = await next_event()
                held = apply(held, event)
                assert event["window"]["last"] == last
                assert held == frequent_in(rows[max(0, last - 30) : last], support).keys()


async def test_the_first_event_comes_with_the_next_block_unless_asked_for_now():
    async with running(watches=[{"name": "most", "min_support": 0.9, "max_size": 1}]) as (window, watches):
        window.add(batch_of(["ab"] * 10))
        _, later = subscribe(watches, min_support=0.5)
        _, now = subscribe(watches, name="most", now=True)
        assert counted((await now())["entered"]) == {("a",): 10, ("b",): 10}
        window.add(batch_of(["a"] * 10))
        assert counted((await later())["entered"]) == {("a",): 20, ("b",): 10, ("a", "b"): 10}
        assert (await now())["left"] == [["b"]]


async def test_after_an_import_a_watch_says_only_what_differs_and_goes_on():
    async with running() as (window, watches):
        window.add(batch_of(["ab"] * 10))
        _, next_event = subscribe(watches, min_support=0.5, max_size=1, now=True)
        await next_event()
        window.seal_listeners.clear()
        window.replace(0, 10, batch_of(["ca"] * 30))
        watches.window_replaced()
        event = await next_event()
        assert (counted(event["entered"]), event["left"], event["total"]) == ({("c",): 30}, [["b"]], 2)
        window.add(batch_of(["a"] * 20))
        assert [(await next_event())["left"] for _ in range(2)] == [[], [["c"]]]


@pytest.mark.parametrize("events_read", [0, 2])
async def test_a_cancelled_watch_lets_its_blocks_go(events_read):
    async with running() as (window, watches):
        number, next_event = subscribe(watches, min_support=0.5)
        window.add(fresh_items(20))
        assert items_kept(window) == 20
        for _ in range(events_read):
            await next_event()
        assert watches.cancel(number)
        assert not watches.cancel(number)
        await until(lambda: items_kept(window) == 3)
        assert watches.status() == []


async def test_a_client_that_stops_reading_loses_only_its_own_watch(monkeypatch):
    monkeypatch.setattr(backlog, "MAX_TRANSACTIONS_BEHIND", 50)
    sent = []

    async def never_drains(event):
        sent.append(event)
        if "error" not in event:
            await asyncio.Future()

    async with running() as (window, watches):
        watches.subscribe(validated(WATCH, {"min_support": 0.5}), never_drains)
        reader, next_event = subscribe(watches, min_support=0.5)
        for block in range(12):
            window.add(batch_of([[f"item{block}"]] * 10))
            assert "error" not in await next_event()
        await until(lambda: "error" in sent[-1])
        assert sent[-1]["error"]["code"] == "limit"
        assert [watch["id"] for watch in watches.status()] == [reader]
        assert items_kept(window) <= 4  # the watch that still runs may hold one expired block


async def test_a_watch_past_its_deadline_ends_with_what_to_narrow(monkeypatch):
    def endless(self, window, budget):
        while True:
            budget.check()

    monkeypatch.setattr(standing.StandingQuery, "slide", endless)
    monkeypatch.setattr(follower, "SLIDE_SECONDS", 0.01)
    async with running() as (_, watches):
        _, next_event = subscribe(watches, min_support=0.5, now=True)
        assert "time budget. Raise min_support" in (await next_event())["error"]["message"]
        assert watches.status() == []


async def test_status_shows_a_block_too_dense_for_the_pattern_tree():
    window = Window(block_size=1, blocks=3)
    async with running(window) as (_, watches):
        window.add(batch_of(["a", "a"]))
        _, next_event = subscribe(watches, min_support=0.6, max_size=100)
        window.add(batch_of([["a", *map(str, range(99))]]))
        assert counted((await next_event())["entered"]) == {("a",): 3}
        [status] = watches.status()
        assert status["method"] == "mining"
        assert "one block has over 500,000" in status["note"]


async def test_a_configured_watch_that_passed_its_budget_starts_again(monkeypatch):
    monkeypatch.setattr(standing, "MAX_ITEMSETS", 5)
    monkeypatch.setattr(registry, "RETRY_SECONDS", 0.01)
    async with running(watches=[{"name": "all", "min_support": 0.5}]) as (window, watches):
        window.add(batch_of(["abc"] * 10))
        await until(watches.warnings)
        assert watches.warnings()[0].startswith("The watch all has stopped for now.")
        window.add(batch_of(["ab"] * 30))
        await until(lambda: not watches.warnings() and watches.status()[0]["itemsets"] == 3)


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({}, "needs min_support"),
        ({"min_support": 5}, "min_support"),
        ({"min_suport": 0.5}, "Did you mean min_support"),
        ({"min_support": 0.5, "delay": 3}, "at most 2"),
        ({"min_support": 0.5, "where": "sum(prise) < 3"}, "Did you mean price"),
        ({"name": "other"}, "no watch named 'other'"),
    ],
)
async def test_a_bad_request_is_refused_with_its_cause(params, complaint):
    async with running() as (window, watches):
        window.add(batch_of(["a"], {"a": {"price": 1}}))
        with pytest.raises(GatewayError, match=complaint):
            subscribe(watches, **params)
        assert watches.status() == []


async def test_status_points_out_an_attribute_that_no_item_has():
    doors = {"name": "doors", "min_support": 0.5, "where": "any(prise > 0)"}
    async with running(watches=[doors]) as (window, watches):
        window.add(batch_of(["a"] * 10, {"a": {"price": 1}}))
        await until(lambda: watches.status()[0]["note"])
        assert "Did you mean price" in watches.status()[0]["note"]


async def test_the_number_of_watches_is_limited():
    async with running() as (_, watches):
        numbers = [subscribe(watches, min_support=0.5)[0] for _ in range(registry.MAX_SUBSCRIPTIONS)]
        with pytest.raises(GatewayError, match="Cancel one"):
            subscribe(watches, min_support=0.5)
        watches.cancel(numbers[0])
        subscribe(watches, min_support=0.5)


def test_a_configured_watch_with_a_bad_constraint_is_named():
    with pytest.raises(GatewayError, match="The watch doors: "):
        validate(Config(watches=[{"name": "doors", "min_support": 0.1, "where": "has("}]))
