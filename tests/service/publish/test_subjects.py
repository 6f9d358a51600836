import asyncio
import json
import zlib
from unittest.mock import AsyncMock, Mock

import aiomqtt
import msgpack
import pytest
from pydantic import ValidationError

from gateway.config import Config
from gateway.config.service import Publish, WatchSettings
from gateway.lswim.question import SlideBudget
from gateway.service.publish.publisher import Publisher
from gateway.service.publish.subjects import ALERTS, HealthLatch, HealthPublishing, alerts_posting
from gateway.service.publish.topics import MAX_LISTED, MAX_UNANNOUNCED, AnnouncedState, Posting, encode
from gateway.service.tasks import stop
from gateway.service.watches.follower import ItemsetLatch
from gateway.service.watches.registry import Watches, watch_subject
from tests.service.stand_ins import FakeHost, FakeMonitor, alert
from tests.windows import window_of


def posting_of(*alerts, published=()):
    return alerts_posting(FakeMonitor(*alerts).situation(), published)


def test_an_alert_is_announced_when_it_comes_grows_and_ends():
    first = alert(1, "The fridge is open.")
    grown = first | {"sensors": ["a", "b"], "sentence": "Both are open."}
    state, said = AnnouncedState("alerts", None, lambda: None), []
    for latest in (
        first,
        first,
        first | {"sentence": "Reworded."},
        grown,
        grown | {"cleared": 9, "sentence": "It was."},
    ):
        state.post(posting_of(latest, published=state.latest.members))
        for posting in list(state.unannounced):
            events = [
                json.loads(event.payload) for event in ALERTS.events("gateway", state.announced, posting)
            ]
            verdict = json.loads(ALERTS.state("gateway", posting).payload)["overall"]["state"]
            said.append(
                (verdict, *((event["event_type"], event["alerts"][0]["sentence"]) for event in events))
            )
            state.mark_announced(posting, b"")
    assert said == [
        ("trouble", ("raised", "The fridge is open.")),
        ("trouble",),
        ("trouble", ("grown", "Both are open.")),
        ("well", ("cleared", "It was.")),
    ]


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
    state = AnnouncedState("watch/a", None, lambda: None)
    for number in range(100):
        state.post(Posting({(str(number),): 1}))
    assert len(state.unannounced) == MAX_UNANNOUNCED
    assert state.latest.members == {("99",): 1}


def test_stored_members_come_back_and_damaged_ones_are_dropped(caplog):
    stored = encode(Posting({("a", "b"): 3}))
    assert list(AnnouncedState("watch/a", stored, lambda: None).announced.members) == [("a", "b")]
    assert not AnnouncedState("watch/a", stored[:-2], lambda: None).announced.members
    assert "damaged" in caplog.text


def test_what_store_format_1_announced_is_not_announced_again():
    stored = zlib.compress(msgpack.packb({"version": 1, "members": [["a", "b"]]}))
    assert list(AnnouncedState("watch/a", stored, lambda: None).announced.members) == [("a", "b")]


@pytest.mark.parametrize("letter", ["a", "\N{DOOR}"])
def test_attributes_stay_within_what_home_assistant_records(letter):
    names = [letter * 300] * 500
    posting = posting_of(*(alert(number, letter * 5000, sensors=names) for number in range(200)))
    for message in (ALERTS.state("gateway", posting), *ALERTS.events("gateway", Posting({}), posting)):
        payload = json.loads(message.payload)
        assert len(message.payload.encode()) < 16_000
        assert (payload["total"], payload["alerts"][0]["id"]) == (200, "199")


def test_an_alert_that_clears_after_a_restart_still_has_its_sentence():
    stored = encode(posting_of(alert(1, "The fridge is open.")))
    [event] = ALERTS.events("gateway", AnnouncedState("alerts", stored, lambda: None).announced, Posting({}))
    assert json.loads(event.payload)["alerts"][0]["sentence"] == "The fridge is open."


async def test_health_is_not_judged_until_the_link_has_caught_up():
    host = FakeHost(Config(publish={"enabled": True, "recover_after": "1ms"}))
    looks = []

    def up_to_date():
        looks.append(None)
        return len(looks) > 3

    host.sensor_rows = lambda: [{"name": "a", "health": "ok" if len(looks) > 3 else "silent"}]
    publisher = Publisher(host)
    judging = asyncio.create_task(HealthPublishing(host, publisher, host.sensor_rows, up_to_date).run())
    while len(looks) < 6:
        await asyncio.sleep(0.001)
    await stop(judging)
    assert [list(state.unannounced) for state in publisher._subjects.values()] == [[]]


async def test_a_broker_that_hangs_up_on_each_publish_is_left_alone_for_a_while():
    publisher = Publisher(FakeHost(Config(publish={"enabled": True})))
    hanging_up = Mock(is_broken=True, publish=AsyncMock(side_effect=aiomqtt.MqttError("lost")))
    for _ in range(3):
        with pytest.raises(aiomqtt.MqttError):
            await publisher.serve(hanging_up)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(publisher.serve(hanging_up), 0.01)
    assert "hangs up" in publisher.warnings()[0]


async def test_a_secret_that_store_format_1_announced_is_forgotten_without_an_event():
    def format_1(*members):
        return zlib.compress(msgpack.packb({"version": 1, "members": members}))

    disk = {
        "watches/watch/w": format_1(["door"], ["door", "password=hunter2"]),
        "watches/health": format_1(["door", "stuck"], ["token/hunter2", "silent"]),
    }
    config = Config(watches=[{"name": "w", "min_support": 0.5}], publish={"enabled": True})
    host = FakeHost(config, window_of([["door"]]), disk)
    host.sensor_rows = lambda: [{"name": "door"}]
    publisher = Publisher(host)
    Watches(host, publisher)
    HealthPublishing(host, publisher, host.sensor_rows, lambda: True)
    announced = [list(state.announced.members) for state in publisher._subjects.values()]
    assert announced == [[("door",)], [("door", "stuck")]]
    assert [b"hunter2" in zlib.decompress(each) for each in publisher.changed_state().values()] == [False] * 2


def test_a_large_change_is_one_short_event():
    after = Posting({(f'"{number}\n',): 7 for number in range(1000)})
    [event] = watch_subject("a").events("gateway", Posting({}), after)
    payload = json.loads(event.payload)
    assert (payload["total"], len(payload["itemsets"])) == (1000, MAX_LISTED)
    assert payload["itemsets"][0] == {"items": ['"0\n'], "count": 7}


@pytest.mark.parametrize("text", ["", "a/#", "+", "$SYS", "a//b", "a/", "a\0"])
def test_a_prefix_or_name_that_would_break_a_topic_is_refused(text):
    with pytest.raises(ValidationError):
        Publish(prefix=text)
    with pytest.raises(ValidationError):
        WatchSettings(name=text, min_support=0.1)
