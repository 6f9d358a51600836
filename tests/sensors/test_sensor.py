import random

import pytest

from gateway.core.readings import NUMBER, OFFLINE, SILENT, UNKNOWN
from gateway.recordings import Message, open_recording
from gateway.recordings.redaction import json_line
from tests.ingest.feeding import HOUR, Feed, config_of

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


def beating(feed, value=7, gap=300, hours=3):
    report(feed, "a/x", [value] * (hours * HOUR // gap), gap)


def test_a_state_holds_until_something_says_otherwise():
    feed = Feed()
    report(feed, "a/x", [1, 1], 60)
    assert feed.snapshot(after=90 * DAY) == {"a.x=1"}
    assert health(feed) == "ok"


def test_one_burst_is_no_beat():
    feed = Feed()
    report(feed, "blind/position", range(30, 70, 5), 1)
    assert feed.snapshot(after=9 * DAY) == {"blind.position=60..70"}


def test_a_steady_sensor_drops_out_after_three_beats_and_one_outage_is_no_habit():
    feed = Feed()
    beating(feed)
    report(feed, "a/x", [7], 5 * HOUR)
    report(feed, "a/x", [7] * 3, 300)
    assert feed.snapshot(after=900) == {"a.x=5..10"}
    assert feed.snapshot(after=60) == set()
    assert health(feed) == "silent"
    report(feed, "a/x", [7], 0)
    assert feed.snapshot() == {"a.x=5..10"}


def test_a_heartbeat_shows_through_the_reports_of_changes():
    feed = Feed()
    for _ in range(12):
        report(feed, "a/door", ["open", "closed"], 2)
        report(feed, "a/door", ["closed"], HOUR)
    feed.now += 4 * HOUR
    assert health(feed) == "silent"


def test_a_meter_that_speaks_on_change_may_rest_at_zero():
    feed = Feed()
    report(feed, "roof/power", [*range(100, 700), 0], 60)
    assert feed.snapshot(after=14 * HOUR) >= {"roof.power=0..5"}


def test_switches_worked_at_random_never_fall_silent():
    feed, generator = Feed(), random.Random(4)
    for step in range(6_000):
        feed.send("a/pir", ["on", "off"][step % 2], after=generator.expovariate(1 / 200))
    assert SILENT not in feed.traces()["a.pir"].codes


def test_time_in_which_nobody_listened_is_no_silence():
    feed = Feed()
    beating(feed, gap=60)
    feed.pipeline.stop_listening(feed.now)
    feed.now += 600
    assert health(feed) == "ok"
    feed.pipeline.listen(feed.now)
    assert [feed.snapshot(after=170), feed.snapshot(after=20)] == [{"a.x=5..10"}, set()]


def test_online_does_not_outlive_a_broker_that_lost_its_state():
    feed = Feed()
    for device in ("heater", "lamp", "pump"):
        feed.send(f"{device}/status", "online")
        feed.send(f"{device}/relay", "on")
    feed.pipeline.listen(feed.now + 1, broker_forgot=True)
    feed.send("lamp/status", "online", after=30)
    feed.send("pump/relay", "on")
    assert feed.snapshot(after=HOUR) == {"lamp.relay=on", "pump.relay=on"}
    assert feed.column("health")["heater.relay"] == "offline"


@pytest.mark.parametrize("published_before_we_listened", [True, False])
def test_an_old_retained_value_never_overwrites_a_live_one_and_a_new_one_does(published_before_we_listened):
    feed = Feed()
    feed.send("a/mode", "eco", retained=published_before_we_listened)
    feed.send("a/mode", "boost", after=5)
    feed.send("a/mode", "eco", retained=True, after=60)
    assert feed.snapshot() == {"a.mode=boost", "a.mode->boost"}
    feed.send("a/mode", "away", retained=True, after=60)
    assert feed.snapshot() == {"a.mode=away"}


def test_a_topic_that_retains_its_live_messages_may_go_back_to_an_earlier_payload():
    feed = Feed()
    for value, retained in [("closed", True), ("open", False), ("open", True), ("closed", False)]:
        feed.send("a/door", value, retained=retained, after=60)
    state = feed.pipeline.changed_state()
    feed = Feed()
    feed.pipeline.restore(state)
    feed.send("a/door", "open", retained=True, after=600)
    assert feed.column("value") == {"a.door": "open"}


@pytest.mark.parametrize(("first_retained", "expected"), [(True, "open"), (False, "closed")])
def test_after_days_off_only_a_payload_that_was_retained_before_is_old(first_retained, expected, tmp_path):
    sent = [(0, "closed", first_retained), (60, "open", False), (2 * DAY, "closed", True)]
    feed, log = Feed(), tmp_path / "a.jsonl"
    lines = [json_line(Message("a/door", text.encode(), kept, feed.now + at)) for at, text, kept in sent]
    log.write_text("\n".join(lines))
    for after, text, retained in sent[:2]:
        feed.send("a/door", text, retained=retained, after=after)
    feed.pipeline.stop_listening(feed.now)
    feed.pipeline.listen(feed.now + 2 * DAY)
    feed.send("a/door", "closed", retained=True, after=2 * DAY)
    assert feed.column("value") == {"a.door": expected}
    assert [row["value"] for row in open_recording(log, config_of()).sensors()] == [expected]


def test_a_player_that_reports_only_while_it_plays_stays_idle():
    feed = Feed()
    report(feed, "tv/mode", ["playing"] * 200 + ["idle"], 60)
    feed.snapshot()
    assert feed.snapshot(after=DAY) == {"tv.mode=idle"}


def test_a_retained_message_proves_life_only_if_it_is_news():
    feed = Feed()
    feed.send("a/x", "7", retained=True)
    beating(feed)
    feed.send("a/x", "7", retained=True, after=2 * DAY)
    assert feed.snapshot() == set()
    feed.send("a/x", "30", retained=True)
    assert feed.snapshot() == {"a.x=20..50"}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 2000, 0], {"a.power=0..5", "a.power->2000..5000"}),
        ([2000, 0, 2000], {"a.power=2000..5000", "a.power->0..5"}),
        ([0, "unavailable", 2000, "unavailable", 0], {"a.power=0..5", "a.power->2000..5000"}),
        (["off", "unavailable", "on", "unavailable", "off"], {"a.power=off", "a.power->on", "a.power->off"}),
        ([170, 210, 170], {"a.power=100..200"}),
    ],
)
def test_a_pulse_within_one_tick_is_a_transition(values, expected):
    feed = Feed()
    report(feed, "a/power", values, 1)
    assert feed.snapshot() == expected


