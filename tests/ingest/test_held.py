import random

from tests.ingest.feeding import Feed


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
    for _ in range(10):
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
