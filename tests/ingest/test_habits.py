import random

from tests.ingest.feeding import HOUR, Feed

DAY = 24 * HOUR


def report(feed, topic, values, gap):
    for value in values:
        feed.send(topic, str(value), after=gap)


def wandering(count):
    generator = random.Random(1)
    return [round(generator.uniform(20.5, 21.5), 3) for _ in range(count)]


def health(feed):
    (word,) = feed.column("health").values()
    return word


def test_a_sensor_is_held_26_hours_until_its_gap_is_known():
    feed = Feed()
    report(feed, "a/x", [1, 1], 60)
    assert feed.snapshot(after=25.9 * HOUR) == {"a.x=1"}
    assert feed.snapshot(after=0.2 * HOUR) == set()
    assert health(feed) == "silent"


def test_a_periodic_sensor_drops_out_after_three_gaps_and_one_outage_is_no_habit():
    feed = Feed()
    report(feed, "a/x", [7] * 10, 300)
    report(feed, "a/x", [7], 5 * HOUR)
    report(feed, "a/x", [7] * 3, 300)
    assert feed.snapshot(after=890) == {"a.x=5..10"}
    assert feed.snapshot(after=20) == set()
    report(feed, "a/x", [7], 0)
    assert feed.snapshot() == {"a.x=5..10"}


def test_a_door_worked_evenly_is_still_held_overnight():
    feed = Feed()
    report(feed, "a/door", ["open", "closed"] * 10, 5)
    assert "a.door=closed" in feed.snapshot(after=12 * HOUR)


def test_an_irregular_sensor_is_judged_by_its_longest_gap():
    feed = Feed()
    for _ in range(3):
        report(feed, "a/door", ["open"], 14 * HOUR)
        report(feed, "a/door", ["closed", "open", "closed"], 40)
    assert "a.door=closed" in feed.snapshot(after=41 * HOUR)
    assert feed.snapshot(after=2 * HOUR) == set()


def test_a_retained_message_proves_no_life():
    feed = Feed()
    feed.send("a/x", "1", retained=True)
    feed.send("a/x", "1", retained=True, after=20 * HOUR)
    assert feed.snapshot(after=7 * HOUR) == set()


def test_stale_after_overrides_the_habit():
    feed = Feed(sensors=[{"match": "a.x", "stale_after": "1m"}])
    feed.send("a/x", "1")
    assert [feed.snapshot(after=59), feed.snapshot(after=2)] == [{"a.x=1"}, set()]


def test_a_step_of_the_clock_ages_nothing():
    feed = Feed()
    report(feed, "a/x", [1] * 10, 60)
    feed.pipeline.shift(400 * DAY)
    assert feed.snapshot(after=400 * DAY + 60) == {"a.x=1"}


def test_stuck_is_judged_against_the_sensors_own_habit():
    lively, lamp = Feed(), Feed()
    report(lively, "a/temperature", [*wandering(1500), *[21] * 60], 60)
    report(lamp, "a/lamp", (["on"] * 30 + ["off"] * 114) * 5, 600)
    assert (health(lively), health(lamp)) == ("stuck", "ok")
    report(lively, "a/temperature", [21.1], 60)
    assert health(lively) == "ok"


def test_a_switch_is_not_stuck_over_its_first_weekend():
    feed = Feed()
    report(feed, "a/desk", (["on"] * 8 + ["off"] * 16) * 5 + ["off"] * 48, HOUR)
    assert health(feed) == "ok"


def test_flapping_is_judged_against_the_sensors_own_habit():
    calm, busy = Feed(), Feed()
    report(calm, "a/door", ["open", "closed"] * 10, 2 * HOUR)
    report(busy, "a/pir", ["on", "off"] * 2_000, 10)
    for feed, topic, values in ((calm, "a/door", ["open", "closed"]), (busy, "a/pir", ["on", "off"])):
        report(feed, topic, values * 20, 10)
    assert (health(calm), health(busy)) == ("flapping", "ok")
    calm.now += HOUR
    assert health(calm) == "ok"


def test_junk_neither_pushes_real_sensors_out_nor_locks_new_ones_out():
    feed, generator = Feed(items={"max_sensors": 200}), random.Random(2)

    def flood():
        for _ in range(600):
            feed.send(f"home/tag/{generator.getrandbits(48):012x}", {"level": 1}, after=0.01)

    feed.send("home/early", {"level": 3})
    flood()
    feed.send("home/late", {"level": 3})
    flood()
    feed.send("home/early", {"level": 7})
    held = feed.snapshot()
    assert {"home/early.level=5..10", "home/late.level=2..5"} <= held
    assert len(held) <= 200
    assert len(feed.pipeline.counters()["problems"]) <= 1_000


def test_a_full_roster_of_real_sensors_refuses_more():
    feed = Feed(items={"max_sensors": 2})
    report(feed, "a", ['{"x": 1, "y": 1}'] * 2, 60)
    assert not feed.send("b/x", "1")
    assert "max_sensors" in feed.reasons("rejected")["b/x"]


def test_labels_are_capped_and_known_ones_go_on():
    feed = Feed("message", items={"max_labels": 2})
    report(feed, "a/mode", ["eco", "boost", "party", "eco"], 1)
    assert [row - {"device=a"} for row in feed.rows()] == [{"mode=eco"}, {"mode=boost"}, set(), {"mode=eco"}]