def test_a_fast_number_keeps_its_lowest_highest_and_last():
    feed = Feed()
    report(feed, "a/x", [5, 9, 7, 3, 4, 6], 1)
    assert feed.traces()["a.x"].numbers.tolist() == [9, 3, 6]


def test_absences_are_traced_at_the_time_that_they_become_known():
    feed = Feed()
    beating(feed, gap=600)
    last = feed.now
    feed.send("a/x", "7", after=DAY)
    feed.send("a/status", "offline", after=5)
    feed.send("a/x", "unavailable", after=5)
    trace = feed.traces()["a.x"]
    assert trace.codes.tolist() == [NUMBER, SILENT, NUMBER, OFFLINE, UNKNOWN]
    assert (trace.times[1:] - last).tolist() == pytest.approx([1_860, DAY, DAY + 5, DAY + 10])


def test_song_titles_do_not_crowd_out_off():
    feed = Feed(items={"max_labels": 4})
    report(feed, "den/player", [*(f"song {letter}" for letter in "abcdefg"), "off"], 60)
    assert feed.column("label") == {"den.player": "off"}


def test_rotating_addresses_do_not_lock_out_a_door():
    feed, generator = Feed(items={"max_sensors": 100}), random.Random(5)
    report(feed, "ble/a4c138aabbcc/level", [1, 2, 3], HOUR)
    for _ in range(100):
        report(feed, f"ble/{generator.getrandbits(48):012x}/level", [1, 2], 1)
    feed.send("hall/door", "open")
    assert {"hall.door=open", "ble/a4c138aabbcc.level=2..5"} <= feed.snapshot()


def test_a_door_worked_evenly_is_still_held_overnight():
    feed = Feed()
    report(feed, "a/door", ["open", "closed"] * 10, 5)
    assert "a.door=closed" in feed.snapshot(after=12 * HOUR)


def test_stale_after_overrides_the_habit():
    feed = Feed(sensors=[{"match": "a.x", "stale_after": "1m"}])
    feed.send("a/x", "1")
    assert [feed.snapshot(after=59), feed.snapshot(after=2)] == [{"a.x=1"}, set()]


def test_a_step_of_the_clock_ages_nothing():
    feed = Feed()
    beating(feed, 1, 60)
    feed.pipeline.shift(400 * DAY)
    assert feed.snapshot(after=400 * DAY + 60) == {"a.x=1"}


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


def test_an_entity_that_is_unavailable_is_offline_until_it_has_a_value():
    feed = Feed()
    report(feed, "ha/light/hall/state", ["on", "unknown", "unavailable"], 60)
    assert feed.traces()["light.hall"].codes.tolist() == [0, UNKNOWN, OFFLINE]
    state, feed = feed.pipeline.changed_state(), Feed()
    feed.pipeline.restore(state)
    assert feed.column("health") == {"light.hall": "offline"}
    feed.send("ha/light/hall/state", "off", retained=True, after=DAY)
    assert feed.column("health") == {"light.hall": "ok"}
