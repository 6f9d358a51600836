import random
import zlib

import msgpack
import pytest

from gateway.sensors.bins import LearntBins
from gateway.sensors.fields import Origin
from gateway.store.upgrade import upgraded_sensors
from tests.ingest.feeding import HOUR, Feed


def commit(feed, stored):
    changes = feed.pipeline.changed_state()
    for key, value in changes.items():
        if value is None:
            del stored[key]
        else:
            stored[key] = value
    return changes


def restarted(feed, stored, **sections):
    later = Feed(**sections)
    later.now = feed.now
    later.pipeline.restore(stored)
    later.pipeline.listen(later.now)
    return later


def test_a_restart_at_any_commit_gives_the_same_sensors_and_snapshot():
    generator, feed, stored = random.Random(3), Feed(), {}
    for step in range(800):
        device = f"lab/{generator.randrange(4)}"
        topic, payload = generator.choice(
            [
                (device, {"temperature": round(generator.gauss(22, 0.3), 2)}),
                (device, {"door": generator.choice(["open", "closed", None])}),
                (device, {"action": generator.choice(["single", "double"])}),
                (f"{device}/status", generator.choice(["online", "online", "offline"])),
            ]
        )
        feed.send(topic, payload, retained=generator.random() < 0.1, after=1)
        commit(feed, stored)
        if step % 37 == 0:
            later = restarted(feed, stored)
            assert later.pipeline.sensors(feed.now) == feed.pipeline.sensors(feed.now)
            assert later.snapshot() == feed.snapshot()
    assert len(stored) <= 361


def test_a_commit_holds_only_what_was_heard():
    feed, stored = Feed(), {}
    for number in range(200):
        feed.send(f"lab/{number}/x", "1")
    commit(feed, stored)
    assert commit(feed, stored) == {}
    feed.send("lab/7/x", "2", after=0.01)
    (entry,) = commit(feed, stored).values()
    assert len(entry) < 100


def test_a_learnt_gap_survives():
    feed, stored = Feed(), {}
    for _ in range(180):
        feed.send("a/x", "7", after=60)
        commit(feed, stored)
    later = restarted(feed, stored)
    assert [later.snapshot(after=170), later.snapshot(after=20)] == [{"a.x=5..10"}, set()]


def test_held_values_take_todays_rules():
    feed, stored = Feed(), {}
    feed.send("a", {"x": 7, "y": 1})
    commit(feed, stored)
    rules = [{"match": "a.x", "edges": [6]}, {"match": "a.y", "ignore": True}]
    assert restarted(feed, stored, sensors=rules).snapshot() == {"a.x=6+"}


def test_a_damaged_entry_costs_only_what_follows_it():
    feed, stored = Feed(), {}
    for value in "37":
        feed.send("a/x", value, after=1)
        latest = commit(feed, stored)
    stored |= dict.fromkeys(latest, b"\0garbled")
    assert restarted(feed, stored).snapshot() == {"a.x=2..5"}


@pytest.mark.parametrize("value", [2**64, -(2**70), 10**400, 1e308, "\udc80", b"\xff", object()])
def test_no_value_makes_the_state_unpackable(value):
    feed, stored = Feed(), {}
    for field, nature in (("level", "reading"), ("press", "event")):
        sensor = feed.pipeline.policy.admit(Origin("barn", field, nature=nature), 1e15, feed.now)
        sensor.report(1e15, feed.now)
        sensor.is_new(value, 2**70, None, feed.now)
        sensor.report(value, feed.now)
    feed.send("hall/door", "open")
    commit(feed, stored)
    msgpack.packb(feed.pipeline.sensors(feed.now))
    assert "hall.door=open" in restarted(feed, stored).snapshot()


def test_a_month_off_forgets_nothing():
    feed, stored = Feed(), {}
    for _ in range(40):
        feed.send("a/x", "7", after=600)
    commit(feed, stored)
    feed.now += 31 * 24 * HOUR
    later = restarted(feed, stored)
    later.traces()
    assert later.snapshot() == {"a.x=5..10"}


def test_declarations_spellings_learnt_bins_and_a_sources_own_data_survive():
    feed, stored = Feed(), {}
    commit(feed, stored)
    feed.send("a", {"flow": 31, "mode": "Eco"})
    commit(feed, stored)
    feed.pipeline.policy.declare(Origin("a", "delay", nature="setting", also=("hub",)), feed.now)
    feed.pipeline.policy.keep("aliases", {3: "flow"})
    feed.pipeline.adopt_bins({"a.flow": LearntBins((30.0,))})
    commit(feed, stored)
    later = restarted(feed, stored)
    later.send("a", {"delay": 5, "mode": "ECO"})
    assert later.snapshot() == {"a.flow=30+", "a.mode=Eco"}
    assert later.pipeline.policy.kept["aliases"] == {3: "flow"}


def upgraded(entry):
    return upgraded_sensors(zlib.compress(msgpack.packb(entry)))


def format_1_record(field, value, now, gaps):
    times = {"first": now - 9 * HOUR, "seen": now, "changed": now - HOUR, "flaps_since": now}
    habits = {"gaps": [[gap, now] for gap in gaps], "spells": [], "flaps": [], "flaps_now": 0}
    state = {"anchor": value, "value": value, "heard": True, "serial": None, "discrete": False}
    return {**times, **habits, **state, "periodic": True, "origin": ["lab", field, "lab", False, {}]}


def test_format_1_restores_without_its_secrets_and_false_beats():
    feed = Feed()
    records = [
        format_1_record("co2", 640, feed.now, [60] * 6),
        format_1_record("position", 35, feed.now, [9_000, 4_000, 1, 1, 1, 1]),
        format_1_record("wifipassword", "hunter", feed.now, []),
    ]
    checkpoint = {"version": 1, "new": records, "heard": [], "moments": [], "presence": {"hub": [True, 5.0]}}
    journal = {
        "version": 1,
        "new": [],
        "heard": [[0, 900, 910, feed.now, feed.now, True, None]],
        "moments": [],
    }
    entries = {"checkpoint": checkpoint, "journal/0000": journal}
    later = restarted(feed, {key: upgraded(entry) for key, entry in entries.items()})
    assert later.snapshot() == {"lab.co2=800..1000", "lab.position=30..40"}
    assert later.traces()["lab.co2"].numbers.tolist() == [910]
    assert later.snapshot(after=24 * HOUR) == {"lab.position=30..40"}


def test_a_format_1_sensor_goes_when_its_topic_gives_another_name():
    feed = Feed()
    names = [("hall/temperature", "value"), ("lab", "co2"), ("lab", "noise"), ("frigate/events", "score")]
    records = [
        format_1_record(field, 21, feed.now, []) | {"origin": [device, field, device, False, {}]}
        for device, field in names
    ]
    checkpoint = {"version": 1, "new": records, "heard": [], "moments": []}
    later = restarted(feed, {"checkpoint": upgraded(checkpoint)})
    later.send("hall/temperature", {"value": 25})
    later.send("lab", {"co2": 640})
    later.send("frigate/events", {"score": 3})
    assert later.column("value") == {"hall.temperature": 25, "lab.co2": 640, "lab.noise": 21}
