import asyncio
import json

import pytest
from pydantic import ValidationError

from gateway.config.watches import Publish, WatchSettings
from gateway.lswim.question import SlideBudget
from gateway.service.watches.board import MAX_UNANNOUNCED, Board, Posting, encode
from gateway.service.watches.hysteresis import HealthLatch, ItemsetLatch
from gateway.service.watches.messages import MAX_LISTED, announcement
from tests.windows import window_of


def test_a_trouble_that_comes_and_goes_is_held_until_it_stays_away():
    latch = HealthLatch([("restored", "stuck")], recover_after=60, now=0)
    readings = [(0, "ok"), (10, "silent"), (20, "ok"), (60, "silent"), (110, "unknown"), (120, "ok")]
    held = [list(latch.update([{"name": "s", "health": health}], now).members) for now, health in readings]
    old, new = ("restored", "stuck"), ("s", "silent")
    assert held == [[old], [old, new], [old, new], [new], [new], []]


def test_an_itemset_reported_late_is_announced_if_it_is_still_near_the_threshold():
    late = [{"items": [name], "count": 5} for name in ("near", "far", "gone")]
    changes = {"entered": [], "left": [], "late": late, "min_count": 5, "window": None}
    with window_of([["near", "far"]] * 3 + [["near"]]).snapshot() as snapshot:
        posting = ItemsetLatch([], 0.2).update(changes, snapshot.select(), SlideBudget())
    assert posting.members == {("near",): 4}


def test_changes_do_not_pile_up_while_the_broker_is_away():
    board = Board("watch/a", None, asyncio.Event())
    for number in range(100):
        board.post(Posting({(str(number),): 1}))
    assert len(board.unannounced) == MAX_UNANNOUNCED
    assert board.latest.members == {("99",): 1}


def test_stored_members_come_back_and_damaged_ones_are_dropped(caplog):
    stored = encode(Posting({("a", "b"): 3}))
    assert list(Board("watch/a", stored, asyncio.Event()).announced.members) == [("a", "b")]
    assert not Board("watch/a", stored[:-2], asyncio.Event()).announced.members
    assert "damaged" in caplog.text


def test_a_large_change_is_one_short_event():
    after = Posting({(f'"{number}\n',): 7 for number in range(1000)})
    _, event = announcement(Publish(), "watch/a", Posting({}), after)
    payload = json.loads(event.payload)
    assert (payload["total"], len(payload["itemsets"])) == (1000, MAX_LISTED)
    assert payload["itemsets"][0] == {"items": ['"0\n'], "count": 7}


@pytest.mark.parametrize("text", ["", "a/#", "+", "$SYS", "a//b", "a/", "a\0"])
def test_a_prefix_or_name_that_would_break_a_topic_is_refused(text):
    with pytest.raises(ValidationError):
        Publish(prefix=text)
    with pytest.raises(ValidationError):
        WatchSettings(name=text, min_support=0.1)
